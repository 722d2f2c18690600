//! Thrift's binary protocol, on generic values.
//!
//! A decoded value encodes to the same fields, so an object from a newer metastore can be changed and
//! sent back whole. No reply can take more than `MAX_REPLY` of memory or nest beyond `MAX_DEPTH`.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

const MAX_REPLY: usize = 8 << 20;
const MAX_DEPTH: usize = 32;
const VERSION: [u8; 3] = [0x80, 0x01, 0x00];

pub const CALL: u8 = 1;
pub const REPLY: u8 = 2;
pub const EXCEPTION: u8 = 3;

const STOP: u8 = 0;
const BOOL: u8 = 2;
const BYTE: u8 = 3;
const DOUBLE: u8 = 4;
const I16: u8 = 6;
const I32: u8 = 8;
const I64: u8 = 10;
const STRING: u8 = 11;
const STRUCT: u8 = 12;
const MAP: u8 = 13;
const SET: u8 = 14;
const LIST: u8 = 15;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// A number or a truth value, as the big-endian bits that `kind` has on the wire.
    Scalar {
        kind: u8,
        bits: u64,
    },
    Bytes(Vec<u8>),
    Struct(Struct),
    Map {
        key: u8,
        value: u8,
        entries: Vec<(Value, Value)>,
    },
    /// A list or a set.
    Sequence {
        kind: u8,
        item: u8,
        items: Vec<Value>,
    },
}

/// Fields by id. The getters take a missing or mistyped field for an empty one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Struct(pub BTreeMap<i16, Value>);

pub type Properties = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub method: String,
    pub kind: u8,
    pub sequence: u32,
    pub body: Struct,
}

impl Struct {
    pub fn with(mut self, id: i16, value: impl Into<Value>) -> Self {
        self.set(id, value);
        self
    }

    pub fn set(&mut self, id: i16, value: impl Into<Value>) {
        self.0.insert(id, value.into());
    }

    pub fn text(&self, id: i16) -> String {
        self.0.get(&id).map(Value::text).unwrap_or_default()
    }

    pub fn int(&self, id: i16) -> i32 {
        match self.0.get(&id) {
            Some(Value::Scalar { bits, .. }) => *bits as i32,
            _ => 0,
        }
    }

    pub fn child(&self, id: i16) -> &Struct {
        static EMPTY: Struct = Struct(BTreeMap::new());
        match self.0.get(&id) {
            Some(Value::Struct(child)) => child,
            _ => &EMPTY,
        }
    }

    pub fn items(&self, id: i16) -> &[Value] {
        match self.0.get(&id) {
            Some(Value::Sequence { items, .. }) => items,
            _ => &[],
        }
    }

    pub fn texts(&self, id: i16) -> Vec<String> {
        self.items(id).iter().map(Value::text).collect()
    }

    pub fn children(&self, id: i16) -> impl Iterator<Item = &Struct> {
        self.items(id).iter().filter_map(|item| match item {
            Value::Struct(child) => Some(child),
            _ => None,
        })
    }

    pub fn properties(&self, id: i16) -> Properties {
        match self.0.get(&id) {
            Some(Value::Map { entries, .. }) => {
                entries.iter().map(|(key, value)| (key.text(), value.text())).collect()
            }
            _ => Properties::new(),
        }
    }
}

/// A Rust type with one Thrift type, which an empty list of it must still name.
pub trait Item: Into<Value> {
    const KIND: u8;
}

impl Item for i32 {
    const KIND: u8 = I32;
}

impl Item for &str {
    const KIND: u8 = STRING;
}

impl Item for Struct {
    const KIND: u8 = STRUCT;
}

impl From<i32> for Value {
    fn from(number: i32) -> Self {
        Self::Scalar { kind: I32, bits: u64::from(number as u32) }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<Struct> for Value {
    fn from(fields: Struct) -> Self {
        Self::Struct(fields)
    }
}

impl From<&Properties> for Value {
    fn from(properties: &Properties) -> Self {
        let entries = properties.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into()));
        Self::Map { key: STRING, value: STRING, entries: entries.collect() }
    }
}

impl Value {
    pub fn list<T: Item>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Sequence { kind: LIST, item: T::KIND, items: items.into_iter().map(T::into).collect() }
    }

    fn text(&self) -> String {
        match self {
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            _ => String::new(),
        }
    }

    fn kind(&self) -> u8 {
        match self {
            Self::Scalar { kind, .. } | Self::Sequence { kind, .. } => *kind,
            Self::Bytes(_) => STRING,
            Self::Struct(_) => STRUCT,
            Self::Map { .. } => MAP,
        }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Scalar { kind, bits } => {
                out.extend(&bits.to_be_bytes()[8 - scalar_width(*kind).unwrap_or(8)..]);
            }
            Self::Bytes(bytes) => push_sized(bytes, out),
            Self::Struct(fields) => encode_struct(fields, out),
            Self::Map { key, value, entries } => {
                out.extend([*key, *value]);
                out.extend((entries.len() as u32).to_be_bytes());
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|half| half.encode(out));
            }
            Self::Sequence { item, items, .. } => {
                out.push(*item);
                out.extend((items.len() as u32).to_be_bytes());
                items.iter().for_each(|item| item.encode(out));
            }
        }
    }
}

/// Appends `bytes` after their length, as strings, frames and SASL messages all are.
pub fn push_sized(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend((bytes.len() as u32).to_be_bytes());
    out.extend(bytes);
}

/// The reverse of [`push_sized`].
pub fn read_sized(input: &mut impl Read) -> Result<Vec<u8>> {
    Decoder { input, room: MAX_REPLY }.bytes()
}

fn encode_struct(fields: &Struct, out: &mut Vec<u8>) {
    for (id, value) in &fields.0 {
        out.push(value.kind());
        out.extend(id.to_be_bytes());
        value.encode(out);
    }
    out.push(STOP);
}

fn scalar_width(kind: u8) -> Option<usize> {
    match kind {
        BOOL | BYTE => Some(1),
        I16 => Some(2),
        I32 => Some(4),
        I64 | DOUBLE => Some(8),
        _ => None,
    }
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = VERSION.to_vec();
        out.push(self.kind);
        push_sized(self.method.as_bytes(), &mut out);
        out.extend(self.sequence.to_be_bytes());
        encode_struct(&self.body, &mut out);
        out
    }

    pub fn decode(input: &mut impl Read) -> Result<Self> {
        let mut decoder = Decoder { input, room: MAX_REPLY };
        let [version @ .., kind] = decoder.array::<4>()?;
        ensure!(
            version == VERSION,
            "the answer is not in Thrift's binary protocol; is this the metastore's port, usually 9083?"
        );
        let method = String::from_utf8_lossy_owned(decoder.bytes()?);
        let sequence = u32::from_be_bytes(decoder.array()?);
        Ok(Self { method, kind, sequence, body: decoder.fields(0)? })
    }
}

struct Decoder<'a, R> {
    input: &'a mut R,
    /// The memory that the rest of the message may take.
    room: usize,
}

impl<R: Read> Decoder<'_, R> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        let left = self.room.checked_sub(bytes);
        self.room = left.with_context(|| format!("the answer is over {} MiB", MAX_REPLY >> 20))?;
        Ok(())
    }

    /// Reads a count, and pays for that many things of `size` before any is made.
    fn count(&mut self, size: usize) -> Result<usize> {
        let count = u32::from_be_bytes(self.array()?) as usize;
        self.spend(count.saturating_mul(size))?;
        Ok(count)
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.count(1)?];
        self.input.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn fields(&mut self, depth: usize) -> Result<Struct> {
        // A tree allocates room for a whole node of fields at a time.
        self.spend(12 * size_of::<Value>())?;
        let mut fields = Struct::default();
        loop {
            let [kind] = self.array()?;
            if kind == STOP {
                return Ok(fields);
            }
            self.spend(size_of::<Value>())?;
            let id = i16::from_be_bytes(self.array()?);
            fields.set(id, self.value(kind, depth + 1)?);
        }
    }

    fn value(&mut self, kind: u8, depth: usize) -> Result<Value> {
        ensure!(depth <= MAX_DEPTH, "the answer nests deeper than {MAX_DEPTH} levels");
        if let Some(width) = scalar_width(kind) {
            let mut bits = [0; 8];
            self.input.read_exact(&mut bits[8 - width..])?;
            return Ok(Value::Scalar { kind, bits: u64::from_be_bytes(bits) });
        }
        Ok(match kind {
            STRING => Value::Bytes(self.bytes()?),
            STRUCT => Value::Struct(self.fields(depth)?),
            MAP => {
                let [key, value] = self.array()?;
                let entries = (0..self.count(2 * size_of::<Value>())?)
                    .map(|_| Ok((self.value(key, depth + 1)?, self.value(value, depth + 1)?)));
                Value::Map { key, value, entries: entries.collect::<Result<_>>()? }
            }
            SET | LIST => {
                let [item] = self.array()?;
                let items = (0..self.count(size_of::<Value>())?).map(|_| self.value(item, depth + 1));
                Value::Sequence { kind, item, items: items.collect::<Result<_>>()? }
            }
            _ => bail!("the answer holds a value of the unknown type {kind}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply_with(fields: &[u8]) -> Result<Message> {
        Message::decode(&mut [b"\x80\x01\0\x02\0\0\0\x01m\0\0\0\x07", fields].concat().as_slice())
    }

    const EVERY_TYPE: &[u8] = b"\x02\0\x01\x01\x03\0\x02\xff\x04\0\x03\x3f\xf0\0\0\0\0\0\0\x06\0\x04\xff\xfe\
        \x08\0\x05\xff\xff\xff\xff\x0a\0\x06\0\0\0\x01\0\0\0\0\x0b\0\x07\0\0\0\x02\xff\x00\x0c\0\x08\0\
        \x0d\0\x09\x0b\x0b\0\0\0\x01\0\0\0\x01k\0\0\0\x01v\x0e\0\x0a\x03\0\0\0\x01\x05\x0f\0\x0b\x0c\0\0\0\0\0";

    #[test]
    fn every_type_is_sent_back_as_it_came() {
        let message = reply_with(EVERY_TYPE).unwrap();
        assert_eq!((message.method.as_str(), message.kind, message.sequence), ("m", REPLY, 7));
        assert_eq!((message.body.int(5), message.body.properties(9)["k"].as_str()), (-1, "v"));
        assert!(message.encode().ends_with(EVERY_TYPE));
    }

    #[test]
    fn sizes_and_nesting_are_bounded_before_anything_is_allocated() {
        let deep = b"\x0c\0\x01".repeat(100_000);
        let many = [b"\x0f\0\x01\x0c\0\x01\0\0".as_slice(), &[0; 0x10000]].concat();
        for (fields, reason) in [
            (b"\x0b\0\x01\x7f\xff\xff\xff".as_slice(), "over 8 MiB"),
            (b"\x0f\0\x01\x02\xff\xff\xff\xff", "over 8 MiB"),
            (b"\x0d\0\x01\x02\x02\0\x10\0\0", "over 8 MiB"),
            (&many, "over 8 MiB"),
            (&deep, "nests deeper"),
            (b"\x63\0\x01", "unknown type 99"),
        ] {
            let error = reply_with(fields).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }

    #[test]
    fn a_damaged_reply_is_an_error_or_a_message_that_round_trips() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut fields = EVERY_TYPE.to_vec();
            fields[random.usize(..EVERY_TYPE.len())] = random.u8(..16);
            if let Ok(message) = reply_with(&fields) {
                assert_eq!(Message::decode(&mut message.encode().as_slice()).unwrap(), message);
            }
        }
        assert!((0..EVERY_TYPE.len()).all(|length| reply_with(&EVERY_TYPE[..length]).is_err()));
    }
}
