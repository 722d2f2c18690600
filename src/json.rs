//! Appends JSON values to a buffer. No text can end its string or its line early.

use std::fmt::NumBuffer;
use std::io::Write;

use crate::pen::Pen;
use crate::row::{Cell, FieldId, Moment, Row, Value};
use crate::scan::find_special;

/// Appends one field of `row` as a JSON value: `null`, a string, a number, a boolean or an RFC 3339 time.
#[inline(always)]
pub fn push_field(pen: &mut Pen, row: &Row, field: FieldId) {
    match &row.cells[field] {
        Cell::Text(at) if row.plain => {
            pen.push(b'"');
            pen.extend_range(row.text.as_bytes(), at);
            pen.push(b'"');
        }
        Cell::Digits(at) => pen.extend_range(row.text.as_bytes(), at),
        Cell::Int(number) => push_int(pen, *number),
        Cell::Time(slot) => push_rfc3339(pen, &row.moments[usize::from(*slot)]),
        _ => pen.lend(|out| push_value(out, row.get(field))),
    }
}

pub fn push_value(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Text(text) => push_string(out, text),
        Value::Int(number) => push_int(&mut Pen::new(out), number),
        // Writing to a `Vec` cannot fail.
        Value::Float(number) => _ = serde_json::to_writer(out, &number),
        Value::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
        Value::Time(moment) => push_rfc3339(&mut Pen::new(out), moment),
    }
}

/// Appends `text`, quoted and escaped.
#[inline]
pub fn push_string(out: &mut Vec<u8>, text: &str) {
    let mut rest = text.as_bytes();
    out.reserve(rest.len() + 2);
    out.push(b'"');
    while let Some(at) = find_special(rest, 0) {
        out.extend_from_slice(&rest[..at]);
        push_escape(out, rest[at]);
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

/// Appends the quoted time with its offset, as in `"2026-03-14T18:05:00+08:00"` or `"2026-03-14T10:05:00.250Z"`.
#[inline(always)]
pub fn push_rfc3339(pen: &mut Pen, moment: &Moment) {
    if moment.offset_seconds % 60 != 0 {
        // RFC 3339 cannot spell the offsets of local mean time, so such an instant is given in UTC.
        return pen.lend(|out| _ = write!(out, "\"{}\"", moment.instant));
    }
    pen.push(b'"');
    pen.extend(&moment.text[..10]);
    pen.push(b'T');
    pen.extend(&moment.text[11..]);
    push_fraction(pen, moment.local.subsec_nanosecond());
    if moment.offset_seconds == 0 {
        return pen.extend(b"Z\"");
    }
    let sign = if moment.offset_seconds < 0 { b'-' } else { b'+' };
    let minutes = moment.offset_seconds.unsigned_abs() / 60;
    let digit = |value: u32| b'0' + (value % 10) as u8;
    let (hour, minute) = (minutes / 60, minutes % 60);
    pen.extend(&[sign, digit(hour / 10), digit(hour), b':', digit(minute / 10), digit(minute), b'"']);
}

/// Appends a point and three, six or nine digits, or nothing for a whole second.
#[inline(always)]
pub fn push_fraction(pen: &mut Pen, nanosecond: i32) {
    if nanosecond == 0 {
        return;
    }
    let digits = match nanosecond {
        _ if nanosecond % 1_000_000 == 0 => 3,
        _ if nanosecond % 1_000 == 0 => 6,
        _ => 9,
    };
    pen.push(b'.');
    // The leading 1 keeps the fraction's leading zeros.
    pen.extend(&(1_000_000_000 + nanosecond).format_into(&mut NumBuffer::new()).as_bytes()[1..=digits]);
}

#[inline(always)]
pub fn push_int(pen: &mut Pen, number: i64) {
    if !(0..100_000_000).contains(&number) {
        return pen.extend(number.format_into(&mut NumBuffer::new()).as_bytes());
    }
    // Splits one word into two, four and then eight digits, with no branch on their count.
    let fours = (number as u64 / 10_000) | (number as u64 % 10_000) << 32;
    let hundreds = (fours * 5243) >> 19 & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    let digits = tens | (twos - tens * 10) << 8;
    let zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    pen.extend_part(&((digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros)).to_le_bytes(), 8 - zeros);
}

fn push_escape(out: &mut Vec<u8>, byte: u8) {
    let hex = |nibble: u8| b"0123456789abcdef"[usize::from(nibble & 15)];
    match byte {
        b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
        b'\n' => out.extend_from_slice(b"\\n"),
        b'\r' => out.extend_from_slice(b"\\r"),
        b'\t' => out.extend_from_slice(b"\\t"),
        _ => out.extend_from_slice(&[b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte)]),
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    #[test]
    fn any_text_reads_back_and_stays_on_one_line() {
        let alphabet: Vec<char> = "ab !#[]\"\\\n\r\t\0\x1f\x7f\u{80}\u{a2}é中\u{2028}😀".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let letters = random.usize(1..=alphabet.len());
            let text: String = (0..random.usize(..40)).map(|_| alphabet[random.usize(..letters)]).collect();
            let mut out = Vec::new();
            push_string(&mut out, &text);
            assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), text);
            assert!(out.iter().all(|byte| *byte >= b' '), "{text:?}");
        }
    }

    #[test]
    fn integers_are_written_as_the_standard_library_writes_them() {
        // Each half of the eight digits is split by itself, so this meets every case of both.
        let halves = (0..10_000).flat_map(|half| [half, half * 10_000, half * 10_000 + 9999 - half]);
        for number in halves.chain([99_999_999, 100_000_000, -1, i64::MIN, i64::MAX]) {
            let mut out = b"x".to_vec();
            push_int(&mut Pen::new(&mut out), number);
            assert_eq!(out, format!("x{number}").into_bytes());
        }
    }

    #[test]
    fn times_carry_their_offset_and_fraction() {
        for (instant, zone, expected) in [
            ("2026-03-14T10:05:00Z", "UTC", "2026-03-14T10:05:00Z"),
            ("2026-03-14T10:05:00.025Z", "Asia/Shanghai", "2026-03-14T18:05:00.025+08:00"),
            ("2026-01-14T10:05:00.00025Z", "America/St_Johns", "2026-01-14T06:35:00.000250-03:30"),
            ("1969-12-31T23:59:59.000000001Z", "UTC", "1969-12-31T23:59:59.000000001Z"),
            ("1890-01-01T00:00:00Z", "Asia/Shanghai", "1890-01-01T00:00:00Z"),
        ] {
            let moment = Moment::new(instant.parse().unwrap(), &TimeZone::get(zone).unwrap()).unwrap();
            let mut out = Vec::new();
            push_rfc3339(&mut Pen::new(&mut out), &moment);
            assert_eq!(String::from_utf8(out).unwrap(), format!("\"{expected}\""));
        }
    }
}
