//! Undoes the escapes that nginx and Apache write in a value.

use crate::row::Cell;
use crate::transform::draft::Draft;

#[cold]
pub fn unescape_cells(text: &str, draft: &mut Draft) {
    for field in 0..draft.cells.len() {
        if let Cell::Text(at) = &draft.cells[field]
            && let value = &text[at.start as usize..at.end as usize]
            && value.contains('\\')
        {
            draft.make(field, |out| unescape(value, out));
        }
    }
}

/// Decodes `\"`, `\\` and the `\xHH` that spell printable characters. Other escapes stay as written,
/// since bytes that are not text would be lost.
fn unescape(mut value: &str, out: &mut String) {
    while let Some(at) = value.find('\\') {
        out.push_str(&value[..at]);
        value = &value[at..];
        let (letter, length) = match value.as_bytes().get(1) {
            Some(quoted @ (b'"' | b'\\')) => (char::from(*quoted), 2),
            _ => hex_character(value.as_bytes()).unwrap_or(('\\', 1)),
        };
        out.push(letter);
        value = &value[length..];
    }
    out.push_str(value);
}

/// The printable character that the `\xHH` at the start of `escapes` spell, and their length.
fn hex_character(escapes: &[u8]) -> Option<(char, usize)> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut utf8 = [0; 4];
    for (index, escape) in escapes.chunks(4).take(4).enumerate() {
        let [b'\\', b'x', high, low] = escape else { return None };
        utf8[index] = (digit(high)? * 16 + digit(low)?) as u8;
        if let Ok(text) = str::from_utf8(&utf8[..=index]) {
            return text
                .chars()
                .next()
                .filter(|letter| !letter.is_control())
                .map(|letter| (letter, 4 * index + 4));
        }
    }
    None
}
