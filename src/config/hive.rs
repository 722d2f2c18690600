//! The `[pipeline.hive]` table.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use super::units::Interval;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HiveSettings {
    /// `thrift://HOST:PORT`: one, a comma list or an array. Default: those of `hive-site.xml`.
    #[serde(default, deserialize_with = "uris")]
    pub metastore: Vec<String>,
    /// `DATABASE.TABLE`, or a table of the database `default`.
    pub table: String,
    /// How long one metastore may take over one call.
    #[serde(default = "default_timeout")]
    pub timeout: Interval,
    /// Whether the table gains the columns that it lacks. Default: only if logferry made it.
    pub add_columns: Option<bool>,
    /// Whom the metastore acts as, without Kerberos. Default: `HADOOP_USER_NAME`, else the process's user.
    pub user: Option<String>,
    /// The folder of `hive-site.xml`. Default: `$HIVE_CONF_DIR`, else `/etc/hive/conf`.
    pub config_dir: Option<PathBuf>,
    /// The metastore's Kerberos principal, in which `_HOST` is the URI's host. Default: that of
    /// `hive-site.xml`, else `hive/_HOST`.
    pub service_principal: Option<String>,
    /// The Kerberos principal to log in as. Default: the keytab's first, or the cache's.
    pub principal: Option<String>,
    /// The keytab that holds `principal`'s key.
    pub keytab: Option<PathBuf>,
    /// A ticket cache that something else keeps fresh. Default: the Kerberos library's.
    pub ticket_cache: Option<String>,
}

fn default_timeout() -> Interval {
    Interval(Duration::from_secs(20))
}

fn uris<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let items = match toml::Value::deserialize(input)? {
        toml::Value::Array(items) => items,
        one => vec![one],
    };
    let mut uris = Vec::new();
    for item in &items {
        let list = item
            .as_str()
            .ok_or_else(|| de::Error::custom(format!("{item} is not a URI such as \"thrift://hms:9083\"")))?;
        uris.extend(list.split(',').map(str::trim).filter(|uri| !uri.is_empty()).map(String::from));
    }
    if uris.is_empty() {
        return Err(de::Error::custom("give at least one URI such as \"thrift://hms:9083\""));
    }
    Ok(uris)
}
