use std::fs::File;
use std::time::Duration;

use super::rig::{COMBINED, LIVE, Rig};
use crate::support::site::{DAY, Outcome, gzip, hit, hits};

#[test]
fn excluded_and_hidden_files_are_passed_over() {
    let rig = Rig::with("**", &format!("{COMBINED}\nexclude = ['*.tmp', 'debug/*', 'ROOT/logs/a/b/**']"));
    for name in ["x.tmp", "a/x.tmp", "a/debug/x.log", "a/b/c/x.log", ".x.log.swp", ".git/x.log"] {
        rig.append(&format!("logs/{name}"), hit(99, 0));
    }
    for name in ["x.log", "x.tmp.log", "a/x.log", "nodebug/x.log", "b/x.log"] {
        rig.write(&format!("logs/{name}"), 1);
    }
    rig.once();
    rig.set("**", &format!("{COMBINED}\nexclude = ['*.tmp', '*.log']"));
    rig.append("logs/x.log", hit(99, 0));
    assert_eq!(rig.once()["files"], 0);
}

#[test]
fn rotations_from_before_the_first_run_are_left_out_unless_paths_match_them() {
    let rig = Rig::new("access.log");
    rig.append("logs/access.log.1", hit(99, 0));
    rig.append("logs/access.log.2.gz", gzip(hit(98, 0)));
    rig.set_age("logs/access.log.1", DAY);
    rig.set_age("logs/access.log.2.gz", DAY);
    rig.write(LIVE, 1);
    rig.once();
    rig.append("logs/other/access.log.1", hit(97, 0));
    rig.append("logs/error.log.1", hit(96, 0));
    rig.rename("logs/access.log.1", "logs/access.log.3");
    rig.compress(LIVE, "logs/access.log.1.gz");
    rig.write(LIVE, 1);
    rig.once();
    rig.once();
}

#[test]
fn an_unterminated_line_goes_once_its_file_has_settled_and_has_no_writer() {
    let rig = Rig::with("*", &format!("{COMBINED}\nsettle = '1h'"));
    rig.append(LIVE, rig.lines(1) + hit(1, 1).trim_end());
    rig.set_age(LIVE, Duration::from_secs(3000));
    assert_eq!(rig.once()["unfinished_lines"][0], rig.path(LIVE).to_str().unwrap());
    rig.set_age(LIVE, Duration::from_secs(4000));
    let writer = File::options().append(true).open(rig.path(LIVE)).unwrap();
    rig.once();
    drop(writer);
    rig.lines(1);
    rig.once();
}

#[test]
fn where_the_kernel_will_not_tell_of_writers_a_file_needs_a_successor_to_be_finished() {
    let rig = Rig::new("*");
    rig.append("logs/access.log.1", rig.lines(2).trim_end());
    rig.set_age("logs/access.log.1", DAY);
    // It tells a file's owner, and only root can give a file away.
    let is_foreign = std::os::unix::fs::chown(rig.path("logs/access.log.1"), Some(65_534), None).is_ok();
    Outcome::of(&mut rig.unprivileged(&["--once"])).expect(0);
    assert_eq!(rig.numbers().len(), if is_foreign { 1 } else { 2 });
    rig.write(LIVE, 1);
    Outcome::of(&mut rig.unprivileged(&["--once"])).expect(0);
    rig.assert_all();
}

#[test]
fn rows_before_since_are_left_for_a_backfill_and_keep_their_file() {
    let keys = "since = '2026-03-14T08:00:05'\ntimezone = '+08:00'\nsettle = '0s'\nprune.after = '1h'";
    let rig = Rig::with("*", &format!("{COMBINED}\n{keys}"));
    rig.append("logs/access.log.1", hits(0..7));
    rig.append(LIVE, hits(7..9));
    [LIVE, "logs/access.log.1"].iter().for_each(|name| rig.set_age(name, DAY));
    assert_eq!(rig.report(&["--once", "--prune"])["pipelines"][0]["left_alone"], 5);
    assert_eq!(rig.delivered(), [[5, 6, 7, 8]; 2]);
    assert_eq!(rig.files("logs"), ["access.log.1"]);
    rig.report(&["--backfill", "2026-03-14"]);
    rig.lines(9);
    rig.assert_all();
}
