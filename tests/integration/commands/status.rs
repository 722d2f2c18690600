use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::index;
use crate::support::search_mock::{Fault, SearchMock};
use crate::support::site::{ACCESS, BINARY, Outcome, Site, eventually, hits};

fn output(site: &Site, at: usize) -> Value {
    site.report(&["status"])["pipelines"][0]["outputs"][at].take()
}

#[test]
fn with_the_service_stopped_the_files_are_set_against_its_last_cursors() {
    let site = Site::new(ACCESS);
    let (first, more) = (hits(0..10), hits(10..13));
    site.append("logs/access.log", &first);
    site.run(&["status"]).expect(0).saying("is stopped").saying("never").saying("has left cursors");
    assert!(!site.has("state"));
    site.run(&["--once"]).expect(0);
    site.append("logs/access.log", &more);
    let (state, status) = (fs::read(site.path("state/access.state")).unwrap(), site.report(&["status"]));
    let reach = &status["pipelines"][0]["streams"][0]["outputs"]["warehouse"];
    assert_eq!([&reach["delivered_bytes"], &reach["behind_bytes"]], [first.len(), more.len()]);
    assert!(status["pipelines"][0]["outputs"][0]["last_success"].is_string());
    assert_eq!(fs::read(site.path("state/access.state")).unwrap(), state);
}

#[test]
fn a_line_that_has_no_ending_yet_is_no_backlog() {
    let site = Site::new(&ACCESS.replace("\"0s\"", "\"1h\""));
    site.append("logs/access.log", hits(0..3) + "192.0.2.7 - -");
    site.run(&["--once"]).expect(0);
    assert_eq!(output(&site, 0)["behind_bytes"], 0);
}

#[test]
fn the_running_services_error_is_shown_for_the_sick_output_alone() {
    let mock = SearchMock::start();
    mock.state().always = Some(Fault::Status(503));
    let site = Site::new(&(ACCESS.to_owned() + &index(&mock)));
    site.append("logs/access.log", hits(0..10));
    let _service = site.serve();
    eventually((json!(0), true), || {
        (output(&site, 0)["behind_bytes"].take(), output(&site, 1)["error"].is_string())
    });
    assert_eq!(output(&site, 0)["error"], Value::Null);
    assert_eq!(output(&site, 1)["behind_bytes"], hits(0..10).len());
    site.run(&["status"]).expect(0).saying("is running").saying("told to fail");
}

#[test]
fn a_user_who_may_not_read_the_state_is_told_so() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log", hits(0..1));
    site.run(&["--once"]).expect(0);
    let set_mode = |name, mode| fs::set_permissions(site.path(name), Permissions::from_mode(mode)).unwrap();
    set_mode("", 0o755);
    set_mode("state", 0o000);
    for report in ["status", "verify", "prune"] {
        // By a relative path, since the other user may have no way to the build's folder.
        let (folder, name) = BINARY.rsplit_once('/').unwrap();
        let mut command = Command::new("setpriv");
        if rustix::process::geteuid().is_root() {
            command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
        }
        command
            .current_dir(folder)
            .arg(format!("./{name}"))
            .arg(report)
            .arg("--config")
            .arg(site.path("agent.toml"));
        Outcome::of(&mut command).expect(2).saying("may not read").saying("sudo");
    }
    set_mode("state", 0o700);
}
