//! Logging in to a Kerberized metastore.
//!
//! The Kerberos library finds the KDC through the environment, so each test runs itself again as the agent.

use std::process::Command;

use anyhow::Result;
use logferry::hive::Metastore;
use logferry::warehouse::layout::Format;

use super::{Database, client, layout};
use crate::servers::cluster::Stack;

const SETTINGS: &str = "LOGFERRY_TEST_HIVE_SETTINGS";

/// In the child, does the agent's work and exits.
fn be_the_agent_if_asked() {
    let Ok(settings) = std::env::var(SETTINGS) else { return };
    let database = Database::at(String::new());
    let client = client(&format!("table = '{}.t'\n{settings}", database.name));
    // Wide enough that a request and its reply exceed the 64 KiB of one SASL frame.
    let columns: Vec<_> = (0..700).map(|number| format!("c{number:0100} string")).collect();
    let wanted = layout(Format::Text, &columns.join(", "), &["dt"]);
    let work = || -> Result<()> {
        assert_eq!(client.ensure_table(&wanted, &database.location("t"))?, wanted);
        let partition = database.publish("t/1", &["1"], "");
        client.register(&partition)?;
        assert!(client.is_registered(&partition)?);
        Ok(())
    };
    let outcome = work().inspect_err(|error| eprintln!("{error:#}"));
    drop(database);
    std::process::exit(outcome.is_err().into());
}

/// Runs the agent with the stack's hive-site.xml, unless `settings` name another. An error is its message.
fn agent(stack: &Stack, settings: &str) -> Result<(), String> {
    let output = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--ignored", "--nocapture"])
        .envs(stack.env())
        .env_remove("KRB5CCNAME")
        .env(SETTINGS, format!("timeout = '2m'\n{settings}"))
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"));
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy_owned(output.stderr)) }
}

fn keytab(stack: &Stack) -> String {
    format!("keytab = '{}'\n", stack.keytab().display())
}

#[test]
#[ignore = "needs tests/run"]
fn a_keytab_or_a_ticket_cache_logs_in_at_each_protection_level() {
    be_the_agent_if_asked();
    for level in ["authentication", "integrity", "privacy"] {
        let stack = Stack::new(&["--kerberos", "--protection", level, "hive"]);
        assert_eq!(agent(&stack, &keytab(&stack)), Ok(()), "{level}");
        assert_eq!(
            agent(&stack, &format!("ticket_cache = '{}'", stack.kinit().display())),
            Ok(()),
            "{level}"
        );
        assert!(stack.log("metastore").contains(&format!("ugi={}", Stack::PRINCIPAL)));
    }
}

#[test]
#[ignore = "needs tests/run"]
fn each_mistake_gives_one_message_with_its_cause_and_remedy() {
    be_the_agent_if_asked();
    let stack = Stack::new(&["--kerberos", "hive"]);
    let no_kerberos = tempfile::tempdir().unwrap();
    std::fs::write(no_kerberos.path().join("hive-site.xml"), "<configuration/>").unwrap();
    let with_keytab = |line: &str| format!("{}{line}", keytab(&stack));
    let expect = |settings: &str, cause: &str, remedy: &str| {
        let message = agent(&stack, settings).unwrap_err();
        assert!(
            message.lines().count() == 1 && message.contains(cause) && message.contains(remedy),
            "{message}"
        );
    };
    expect(
        &with_keytab("service_principal = 'hvie/_HOST'"),
        "hvie/localhost@LOGFERRY.TEST not found",
        "`service_principal`",
    );
    expect(&with_keytab("service_principal = 'logferry'"), "GSS initiate failed", "`service_principal`");
    expect(&with_keytab("principal = 'nobody'"), "holds no key for nobody", "klist -k");
    expect("keytab = '/nonexistent/keytab'", "cannot read the keytab /nonexistent/keytab", "No such file");
    expect("", "No Kerberos credentials", "kinit");
    let plain =
        format!("metastore = '{}'\nconfig_dir = '{}'", stack.metastore_uri(), no_kerberos.path().display());
    expect(&plain, "uses Kerberos", "`keytab`");
    stack.stop("kdc");
    expect(&keytab(&stack), "Cannot contact any KDC", "krb5.conf");
}
