use std::fs::{self, File};
use std::io::Write;

use super::rig::{LIVE, Rig, holds_deleted_file};
use crate::support::site::{eventually, hits};

#[test]
fn a_deleted_file_stays_open_until_every_output_has_it_and_its_writer_has_left() {
    let rig = Rig::new("*");
    rig.search.stop();
    rig.write(LIVE, 3);
    let mut writer = File::options().append(true).open(rig.path(LIVE)).unwrap();
    let service = rig.serve();
    eventually(3, || rig.numbers().len());
    rig.remove(LIVE);
    writer.write_all(rig.lines(2).trim_end().as_bytes()).unwrap();
    eventually(4, || rig.numbers().len());
    drop(writer);
    eventually(5, || rig.numbers().len());
    assert!(holds_deleted_file(&service));
    rig.search.restart();
    rig.await_all();
    eventually(false, || holds_deleted_file(&service));
    assert_eq!(service.metric("lost_bytes_total", ""), 0.0);
}

#[test]
fn bytes_that_are_destroyed_before_every_output_has_them_are_counted_once_and_logged() {
    let rig = Rig::new("*");
    let names = ["logs/truncated.log", "logs/copied.log", "logs/deleted.log"];
    names.iter().for_each(|name| rig.write(name, 2));
    rig.once();
    rig.search.stop();
    let service = rig.serve();
    rig.append(names[0], hits(10..13));
    rig.append(names[1], hits(20..24));
    fs::copy(rig.path(names[1]), rig.path("copy")).unwrap();
    rig.append(names[1], hits(24..25));
    rig.append(names[2], hits(30..37));
    eventually(6 + 15, || rig.numbers().len());

    rig.rename("copy", "logs/copied.log.1");
    names[..2].iter().for_each(|name| rig.overwrite(name, ""));
    let lost = hits(10..13).len() + hits(24..25).len();
    eventually(lost as f64, || service.metric("lost_bytes_total", ""));
    assert_eq!(service.stop().matches("a log was destroyed").count(), 2);

    rig.remove(names[2]);
    rig.search.restart();
    rig.run(&["--once"]).expect(1).saying(&format!("{} bytes were destroyed", hits(30..37).len()));
    rig.run(&["--once"]).expect(0);
    assert_eq!(rig.delivered()[1], [0, 1, 2, 3, 4, 5, 20, 21, 22, 23]);
}

#[test]
#[ignore = "needs tests/run"]
fn the_oldest_deleted_file_is_let_go_when_its_disk_is_nearly_full() {
    let rig = Rig::new("*.log");
    rig.search.stop();
    let (service, disk) = rig.serve_with_small_disk("logs");
    let (older, newer) = (hits(1000..3000), rig.lines(3));
    for (name, text, rows) in [("older.log", &older, 2000), ("newer.log", &newer, 2003)] {
        fs::write(disk.join(name), text).unwrap();
        eventually(rows, || rig.numbers().len());
        fs::remove_file(disk.join(name)).unwrap();
    }
    let free = || rustix::fs::statvfs(&disk).map(|disk| disk.f_bavail * disk.f_frsize).unwrap();
    fs::write(disk.join("filler"), vec![1; free() as usize - 8192]).unwrap();
    eventually(older.len() as f64, || service.metric("lost_bytes_total", ""));
    eventually(true, || free() > older.len() as u64);
    rig.search.restart();
    eventually(vec![0, 1, 2], || rig.delivered()[1].clone());
    assert_eq!(service.stop().matches("letting go of a deleted file").count(), 1);
}
