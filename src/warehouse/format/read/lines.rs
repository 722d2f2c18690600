//! Reads the formats that have one row on each line.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;

use super::values::Values;
use crate::row::Value;
use crate::warehouse::format::text::BYTE_ORDER_MARK;
use crate::warehouse::layout::{Column, TextRules};

/// A longer line means that the file is not what the table says it is.
const LONGEST_LINE: usize = 256 << 20;

pub fn read_raw(input: impl Read, values: &mut Values) -> Result<()> {
    for_each_line(input, |line| {
        values.push_bytes(line);
        values.end_row()
    })
}

pub fn read_text(input: impl Read, rules: &TextRules, values: &mut Values) -> Result<()> {
    let mut unescaped = Vec::new();
    for_each_line(input, |line| {
        // Hadoop also ends a row at a carriage return with no line feed.
        let ends = memchr::memchr_iter(b'\r', line).chain([line.len()]);
        let mut start = 0;
        for end in ends {
            let mut rest = Some(&line[start..end]);
            while let Some(fields) = rest {
                let length = unescape_field(fields, rules, &mut unescaped);
                if fields[..length] == *rules.null.as_bytes() {
                    values.push(Value::Null);
                } else {
                    values.push_field(&unescaped);
                }
                rest = fields.get(length + 1..);
            }
            values.end_row()?;
            start = end + 1;
        }
        Ok(())
    })
}

/// Puts the first field's value in `value`, and returns how many bytes it took.
fn unescape_field(fields: &[u8], rules: &TextRules, value: &mut Vec<u8>) -> usize {
    value.clear();
    let mut at = 0;
    loop {
        let found = memchr::memchr2(rules.delimiter, rules.escape.unwrap_or(rules.delimiter), &fields[at..]);
        let end = found.map_or(fields.len(), |found| at + found);
        value.extend_from_slice(&fields[at..end]);
        match fields[end..] {
            [] => return end,
            [first, ..] if first == rules.delimiter => return end,
            [escape] => {
                value.push(escape);
                return fields.len();
            }
            [_, b'n', ..] => value.push(b'\n'),
            [_, b'r', ..] => value.push(b'\r'),
            [_, byte, ..] => value.push(byte),
        }
        at = end + 2;
    }
}

pub fn read_json(input: impl Read, columns: &[Column], values: &mut Values) -> Result<()> {
    for_each_line(input, |line| {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let object: BTreeMap<String, &RawValue> =
            serde_json::from_slice(line).context("not a JSON object")?;
        for Column { name, .. } in columns {
            let in_any_case = || object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            let member = object.get(name).or_else(|| in_any_case().map(|(_, value)| value));
            match member.map_or("null", |value| value.get()) {
                "null" => values.push(Value::Null),
                quoted if quoted.starts_with('"') => {
                    values.push(Value::Text(&serde_json::from_str::<String>(quoted)?))
                }
                // The column's type reads a number from its own digits, so none are lost.
                other => values.push(Value::Text(other)),
            }
        }
        values.end_row()
    })
}

/// Lines come without their LF or CRLF, and the first without a byte order mark.
fn for_each_line(input: impl Read, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut input = BufReader::with_capacity(128 << 10, input);
    let mut buffer = Vec::new();
    for number in 1_u64.. {
        buffer.clear();
        let length = input.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut buffer)?;
        ensure!(length <= LONGEST_LINE, "line {number} is over {} MiB", LONGEST_LINE >> 20);
        if length == 0 {
            break;
        }
        let line = buffer.strip_suffix(b"\n").unwrap_or(&buffer);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let line = line.strip_prefix(BYTE_ORDER_MARK).filter(|_| number == 1).unwrap_or(line);
        each(line).with_context(|| format!("line {number}"))?;
    }
    Ok(())
}
