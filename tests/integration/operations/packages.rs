//! The real dpkg and tar, on a scratch root.

use std::fs;

use super::{read, shell};
use crate::support::site::{ACCESS, Outcome, Site, hits};

const CONFIGURATION: &str = "root/etc/logferry/agent.toml";

fn dpkg(site: &Site, arguments: &str) -> Outcome {
    let options = "--root=$PWD/root --log=dpkg.log --force-script-chrootless --force-depends";
    shell(site.root(), &format!("PATH=$PATH:/usr/sbin:/sbin fakeroot dpkg {options} {arguments}"))
}

#[test]
#[ignore = "needs tests/run"]
fn configuration_and_state_survive_an_upgrade_and_a_removal() {
    let site = Site::new(&format!("state_dir = \"ROOT/root/var/lib/logferry\"\nhost = \"a\"\n{ACCESS}"));
    let build = r#""$PROJECT/packaging/build" --binary "$BINARY" --out out"#;
    shell(site.root(), &format!("{build} & {build}/next --revision 2; wait $!; mkdir -p root/etc"));
    let ship = || shell(site.root(), &format!("root/usr/bin/logferry --config {CONFIGURATION} --once"));

    dpkg(&site, "--install out/*.deb");
    assert_eq!(fs::read_to_string(site.path(CONFIGURATION)).unwrap(), read("agent.toml.example"));
    shell(site.root(), "cat root/etc/passwd").saying("logferry:x:");
    shell(site.root(), "zcat root/usr/share/man/man1/logferry.1.gz").saying("backfill");
    shell(site.root(), "source root/usr/share/bash-completion/completions/logferry; complete -p logferry");
    shell(site.root(), "cmp root/usr/lib/systemd/system/logferry.service $PROJECT/systemd/logferry.service");
    fs::copy(site.path("agent.toml"), site.path(CONFIGURATION)).unwrap();
    site.append("logs/access.log", hits(0..3));
    ship().saying("read 3 lines");

    dpkg(&site, "--install out/next/*.deb").saying("-2) over (");
    site.append("logs/access.log", hits(3..5));
    ship().saying("read 2 lines");

    dpkg(&site, "--remove logferry");
    assert!(!site.has("root/usr/bin/logferry") && !site.has("root/usr/lib/systemd/system/logferry.service"));
    dpkg(&site, "--install out/next/*.deb");
    ship().saying("read 0 lines");

    site.append("root/var/lib/logferry/rejected/access.jsonl", "{}\n");
    dpkg(&site, "--purge logferry");
    assert!(!site.has("root/etc/logferry"));
    assert_eq!(site.files("root/var/lib/logferry"), ["rejected/access.jsonl"]);

    shell(site.root(), "mkdir local; tar -xf out/*.tar.gz -C local --strip-components=1");
    shell(site.root(), "cat local/lib/systemd/system/*.service")
        .saying("ExecStart=/usr/local/bin/logferry\n");
    shell(site.root(), "local/bin/logferry --config agent.toml --once").saying("5 already there");
}
