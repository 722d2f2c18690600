//! The real binary while its servers cannot be reached, or turn it away.

use super::access::Table;
use super::cluster::{hdfs, hdfs_url, metastore_uri, sql};
use crate::store::proxy::{Fault, Proxy};
use crate::support::certificates::Authority;
use crate::support::search_mock::{self, SearchMock};
use crate::support::site::{Service, Site, eventually, hit};

#[test]
#[ignore = "needs tests/run"]
fn with_the_metastore_down_files_land_and_are_registered_on_its_return_even_after_a_restart() {
    let proxy = Proxy::to(&metastore_uri());
    let table = Table::at("unregistered", hdfs_url(), format!("thrift://{}", proxy.address));
    let site = Site::new(&table.pipeline("", ""));
    let waiting = |service: &Service| service.metric("partitions_unregistered", "");

    proxy.always("", Fault::LoseRequest);
    site.append("logs/access.log", hit(0, 0));
    let service = site.serve();
    eventually((1.0, 1.0), || (service.metric("rows_delivered_total", "warehouse"), waiting(&service)));
    proxy.heal();
    eventually(0.0, || waiting(&service));
    assert_eq!(table.numbers(sql), [0]);

    proxy.always("", Fault::LoseRequest);
    site.append("logs/access.log", hit(1, 3600));
    eventually(1.0, || waiting(&service));
    service.stop();
    // Only the state can now tell that a partition waits.
    std::fs::remove_file(site.path("logs/access.log")).unwrap();
    site.append("logs/access.log", hit(2, 7200));
    let service = site.serve();
    eventually(2.0, || waiting(&service));
    service.kill();
    site.run(&["--once", "--timeout", "1s"]).expect(1).saying("metastore");
    assert_eq!(table.numbers(sql), [0]);

    proxy.heal();
    let service = site.serve();
    eventually(2.0, || service.metric("partitions_registered_total", ""));
    assert_eq!(table.numbers(sql), [0, 1, 2]);
}

#[test]
#[ignore = "needs tests/run"]
fn a_missing_permission_and_an_expired_certificate_each_give_one_message_and_the_data_waits() {
    let (table, authority) = (Table::new("denied"), Authority::new("tests"));
    let [expired, renewed] =
        [2001, 4000].map(|year| SearchMock::start_tls(authority.issue_until("127.0.0.1", year).server(None)));
    let configuration = |search: &SearchMock| {
        table.pipeline("user = 'alice'", "") + &table.index(&search.url()) + "ca_file = 'ROOT/ca.pem'"
    };
    hdfs(&["-mkdir", "-p", &table.url()]);
    let site = Site::new(&configuration(&expired));
    site.append("ca.pem", authority.pem());
    site.append("logs/access.log", hit(0, 0));
    let service = site.serve();
    for (output, words) in
        [("warehouse", ["user=alice", "-chown"]), ("elasticsearch", ["has expired", "renew"])]
    {
        eventually(true, || service.metric("retries_total", output) >= 3.0);
        let log = service.log();
        let [message] =
            Vec::from_iter(log.lines().filter(|line| line.contains(&format!("output={output:?}"))))[..]
        else {
            panic!("not one message for {output}")
        };
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
    hdfs(&["-chown", "alice", &table.url()]);
    eventually(1.0, || service.metric("partitions_registered_total", ""));
    service.stop();
    site.configure(&configuration(&renewed));
    site.run(&["--once"]).expect(0);
    assert_eq!((table.numbers(sql), renewed.count()), (vec![0], 1));
}

/// The least of several looks at its threads and descriptors, since an attempt under way holds a few.
fn held_by(service: &Service) -> [usize; 2] {
    let look = |kind| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        std::fs::read_dir(format!("/proc/{}/{kind}", service.id())).unwrap().count()
    };
    ["task", "fd"].map(|kind| (0..25).map(|_| look(kind)).min().unwrap())
}

#[test]
#[ignore = "needs tests/run"]
fn while_every_server_is_silent_no_threads_sockets_or_rows_pile_up() {
    const LINES: u64 = 1000;
    const LINE_BYTES: usize = 50_000;
    let (namenode, metastore, search) =
        (Proxy::to(&hdfs_url()), Proxy::to(&metastore_uri()), SearchMock::start());
    let table = Table::at(
        "silence",
        format!("hdfs://{}", namenode.address),
        format!("thrift://{}", metastore.address),
    );
    let timeout = "timeout = '1s'\n";
    let site = Site::new(
        &(table.pipeline(timeout, timeout) + &table.index(&search.url()) + timeout + "fields = ['path']"),
    );
    let service = site.serve();
    site.append("logs/access.log", hit(0, 0));
    eventually(1.0, || service.metric("partitions_registered_total", ""));
    metastore.always("", Fault::Swallow);
    site.append("logs/access.log", hit(1, 1));
    eventually(4.0, || service.metric("rows_delivered_total", ""));
    namenode.always("", Fault::Swallow);
    search.state().always = Some(search_mock::Fault::Hang);

    let referer = format!("\"{}\"", "x".repeat(LINE_BYTES));
    let [(early, early_peak), (late, late_peak)] = [2, 2 + LINES].map(|first| {
        let lines: String =
            (first..first + LINES).map(|number| hit(number, 2).replace("\"-\"", &referer)).collect();
        site.append("logs/access.log", lines);
        let failures = ["warehouse", "hive", "elasticsearch"]
            .map(|output| (output, service.metric("retries_total", output)));
        for (output, before) in failures {
            eventually(true, || service.metric("retries_total", output) >= before + 3.0);
        }
        (held_by(&service), service.peak_memory())
    });
    // Each output has failed three times more, so a leak of one for each failure would show.
    assert!(late[0] < early[0] + 3 && late[1] < early[1] + 3, "from {early:?} to {late:?}");
    assert!(
        late_peak < early_peak + LINES as usize * LINE_BYTES / 2,
        "from {early_peak} to {late_peak} bytes"
    );

    [&namenode, &metastore].into_iter().for_each(Proxy::heal);
    search.state().always = None;
    eventually(2 + 2 * LINES as usize, || search.count());
    eventually((0.0, 0.0), || (service.metric("lag_bytes", ""), service.metric("output_failing", "")));
    assert_eq!(table.numbers(sql), Vec::from_iter(0..2 + 2 * LINES));
}
