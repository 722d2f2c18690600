use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::rig::{LIVE, Rig};
use crate::support::site::{Outcome, Service, eventually, gzip, hit};

#[test]
fn what_cannot_be_read_is_reported_once_while_the_rest_goes_on_and_is_shipped_when_it_can() {
    let rig = Rig::new("**/*.log");
    let set_modes = |mode| {
        for name in ["logs/secret.log", "logs/closed"] {
            fs::set_permissions(rig.path(name), Permissions::from_mode(mode)).unwrap();
        }
    };
    let odd_name = rig.path("logs").join(OsStr::from_bytes(b"caf\xe9.log"));
    rig.write(LIVE, 1);
    rig.append("logs/secret.log", hit(2, 2));
    rig.append("logs/closed/inner.log", hit(3, 3));
    fs::write(&odd_name, hit(4, 4)).unwrap();
    mknodat(CWD, rig.path("logs/pipe.log"), FileType::Fifo, Mode::RUSR | Mode::WUSR, 0).unwrap();
    set_modes(0);

    Outcome::of(&mut rig.unprivileged(&["--once"]))
        .expect(1)
        .saying("secret.log: Permission denied")
        .saying("closed: Permission denied")
        .saying("pipe.log: it is not a regular file")
        .saying("caf\u{fffd}.log: its name is not UTF-8");
    rig.assert_all();

    let service = Service::start(rig.unprivileged(&[]));
    eventually(4.0, || service.metric("files_unreadable", ""));
    rig.await_a_look("logs/new.log");
    rig.lines(3);
    set_modes(0o700);
    fs::rename(odd_name, rig.path("logs/cafe.log")).unwrap();
    rig.remove("logs/pipe.log");
    rig.await_all();
    eventually(0.0, || service.metric("files_unreadable", ""));
    assert_eq!(service.stop().matches("cannot ship a file").count(), 4);
}

#[test]
fn thousands_of_files_need_no_more_than_100_descriptors() {
    const LIMIT: [&str; 2] = ["prlimit", "--nofile=100:100"];
    let rig = Rig::new("*/*");
    let name = |number| format!("logs/site{}/web{number}.log", number % 120);
    (0..1900).for_each(|number| rig.write(&name(number), 1));
    (1900..2000).for_each(|number| rig.append(&(name(number) + ".gz"), gzip(rig.lines(1))));
    Outcome::of(&mut rig.wrapped(&LIMIT, &["--once"])).expect(0);

    let service = Service::start(rig.wrapped(&LIMIT, &[]));
    for number in 0..150 {
        rig.write(&name(number), 1);
        rig.rename(&name(number), &(name(number) + ".1"));
    }
    eventually(2150, || rig.search.count());
    rig.await_all();
    assert!(!service.stop().contains("WARN"));
}
