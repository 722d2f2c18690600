use std::fs;
use std::os::unix::fs::FileExt;

use super::rig::{LIVE, Rig, TIMINGS, Timing, each, holds_deleted_file, pairs};
use crate::support::site::{eventually, gzip, hit};

const W3C: &str = "parse = { format = 'w3c', columns = [{ name = 'path', from = 'cs-uri-stem' }] }";

/// The same in every file, and longer than any fingerprint.
fn header(remarks: usize) -> String {
    "#Remark: one of many lines that say nothing\n".repeat(remarks) + "#Fields: date time cs-uri-stem\n"
}

fn entries(rig: &Rig, count: u64) -> String {
    let entry = |line: &str| format!("2026-03-14 10:00:00 {}\n", line.split(' ').nth(6).unwrap());
    rig.lines(count).lines().map(entry).collect()
}

#[test]
fn a_new_file_under_the_old_name_and_inode_is_a_new_log() {
    each(pairs(&[1, 2, 3], &[Timing::Watched, Timing::Stopped]), |(count, timing)| {
        let rig = Rig::new("access.log");
        rig.write(LIVE, 2);
        timing.play(&rig, 1, |_| {
            // The second name keeps the inode, with its time of birth, for the new file.
            rig.rename(LIVE, "inode");
            rig.overwrite("inode", rig.lines(count));
            rig.rename("inode", LIVE);
        });
        timing.play(&rig, 1, |_| {
            rig.remove(LIVE);
            rig.write(LIVE, count);
        });
    });
}

#[test]
fn a_file_that_is_rewritten_in_place_to_the_same_size_or_larger_is_a_new_log() {
    each(pairs(&[0, 2], &TIMINGS), |(more, timing)| {
        let rig = Rig::with("access.log", W3C);
        // Only the middle changes.
        let text = |count| header(1000) + &entries(&rig, count) + &header(1000);
        rig.append(LIVE, text(3));
        timing.play(&rig, 1, |_| {
            let file = fs::File::options().write(true).open(rig.path(LIVE)).unwrap();
            file.write_all_at(text(3 + more).as_bytes(), 0).unwrap();
        });
    });
}

#[test]
fn files_with_the_same_long_header_are_told_apart() {
    each(TIMINGS, |timing| {
        let rig = Rig::with("*", W3C);
        let begin = |name: &str| rig.append(name, header(500) + &entries(&rig, 2));
        begin(LIVE);
        timing.play(&rig, 2, |step| {
            rig.rename(LIVE, &format!("logs/access.log.{step}"));
            begin(LIVE);
            begin(&format!("logs/site{step}.log"));
        });
        rig.once_without_state();
    });
}

#[test]
fn a_generation_with_only_its_header_so_far_is_not_taken_for_the_one_before() {
    each([0, 500], |remarks| {
        let rig = Rig::with("*", W3C);
        rig.append(LIVE, header(remarks) + &entries(&rig, 9));
        let service = rig.serve();
        rig.await_all();
        rig.rename(LIVE, "logs/access.log.1");
        rig.append(LIVE, header(remarks));
        // Archives wait as long as copies do, so by this one's row the header is known for a twin.
        rig.append("logs/other.log.gz", gzip(header(1) + &entries(&rig, 1)));
        rig.await_all();
        rig.remove("logs/access.log.1");
        eventually(false, || holds_deleted_file(&service));
        rig.append("logs/another.log", header(1) + &entries(&rig, 1));
        rig.await_all();
        rig.append(LIVE, entries(&rig, 2));
        rig.finish(service);
    });
}

#[test]
fn a_short_file_with_the_same_header_is_not_taken_for_the_copy_of_an_overwritten_log() {
    each(["logs/access.log.1", "logs/other.log"], |name| {
        let rig = Rig::with("*", W3C);
        rig.append(LIVE, header(0) + &entries(&rig, 9));
        Timing::Stopped.play(&rig, 1, |_| {
            rig.overwrite(LIVE, "");
            rig.append(name, header(0) + &entries(&rig, 2));
        });
    });
}

#[test]
fn files_of_a_few_bytes_are_shipped_and_followed() {
    let rig = Rig::with("*", "settle = '0s'");
    for (name, text) in [("empty", ""), ("newline", "\n"), ("a", "a"), ("b", "b\n"), ("b.1", "c\n")] {
        rig.append(&format!("logs/{name}"), text);
    }
    rig.report(&["--once"]);
    rig.overwrite("logs/b", "d\n");
    rig.append("logs/empty", "e\n");
    rig.report(&["--once"]);
    rig.forget_state();
    rig.report(&["--once"]);
    assert_eq!([rig.rows("warehouse"), rig.indexed("line")], [["a", "b", "c", "d", "e"]; 2]);
}

#[test]
fn identical_lines_and_identical_files_of_different_streams_are_all_kept() {
    let rig = Rig::new("**/*");
    let names = ["web1.log", "web2.log", "worker.1.log", "worker.2.log", "a/web1.log", "b/web1.log.1"];
    names.iter().for_each(|name| rig.append(&format!("logs/{name}"), hit(7, 0).repeat(3)));
    rig.report(&["--once"]);
    rig.append("logs/web1.log", hit(7, 0));
    rig.report(&["--once"]);
    rig.forget_state();
    rig.report(&["--once"]);
    assert_eq!(rig.delivered(), [[7; 19]; 2]);
}
