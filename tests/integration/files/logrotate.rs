use std::process::Command;

use super::rig::{LIVE, Rig, TIMINGS, each, pairs};
use crate::support::site::Outcome;

/// Rotates three times, with lines before each that nobody has read.
fn rotate_with(directives: &[&str], with_rotations: &str) {
    each(directives, |directives| {
        each(pairs(&[with_rotations, "access.log"], &TIMINGS), |(glob, timing)| {
            let rig = Rig::new(glob);
            rig.write(LIVE, 3);
            timing.play(&rig, 3, |step| {
                rig.write(LIVE, 2);
                // `dateext` refuses a second rotation under one name.
                logrotate(
                    &rig,
                    &directives.replace("dateext", &format!("dateext;dateformat -%Y%m%d.{step}")),
                );
                rig.write(LIVE, 1);
            });
            assert_eq!(rig.files("logs").len(), 4);
            if !directives.contains("olddir") {
                rig.once_without_state();
            }
        });
    });
}

fn logrotate(rig: &Rig, directives: &str) {
    let rules = format!("{} {{\nrotate 9\n{}\n}}\n", rig.path(LIVE).display(), directives.replace(';', "\n"));
    rig.overwrite("rotate.conf", rules);
    let mut command = Command::new("logrotate");
    command.args(["--force", "--state", "rotate.status", "rotate.conf"]).current_dir(rig.root());
    Outcome::of(&mut command).expect(0);
}

#[test]
#[ignore = "needs tests/run"]
fn create_and_copytruncate() {
    rotate_with(&["create", "nocreate;dateext", "copytruncate"], "access.log*");
}

#[test]
#[ignore = "needs tests/run"]
fn compress_and_delaycompress() {
    rotate_with(&["create;compress;delaycompress", "copytruncate;compress;dateext"], "access.log*");
}

#[test]
#[ignore = "needs tests/run"]
fn olddir() {
    let directives = ["copytruncate;olddir old;createolddir", "create;compress;olddir old;createolddir"];
    rotate_with(&directives, "**/access.log*");
}
