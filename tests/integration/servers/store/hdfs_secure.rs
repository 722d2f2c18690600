//! `hdfs://`, and the service with its metastore, on a highly available cluster with Kerberos, RPC privacy
//! and encrypted block transfer.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use logferry::error::is_refusal;
use logferry::warehouse::store::{self, Store};

use super::{broken_kerberos_library, is_child, run_as_child};
use crate::servers::access::Table;
use crate::servers::cluster::{Stack, sql};
use crate::store::contract::{LARGE, get, names, noise, put, start, try_put};
use crate::store::fails_with;
use crate::support::site::{Service, Site, eventually, hit};
use crate::support::web_server::WebServer;

const TICKET_SECONDS: u64 = 10;
/// Servers accept a ticket for this long after its end.
const GRACE_SECONDS: u64 = 20;
const NO_LIBRARY: &str = "LOGFERRY_TEST_NO_LIBRARY";

#[test]
#[ignore = "needs tests/run"]
fn a_secure_cluster_is_served_from_its_site_files() {
    if std::env::var_os(NO_LIBRARY).is_some() {
        for login in [keytab(), String::new()] {
            fails_with(try_put(&*open("/logs", &login), "", "lost", b"x"), &["install libgssapi-krb5-2"]);
        }
        return;
    }
    if is_child() {
        let library = broken_kerberos_library();
        run_as_child([("LD_LIBRARY_PATH", library.path().as_os_str()), (NO_LIBRARY, "1".as_ref())]);
        each_login_works();
        each_wrong_login_is_explained();
        a_ticket_that_was_turned_down_is_not_offered_again();
        a_wrong_clock_is_explained();
        special_folders();
        return the_service_ships_through(a_keytab_outlives_its_tickets_and_a_cache_does_not);
    }
    let stack = Stack::new(&["--secure", "hdfs", "hive", "--ticket-seconds", &TICKET_SECONDS.to_string()]);
    stack.erasure_coded_dir("/coded");
    stack.encryption_zone("/zone");
    run_as_child(stack.env());
    assert_eq!(stack.hdfs(&["-stat", "%u", "/logs/keytab", "/by-proxy/file"]), "logferry\nalice\n");
    assert!(stack.run(&["ec", "-getPolicy", "-path", "/coded/large"]).contains("RS-3-2"));
}

fn stack_file(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("LOGFERRY_TEST_DIR").unwrap()).join(name)
}

/// The site files come from `$HADOOP_CONF_DIR`.
fn open(path: &str, settings: &str) -> Arc<dyn Store> {
    store::open(&format!("hdfs://testcluster{path}"), &toml::from_str(settings).unwrap(), &Default::default())
        .unwrap()
}

fn keytab() -> String {
    format!("principal = {:?}\nkeytab = {:?}\n", Stack::PRINCIPAL, stack_file("client.keytab"))
}

/// Acts on the stack that the environment names.
fn control(args: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster");
    assert!(std::process::Command::new(script).args(args).status().unwrap().success());
}

fn kinit(cache: &str) -> String {
    control(&["kinit", stack_file(cache).to_str().unwrap()]);
    format!("principal = {:?}\nticket_cache = {:?}", Stack::PRINCIPAL, stack_file(cache))
}

fn each_login_works() {
    let store = &*open("/logs", &keytab());
    put(store, "", "keytab", &noise(1 << 20));
    assert!(get(store, "keytab") == noise(1 << 20));
    put(&*open("/logs", &kinit("named.ccache")), "", "named-cache", b"x");
    put(&*open("/by-proxy", &(keytab() + "proxy_user = 'alice'")), "", "file", b"x");

    let store = &*open("/logs", "");
    fails_with(try_put(store, "", "default-cache", b"x"), &["`keytab`", "kinit"]);
    kinit("default.ccache");
    put(store, "", "default-cache", b"x");
    std::fs::remove_file(stack_file("default.ccache")).unwrap();
}

fn server(name: &str) -> String {
    format!("properties.dfs.namenode.kerberos.principal = '{name}/_HOST@LOGFERRY.TEST'")
}

fn each_wrong_login_is_explained() {
    for (settings, parts) in [
        (keytab().replace("logferry@", "nobody@"), ["nobody@LOGFERRY.TEST", "`principal`"]),
        (keytab().replace("client.keytab", "none.keytab"), ["none.keytab", "No such file"]),
        (keytab() + &server("hive"), ["GSS initiate failed", "dfs.namenode.kerberos.principal"]),
        (keytab() + &server("nn"), ["nn/localhost", "dfs.namenode.kerberos.principal"]),
        (keytab() + "properties.hadoop.rpc.protection = 'integrity'", ["layer", "hadoop.rpc.protection"]),
        ("properties.hadoop.security.authentication = 'SIMPLE'".into(), ["SIMPLE", "hdfs.principal"]),
        (keytab() + "proxy_user = 'alice'", ["user=alice", "-chown"]),
    ] {
        fails_with(try_put(&*open("/logs", &settings), "", "lost", b"x"), &parts);
    }
}

fn tickets_for_hive() -> usize {
    std::fs::read_to_string(stack_file("kdc.log")).unwrap().matches("for hive/localhost").count()
}

fn a_ticket_that_was_turned_down_is_not_offered_again() {
    let before = tickets_for_hive();
    // One call makes three attempts, well within the life of one ticket.
    fails_with(open("/logs", &(keytab() + &server("hive"))).list("", &|_| true), &["GSS initiate failed"]);
    assert!(tickets_for_hive() >= before + 3);
}

/// The Kerberos library's clock is the machine's plus an offset in the cache's header.
fn a_wrong_clock_is_explained() {
    for seconds in [-600_i32, 600] {
        let login = kinit("skewed.ccache");
        let mut cache = std::fs::read(stack_file("skewed.ccache")).unwrap();
        assert_eq!(cache[..8], [5, 4, 0, 12, 0, 1, 0, 8], "the header holds just the offset");
        cache[8..12].copy_from_slice(&seconds.to_be_bytes());
        std::fs::write(stack_file("skewed.ccache"), cache).unwrap();
        fails_with(try_put(&*open("/logs", &login), "", "lost", b"x"), &["this machine's clock", "NTP"]);
    }
}

fn special_folders() {
    // An unoptimized build codes and encrypts slowly.
    let coded = &*open("/coded", &(keytab() + "timeout = '5m'"));
    for (name, size) in [("small", 10), ("large", LARGE)] {
        put(coded, "", name, &noise(size));
        assert!(get(coded, name) == noise(size));
    }
    let zone = &*open("/zone", &keytab());
    let error = try_put(zone, "a", "file", b"x").unwrap_err();
    assert!(is_refusal(&error) && format!("{error:#}").contains("encryption zone"), "{error:#}");
    assert_eq!(names(zone, "a"), [""; 0]);
}

/// The service idles until its tickets have expired, then ships a live log through `ordeal`'s failover.
/// Its metastore's address and principal come from `$HIVE_CONF_DIR`.
fn the_service_ships_through(ordeal: fn(&mut dyn FnMut())) {
    let table = Table::at("secure", "hdfs://testcluster".to_owned(), String::new());
    let site = Site::new(&table.pipeline(&keytab(), &keytab()).replace("metastore = \"\"", ""));
    let delivered = |service: &Service| service.metric("rows_delivered_total", "");
    site.append("logs/access.log", hit(0, 7200));
    let service = site.serve();
    eventually(1.0, || service.metric("partitions_registered_total", ""));
    let (first_tickets, mut web_server) = (tickets_for_hive(), None);
    ordeal(&mut || {
        web_server = Some(WebServer::start(vec![site.path("logs/access.log")], 1));
        eventually(true, || delivered(&service) > 1.0);
    });
    let before = delivered(&service);
    eventually(true, || delivered(&service) > before);
    let lines = web_server.unwrap().stop();
    eventually((0.0, 0.0), || (service.metric("lag_bytes", ""), service.metric("output_failing", "")));
    service.stop();
    assert!(tickets_for_hive() > first_tickets, "the idle connection was closed, and made anew");
    assert_eq!(table.numbers(sql), Vec::from_iter(0..lines));
}

fn a_keytab_outlives_its_tickets_and_a_cache_does_not(before_failover: &mut dyn FnMut()) {
    let [keyed, cached] = [keytab(), kinit("old.ccache")].map(|login| open("/long", &login));
    put(&*cached, "", "cached", b"x");
    let slow = start(&*keyed, "", "me", b"content");
    let end = Instant::now() + Duration::from_secs(3 * TICKET_SECONDS + GRACE_SECONDS);
    while Instant::now() < end {
        put(&*keyed, "", "busy", b"x");
        std::thread::sleep(Duration::from_secs(1));
    }
    before_failover();
    // Only a new connection needs a ticket.
    control(&["haadmin", "-failover", "nn1", "nn2"]);
    slow.publish("slow").unwrap();
    fails_with(try_put(&*cached, "", "cached", b"x"), &["expired", "kinit"]);
    kinit("old.ccache");
    put(&*cached, "", "cached", b"x");
}
