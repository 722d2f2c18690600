//! The units as text, and the service's side of `Type=notify`. `tests/systemd` boots the real thing.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use rustix::process::Signal;

use super::{project, read, shell};
use crate::support::search_mock::SearchMock;
use crate::support::site::{ACCESS, Service, Site, all_files, hits};

struct Supervisor(UnixDatagram);

impl Supervisor {
    fn start(site: &mut Site) -> (Self, Service) {
        let socket = UnixDatagram::bind(site.path("notify")).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        site.env.push(("NOTIFY_SOCKET".into(), site.path("notify").display().to_string()));
        // The watchdog is for the process that WATCHDOG_PID names.
        let mut command = std::process::Command::new("sh");
        command.args(["-c", "WATCHDOG_PID=$$ WATCHDOG_USEC=90000 exec \"$0\" --config agent.toml"]);
        command.arg(crate::support::site::BINARY).current_dir(site.root()).envs(site.env.iter().cloned());
        (Self(socket), Service::start(command))
    }

    fn next(&self) -> String {
        let mut message = [0; 1024];
        let length = self.0.recv(&mut message).expect("a message");
        String::from_utf8_lossy(&message[..length]).trim_end().to_owned()
    }

    #[track_caller]
    fn wait_for(&self, text: &str) -> String {
        (0..3000).map(|_| self.next()).find(|message| message.contains(text)).expect(text)
    }
}

#[test]
fn systemd_hears_of_each_stage_and_the_watchdog_is_fed_through_an_outage() {
    let search = SearchMock::start();
    search.stop();
    let index = format!("[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"a\"\n", search.url());
    let mut site = Site::new(&format!("{ACCESS}{index}"));
    site.append("logs/access.log", hits(0..3));
    let (systemd, mut service) = Supervisor::start(&mut site);
    assert_eq!(systemd.next(), "READY=1");

    systemd.wait_for("STATUS=files: 1, lines read: 3; failing: elasticsearch of access");
    (0..20).for_each(|_| assert_eq!(systemd.next(), "WATCHDOG=1"));
    search.restart();
    systemd.wait_for("all outputs well");

    for (text, status) in [("nonsense", "; the last reload was refused"), (ACCESS, "all outputs well")] {
        site.configure(text);
        service.signal(Signal::HUP);
        assert!(systemd.wait_for("RELOADING=1").contains("MONOTONIC_USEC="));
        assert_eq!(systemd.next(), "READY=1");
        assert!(systemd.wait_for("STATUS=").ends_with(status));
    }

    service.signal(Signal::TERM);
    systemd.wait_for("STOPPING=1");
    assert_eq!(service.wait(), Some(0));
}

#[test]
fn state_and_rejects_are_private_and_stay_their_folders_owners_under_any_umask() {
    let search = SearchMock::start();
    let site = Site::new(&format!(
        "[[pipeline]]\nname = 'a'\npaths = 'ROOT/logs/*'\nparse = 'combined'\n\
         elasticsearch = {{ urls = [{:?}], index = 'a' }}",
        search.url()
    ));
    site.append("logs/access.log", hits(0..3) + "no request\n");
    shell(site.root(), "umask 0; $BINARY --config agent.toml --once");
    assert_eq!(site.path("state").metadata().unwrap().mode() & 0o777, 0o750);

    site.forget_state();
    fs::create_dir(site.path("state")).unwrap();
    if rustix::process::geteuid().is_root() {
        chown(site.path("state"), Some(65534), Some(65534)).unwrap();
    }
    shell(site.root(), "umask 0; $BINARY -c agent.toml --backfill 2026-03-14; $BINARY -c agent.toml --once");
    let (owner, files) = (site.path("state").metadata().unwrap().uid(), all_files(&site.path("state")));
    assert!(files.contains(&"rejected/a.jsonl".to_owned()), "{files:?}");
    for name in files.iter().map(String::as_str).chain(["rejected"]) {
        let metadata = site.path("state").join(name).metadata().unwrap();
        assert_eq!((metadata.uid(), metadata.mode() & 0o027), (owner, 0), "{name}");
    }
}

#[test]
fn the_two_services_have_one_sandbox() {
    let sandbox = |unit| {
        let text = read(unit);
        text.split_once("# From here").unwrap().1.split("\n[").next().unwrap().trim().to_owned()
    };
    assert_eq!(sandbox("systemd/logferry.service"), sandbox("systemd/logferry-backfill.service"));
}

#[test]
#[ignore = "needs tests/run"]
fn systemd_accepts_the_units_and_finds_little_exposed() {
    let scratch = tempfile::tempdir().unwrap();
    let copy = r#"for unit in "$PROJECT"/systemd/*.{service,timer}; do
        sed "s|/usr/bin/logferry|$BINARY|" "$unit" >"${unit##*/}"
    done"#;
    let verdict = shell(scratch.path(), &format!("{copy}; systemd-analyze verify --man=no ./*"));
    assert!(!verdict.stderr.contains("logferry"), "{}", verdict.stderr);
    shell(&project("systemd"), "systemd-analyze security --offline=yes --threshold=20 ./*.service");
}
