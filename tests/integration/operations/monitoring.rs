//! The service and a nightly run, watched by a real Prometheus and node_exporter.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;

use super::{captures, project, read, shell};
use crate::servers::cluster::http;
use crate::support::site::{ACCESS, Service, Site, eventually, hits};

/// A pipeline that gives every series a value.
fn site() -> Site {
    let complete = "[pipeline.complete]\nhosts = ['web-01']";
    let site = Site::new(&format!("metrics.textfile = 'ROOT/run.prom'\n{ACCESS}{complete}"));
    site.append("logs/access.log", hits(0..5) + "no request\n");
    site
}

#[test]
fn the_manual_lists_every_series_and_alert_and_the_alerts_use_no_other() {
    let site = site();
    site.run(&["--once"]).expect(0);
    let series = captures(r"(?m)^(logferry_\w+)", &fs::read_to_string(site.path("run.prom")).unwrap());
    let (manual, alerts) = (read("docs/metrics.md"), read("monitoring/alerts.yml"));
    assert_eq!(captures(r"(?m)^\| `(logferry_\w+)`", &manual), series);
    assert_eq!(Vec::from_iter(captures(r"(logferry_\w+)", &alerts).difference(&series)), [""; 0]);
    let alerts = captures(r"alert: (\w+)", &alerts);
    assert_eq!(captures(r"(?m)^\| `(Logferry\w+)`", &manual), alerts);
    assert_eq!(captures(r"alertname: (\w+)", &read("monitoring/alerts.test.yml")), alerts);
}

#[test]
fn the_textfile_tells_how_a_run_ended_and_anyone_can_read_it() {
    let site = site();
    for (arguments, status) in
        [("--once", 0), ("--backfill 2020-01-01", 1), ("--backfill 2020-01-01 absent", 2)]
    {
        let script = format!(
            "umask 077; $BINARY -c agent.toml {arguments} || true; stat -c %A run.prom; cat run.prom"
        );
        shell(site.root(), &script)
            .saying("-rw-r--r--")
            .saying(&format!("\nlogferry_run_exit_status {status}\n"));
    }
}

#[test]
#[ignore = "needs tests/run"]
fn the_alerts_pass_their_cases() {
    shell(&project("monitoring"), "promtool check rules alerts.yml; promtool test rules alerts.test.yml");
}

/// Starts one of Prometheus's programs on a free port of loopback.
fn daemon(site: &Site, program: &str, arguments: &[&str]) -> (String, Service) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = Command::new(program);
    command.current_dir(site.root()).arg(format!("--web.listen-address={address}")).args(arguments);
    let daemon = Service::start(command);
    eventually(true, || TcpStream::connect(&address).is_ok());
    (address, daemon)
}

/// The values of an instant query's series.
fn query(prometheus: &str, expression: &str) -> Vec<String> {
    let encoded = utf8_percent_encode(expression, NON_ALPHANUMERIC);
    let (status, reply) = http("GET", &format!("http://{prometheus}/api/v1/query?query={encoded}"), "");
    assert_eq!(status, 200, "{expression}: {reply}");
    let reply: Value = serde_json::from_str(&reply).unwrap();
    let series = reply["data"]["result"].as_array().unwrap();
    series.iter().map(|series| series["value"][1].as_str().unwrap().to_owned()).collect()
}

/// Every query of the dashboard, as Grafana would send it with all instances and pipelines chosen.
fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("monitoring/dashboard.json")).unwrap();
    let list = |value: &Value| value.as_array().unwrap().clone();
    let targets = list(&dashboard["panels"]).into_iter().flat_map(|panel| list(&panel["targets"]));
    let (intervals, choices) = (Regex::new(r"\$__\w+").unwrap(), Regex::new(r"\$\w+").unwrap());
    let panels = targets.map(|target| {
        choices.replace_all(&intervals.replace_all(target["expr"].as_str().unwrap(), "1m"), ".+").into_owned()
    });
    let values = Regex::new(r"^label_values\((.*)\}, (\w+)\)$").unwrap();
    let variables = list(&dashboard["templating"]["list"]).into_iter().filter(|item| item["type"] == "query");
    let variables =
        variables.map(|item| values.replace(item["query"].as_str().unwrap(), "$1, $2!=''}").into_owned());
    panels.chain(variables).collect()
}

#[test]
#[ignore = "needs tests/run"]
fn prometheus_scrapes_the_metrics_fires_an_alert_and_answers_the_whole_dashboard() {
    let site = site();
    site.run(&["--backfill", "2020-01-01"]).expect(1);
    let service = site.serve();
    site.append("service.txt", service.metrics());
    shell(site.root(), "promtool check metrics <service.txt; promtool check metrics <run.prom");

    let textfile_only =
        ["--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory=."];
    let (node, _exporter) = daemon(&site, "prometheus-node-exporter", &textfile_only);
    let job = |name, target: &str| serde_json::json!({ "job_name": name, "static_configs": [{ "targets": [target] }] });
    let configuration = serde_json::json!({
        "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
        "rule_files": [project("monitoring/alerts.yml")],
        "scrape_configs": [job("logferry", service.url().trim_start_matches("http://")), job("node", &node)],
    });
    site.append("prometheus.yml", configuration.to_string());
    let (prometheus, _server) =
        daemon(&site, "prometheus", &["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]);
    eventually(200, || http("GET", &format!("http://{prometheus}/-/ready"), "").0);

    eventually(vec!["5".to_owned()], || query(&prometheus, "logferry_rows_delivered_total{job='logferry'}"));
    eventually(1, || query(&prometheus, "ALERTS{alertname='LogferryRunFailed', alertstate='firing'}").len());
    let mut unanswered = dashboard_queries();
    eventually(Vec::new(), || {
        unanswered.retain(|expression| query(&prometheus, expression).is_empty());
        unanswered.clone()
    });
}
