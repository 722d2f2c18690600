//! Names for places in logs that need no state: positions, origins and row ids.
//!
//! These values are stored in users' warehouses and indices. They never change; see `docs/formats.md`.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

/// An offset into a log's uncompressed bytes, with a hash chained over every line before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    pub chain: u64,
}

pub fn hash(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

/// Extends `chain` by the line at `offset`, whose text, less its line ending, hashes to `text_hash`.
#[inline]
pub fn link(chain: u64, offset: u64, text_hash: u64) -> u64 {
    let mut input = [0; 24];
    input[..8].copy_from_slice(&chain.to_le_bytes());
    input[8..16].copy_from_slice(&offset.to_le_bytes());
    input[16..].copy_from_slice(&text_hash.to_le_bytes());
    XxHash3_64::oneshot(&input)
}

/// Hashes a list so that no two lists share an input.
pub fn hash_parts<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> u64 {
    let mut input = Vec::new();
    for part in parts {
        input.extend((part.as_ref().len() as u64).to_le_bytes());
        input.extend(part.as_ref());
    }
    hash(&input)
}

/// Who shipped a stream and as what: its host, pipeline, name, path fields and `--set` values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin(pub u64);

impl Origin {
    /// The order of `fields` does not matter.
    pub fn of(host: &str, pipeline: &str, stream: &[u8], fields: &[(String, String)]) -> Self {
        let mut fields: Vec<_> = fields.iter().collect();
        fields.sort();
        let fields = fields.into_iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
        Self(hash_parts([host.as_bytes(), pipeline.as_bytes(), stream].into_iter().chain(fields)))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

/// A row's `_id` and `row_id`. Ids of one stream share a prefix and rise, which is cheap for Lucene.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RowId([u8; 32]);

impl RowId {
    /// `chain` runs through the first line of the record at `offset`.
    #[inline]
    pub fn new(origin: Origin, offset: u64, chain: u64) -> Self {
        let mut raw = [0; 24];
        raw[..8].copy_from_slice(&origin.0.to_be_bytes());
        raw[8..16].copy_from_slice(&offset.to_be_bytes());
        raw[16..].copy_from_slice(&chain.to_be_bytes());
        let mut text = [0; 32];
        URL_SAFE_NO_PAD.encode_slice(raw, &mut text).expect("24 bytes make 32 characters");
        Self(text)
    }

    /// What [`Self::new`] made `text` of. `None` if it is no id.
    pub fn parts(text: &str) -> Option<(Origin, u64, u64)> {
        let mut raw = [[0; 8]; 3];
        let length = URL_SAFE_NO_PAD.decode_slice(text, raw.as_flattened_mut()).ok()?;
        let [origin, offset, chain] = raw.map(u64::from_be_bytes);
        (length == size_of_val(&raw)).then_some((Origin(origin), offset, chain))
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("base64 is ASCII")
    }
}
