use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::position::{Origin, RowId};
use crate::record::{JoinRule, Joining};
use crate::source::block::End;
use crate::source::content::Codec;
use crate::source::prover::{Prover, holds};

fn content(bytes: &[u8]) -> Content {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    Content::local(Arc::new(file), Codec::Plain, bytes.len() as u64)
}

fn lines() -> Cutting {
    Cutting::lines(Newline::Byte)
}

struct Taken {
    records: Vec<(Vec<u8>, bool, End)>,
    cursor: Cursor,
}

impl Taken {
    fn texts(&self) -> Vec<String> {
        self.records.iter().map(|(bytes, ..)| String::from_utf8_lossy(bytes).into_owned()).collect()
    }
}

fn read(content: &Content, from: Position, cutting: &Cutting, ending: Ending) -> Taken {
    let mut reader = Reader::open(content, from, cutting, ending).unwrap();
    let mut taken = Taken { records: Vec::new(), cursor: Cursor::at(from) };
    while let Some(block) = reader.next_block().unwrap() {
        taken
            .records
            .extend(block.records().map(|(record, end)| (record.bytes.to_vec(), record.oversize, end)));
        taken.cursor = block.cursor;
    }
    taken
}

fn read_all(bytes: &[u8], cutting: &Cutting, ending: Ending) -> Taken {
    read(&content(bytes), Position::default(), cutting, ending)
}

#[test]
fn positions_origins_and_ids_are_pinned() {
    let log = include_bytes!("../../../tests/fixtures/v1/chain.log");
    let origin =
        Origin::of("web-01", "access", b"/var/log/access.log", &[("site".into(), "a.example".into())]);
    let mut reader = Reader::open(&content(log), Position::default(), &lines(), Ending::Finished).unwrap();
    let mut found = format!("{origin}\n");
    while let Some(block) = reader.next_block().unwrap() {
        for (record, End { position, .. }) in block.records() {
            let id = RowId::new(origin, record.offset, record.chain);
            found += &format!("{}\t{:016x}\t{}\n", position.offset, position.chain, id.as_str());
        }
    }
    assert_eq!(found, include_str!("../../../tests/fixtures/v1/chain.tsv"));
}

#[test]
fn an_unterminated_line_waits_until_the_file_is_finished() {
    assert_eq!(read_all(b"a\nb", &lines(), Ending::Open).texts(), ["a\n"]);
    assert_eq!(read_all(b"a\nb", &lines(), Ending::Paused).texts(), ["a\n"]);
    let finished = read_all(b"a\nb", &lines(), Ending::Finished);
    assert_eq!(finished.texts(), ["a\n", "b"]);
    assert_eq!((finished.cursor.resume.offset, finished.cursor.end.offset), (2, 3));
    assert_eq!(finished.cursor.end.chain, read_all(b"a\nb\r\n", &lines(), Ending::Open).cursor.end.chain);
}

#[test]
fn a_hole_of_gigabytes_ends_one_line_and_precedes_the_next() {
    let file = tempfile::tempfile().unwrap();
    file.write_all_at(b"a\ntorn", 0).unwrap();
    file.write_all_at(b"b\n", 50 << 30).unwrap();
    let content = Content::local(Arc::new(file), Codec::Plain, (50 << 30) + 2);
    assert_eq!(read(&content, Position::default(), &lines(), Ending::Open).texts(), ["a\n", "torn", "b\n"]);
    assert_eq!(read(&content.up_to(40 << 30), Position::default(), &lines(), Ending::Open).texts(), ["a\n"]);
}

#[test]
fn a_long_line_comes_in_pieces_between_its_neighbours_and_hashes_as_a_whole() {
    let log = ["a\n", &"é".repeat(2_000_000), "\r\nb\n"].concat();
    let cut = read_all(log.as_bytes(), &lines(), Ending::Open);
    let flags: Vec<_> = cut.records.iter().map(|(_, oversize, _)| *oversize).collect();
    assert_eq!(flags, [false, true, true, true, true, false]);
    assert_eq!(cut.texts().concat(), log);
    let whole = read_all(log.as_bytes(), &Cutting { max_line_bytes: 16 << 20, ..lines() }, Ending::Open);
    assert_eq!((whole.records.len(), whole.cursor), (3, cut.cursor));
}

#[test]
fn utf16_lines_end_only_at_whole_newlines() {
    let text = "\u{0a0a}\u{0a00}\u{000b}\nb\r\n";
    for (newline, unit) in
        [(Newline::Utf16Le, u16::to_le_bytes as fn(u16) -> [u8; 2]), (Newline::Utf16Be, u16::to_be_bytes)]
    {
        let bytes: Vec<u8> = text.encode_utf16().flat_map(unit).collect();
        let taken = read_all(&bytes, &Cutting::lines(newline), Ending::Open);
        assert_eq!(taken.records.iter().map(|(bytes, ..)| bytes.len()).collect::<Vec<_>>(), [8, 6]);
    }
}

struct Unindented;

impl JoinRule for Unindented {
    fn begins_record(&self, line: &[u8], open: &mut bool) -> bool {
        *open = true;
        !line.starts_with(b" ")
    }
}

fn joined(max_bytes: usize) -> Cutting {
    let joining = Joining { rule: Arc::new(Unindented), timeout: Duration::ZERO, max_bytes };
    Cutting { framing: Framing { newline: Newline::Byte, joining: Some(joining) }, ..lines() }
}

#[test]
fn a_record_of_many_lines_waits_for_its_end_or_its_timeout() {
    let log = b"a\n 1\nb\n 2\n";
    assert_eq!(read_all(log, &joined(99), Ending::Open).texts(), ["a\n 1\n"]);
    let paused = read_all(log, &joined(99), Ending::Paused);
    assert_eq!(paused.texts(), ["a\n 1\n", "b\n 2\n"]);
    assert_eq!(paused.cursor.resume.offset, 5);
    assert_eq!(read_all(b"a\n 1\n 2\n 3\nb\n", &joined(6), Ending::Open).texts(), ["a\n 1\n", " 2\n 3\n"]);
}

#[test]
fn reading_a_growing_log_in_any_steps_finds_the_same_places() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut log = Vec::new();
        for _ in 0..random.usize(1..40) {
            let byte = random.choice(*b"x \r\0\0").unwrap();
            let length = random.choice([0, 1, 9, 300, 511, 512, 2000, 100_000, 1_100_000]).unwrap();
            log.extend(std::iter::repeat_n(byte, if seed % 4 == 0 { length } else { length % 2001 }));
            log.extend(random.choice([&b"\n"[..], b"\n", b"\r\n", b"y"]).unwrap());
        }
        let cutting = Cutting { max_line_bytes: 1000, ..if seed % 2 == 0 { lines() } else { joined(3000) } };
        let whole = content(&log);
        let expected = read(&whole, Position::default(), &cutting, Ending::Finished);

        let mut prover = Prover::new(&whole, Position::default(), Newline::Byte);
        let mut cursor = Cursor::default();
        let mut lengths: Vec<_> = (0..6).map(|_| random.u64(0..=log.len() as u64)).collect();
        lengths.sort();
        for length in lengths {
            let ending = random.choice([Ending::Open, Ending::Paused, Ending::Finished]).unwrap();
            let taken = read(&whole.up_to(length), cursor.resume, &cutting, ending);
            for (_, _, end) in &taken.records {
                assert!(prover.holds(*end).unwrap(), "seed {seed}: {end:?}");
                let other = Position { chain: end.position.chain ^ 1, ..end.position };
                assert!(!prover.holds(End { position: other, ..*end }).unwrap(), "seed {seed}");
            }
            cursor = taken.cursor;
            assert!(holds(&whole, cursor.end, Newline::Byte).unwrap(), "seed {seed}");
        }
        assert_eq!(
            read(&whole, cursor.resume, &cutting, Ending::Finished).cursor.end,
            expected.cursor.end,
            "seed {seed}"
        );
    }
}
