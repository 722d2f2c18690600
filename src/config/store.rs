//! Settings of the stores: `[pipeline.warehouse.hdfs]` and `[pipeline.warehouse.s3]`.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::units::Interval;

const DEFAULT_TIMEOUT: Interval = Interval(Duration::from_secs(30));

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HdfsSettings {
    /// The folder of `core-site.xml` and `hdfs-site.xml`. Default: `$HADOOP_CONF_DIR`, else
    /// `/etc/hadoop/conf`.
    pub config_dir: Option<PathBuf>,
    /// Hadoop properties that override the site files.
    pub properties: toml::Table,
    /// Who we are on a cluster without Kerberos. Default: `$HADOOP_USER_NAME`, else the process's user.
    pub user: Option<String>,
    /// The user on whose behalf the Kerberos principal acts.
    pub proxy_user: Option<String>,
    /// The Kerberos principal to log in as.
    pub principal: Option<String>,
    /// The keytab that holds `principal`'s key.
    pub keytab: Option<PathBuf>,
    /// A ticket cache that something else keeps fresh. Default: the Kerberos library's.
    pub ticket_cache: Option<String>,
    /// Copies of each block. Default: `dfs.replication`, else the NameNode's.
    pub replication: Option<NonZeroU16>,
    /// Permissions withheld from new files and folders, such as `"027"`. Default:
    /// `fs.permissions.umask-mode`, else `"022"`.
    pub umask: Option<String>,
    /// The deadline of each step.
    pub timeout: Interval,
}

impl Default for HdfsSettings {
    fn default() -> Self {
        Self {
            config_dir: None,
            properties: toml::Table::new(),
            user: None,
            proxy_user: None,
            principal: None,
            keytab: None,
            ticket_cache: None,
            replication: None,
            umask: None,
            timeout: DEFAULT_TIMEOUT,
        }
    }
}

/// For `s3://` and `oss://`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ObjectSettings {
    /// The server's URL, without the bucket. Default: Amazon's or Alibaba's for `region`.
    pub endpoint: Option<String>,
    /// Default: `us-east-1` for `s3://`. `oss://` needs it.
    pub region: Option<String>,
    /// Puts the bucket in the path, not in the host name. Default: true for `s3://` with an `endpoint`
    /// or a dot in the bucket's name.
    pub path_style: Option<bool>,
    /// The public half of the key. With no key settings, the cloud's usual variables are used.
    pub access_key_id: Option<String>,
    /// A file that holds the public half, for keys that are replaced while we run.
    pub access_key_id_file: Option<PathBuf>,
    /// A file that holds the secret half.
    pub secret_access_key_file: Option<PathBuf>,
    /// A variable that holds the secret half.
    pub secret_access_key_env: Option<String>,
    /// A file that holds the token of a temporary key.
    pub session_token_file: Option<PathBuf>,
    /// A variable that holds the token of a temporary key.
    pub session_token_env: Option<String>,
    /// Takes the keys of the machine's or container's AWS role.
    pub instance_credentials: bool,
    /// Certificates to trust in place of the system's, in PEM.
    pub ca_file: Option<PathBuf>,
    /// The deadline of each request.
    pub timeout: Interval,
}

impl Default for ObjectSettings {
    fn default() -> Self {
        Self {
            endpoint: None,
            region: None,
            path_style: None,
            access_key_id: None,
            access_key_id_file: None,
            secret_access_key_file: None,
            secret_access_key_env: None,
            session_token_file: None,
            session_token_env: None,
            instance_credentials: false,
            ca_file: None,
            timeout: DEFAULT_TIMEOUT,
        }
    }
}
