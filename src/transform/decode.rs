//! Turns a record's bytes into UTF-8 before anything looks inside it, so that no byte of a wide
//! character is taken for a delimiter. Bytes that the encoding does not allow become U+FFFD.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::record::{Newline, Record};

pub fn encoding(label: Option<&str>) -> Result<&'static Encoding, String> {
    let Some(label) = label else { return Ok(UTF_8) };
    match Encoding::for_label_no_replacement(label.as_bytes()) {
        Some(encoding) if encoding == encoding_rs::ISO_2022_JP => {
            Err(format!("{label:?} cannot be read from the middle of a file; convert the log first"))
        }
        Some(encoding) => Ok(encoding),
        None => Err(format!(
            "{label:?} is not an encoding such as utf-8, gbk, gb18030, shift_jis, windows-1252 or utf-16le"
        )),
    }
}

pub fn newline(encoding: &'static Encoding) -> Newline {
    if encoding == UTF_16LE {
        Newline::Utf16Le
    } else if encoding == UTF_16BE {
        Newline::Utf16Be
    } else {
        Newline::Byte
    }
}

/// The record's text, less its line ending, a byte order mark, and NULs at either end.
#[inline(always)]
pub fn decode<'a>(record: &Record<'a>, encoding: &'static Encoding, scratch: &'a mut String) -> &'a str {
    let utf8 = record.utf8.filter(|_| encoding == UTF_8);
    let text = utf8.unwrap_or_else(|| transcode(record.bytes, encoding, scratch));
    match text.as_bytes() {
        [b' '..=b'~', .., b' '..=b'~', b'\n'] => &text[..text.len() - 1],
        _ => text.trim_end_matches(['\n', '\r', '\0']).trim_start_matches(['\0', '\u{feff}']),
    }
}

fn transcode<'a>(mut bytes: &[u8], encoding: &'static Encoding, out: &'a mut String) -> &'a str {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    out.clear();
    loop {
        // Room for the worst case would triple the memory that a very long line takes.
        out.reserve(bytes.len() + 16);
        let (result, read, _) = decoder.decode_to_string(bytes, out, true);
        if result == encoding_rs::CoderResult::InputEmpty {
            return out;
        }
        bytes = &bytes[read..];
    }
}

/// `text` with each CRLF inside it as LF.
pub fn unify_line_endings<'a>(text: &'a str, scratch: &'a mut String) -> &'a str {
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        return text;
    }
    scratch.clear();
    for (index, line) in text.lines().enumerate() {
        scratch.extend((index > 0).then_some('\n'));
        scratch.push_str(line);
    }
    scratch
}
