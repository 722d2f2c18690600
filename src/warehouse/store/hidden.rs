//! Names of unfinished files, and fencing them. Hive skips every name that starts with a dot.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail};

use super::location::child;
use super::{Entry, Store};

const TOKEN_DIGITS: usize = 16;
/// One round ends what was in flight. Files that go on appearing have a live writer.
const MOST_ROUNDS: usize = 5;

/// A name that no other call, in any process, returns.
pub fn fresh_name(owner: &str) -> String {
    format!(".{owner}.{:0TOKEN_DIGITS$x}.tmp", RandomState::new().hash_one(()))
}

/// The same hidden file's path with another ending, for records that go with it.
pub fn with_ending(path: &str, ending: &str) -> String {
    format!("{}.{ending}", path.rsplit_once('.').map_or(path, |(stem, _)| stem))
}

/// `text` with a `*` for the part of each hidden name that differs from call to call.
pub fn without_tokens(text: &str) -> String {
    text.split('.').map(|part| if is_token(part) { "*" } else { part }).collect::<Vec<_>>().join(".")
}

fn is_token(text: &str) -> bool {
    text.len() == TOKEN_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn belongs_to(name: &str, owner: &str) -> bool {
    let token = || name.strip_prefix('.')?.strip_prefix(owner)?.strip_prefix('.')?.rsplit_once('.');
    token().is_some_and(|(token, _)| is_token(token))
}

/// [`Store::fence`], where `end` makes one hidden file go away for good.
///
/// A file may be published between the listing and `end`, so only a listing with no hidden file counts.
pub fn fence(
    store: &dyn Store,
    folder: &str,
    owner: &str,
    keep: &dyn Fn(&str) -> bool,
    end: impl Fn(&str) -> Result<()>,
) -> Result<Vec<Entry>> {
    for _ in 0..MOST_ROUNDS {
        let entries = store.list(folder, &|name| belongs_to(name, owner) || keep(name))?;
        let (hidden, kept): (Vec<_>, Vec<_>) = entries.into_iter().partition(|e| belongs_to(&e.name, owner));
        if hidden.is_empty() {
            return Ok(kept);
        }
        for entry in hidden {
            end(&child(folder, &entry.name)?)?;
        }
    }
    bail!(
        "another process keeps writing as {owner} in {}: give each server its own `host`",
        store.url(folder)
    )
}
