use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;

use super::rig::{COMBINED, LIVE, Rig, each};
use crate::support::site::{Service, Site, eventually, hit};

fn write_at(rig: &Rig, offset: u64, text: &str) {
    File::options().write(true).open(rig.path(LIVE)).unwrap().write_all_at(text.as_bytes(), offset).unwrap();
}

#[test]
fn the_line_after_a_hole_of_gigabytes_is_a_row() {
    let rig = Rig::new("access.log*");
    rig.write(LIVE, 2);
    write_at(&rig, 200 << 30, &rig.lines(2));
    rig.once();
    // What copytruncate leaves of a writer that does not append.
    let end = rig.path(LIVE).metadata().unwrap().len();
    rig.overwrite(LIVE, "");
    write_at(&rig, end, &rig.lines(2));
    rig.once();
    rig.once_without_state();
}

#[test]
fn nuls_at_the_tail_are_read_again_when_they_turn_into_text() {
    each([30, 5000, 3 << 20], |nuls| {
        let rig = Rig::new("*");
        rig.write(LIVE, 2);
        let end = rig.read(LIVE).len() as u64;
        rig.append(LIVE, vec![0; nuls]);
        let service = rig.serve();
        rig.await_all();
        let file = File::open(rig.path(LIVE)).unwrap();
        let modified = file.metadata().unwrap().modified().unwrap();
        write_at(&rig, end, &rig.lines(3));
        file.set_modified(modified).unwrap();
        rig.finish(service);
    });
}

#[test]
fn a_line_in_pieces_waits_for_its_writer_however_quiet_the_file_is() {
    let rig = Rig::with("*", &format!("{COMBINED}\nsettle = '0s'"));
    let mut writer = File::create(rig.path(LIVE)).unwrap();
    let service = rig.serve();
    let line = hit(4, 4);
    for (at, piece) in line.trim_end().as_bytes().chunks(line.len() / 4 + 1).enumerate() {
        writer.write_all(piece).unwrap();
        rig.await_a_look(&format!("logs/other{at}.log"));
    }
    assert_eq!(rig.lines(1), line);
    drop(writer);
    rig.await_all();
    rig.append(LIVE, "\n");
    rig.write(LIVE, 1);
    rig.finish(service);
}

fn peak_memory(service: &Service) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", service.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

#[test]
fn a_line_over_the_limit_is_rejected_in_bounded_memory_and_its_neighbours_arrive() {
    const LENGTH: usize = 64 << 20;
    let rig = Rig::with("access.log", &format!("{COMBINED}\nmax_line_bytes = '1MiB'"));
    rig.write(LIVE, 1);
    let service = rig.serve();
    rig.await_all();
    let before = peak_memory(&service);
    rig.append(LIVE, "x".repeat(LENGTH) + "\n" + &rig.lines(1));
    eventually([vec![0, 1], vec![0, 1]], || rig.delivered());
    eventually(0.0, || service.metric("lag_bytes", ""));
    let growth = peak_memory(&service) - before;
    assert!(growth < LENGTH / 2, "{growth} bytes more");
    let pieces = rig.rows("warehouse/_rejected");
    assert!(pieces.iter().all(|piece| piece.contains("max_line_bytes")));
    let kept = |piece: &String| piece.rfind("xx").unwrap() + 2 - piece.find("xx").unwrap();
    assert_eq!(pieces.iter().map(kept).sum::<usize>(), LENGTH);
}

#[test]
fn a_line_of_16_mib_is_a_row_and_a_longer_one_is_not() {
    let site = Site::new(
        "[[pipeline]]\nname = 'p'\npaths = 'ROOT/logs/*'\nwarehouse.url = 'file://ROOT/warehouse'\n",
    );
    site.append(LIVE, ["x".repeat(16 << 20), "y".repeat((16 << 20) + 1), "z\n".to_owned()].join("\n"));
    let summary = &site.run(&["--once", "--json"]).json()["pipelines"][0];
    assert_eq!(site.rows("warehouse").iter().map(String::len).collect::<Vec<_>>(), [16 << 20, 1]);
    assert_eq!(summary["rejected"], 1);
    assert_eq!(summary["lines"], 3);
}

#[test]
fn invalid_utf8_becomes_the_replacement_character() {
    let rig = Rig::with("*", "");
    rig.append(LIVE, b"a\xff\xfeb\ncut \xe4\xb8\n");
    rig.report(&["--once"]);
    assert_eq!([rig.rows("warehouse"), rig.indexed("line")], [["a\u{fffd}\u{fffd}b", "cut \u{fffd}"]; 2]);
}

#[test]
fn raw_gives_back_the_source_bytes() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(300_000).collect();
    let long_line = vec![b'x'; 2_500_000];
    let bytes = [b"\xef\xbb\xbfa\r\n\n\n \t\\N\0\0\r", &noise[..], &long_line, b"\r\nno newline"].concat();
    let site = Site::new(
        "[[pipeline]]\nname = 'p'\npaths = 'ROOT/logs/*'\nsettle = '0s'\nmax_line_bytes = '1KiB'\n\
         warehouse = { url = 'file://ROOT/warehouse', format = 'raw', compression = 'none' }\n",
    );
    for piece in bytes.chunks(1_000_003) {
        site.append(LIVE, piece);
        site.report(&["--once"]);
    }
    site.forget_state();
    site.report(&["--once"]);
    let read = |name: &String| fs::read(site.path("warehouse").join(name)).unwrap();
    assert!(site.files("warehouse").iter().flat_map(read).eq(bytes));
}
