//! Where the metastores are and how to log in to them, checked with no network.

use std::fmt;
use std::time::Duration;

use crate::config::hive::HiveSettings;
use crate::config::problem::Problems;

const DEFAULT_PORT: u16 = 9083;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

#[derive(Debug)]
pub struct Endpoint {
    /// Never empty.
    pub addresses: Vec<Address>,
    pub user: String,
    pub timeout: Duration,
}

impl Endpoint {
    pub fn new(settings: &HiveSettings, problems: &mut Problems) -> Option<Self> {
        let known = problems.0.len();
        if settings.metastore.is_empty() {
            problems.add("hive.metastore", "give a URI such as \"thrift://hms:9083\"");
        }
        let addresses =
            settings.metastore.iter().filter_map(|uri| problems.check("hive.metastore", Address::parse(uri)));
        let addresses = addresses.collect();
        if settings.timeout.0.is_zero() {
            problems.add("hive.timeout", "must be above zero");
        }
        let user = problems.check("hive.user", user(settings))?;
        (problems.0.len() == known).then_some(Self { addresses, user, timeout: settings.timeout.0 })
    }
}

fn user(settings: &HiveSettings) -> Result<String, String> {
    let from_environment = || std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty());
    match settings.user.clone().or_else(from_environment) {
        Some(name) if name.is_empty() => Err("must not be empty".to_owned()),
        Some(name) => Ok(name),
        None => {
            whoami::username().map_err(|error| format!("set it: this process's user has no name: {error}"))
        }
    }
}

impl Address {
    fn parse(uri: &str) -> Result<Self, String> {
        if uri.contains('@') {
            return Err("a metastore's URI takes no user or password".to_owned());
        }
        let parts = || {
            let (scheme, rest) = uri.split_once("://")?;
            let (host, port) = super::location::split_port(rest.trim_end_matches('/'));
            let port = port.map_or(Some(DEFAULT_PORT), |port| port.parse().ok().filter(|port| *port > 0))?;
            let host = match host.strip_prefix('[') {
                Some(rest) => rest.strip_suffix(']').filter(|ip| ip.parse::<std::net::Ipv6Addr>().is_ok()),
                None => host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c)).then_some(host),
            }?;
            (scheme.eq_ignore_ascii_case("thrift") && !host.is_empty())
                .then(|| Self { host: host.to_lowercase(), port })
        };
        parts().ok_or_else(|| format!("{uri:?} is not a metastore's URI such as \"thrift://hms:9083\""))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(out, "thrift://[{host}]:{port}")
        } else {
            write!(out, "thrift://{host}:{port}")
        }
    }
}
