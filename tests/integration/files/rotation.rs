use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::time::Duration;

use super::rig::{COMBINED, LIVE, Rig, TIMINGS, Timing, each, pairs, unseen_by};
use crate::support::site::{eventually, gzip};

#[test]
fn the_schemes_of_log4j_and_logback_keep_one_stream() {
    let schemes = [
        ("access.log*", "logs/access.log.2026-03-1N"),
        ("access*", "logs/access.2026-03-14.N.log"),
        ("access.log", "logs/access.2026-03-14.N.log.gz"),
        ("**/*", "logs/2026-03/access-2026-03-14-N.log.gz"),
    ];
    each(pairs(&schemes, &[Timing::Watched, Timing::Stopped]), |((glob, archive), timing)| {
        let rig = Rig::with(glob, &format!("{COMBINED}\nexclude = '*.tmp'"));
        rig.write(LIVE, 3);
        timing.play(&rig, 2, |step| {
            let archive = archive.replace('N', &step.to_string());
            rig.write(LIVE, 2);
            if archive.ends_with(".gz") {
                rig.rename(LIVE, "logs/access.log4711.tmp");
                rig.write(LIVE, 1);
                rig.compress("logs/access.log4711.tmp", &archive);
            } else {
                rig.rename(LIVE, &archive);
                rig.write(LIVE, 1);
            }
        });
        rig.once_without_state();
    });
}

#[test]
fn a_log_is_known_under_any_name_and_the_stream_key_needs_no_state_for_that() {
    each(["", "stream = '(app)[-.]'"], |key| {
        let rig = Rig::with("**/app*", &format!("{COMBINED}\n{key}"));
        rig.write("logs/app.log", 3);
        Timing::Stopped.play(&rig, 2, |step| {
            rig.write("logs/app.log", 2);
            rig.compress("logs/app.log", &format!("logs/archive/app-{step}.gz"));
            rig.write("logs/app.log", 1);
        });
        if !key.is_empty() {
            rig.once_without_state();
        }
    });
}

fn point(rig: &Rig, link: &str, target: &str) {
    symlink(target, rig.path("link")).unwrap();
    rig.rename("link", link);
}

#[test]
fn a_moving_link_is_followed_and_the_files_that_it_left_are_read_to_their_end() {
    each(pairs(&["current", "*"], &TIMINGS), |(glob, timing)| {
        let rig = Rig::new(glob);
        let begin = |day: usize| {
            rig.write(&format!("logs/access.2026-03-1{day}.log"), 2);
            point(&rig, "logs/current", &format!("access.2026-03-1{day}.log"));
        };
        begin(0);
        timing.play(&rig, 2, |step| {
            rig.write("logs/current", 2);
            begin(step + 1);
        });
    });
}

#[test]
fn a_link_may_lead_to_a_folder() {
    each(TIMINGS, |timing| {
        let rig = Rig::new("current/access.log");
        rig.write("releases/1/access.log", 2);
        point(&rig, "logs/current", "../releases/1");
        timing.play(&rig, 1, |_| {
            rig.write("logs/current/access.log", 2);
            rig.write("releases/2/access.log", 2);
            point(&rig, "logs/current", "../releases/2");
        });
    });
}

#[test]
fn a_writer_may_go_on_in_the_renamed_file_even_before_there_is_a_new_one() {
    each(pairs(&["access.log", "access.log*"], &TIMINGS), |(glob, timing)| {
        let rig = Rig::new(glob);
        rig.write(LIVE, 2);
        timing.play(&rig, 1, |_| rig.rename(LIVE, "logs/access.log.1"));
        timing.play(&rig, 2, |_| rig.write("logs/access.log.1", 2));
        timing.play(&rig, 2, |_| [LIVE, "logs/access.log.1"].iter().for_each(|name| rig.write(name, 2)));
    });
}

#[test]
fn a_copy_that_is_being_written_is_left_alone() {
    each(["logs/access.log.1", "logs/old/access.log.1"], |copy| {
        let rig = Rig::new("**/*");
        rig.write(LIVE, 100);
        let (service, bytes) = (rig.serve(), rig.read(LIVE));
        rig.append(copy, "");
        let mut copier = File::options().append(true).open(rig.path(copy)).unwrap();
        rig.await_a_look("logs/first.log");
        copier.write_all(&bytes[..5000]).unwrap();
        rig.await_a_look("logs/second.log");
        copier.write_all(&bytes[5000..]).unwrap();
        rig.overwrite(LIVE, "");
        drop(copier);
        rig.write(LIVE, 2);
        rig.finish(service);
    });
}

#[test]
fn a_copy_may_be_seen_empty_and_be_compressed_before_the_next_look() {
    let rig = Rig::new("**/*");
    rig.write(LIVE, 3);
    let service = rig.serve();
    rig.await_all();
    rig.append("logs/old/access.log.1", "");
    rig.write("logs/other.log", 1);
    eventually(4, || {
        // It stays new, however slow this machine is.
        rig.set_age("logs/old/access.log.1", Duration::ZERO);
        rig.numbers().len()
    });
    unseen_by(&service, || {
        rig.append("logs/old/access.log.1", rig.read(LIVE));
        rig.overwrite(LIVE, rig.lines(1));
        rig.compress("logs/old/access.log.1", "logs/old/access.log.1.gz");
    });
    rig.finish(service);
}

#[test]
fn an_archive_may_be_unpacked_in_place() {
    let rig = Rig::new("*");
    let text = rig.lines(100);
    rig.append("logs/access.log.2.gz", gzip(&text));
    rig.once();
    let service = rig.serve();
    rig.append("logs/access.log.2", &text[..5000]);
    rig.await_a_look("logs/other.log");
    rig.append("logs/access.log.2", &text[5000..]);
    rig.remove("logs/access.log.2.gz");
    rig.await_a_look("logs/another.log");
    rig.finish(service);
}

#[test]
fn a_copy_may_end_before_what_was_shipped() {
    let rig = Rig::new("access.log*");
    rig.write(LIVE, 3);
    fs::copy(rig.path(LIVE), rig.path("copy")).unwrap();
    rig.write(LIVE, 2);
    rig.once();
    rig.rename("copy", "logs/access.log.1");
    rig.overwrite(LIVE, rig.lines(1));
    rig.once();
    rig.compress("logs/access.log.1", "logs/access.log.2.gz");
    rig.once();
}

#[test]
fn a_log_waits_for_its_archive_through_a_look_that_misses_it() {
    let rig = Rig::new("**/*");
    rig.write(LIVE, 3);
    let service = rig.serve();
    rig.await_all();
    rig.append("logs/old/access.log.1.gz", gzip(rig.read(LIVE)));
    let compressor = File::options().append(true).open(rig.path("logs/old/access.log.1.gz")).unwrap();
    rig.overwrite(LIVE, "");
    // An archive waits two seconds, so two of them outlast the usual wait for a new home.
    for name in ["logs/first.log.gz", "logs/second.log.gz"] {
        rig.append(name, gzip(rig.lines(1)));
        rig.await_all();
    }
    rig.rename("logs/old/access.log.1.gz", "unlisted");
    std::thread::sleep(Duration::from_millis(400));
    rig.rename("unlisted", "logs/old/access.log.2.gz");
    drop(compressor);
    rig.finish(service);
}

#[test]
fn a_deleted_file_that_is_still_written_does_not_double_with_its_archive() {
    let rig = Rig::new("**/*");
    rig.write(LIVE, 3);
    let mut writer = File::options().append(true).open(rig.path(LIVE)).unwrap();
    let service = rig.serve();
    rig.await_all();
    rig.rename(LIVE, "logs/old/access.log.1");
    rig.await_a_look(LIVE);
    rig.compress("logs/old/access.log.1", "logs/old/access.log.1.gz");
    writer.write_all(rig.lines(2).as_bytes()).unwrap();
    // Archives are judged from the oldest on, so this one's rows come last.
    rig.append("logs/other.log.gz", gzip(rig.lines(1)));
    rig.await_all();
    drop(writer);
    rig.finish(service);
}

#[test]
fn changes_are_found_without_notify_events() {
    let rig = Rig::new("*.log");
    rig.write(LIVE, 2);
    // The kernel tells only the watchers of the folder that a file was opened through.
    fs::hard_link(rig.path(LIVE), rig.path("back-door")).unwrap();
    let service = rig.serve();
    rig.await_all();
    rig.write("back-door", 2);
    rig.await_all();

    let queue = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    let mut noise = ["logs/a", "logs/b"].map(|name| File::create(rig.path(name)).unwrap());
    unseen_by(&service, || {
        (0..=queue.trim().parse::<usize>().unwrap()).for_each(|at| noise[at % 2].write_all(b".").unwrap());
        rig.write("logs/new.log", 2);
    });
    eventually(2.0, || service.metric("files_followed", ""));
    rig.finish(service);
}
