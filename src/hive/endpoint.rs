//! Where the metastores are and how to log in to them, checked with no network.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::config::hive::HiveSettings;
use crate::config::problem::Problems;
use crate::hadoop::gssapi::Login;
use crate::hadoop::site::Site;

const DEFAULT_PORT: u16 = 9083;
const DEFAULT_FOLDER: &str = "/etc/hive/conf";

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
    pub identity: Identity,
    /// The owner of what logferry creates.
    pub user: String,
    pub is_framed: bool,
    pub timeout: Duration,
}

#[derive(Debug)]
pub enum Identity {
    /// The metastore takes our word for `Endpoint::user`.
    Claimed,
    /// `service` may hold `_HOST`.
    Kerberos { login: Arc<Login>, service: String },
}

impl Endpoint {
    pub fn new(settings: &HiveSettings, problems: &mut Problems) -> Option<Self> {
        let known = problems.0.len();
        let site =
            problems.check("hive.config_dir", read_site(settings).map_err(|error| format!("{error:#}")));
        let addresses = addresses(settings, site.as_ref(), problems);
        let site = site.unwrap_or_default();
        problems.check("hive.config_dir", check_transport(&site));
        if settings.timeout.0.is_zero() {
            problems.add("hive.timeout", "must be above zero");
        }
        let user = problems.check("hive.user", user(settings));
        let (identity, user) = identity(settings, &site, problems).zip(user)?;
        let is_framed = is_on(&site, "thrift.framed.transport.enabled");
        let endpoint = Self { addresses, identity, user, is_framed, timeout: settings.timeout.0 };
        (problems.0.len() == known).then_some(endpoint)
    }
}

fn read_site(settings: &HiveSettings) -> anyhow::Result<Site> {
    let from_environment =
        || std::env::var_os("HIVE_CONF_DIR").filter(|name| !name.is_empty()).map(PathBuf::from);
    let asked = settings.config_dir.clone().or_else(from_environment);
    let file = asked.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER)).join("hive-site.xml");
    let mut site = Site::default();
    // The default file holds a database password on some machines, and only Hive may read it there.
    if asked.is_some() || std::fs::File::open(&file).is_ok() {
        site.add_file(&file)?;
    }
    Ok(site)
}

/// Since Hive 3 each key may also be spelt without `hive.`, and that spelling wins.
fn setting(site: &Site, key: &str) -> Option<String> {
    site.get(&format!("metastore.{key}")).or_else(|| site.get(&format!("hive.metastore.{key}")))
}

fn is_on(site: &Site, key: &str) -> bool {
    setting(site, key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

fn check_transport(site: &Site) -> Result<(), String> {
    let is_http =
        setting(site, "client.transport.mode").is_some_and(|mode| mode.eq_ignore_ascii_case("http"));
    let unspoken = [
        (is_on(site, "use.SSL"), "TLS (hive.metastore.use.SSL)"),
        (is_on(site, "thrift.compact.protocol.enabled"), "the compact protocol"),
        (is_http, "Thrift over HTTP"),
    ];
    match unspoken.into_iter().find(|(is_asked, _)| *is_asked) {
        Some((_, what)) => {
            Err(format!("hive-site.xml asks for {what}, which logferry does not speak to a metastore"))
        }
        None => Ok(()),
    }
}

/// `site` is `None` when it could not be read, which has been reported.
fn addresses(settings: &HiveSettings, site: Option<&Site>, problems: &mut Problems) -> Vec<Address> {
    let (mut key, mut uris) = ("hive.metastore", settings.metastore.clone());
    if let Some(site) = site.filter(|_| uris.is_empty()) {
        let mut lists =
            ["metastore.thrift.uris", "hive.metastore.uris"].into_iter().map(|key| site.list(key));
        match lists.find(|list| !list.is_empty()) {
            Some(list) => (key, uris) = ("hive.config_dir", list),
            None => problems.add(
                key,
                "give a URI such as \"thrift://hms:9083\", or set `config_dir` to the folder of a hive-site.xml that has one",
            ),
        }
    }
    uris.iter().filter_map(|uri| problems.check(key, Address::parse(uri))).collect()
}

fn identity(settings: &HiveSettings, site: &Site, problems: &mut Problems) -> Option<Identity> {
    let HiveSettings { service_principal, principal, keytab, ticket_cache, .. } = settings;
    let has_keys =
        service_principal.is_some() || principal.is_some() || keytab.is_some() || ticket_cache.is_some();
    if !has_keys && !is_on(site, "sasl.enabled") {
        return Some(Identity::Claimed);
    }
    let service = service_principal.clone().or_else(|| setting(site, "kerberos.principal"));
    let service = service.unwrap_or_else(|| "hive/_HOST".to_owned());
    for (key, name) in [("hive.service_principal", Some(&service)), ("hive.principal", principal.as_ref())] {
        if let Some(name) = name.filter(|name| name.is_empty() || name.contains(char::is_control)) {
            problems.add(key, format!("{name:?} is not a principal such as \"name/host@REALM\""));
        }
    }
    let keytab = keytab.as_deref().map(crate::secret::locate);
    let login = Login::new(principal.as_deref(), keytab.as_deref(), ticket_cache.as_deref());
    Some(Identity::Kerberos { login: Arc::new(problems.check("hive.keytab", login)?), service })
}

fn user(settings: &HiveSettings) -> Result<String, String> {
    let from_environment = || std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty());
    let from_principal = || Some(settings.principal.as_ref()?.split(['/', '@']).next()?.to_owned());
    match settings.user.clone().or_else(from_principal).or_else(from_environment) {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(settings: &str, site: &[(&str, &str)]) -> Result<Endpoint, Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        let properties = site.iter().map(|(key, value)| format!("<property name='{key}' value='{value}'/>"));
        let site = format!("<configuration>{}</configuration>", properties.collect::<String>());
        std::fs::write(folder.path().join("hive-site.xml"), site).unwrap();
        let mut settings: HiveSettings = toml::from_str(&format!("table = 't'\n{settings}")).unwrap();
        settings.config_dir.get_or_insert(folder.path().into());
        let mut problems = Problems::default();
        Endpoint::new(&settings, &mut problems)
            .ok_or(problems.0.into_iter().map(|problem| problem.key).collect())
    }

    fn uris(endpoint: &Endpoint) -> Vec<String> {
        endpoint.addresses.iter().map(Address::to_string).collect()
    }

    #[test]
    fn uris_come_as_a_list_or_an_array_and_win_over_the_site_file() {
        let site = [("hive.metastore.uris", "thrift://other:1")];
        for value in
            ["'thrift://A.example/ , THRIFT://[::1]:7,'", "['thrift://a.example:9083', 'thrift://[::1]:7']"]
        {
            let endpoint = endpoint(&format!("metastore = {value}"), &site).unwrap();
            assert_eq!(uris(&endpoint), ["thrift://a.example:9083", "thrift://[::1]:7"]);
            assert!(matches!(endpoint.identity, Identity::Claimed));
        }
    }

    #[test]
    fn the_site_file_gives_uris_and_the_principal() {
        let site = [
            ("hive.metastore.uris", "thrift://a:1, thrift://b:2"),
            ("hive.metastore.sasl.enabled", "TRUE"),
            ("hive.metastore.kerberos.principal", "old/_HOST@EXAMPLE"),
            ("metastore.kerberos.principal", "hms/_HOST@EXAMPLE"),
        ];
        let endpoint = endpoint("", &site).unwrap();
        assert_eq!(uris(&endpoint), ["thrift://a:1", "thrift://b:2"]);
        assert!(
            matches!(endpoint.identity, Identity::Kerberos { service, .. } if service == "hms/_HOST@EXAMPLE")
        );
    }

    #[test]
    fn every_fault_is_reported_under_its_key() {
        let settings = "metastore = 'hms:9083, thrift://hms:0, thrift://a/b, thrift://u:secret@hms'
                        timeout = '0s'\nuser = ''\nkeytab = 'k'\nticket_cache = 'c'\nprincipal = ''";
        let keys = endpoint(settings, &[("hive.metastore.use.SSL", "true")]).unwrap_err();
        assert_eq!(keys[..4], ["hive.metastore"; 4]);
        assert_eq!(
            keys[4..],
            ["hive.config_dir", "hive.timeout", "hive.user", "hive.principal", "hive.keytab"]
        );
        assert_eq!(endpoint("", &[]).unwrap_err(), ["hive.metastore"]);
        assert_eq!(endpoint("config_dir = '/nonexistent'", &[]).unwrap_err(), ["hive.config_dir"]);
    }
}
