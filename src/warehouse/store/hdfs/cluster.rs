//! Which NameNodes a URL means and how to log in, from the site files and the settings.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hdfs_native::ClientBuilder;
use serde::Deserialize;

use crate::config::problem::suggestion;
use crate::config::store::HdfsSettings;
use crate::config::units::Size;
use crate::hadoop::gssapi::{self, Login};
use crate::hadoop::site::{self, Site};
use crate::{runtime, secret};

const DEFAULT_PORT: u16 = 8020;
const DEFAULT_BLOCK_SIZE: u64 = 128 << 20;
const AUTHENTICATION: &str = "hadoop.security.authentication";
/// How often one call goes round the NameNodes of a nameservice before it reports the last one's answer.
const FAILOVER_PASSES: usize = 5;

pub struct Cluster {
    /// A nameservice, or a host and port.
    pub authority: String,
    config_dir: PathBuf,
    nameservices: Vec<String>,
    pub block_size: u64,
    pub timeout: Duration,
    /// The ids of a nameservice's NameNodes. Empty for a lone NameNode.
    namenodes: Vec<String>,
    /// Left to itself, the library makes a ticket cache for each client and never frees it.
    pub login: Arc<Login>,
    site: Site,
    settings: HdfsSettings,
}

impl Cluster {
    pub fn new(authority: &str, settings: &HdfsSettings) -> Result<Self> {
        let config_dir = site::folder(settings.config_dir.as_deref())?;
        let mut site = Site::load(&config_dir, &["core-site.xml", "hdfs-site.xml"])?;
        set_properties(&mut site, "", &settings.properties)?;
        set_login(&mut site, settings)?;
        set_file_options(&mut site, settings)?;
        let (authority, namenodes) = find_namenodes(authority, &site).with_context(|| {
            format!("cannot find the NameNode with the site files in {}", config_dir.display())
        })?;
        let timeout = settings.timeout.0;
        ensure!(!timeout.is_zero(), "`hdfs.timeout` must be above zero");
        set_patience(&mut site, &authority, namenodes.len(), timeout);
        let keytab = settings.keytab.as_deref().map(secret::locate);
        let login =
            Login::new(settings.principal.as_deref(), keytab.as_deref(), settings.ticket_cache.as_deref())?;
        Ok(Self {
            authority,
            config_dir,
            nameservices: site.list("dfs.nameservices"),
            block_size: block_size(&site)?,
            timeout,
            namenodes,
            login: Arc::new(login),
            site,
            settings: HdfsSettings { keytab, ..settings.clone() },
        })
    }

    /// A client that asks the `first`th NameNode first, counting round.
    pub fn client(&self, first: usize) -> ClientBuilder {
        let mut site = self.site.clone();
        if !self.namenodes.is_empty() {
            let mut order = self.namenodes.clone();
            order.rotate_left(first % self.namenodes.len());
            site.set(&format!("dfs.ha.namenodes.{}", self.authority), &order.join(","));
        }
        // The library must read no site file itself, and this is a path with none below it.
        let mut client = ClientBuilder::new().with_config_dir("/dev/null").with_config(site.properties());
        let HdfsSettings { user, proxy_user, principal, keytab, .. } = &self.settings;
        if let Some(user) = user.as_ref().or(proxy_user.as_ref()) {
            client = client.with_user(user);
        }
        if let Some(principal) = principal {
            client = client.with_kerberos_principal(principal);
        }
        if let Some(keytab) = keytab {
            client = client.with_kerberos_keytab(keytab.to_string_lossy());
        }
        if let Some(cache) = self.login.cache() {
            client = client.with_kerberos_cache(cache);
        }
        client.with_url(format!("hdfs://{}", self.authority))
    }

    /// Logs in to Kerberos apart from the library, to learn why it could not.
    pub fn try_login(&self) -> Result<()> {
        // Any service will do: what fails comes before it is looked up.
        let service = self.settings.principal.clone().unwrap_or_else(|| "hdfs".into());
        let login = self.login.clone();
        let attempt = move || gssapi::Context::start(&login, &service).map(drop);
        runtime::call(self.timeout, async { tokio::task::spawn_blocking(attempt).await? })
    }

    /// What to say when the authority's host has no address.
    pub fn unknown_name(&self) -> String {
        if !self.namenodes.is_empty() {
            return format!("a NameNode of {} has a name that does not resolve: check DNS", self.authority);
        }
        let name = host_of(&self.authority);
        format!(
            "{name} is neither a host that resolves nor a nameservice in {}{}: \
             correct the URL, or set `hdfs.config_dir` to the cluster's site files",
            self.config_dir.display(),
            suggestion(name, self.nameservices.iter().map(String::as_str)),
        )
    }
}

/// TOML makes a nest of tables of a dotted key that has no quotes.
fn set_properties(site: &mut Site, prefix: &str, properties: &toml::Table) -> Result<()> {
    for (key, value) in properties {
        let key = format!("{prefix}{key}");
        match value {
            toml::Value::Table(nested) => set_properties(site, &format!("{key}."), nested)?,
            toml::Value::String(text) => site.set(&key, text),
            toml::Value::Array(_) => bail!("`hdfs.properties`: write {key} as one string with commas"),
            other => site.set(&key, &other.to_string()),
        }
    }
    Ok(())
}

fn set_login(site: &mut Site, settings: &HdfsSettings) -> Result<()> {
    let HdfsSettings { user, proxy_user, principal, keytab, ticket_cache, .. } = settings;
    let kerberos = principal.is_some()
        || site.get(AUTHENTICATION).is_some_and(|how| !how.eq_ignore_ascii_case("simple"));
    site.set(AUTHENTICATION, if kerberos { "kerberos" } else { "simple" });
    ensure!(
        principal.is_some() || (keytab.is_none() && ticket_cache.is_none()),
        "`hdfs.keytab` and `hdfs.ticket_cache` need `hdfs.principal`"
    );
    ensure!(
        !kerberos || user.is_none(),
        "this cluster uses Kerberos, so `hdfs.user` does not apply: set `hdfs.principal` or `hdfs.proxy_user`"
    );
    ensure!(
        kerberos || proxy_user.is_none(),
        "`hdfs.proxy_user` needs Kerberos: without it, set `hdfs.user`"
    );
    Ok(())
}

fn set_file_options(site: &mut Site, settings: &HdfsSettings) -> Result<()> {
    if let Some(replication) = settings.replication {
        site.set("dfs.replication", &replication.to_string());
    }
    if let Some(umask) = &settings.umask {
        let bits = u32::from_str_radix(umask, 8).ok().filter(|bits| *bits <= 0o077);
        let bits =
            bits.with_context(|| format!("`hdfs.umask` is {umask:?}, not one from \"000\" to \"077\""))?;
        site.set("fs.permissions.umask-mode", &format!("{bits:03o}"));
    }
    Ok(())
}

/// Makes the library give up well inside our deadline, so that the error names the real cause.
fn set_patience(site: &mut Site, authority: &str, namenodes: usize, timeout: Duration) {
    let mut set = |key: &str, value: u128| site.set(key, &value.to_string());
    set("ipc.client.connect.timeout", (timeout / 4).as_millis().max(1));
    set("dfs.client.socket-timeout", (timeout / 2).as_millis().max(1));
    set("dfs.client.failover.max.attempts", (FAILOVER_PASSES * namenodes).saturating_sub(1) as u128);
    set("dfs.client.failover.sleep.base.millis", 100);
    set("dfs.client.failover.sleep.max.millis", (timeout / 20).as_millis());
    // Only our own deadline may end a call, since it also moves on to the next NameNode.
    set("ipc.client.rpc-timeout.ms", (timeout * 2).as_millis());
    // An observer may not yet show what another process published, so every call goes to the active.
    site.set(&format!("dfs.client.failover.proxy.provider.{authority}"), "");
}

/// The authority to connect to, and its NameNodes' ids if it is a highly available nameservice.
fn find_namenodes(authority: &str, site: &Site) -> Result<(String, Vec<String>)> {
    let default_fs = site.get("fs.defaultFS").or_else(|| site.get("fs.default.name")).unwrap_or_default();
    let default = default_fs.strip_prefix("hdfs://").and_then(|rest| rest.split('/').next()).unwrap_or("");
    let name = if authority.is_empty() { default } else { authority };
    ensure!(!name.is_empty(), "the URL has no host, and fs.defaultFS is not an hdfs:// URL");
    if host_of(name) != name {
        return Ok((name.into(), Vec::new()));
    }
    let ids = site.list(&format!("dfs.ha.namenodes.{name}"));
    for key in ids.iter().map(|id| format!("dfs.namenode.rpc-address.{name}.{id}")) {
        ensure!(site.get(&key).is_some_and(|address| host_of(&address) != address), "{key} is not host:port");
    }
    if !ids.is_empty() {
        return Ok((name.into(), ids));
    }
    if let Some(address) = site.get(&format!("dfs.namenode.rpc-address.{name}")) {
        return Ok((address, ids));
    }
    let known = site.list("dfs.nameservices");
    ensure!(!known.iter().any(|known| known == name), "nameservice {name} has no dfs.ha.namenodes.{name}");
    let same_host = host_of(default) == name && default != name;
    Ok((if same_host { default.into() } else { format!("{name}:{DEFAULT_PORT}") }, ids))
}

fn host_of(authority: &str) -> &str {
    authority
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(authority, |(host, _)| host)
}

/// As Hadoop's own client chooses it. Uploads must know it, to sync each block before it closes.
fn block_size(site: &Site) -> Result<u64> {
    let Some(text) = site.get("dfs.blocksize").or_else(|| site.get("dfs.block.size")) else {
        return Ok(DEFAULT_BLOCK_SIZE);
    };
    Ok(Size::deserialize(toml::Value::String(text)).context("bad dfs.blocksize")?.0)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    const SITE: &str = "<configuration>
        <property name='fs.defaultFS' value='hdfs://home:9000/'/>
        <property name='dfs.nameservices' value='prod, lone, empty'/>
        <property name='dfs.ha.namenodes.prod' value=' nn1, nn2 '/>
        <property name='dfs.namenode.rpc-address.prod.nn1' value='a:8020'/>
        <property name='dfs.namenode.rpc-address.prod.nn2' value='b:8020'/>
        <property name='dfs.namenode.rpc-address.lone' value='c:8021'/>
        <property name='hadoop.security.authentication' value='SIMPLE'/>
        </configuration>";

    /// Only works things out: nothing connects.
    pub fn cluster(authority: &str, settings: &str) -> Result<Cluster> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("hdfs-site.xml"), SITE)?;
        Cluster::new(authority, &toml::from_str(&format!("config_dir = {:?}\n{settings}", folder.path()))?)
    }

    #[test]
    fn a_name_is_a_nameservice_if_it_can_be_and_else_a_host() {
        for (given, authority, namenodes) in [
            ("prod", "prod", &["nn1", "nn2"][..]),
            ("lone", "c:8021", &[]),
            ("", "home:9000", &[]),
            ("home", "home:9000", &[]),
            ("other", "other:8020", &[]),
            ("prod:1", "prod:1", &[]),
            ("[::1]", "[::1]:8020", &[]),
        ] {
            let cluster = cluster(given, "").unwrap();
            assert_eq!(cluster.authority, authority);
            assert_eq!(cluster.namenodes, namenodes);
        }
    }

    #[test]
    fn properties_override_the_site_files_with_or_without_quotes() {
        let cluster =
            cluster("", "[properties]\n'fs.defaultFS' = 'hdfs://prod'\ndfs.blocksize = 1048576").unwrap();
        assert_eq!((cluster.authority.as_str(), cluster.block_size), ("prod", 1 << 20));
        assert_eq!(cluster.site.get(AUTHENTICATION).unwrap(), "simple");
    }

    #[test]
    fn a_bad_setting_is_named() {
        for (authority, settings, cause) in [
            ("empty", "", "dfs.ha.namenodes.empty"),
            ("prod", "properties.dfs.ha.namenodes.prod = 'nn1,nn3'", "rpc-address.prod.nn3"),
            ("", "properties.fs.defaultFS = 'file:///'", "fs.defaultFS"),
            ("prod", "properties.dfs.blocksize = 'big'", "dfs.blocksize"),
            ("prod", "umask = '755'", "hdfs.umask"),
            ("prod", "keytab = 'k'", "hdfs.principal"),
            ("prod", "principal = 'p'\nuser = 'u'", "hdfs.proxy_user"),
            ("prod", "principal = 'p'\nkeytab = 'k'\nticket_cache = 'c'", "not both"),
            ("prod", "proxy_user = 'u'", "needs Kerberos"),
            ("prod", "timeout = '0s'", "hdfs.timeout"),
        ] {
            let message = format!("{:#}", cluster(authority, settings).err().unwrap());
            assert!(message.contains(cause), "{message}");
        }
    }
}
