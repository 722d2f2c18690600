//! What goes into a file comes out of it, by logferry's reader and by independent ones.

use std::io::{Cursor, Read, Write};

use logferry::config::warehouse::Compression;
use logferry::row::Kind;
use logferry::warehouse::format::read::decompress;
use logferry::warehouse::format::{Encoder, Packer, Threads};
use logferry::warehouse::layout::Format;
use parquet::basic::ColumnOrder;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::RowAccessor;

use super::table::*;

const TYPED_FORMATS: [Format; 3] = [Format::Text, Format::Json, Format::Parquet];

#[test]
fn every_pairing_gives_back_its_rows() {
    let schema = every_kind();
    for format in TYPED_FORMATS {
        for (seed, codec) in CODECS.into_iter().enumerate() {
            for count in [0, 1, 1200] {
                let (layout, rows) = (layout(format, &schema), random_rows(seed as u64, count));
                let (buffers, altered) = encode(&layout, &schema, &rows);
                let back = read(&file_name(format, codec), &pack(&layout, codec, 2, &buffers), &layout);
                assert!(back.unwrap() == rows && altered == 0, "{count} rows of {format:?} with {codec:?}");
            }
        }
    }
}

#[test]
fn extreme_values_survive() {
    let schema = schema(&[("at", Kind::Timestamp), ("int", Kind::Int), ("float", Kind::Float)]);
    let rows = [
        vec![time("0001-01-02 00:00:00"), Datum::Int(i64::MIN), Datum::Float(f64::MAX)],
        vec![time("1969-12-31 23:59:59.999999999"), Datum::Int(i64::MAX), Datum::Float(5e-324)],
        vec![time("9999-12-30 00:00:00.5"), Datum::Int(0), Datum::Float(0.1 + 0.2)],
    ];
    for format in TYPED_FORMATS {
        assert_eq!(round_trip(&layout(format, &schema), &schema, &rows), (rows.to_vec(), 0), "{format:?}");
    }
}

#[test]
fn raw_gives_back_arbitrary_bytes_in_order_on_any_number_of_threads() {
    let schema = schema(&[("line", Kind::String)]);
    let layout = layout(Format::Raw, &schema);
    let mut random = fastrand::Rng::with_seed(7);
    let mut source = vec![0; 3 << 20];
    random.fill(&mut source);
    let mut encoder = Encoder::new(&layout, &schema);
    let mut buffers = Vec::new();
    for bytes in [&source[..1], &source[1..1 << 20], &source[1 << 20..]] {
        let mut buffer = Vec::new();
        with_row(&[text("parsed")], |row| {
            let mut row = *row;
            row.record.bytes = bytes;
            encoder.append(&row, &mut buffer);
        });
        buffers.push(buffer);
    }
    for codec in CODECS {
        for threads in [1, 3] {
            let file = pack(&layout, codec, threads, &buffers);
            if codec == Compression::Zstd {
                assert_eq!(zstd::zstd_safe::find_frame_compressed_size(&file), Ok(file.len()), "one frame");
            }
            let mut back = Vec::new();
            let mut reader = decompress(&file_name(Format::Raw, codec), Box::new(Cursor::new(file))).unwrap();
            reader.read_to_end(&mut back).unwrap();
            assert!(back == source, "{codec:?} on {threads} threads");
        }
    }
}

#[test]
fn the_gzip_program_reads_a_file_of_many_members() {
    let buffers: Vec<_> = (0..12_u8).map(|byte| vec![byte; 300_000]).collect();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&pack(&layout(Format::Raw, &every_kind()), Compression::Gzip, 2, &buffers)).unwrap();
    let output =
        std::process::Command::new("gzip").arg("-dc").stdin(file.reopen().unwrap()).output().unwrap();
    assert!(output.status.success() && output.stdout == buffers.concat());
}

#[test]
fn a_large_parquet_file_has_bounded_row_groups_in_order() {
    let schema = schema(&[("id", Kind::Int), ("page", Kind::String)]);
    let layout = layout(Format::Parquet, &schema);
    let page = |id: i64| id.to_string().repeat(5_000);
    let mut encoder = Encoder::new(&layout, &schema);
    let buffer = |id| {
        let mut buffer = Vec::new();
        with_row(&[Datum::Int(id), text(&page(id))], |row| encoder.append(row, &mut buffer));
        buffer
    };
    let buffers: Vec<_> = (1000..2000).map(buffer).collect();
    let file = bytes::Bytes::from(pack(&layout, Compression::Zstd, 2, &buffers));
    let reader = SerializedFileReader::new(file).unwrap();
    let groups: Vec<_> = reader.metadata().row_groups().iter().map(|group| group.num_rows()).collect();
    assert_eq!(groups, [419, 419, 162]);
    for (id, row) in (1000..).zip(reader.get_row_iter(None).unwrap()) {
        let row = row.unwrap();
        assert!(row.get_long(0).unwrap() == id && *row.get_string(1).unwrap() == page(id), "row {id}");
    }
}

#[test]
fn a_parquet_footer_says_what_hive_needs_it_to() {
    let file = pack(&layout(Format::Parquet, &every_kind()), Compression::None, 1, &[]);
    let reader = SerializedFileReader::new(bytes::Bytes::from(file)).unwrap();
    let footer = reader.metadata().file_metadata();
    assert!(footer.created_by().unwrap().starts_with("parquet-mr "));
    let orders = footer.column_orders().unwrap();
    assert!(orders.iter().all(|order| matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_))), "{orders:?}");
}

#[test]
fn json_lines_are_plain_objects_with_local_times() {
    let schema = schema(&[("pageId", Kind::String), ("at", Kind::Timestamp), ("size", Kind::Int)]);
    let rows = [vec![text("a\"\n中"), time("2026-03-14 18:05:00.25"), Datum::Null]];
    let (buffers, _) = encode(&layout(Format::Json, &schema), &schema, &rows);
    let expected = r#"{"pageId":"a\"\n中","at":"2026-03-14 18:05:00.250","size":null}"#;
    assert_eq!(String::from_utf8(buffers.concat()).unwrap(), format!("{expected}\n"));
}

#[test]
fn values_take_an_existing_tables_types_or_are_null_and_counted() {
    let noon = time("2026-03-14 12:00:00");
    let cases = [
        ("tinyint", Datum::Int(-128), Datum::Int(-128)),
        ("tinyint", Datum::Int(128), Datum::Null),
        ("smallint", text("404"), Datum::Int(404)),
        ("int", Datum::Int(1 << 31), Datum::Null),
        ("bigint", text("12abc"), Datum::Null),
        ("float", Datum::Float(0.1), Datum::Float(0.1)),
        ("float", Datum::Float(1e300), Datum::Null),
        ("double", Datum::Int(3), Datum::Float(3.0)),
        ("boolean", text("TRUE"), Datum::Bool(true)),
        ("varchar(30)", noon.clone(), text("2026-03-14 12:00:00")),
        ("string", Datum::Int(7), text("7")),
        ("timestamp", text("2026-03-14 12:00:00"), noon.clone()),
        ("timestamp", text("2026-03-14T04:00:00Z"), noon),
        ("timestamp", text("noon"), Datum::Null),
        ("date", time("2026-03-14 00:30:00"), text("2026-03-14")),
        ("date", text("1969-12-31"), text("1969-12-31")),
        ("decimal(7,2)", Datum::Float(-1234.567), text("-1234.57")),
        ("decimal(38,0)", text(&"9".repeat(38)), text(&"9".repeat(38))),
        ("array<string>", text("a"), Datum::Null),
    ];
    for format in [Format::Json, Format::Parquet] {
        for (hive_type, value, expected) in &cases {
            let schema = schema(&[("value", Kind::String), ("next", Kind::Int)]);
            let mut layout = layout(format, &schema);
            layout.columns[0].hive_type = hive_type.to_string();
            let back = round_trip(&layout, &schema, &[vec![value.clone(), Datum::Int(1)]]);
            let altered = u64::from(*expected == Datum::Null);
            assert_eq!(
                back,
                (vec![vec![expected.clone(), Datum::Int(1)]], altered),
                "{format:?} {hive_type}"
            );
        }
    }
}

#[test]
fn columns_match_fields_in_any_case_and_old_files_lack_new_columns() {
    let fields = schema(&[("pageId", Kind::String), ("size", Kind::Int)]);
    let table = schema(&[("size", Kind::Int), ("gone", Kind::String), ("pageid", Kind::String)]);
    let wider =
        schema(&[("SIZE", Kind::Int), ("gone", Kind::String), ("PageId", Kind::String), ("new", Kind::Int)]);
    for format in TYPED_FORMATS {
        let (buffers, _) = encode(&layout(format, &table), &fields, &[vec![text("p"), Datum::Int(3)]]);
        let file = pack(&layout(format, &table), Compression::None, 1, &buffers);
        let back = read("000000_0", &file, &layout(format, &wider)).unwrap();
        assert_eq!(back, [[Datum::Int(3), Datum::Null, text("p"), Datum::Null]], "{format:?}");
    }
}

#[test]
fn a_failing_sink_fails_the_file() {
    for codec in CODECS {
        let mut packer = Packer::new(&layout(Format::Raw, &every_kind()), codec, Threads::up_to(2)).unwrap();
        let mut sink = |_| anyhow::bail!("disk full");
        let pushed = packer.push(vec![b'x'; 3 << 20].into(), &mut sink);
        let error = pushed.and_then(|()| packer.finish(&mut sink)).unwrap_err();
        assert_eq!(error.to_string(), "disk full");
    }
}
