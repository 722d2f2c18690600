//! The first version's state files, which every later version must read the same way.

use jiff::civil::date;
use logferry::position::{Origin, Position, hash};
use logferry::record::Stream;
use logferry::source::content::Codec;
use logferry::source::log::{Holder, Whereabouts};
use logferry::source::progress::{Keep, Output};
use logferry::state::StateDir;
use logferry::state::placements::{Placement, Placements};
use logferry::state::snapshot::{Author, Snapshot};
use serde_json::json;

use super::rig::{LIVE, Rig};

const HEADER: &str = "#Fields: date time cs-uri-stem";
const LINES: &str = "\n2026-03-13 23:00:00 /old\n2026-03-14 10:00:00 /a\n2026-03-15 10:00:00 /b";
const DAMAGE: &str = "it is truncated; only the lines in its first 54 bytes are shipped";

fn fixtures() -> StateDir {
    StateDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1").into())
}

fn snapshot() -> Snapshot {
    Snapshot::load(&fixtures(), "access", Author::Service).unwrap()
}

#[test]
fn a_log_and_its_file_are_remembered() {
    let (stream, state) = &snapshot().logs[0];
    let (name, path_fields) = ("/var/log/iis/shop.log", vec![("site".to_owned(), "shop".to_owned())]);
    let origin = Origin::of("web-01", "access", name.as_bytes(), &path_fields);
    assert_eq!(*stream, Stream { host: "web-01".into(), name: name.into(), origin, path_fields, date: None });

    let Holder { path, target, key, stamp, sketch, .. } = &state.holder;
    assert_eq!((path.as_str(), target.as_deref()), (name, Some("/srv/shop.log")));
    assert_eq!(json!(key), json!([45, 4, 1_799_067_368_983_948_971_u64]));
    assert_eq!((stamp.size, stamp.modified), (101, 1_799_067_368_985_030_729));
    assert_eq!(json!(stamp)["changed"], stamp.modified);
    let text = hash([HEADER, LINES].concat().as_bytes());
    assert_eq!((sketch.anchor, sketch.head, sketch.tail), (101, text, text));
    assert_eq!((sketch.opening, sketch.ends_in_newline), (hash(HEADER.as_bytes()), false));

    let Holder { matched, whereabouts, codec, length, greatest_length, is_finished, .. } = state.holder;
    assert_eq!((matched, whereabouts, codec, is_finished), (true, Whereabouts::Present, Codec::Plain, true));
    assert_eq!((length, greatest_length, &state.holder.damage), (101, 101, &None));
    assert_eq!(state.holder.followed_since, 1_799_067_369_014_507_251);
}

#[test]
fn a_cursor_and_its_marks_are_remembered() {
    let state = &snapshot().logs[0].1;
    let first = Position { offset: 31, chain: 18_366_451_457_672_939_152 };
    let whole_lines = Position { offset: 79, chain: 15_999_445_036_326_507_720 };
    let end = Position { offset: 101, chain: 11_553_596_629_318_853_009 };
    let progress = &state.progress[&Output::Warehouse];
    assert_eq!((progress.delivered.cursor.resume, progress.delivered.cursor.end), (whole_lines, end));
    assert_eq!(progress.delivered.header.as_deref(), Some(HEADER));
    assert_eq!(progress.days, Some((date(2026, 3, 13), date(2026, 3, 15))));
    assert_eq!((progress.keep, progress.waiting_since), (Some(Keep::RowsBeforeSince), None));
    assert_eq!((state.marks.last_within(78), state.marks.furthest_read()), (Some(first), 101));
    assert_eq!([first, whole_lines, end].map(|at| state.marks.is_published(at)), [false, true, true]);
}

#[test]
fn trouble_is_remembered() {
    let snapshot = snapshot();
    let [_, (_, waiting)] = &snapshot.logs[..] else { panic!("{} logs", snapshot.logs.len()) };
    assert_eq!((waiting.holder.codec, waiting.holder.damage.as_deref()), (Codec::Gzip, Some(DAMAGE)));
    assert_eq!((waiting.holder.stamp.size, waiting.lag(Output::Warehouse)), (68, 54));
    assert_eq!(waiting.progress[&Output::Warehouse].waiting_since, Some(1_799_067_369_111_810_007));
    assert_eq!(json!(snapshot.obstacles), json!([{"path": "/var/log/iis/shop.log.1.gz", "reason": DAMAGE}]));
    let warehouse = &snapshot.outputs["warehouse"];
    assert_eq!((warehouse.last_success, snapshot.outputs["hive"].last_success), (Some(1_799_067_369), None));
    assert!(warehouse.error.as_ref().unwrap().contains("cannot look up table web.access"));
    assert_eq!((snapshot.transform, snapshot.unregistered.len()), (13_913_469_343_678_328_850, 0));
}

#[test]
fn placements_that_were_used_and_not_cleared_are_remembered() {
    let placement = |day, key: &str| Placement {
        fields: String::new(),
        transform: 0,
        output: Output::Warehouse,
        target: "file:///srv/warehouse".into(),
        shipper: "web-01".into(),
        day: Some(date(2026, 3, day)),
        template: format!("{key}={{time:%Y%m%d}}"),
        settings: "timezone=UTC".into(),
    };
    let used = Placements::load(&fixtures(), "access").others_than(&placement(1, "other"));
    assert_eq!(used, [placement(14, "dt"), placement(15, "day")]);
}

#[test]
fn the_state_of_a_later_version_is_refused() {
    let rig = Rig::new("*");
    rig.write(LIVE, 1);
    let state = include_str!("../../fixtures/v1/access.state");
    rig.append("state/p.state", state.replace("logferry-state 1", "logferry-state 2"));
    rig.run(&["--once"]).expect(2).saying("a later logferry wrote this state");
}
