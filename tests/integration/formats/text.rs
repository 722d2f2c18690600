//! Delimited text, byte for byte, under logferry's rules and under an existing table's.

use logferry::row::Kind;
use logferry::warehouse::layout::{Format, Layout, TextRules};

use super::table::*;

fn rules(delimiter: u8, null: &str, escape: Option<u8>) -> TextRules {
    TextRules { delimiter, null: null.to_owned(), escape }
}

/// The line for `row`, and how many values were altered.
fn line(text: TextRules, row: &[Datum]) -> (String, u64) {
    let schema = schema(&[("a", Kind::String), ("b", Kind::String), ("c", Kind::String)]);
    let (buffers, altered) =
        encode(&Layout { text, ..layout(Format::Text, &schema) }, &schema, &[row.to_vec()]);
    (String::from_utf8(buffers.concat()).unwrap(), altered)
}

#[test]
fn separators_are_escaped_as_hive_unescapes_them() {
    let row = [text("a\tb\r\n\\"), text(r"\N"), Datum::Null];
    assert_eq!(line(TextRules::default(), &row), ("a\\\tb\\r\\n\\\\\t\\\\N\t\\N\n".to_owned(), 0));
    let row = [time("2026-03-14 18:05:00"), Datum::Float(0.5), text("")];
    assert_eq!(line(TextRules::default(), &row), ("2026-03-14 18:05:00\t0.5\t\n".to_owned(), 0));
}

#[test]
fn with_no_escape_a_separator_becomes_a_space_and_is_counted() {
    let row = [text("a\x01b\r\nc"), text("tab\tand\\"), text(r"\N")];
    assert_eq!(line(rules(1, r"\N", None), &row), ("a b  c\x01tab\tand\\\x01\\N\n".to_owned(), 2));
    let row = [text("a b"), time("2026-03-14 18:05:00"), Datum::Null];
    assert_eq!(line(rules(b' ', "-", None), &row), ("a_b 2026-03-14_18:05:00 -\n".to_owned(), 2));
}

#[test]
fn a_value_that_spells_the_null_token_is_not_null() {
    let row = [text("null"), Datum::Null, text("nullable")];
    assert_eq!(line(rules(b'\t', "null", Some(b'\\')), &row), ("n\\ull\tnull\tnullable\n".to_owned(), 0));
    let row = [Datum::Int(-1), Datum::Null, Datum::Int(1)];
    assert_eq!(line(rules(b'\t', "-1", Some(b'\\')), &row), ("\\-1\t-1\t1\n".to_owned(), 0));
}

#[test]
fn a_byte_order_mark_at_the_start_of_a_file_stays_in_its_value() {
    let (schema, rows) = (schema(&[("a", Kind::String)]), [vec![text("\u{feff}a")]]);
    assert_eq!(round_trip(&layout(Format::Text, &schema), &schema, &rows), (rows.to_vec(), 0));
}

#[test]
fn any_rules_keep_the_rows_and_columns_and_with_an_escape_the_values() {
    let (schema, rows) = (every_kind(), random_rows(3, 200));
    for delimiter in [1, b',', b' ', b':', b'-', b'7', 0xe4] {
        for (null, escape) in [(r"\N", Some(b'\\')), ("NULL", Some(b'^')), (r"\N", None)] {
            let layout = Layout { text: rules(delimiter, null, escape), ..layout(Format::Text, &schema) };
            let (back, altered) = round_trip(&layout, &schema, &rows);
            assert_eq!(back.len(), rows.len());
            let pairs = back.iter().flatten().zip(rows.iter().flatten());
            let changed = pairs.filter(|(back, value)| back != value).count() as u64;
            assert!(changed == altered && (escape.is_none() || altered == 0), "{:?}", layout.text);
        }
    }
}

#[test]
fn files_of_other_writers_split_as_in_hive_and_a_misfit_stays_text() {
    let layout = layout(Format::Text, &schema(&[("name", Kind::String), ("size", Kind::Int)]));
    let file = "\u{feff}bom\t1\r\nlone\t2\rshort\nbad\tx\textra\n\nlast\\";
    let expected = [
        [text("bom"), Datum::Int(1)],
        [text("lone"), Datum::Int(2)],
        [text("short"), Datum::Null],
        [text("bad"), text("x")],
        [text(""), Datum::Null],
        [text("last\\"), Datum::Null],
    ];
    assert_eq!(read("000000_0", file.as_bytes(), &layout).unwrap(), expected);
}
