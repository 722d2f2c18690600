//! Partition values as folder names, escaped as Hive's `FileUtils.escapePathName` escapes them.

use std::fmt::Write;

use crate::position::hash;

/// What Hive calls the partition of an empty or null value.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// `~` and sixteen hexadecimal digits, which end a value that was cut short.
const DIGEST_LENGTH: usize = 17;

/// Appends `value` to `name`, which holds `key=` or nothing, so that the whole is at most `limit` bytes.
pub fn push_escaped(name: &mut String, value: &str, limit: usize) {
    let value = if value.is_empty() { DEFAULT_PARTITION } else { value };
    let mut cut = name.len();
    for letter in value.chars() {
        let would_hide = name.is_empty() && matches!(letter, '.' | '_');
        match letter {
            // A metastore on PostgreSQL cannot store NUL, so the partition could never be registered.
            '\0' => name.push(char::REPLACEMENT_CHARACTER),
            _ if would_hide || is_special(letter) => _ = write!(name, "%{:02X}", u32::from(letter)),
            _ => name.push(letter),
        }
        if name.len() + DIGEST_LENGTH <= limit {
            cut = name.len();
        } else if name.len() > limit {
            name.truncate(cut);
            let _ = write!(name, "~{:016x}", hash(value.as_bytes()));
            return;
        }
    }
}

fn is_special(letter: char) -> bool {
    letter.is_ascii_control()
        || matches!(
            letter,
            '"' | '#' | '%' | '\'' | '*' | '/' | ':' | '=' | '?' | '\\' | '{' | '[' | ']' | '^'
        )
}

/// Whether `value` ends as one that [`push_escaped`] cut short does.
pub fn was_cut(value: &str) -> bool {
    value.rsplit_once('~').is_some_and(|(_, digest)| {
        digest.len() == DIGEST_LENGTH - 1 && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

/// The value that a folder's name stands for. As in Hive, a `%` without two hexadecimal digits is itself.
pub fn unescape(name: &str) -> String {
    let mut pieces = name.split('%');
    let mut value = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let (letter, rest) = match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(code) => (char::from(code), &piece[2..]),
            None => ('%', piece),
        };
        value.push(letter);
        value.push_str(rest);
    }
    value
}
