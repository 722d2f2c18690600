//! `redact`. It fails closed: a value that a method cannot understand becomes null.

use std::fmt::NumBuffer;
use std::fmt::Write;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use percent_encoding::percent_decode_str;
use regex::CaptureLocations;
use ring::hmac;

use super::read_small;
use crate::config::problem::Problems;
use crate::config::transform::rules::{RedactMethod, RedactSettings};
use crate::row::{Cell, FieldId, Kind};
use crate::scan::{find, find_any};
use crate::transform::compile::refuse_unused;
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;
use crate::transform::rewrite::Replacement;

/// Addresses and names are few enough to try them all, so only the key keeps a hash secret.
const SHORTEST_KEY: usize = 16;

pub struct Redaction {
    fields: Vec<FieldId>,
    method: Method,
}

enum Method {
    MaskAddress {
        ipv4: u32,
        ipv6: u128,
    },
    DropQuery,
    /// The names are in lower case.
    DropParameters(Vec<String>),
    Hash(Box<hmac::Key>),
    Replace(Replacement),
    Remove,
}

impl Redaction {
    pub fn compile(
        settings: &RedactSettings,
        key: &str,
        fields: &mut Fields,
        problems: &mut Problems,
    ) -> Option<Self> {
        refuse_stray_keys(settings, key, problems);
        let field_key = format!("{key}.field");
        if settings.field.is_empty() {
            problems.add(&field_key, "name the field to redact");
        }
        let named: Vec<_> =
            settings.field.iter().filter_map(|name| fields.find(name, &field_key, problems)).collect();
        for field in &named {
            let kind = &mut fields.schema.fields[*field].kind;
            *kind = match (settings.method, *kind) {
                (RedactMethod::Remove, kind) | (RedactMethod::MaskAddress, kind @ Kind::Ip) => kind,
                (RedactMethod::Replace | RedactMethod::DropQuery, Kind::Text) => Kind::Text,
                _ => Kind::String,
            };
        }
        Some(Self { fields: named, method: Method::compile(settings, key, problems)? })
    }

    pub fn apply(
        &self,
        text: &str,
        draft: &mut Draft,
        groups: &mut Option<CaptureLocations>,
        [shown, redacted]: [&mut String; 2],
    ) {
        for field in &self.fields {
            redacted.clear();
            match draft.show(*field, text, shown).and_then(|value| self.method.write(value, groups, redacted))
            {
                Some(()) => draft.set(*field, redacted),
                None => draft.cells[*field] = Cell::Null,
            }
        }
    }
}

impl Method {
    fn compile(settings: &RedactSettings, key: &str, problems: &mut Problems) -> Option<Self> {
        match settings.method {
            RedactMethod::MaskAddress => {
                let mut mask = |name: &str, bits: u32, width: u32| {
                    let mask = (bits <= width).then(|| u128::MAX.checked_shl(width - bits).unwrap_or(0));
                    problems.check(
                        format!("{key}.{name}"),
                        mask.ok_or(format!("the address has {width} bits: keep 0 to {width}")),
                    )
                };
                let ipv4 = mask("ipv4_bits", settings.ipv4_bits.unwrap_or(24), 32);
                let ipv6 = mask("ipv6_bits", settings.ipv6_bits.unwrap_or(48), 128);
                Some(Self::MaskAddress { ipv4: ipv4? as u32, ipv6: ipv6? })
            }
            RedactMethod::DropQuery => Some(settings.parameters.as_ref().map_or(Self::DropQuery, |names| {
                Self::DropParameters(names.iter().map(|name| name.to_ascii_lowercase()).collect())
            })),
            RedactMethod::Hash => {
                problems.check(format!("{key}.key_file"), hash_key(settings)).map(Self::Hash)
            }
            RedactMethod::Replace => {
                let pattern =
                    problems.check(key, settings.pattern.as_ref().ok_or("`replace` needs a `pattern`"))?;
                let with = settings.with.as_deref().unwrap_or("***");
                Replacement::compile(pattern, with, usize::MAX, key, problems).map(Self::Replace)
            }
            RedactMethod::Remove => Some(Self::Remove),
        }
    }

    /// Writes what stands for `value` to the empty `out`. `None` means null.
    fn write(&self, value: &str, groups: &mut Option<CaptureLocations>, out: &mut String) -> Option<()> {
        match self {
            Self::MaskAddress { ipv4, ipv6 } => mask_addresses(value, *ipv4, *ipv6, out)?,
            Self::DropQuery => {
                out.push_str(&value[..find_any(*b"?#", value.as_bytes(), 0).unwrap_or(value.len())])
            }
            Self::DropParameters(names) => drop_parameters(value, names, out),
            Self::Hash(key) => {
                let digest = u128::from_be_bytes(*hmac::sign(key, value.as_bytes()).as_ref().first_chunk()?);
                write!(out, "{digest:032x}").ok()?;
            }
            Self::Replace(replacement) => {
                if !replacement.apply(value, groups.get_or_insert_with(|| replacement.groups()), out) {
                    out.push_str(value);
                }
            }
            Self::Remove => return None,
        }
        Some(())
    }
}

fn refuse_stray_keys(settings: &RedactSettings, key: &str, problems: &mut Problems) {
    let taken: &[&str] = match settings.method {
        RedactMethod::MaskAddress => &["ipv4_bits", "ipv6_bits"],
        RedactMethod::DropQuery => &["parameters"],
        RedactMethod::Hash => &["key_file"],
        RedactMethod::Replace => &["pattern", "with"],
        RedactMethod::Remove => &[],
    };
    let given = [
        ("ipv4_bits", settings.ipv4_bits.is_some()),
        ("ipv6_bits", settings.ipv6_bits.is_some()),
        ("parameters", settings.parameters.is_some()),
        ("key_file", settings.key_file.is_some()),
        ("pattern", settings.pattern.is_some()),
        ("with", settings.with.is_some()),
    ];
    refuse_unused(&given, taken, "method", key, problems);
}

fn hash_key(settings: &RedactSettings) -> Result<Box<hmac::Key>, String> {
    const REMEDY: &str = "`openssl rand -hex 32` makes one";
    let path =
        settings.key_file.as_ref().ok_or(format!("`hash` needs a secret key in a `key_file`; {REMEDY}"))?;
    let bytes = read_small(&crate::secret::locate(path), 4096)?;
    let secret = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    if secret.len() < SHORTEST_KEY {
        return Err(format!("{path:?} must hold a key of at least {SHORTEST_KEY} bytes; {REMEDY}"));
    }
    Ok(Box::new(hmac::Key::new(hmac::HMAC_SHA256, secret)))
}

/// `list` is one address, with or without a port, or several joined by commas.
fn mask_addresses(list: &str, ipv4: u32, ipv6: u128, out: &mut String) -> Option<()> {
    for item in list.split(',').map(str::trim_ascii) {
        let address: IpAddr =
            item.parse().or_else(|_| item.parse().map(|socket: SocketAddr| socket.ip())).ok()?;
        if !out.is_empty() {
            out.push_str(", ");
        }
        match address.to_canonical() {
            // `Display` would cost as much as parsing the whole line does.
            IpAddr::V4(address) => {
                for octet in (address.to_bits() & ipv4).to_be_bytes() {
                    out.extend(octet.format_into(&mut NumBuffer::new()).chars().chain(['.']));
                }
                out.pop();
            }
            IpAddr::V6(address) => write!(out, "{}", Ipv6Addr::from_bits(address.to_bits() & ipv6)).ok()?,
        }
    }
    Some(())
}

/// `url` may also be a bare query. Parameters in a fragment, or in a URL within the query, go too.
fn drop_parameters(url: &str, names: &[String], out: &mut String) {
    let is_named = |parameter: &str| {
        let end = find(b'=', parameter.as_bytes(), 0).unwrap_or(parameter.len());
        let name = percent_decode_str(&parameter[..end]);
        names.iter().any(|known| name.clone().map(|byte| byte.to_ascii_lowercase()).eq(known.bytes()))
    };
    let (mut rest, mut separator) = (url, "");
    // The separator of a dropped parameter, which the next one inherits: `?a&b` less `a` is `?b`.
    let mut vacant = None;
    loop {
        let (piece, after) = rest.split_at(find_any(*b"?&#", rest.as_bytes(), 0).unwrap_or(rest.len()));
        if is_named(piece) || (vacant.is_some() && separator == "?") {
            vacant = vacant.filter(|_| separator != "#").or(Some(separator));
        } else {
            out.extend([vacant.take().filter(|_| separator == "&").unwrap_or(separator), piece]);
        }
        let Some(next) = after.split_at_checked(1) else { return };
        (separator, rest) = next;
    }
}
