//! A damaged file is an error, never a shorter table or a panic.

use logferry::config::warehouse::Compression;
use logferry::error::is_refusal;
use logferry::warehouse::layout::{Format, Layout};

use super::table::*;

fn small_file(format: Format, codec: Compression) -> (String, Vec<u8>, Layout) {
    let (schema, layout) = (every_kind(), layout(format, &every_kind()));
    let (buffers, _) = encode(&layout, &schema, &random_rows(5, 4));
    (file_name(format, codec), pack(&layout, codec, 1, &buffers), layout)
}

#[test]
fn a_compressed_file_cut_anywhere_is_an_error() {
    for (format, codec) in [
        (Format::Text, Compression::Gzip),
        (Format::Text, Compression::Snappy),
        (Format::Json, Compression::Zstd),
        (Format::Parquet, Compression::Snappy),
    ] {
        let (name, file, layout) = small_file(format, codec);
        for length in 1..file.len() {
            let error = read(&name, &file[..length], &layout).expect_err(&format!("{name} cut to {length}"));
            assert!(error.to_string().contains(&name));
        }
    }
}

#[test]
fn a_flipped_bit_never_panics_and_a_checksum_catches_it() {
    let mut random = fastrand::Rng::with_seed(9);
    for (format, codec, has_checksum) in [
        (Format::Text, Compression::Gzip, true),
        (Format::Text, Compression::Zstd, true),
        (Format::Text, Compression::Snappy, false),
        (Format::Parquet, Compression::None, false),
    ] {
        let (name, file, layout) = small_file(format, codec);
        let rows = read(&name, &file, &layout).unwrap();
        for at in 0..file.len() {
            let mut damaged = file.clone();
            damaged[at] ^= 1 << random.u8(..8);
            if let Ok(back) = read(&name, &damaged, &layout) {
                assert!(!has_checksum || back == rows, "{name} at {at}");
            }
        }
    }
}

#[test]
fn snappy_blocks_that_hadoop_would_not_reach_are_an_error() {
    let (name, file, layout) = small_file(Format::Text, Compression::Snappy);
    let error = read(&name, &[&file[..], &[0; 4], &file].concat(), &layout).unwrap_err();
    assert!(format!("{error:#}").contains("damaged"), "{error:#}");
}

#[test]
fn a_broken_json_line_is_named() {
    let error = read("part.json", b"{}\n\n{\"id\":", &layout(Format::Json, &every_kind())).unwrap_err();
    assert!(format!("{error:#}").contains("line 3: not a JSON object"), "{error:#}");
}

#[test]
fn an_unknown_hadoop_codec_is_refused_and_not_read_as_text() {
    assert!(is_refusal(&read("000000_0.lz4", b"x", &layout(Format::Text, &every_kind())).unwrap_err()));
}
