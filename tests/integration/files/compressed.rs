use std::fs::File;
use std::io::Write;

use async_compression::futures::bufread::{BzEncoder, XzEncoder};
use futures::io::{AsyncRead, AsyncReadExt};

use super::rig::{COMBINED, LIVE, Rig, TIMINGS, each, pairs};
use crate::support::site::{DAY, gzip, hits};

fn pack(suffix: &str, bytes: &[u8]) -> Vec<u8> {
    fn all(mut encoder: impl AsyncRead + Unpin) -> Vec<u8> {
        let mut packed = Vec::new();
        futures::executor::block_on(encoder.read_to_end(&mut packed)).unwrap();
        packed
    }
    match suffix {
        "gz" => gzip(bytes),
        "zst" => zstd::encode_all(bytes, 1).unwrap(),
        "xz" => all(XzEncoder::with_quality(bytes, async_compression::Level::Fastest)),
        _ => all(BzEncoder::new(bytes)),
    }
}

const SUFFIXES: [&str; 4] = ["gz", "zst", "xz", "bz2"];

#[test]
fn a_half_shipped_log_may_return_in_any_codec_and_in_several_members() {
    each(SUFFIXES, |suffix| {
        let rig = Rig::new("access.log*");
        rig.write(LIVE, 50);
        rig.once();
        rig.write(LIVE, 50);
        for member in rig.read(LIVE).chunks(3000) {
            rig.append(&format!("logs/access.log.1.{suffix}"), pack(suffix, member));
        }
        rig.remove(LIVE);
        assert_eq!(rig.once()["lines"], 50);
        rig.once_without_state();
    });
}

#[test]
fn a_half_shipped_log_returns_as_gz_whether_or_not_paths_match_it() {
    each(pairs(&["access.log", "access.log*"], &TIMINGS), |(glob, timing)| {
        let rig = Rig::new(glob);
        rig.write(LIVE, 3);
        timing.play(&rig, 1, |_| {
            rig.write(LIVE, 3);
            rig.compress(LIVE, "logs/access.log.1.gz");
        });
    });
}

#[test]
fn an_archive_that_is_being_written_is_left_alone_until_it_is_whole() {
    let rig = Rig::new("*");
    let packed = gzip(hits(1..300));
    let mut compressor = File::create(rig.path("logs/access.log.1.gz")).unwrap();
    compressor.write_all(&packed[..packed.len() / 2]).unwrap();
    let service = rig.serve();
    rig.append("logs/other.log.gz", gzip(rig.lines(1)));
    rig.await_all();
    rig.lines(299);
    compressor.write_all(&packed[packed.len() / 2..]).unwrap();
    drop(compressor);
    rig.finish(service);
}

/// Expects the damage to be reported and the file to outlive pruning, and then repairs it.
fn survive(suffix: &str, complaint: &str, damage: impl Fn(&mut Vec<u8>)) -> usize {
    let rig = Rig::with("*", &format!("{COMBINED}\nsettle = '0s'\nprune.after = '1h'"));
    let name = format!("logs/access.log.1.{suffix}");
    rig.write(LIVE, 1);
    let whole = pack(suffix, rig.lines(400).as_bytes());
    let mut damaged = whole.clone();
    damage(&mut damaged);
    rig.append(&name, damaged);
    [LIVE, &name].iter().for_each(|name| rig.set_age(name, DAY));
    rig.run(&["--once", "--prune"]).expect(1).saying(&name).saying(complaint);
    rig.run(&["prune"]);
    assert_eq!((rig.has(&name), rig.has(LIVE)), (true, false));
    let shipped = rig.numbers().len();
    assert_eq!(rig.delivered(), [(); 2].map(|()| Vec::from_iter(0..shipped as u64)));
    rig.overwrite(&name, whole);
    rig.once();
    shipped - 1
}

#[test]
fn a_truncated_archive_gives_its_whole_lines_and_is_reported_and_kept() {
    each(SUFFIXES, |suffix| {
        let shipped = survive(suffix, "truncated", |bytes| bytes.truncate(bytes.len() / 2));
        assert!(shipped < 400 && (shipped > 0 || suffix != "gz"), "{shipped}");
    });
}

#[test]
fn a_corrupt_archive_gives_nothing_and_is_reported_and_kept() {
    assert_eq!(survive("gz", "corrupt", |bytes| *bytes.iter_mut().nth_back(6).unwrap() ^= 1), 0);
    assert_eq!(survive("gz", "corrupt", |bytes| *bytes = hits(0..9).into()), 0);
}

#[test]
fn an_archive_of_an_unknown_kind_is_reported_and_not_taken_for_text() {
    let rig = Rig::with("*", "");
    rig.append("logs/app.log", "text\n");
    rig.append("logs/app.2026-03-14.log.zip", b"PK\x03\x04\n\xff\n");
    rig.append("logs/app.log.1.tar.gz", gzip("app.log\0\0\0\0ustar\n"));
    rig.run(&["--once"]).expect(1).saying("log.zip: ").saying("tar.gz: ").saying("`exclude`");
    assert_eq!(rig.rows("warehouse"), ["text"]);
}
