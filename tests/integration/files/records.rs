use rustix::process::Signal;

use super::rig::{LIVE, Rig, each, pairs};
use crate::support::site::{eventually, gzip};

const SIGNALS: [Signal; 2] = [Signal::TERM, Signal::KILL];

/// What both outputs hold of `before` and `after`, with a restart between them once `rows` are out.
fn interrupted(keys: &str, signal: Signal, before: &str, rows: usize, after: &str) -> [Vec<String>; 2] {
    let rig = Rig::with("*", keys);
    rig.append(LIVE, before);
    let mut service = rig.serve();
    eventually((rows, rows), || (rig.rows("warehouse").len(), rig.search.count()));
    service.signal(signal);
    service.wait();
    assert_eq!((rig.rows("warehouse").len(), rig.search.count()), (rows, rows));
    rig.append(LIVE, after);
    rig.report(&["--once"]);
    let found = outputs(&rig);

    rig.forget_state();
    std::fs::remove_dir_all(rig.path("warehouse")).unwrap();
    rig.search.state().node.indices.clear();
    rig.report(&["--once"]);
    assert_eq!(found, outputs(&rig), "one reading of the whole log gives something else");
    found
}

fn outputs(rig: &Rig) -> [Vec<String>; 2] {
    let documents = rig.search.documents("a").into_iter().map(|(id, source)| format!("{id} {source}"));
    [rig.rows("warehouse"), documents.collect()]
}

#[test]
fn a_restart_in_the_middle_of_a_stack_trace_changes_nothing() {
    each(pairs(&SIGNALS, &["\tat b\n", "\tat"]), |(signal, last)| {
        let (before, whole) =
            (format!("1 ok\n2 failed\n\tat a\n{last}"), "1 ok\n2 failed\n\tat a\n\tat b\n\tat c\n3 ok\n");
        let keys = r"multiline = { start = '^\d', timeout = '1h' }";
        let [rows, documents] = interrupted(keys, signal, &before, 1, &whole[before.len()..]);
        assert_eq!((rows.len(), documents.len(), rows[1].matches("at ").count()), (3, 3, 3));
    });
}

#[test]
fn the_header_in_force_survives_a_restart() {
    each(SIGNALS, |signal| {
        let csv = "parse = { format = 'csv', columns = ['a', 'b'] }";
        let [rows, _] = interrupted(csv, signal, "b,x,a\n1,2,3\n\"4\n", 1, "4\",5,6\n");
        assert_eq!(rows, ["3\t1", "6\t4\\n4"]);

        let w3c = "parse = { format = 'w3c', columns = ['a', 'b'] }";
        let before = "#Fields: date time a b\n2026-03-14 00:00:00 1 2\n#Fields: b date time a\n";
        let [rows, _] = interrupted(w3c, signal, before, 1, "3 2026-03-14 00:00:01 4\n");
        assert_eq!(rows, ["2026-03-14 00:00:00\t1\t2", "2026-03-14 00:00:01\t4\t3"]);
    });
}

#[test]
fn every_spelling_of_a_log_gives_the_rows_of_the_clean_one() {
    // In GBK the second bytes of these are `|` and `\`. In UTF-16 the last holds a line feed's byte.
    const CLEAN: &str = "億|乗\nb|上\n";
    let untidy = format!("\u{feff}\r\n{}", CLEAN.replace('\n', "\r\n\r\n").trim_end());
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    let cases: [(&str, Vec<u8>); 6] = [
        ("utf-8", CLEAN.into()),
        ("utf-8", untidy.clone().into()),
        ("gbk", encoding_rs::GBK.encode(CLEAN).0.into()),
        ("utf-16le", utf16(CLEAN, u16::to_le_bytes)),
        ("utf-16le", utf16(&untidy, u16::to_le_bytes)),
        ("utf-16be", utf16(&untidy, u16::to_be_bytes)),
    ];
    each(cases, |(encoding, bytes)| {
        let parse = "parse = { format = 'delimited', delimiter = '|', columns = ['a', 'b'] }";
        let rig = Rig::with("*", &format!("encoding = '{encoding}'\n{parse}"));
        for piece in bytes.chunks(bytes.len() / 2 + 1) {
            rig.append(LIVE, piece);
            rig.report(&["--once"]);
        }
        rig.append("logs/access.log.1.gz", gzip(bytes));
        rig.remove(LIVE);
        rig.report(&["--once"]);
        assert_eq!(rig.rows("warehouse"), ["b\t上", "億\t乗"]);
        assert_eq!([rig.indexed("a"), rig.indexed("b")], [["b", "億"], ["上", "乗"]]);
    });
}
