use std::fs;

use super::rig::{LIVE, Rig, each};
use crate::support::site::eventually;

#[test]
fn state_that_is_missing_zeroed_truncated_or_stale_is_worked_out_from_the_outputs() {
    each(["missing", "zeroed", "truncated", "empty", "altered", "stale"], |fate| {
        let rig = Rig::new("access.log*");
        rig.write(LIVE, 3);
        rig.once();
        let stale = rig.read("state/p.state");
        rig.write(LIVE, 3);
        rig.once();
        for name in ["state/p.state", "state/p.placements"] {
            let mut bytes = rig.read(name);
            let middle = bytes.len() / 2;
            match fate {
                "zeroed" => bytes.fill(0),
                "truncated" => bytes.truncate(middle),
                "altered" => bytes[middle] ^= 1,
                "stale" if name.ends_with("state") => bytes.clone_from(&stale),
                _ => bytes.clear(),
            }
            rig.overwrite(name, bytes);
        }
        if fate == "missing" {
            rig.forget_state();
        }
        rig.write(LIVE, 3);
        rig.compress(LIVE, "logs/access.log.1.gz");
        rig.write(LIVE, 3);
        rig.once();
        assert_eq!(rig.once()["lines"], 0, "the state is good again");
    });
}

#[test]
#[ignore = "needs tests/run"]
fn shipping_goes_on_while_the_state_is_on_a_full_disk() {
    let rig = Rig::new("access.log*");
    let (service, disk) = rig.serve_with_small_disk("state");
    eventually(true, || disk.join("p.state").exists());
    assert!(fs::write(disk.join("filler"), vec![1; 2 << 20]).is_err());
    rig.write(LIVE, 3);
    service.wait_for_log("a restart will be slow");
    rig.rename(LIVE, "logs/access.log.1");
    rig.await_a_look(LIVE);
    fs::remove_file(disk.join("filler")).unwrap();
    service.wait_for_log("the state is saved again");
    assert_eq!(service.stop().matches("a restart will be slow").count(), 1);
    rig.once();
}
