//! The HDFS client's errors as one line with a cause and, where there is one, a remedy.

use anyhow::anyhow;
use hdfs_native::HdfsError;

use super::cluster::Cluster;
use crate::error::Refusal;
use crate::hadoop::gssapi;
use crate::warehouse::store::{advise, hidden};

const SERVER_PRINCIPAL: &str = "check that dfs.namenode.kerberos.principal is the NameNode's own, that the \
                                NameNode is named by its full host name, and that the clocks agree";

/// Text in the library's or the server's message, and what to do about it. The first match wins.
const REMEDIES: &[(&str, &str)] = &[
    ("safe mode", "the data waits until the NameNode leaves safe mode"),
    ("StandbyException", "the data waits until a NameNode is active, if the URL names the nameservice"),
    (
        "DSQuotaExceeded",
        "free some space or use `hdfs dfsadmin -setSpaceQuota`; an open file counts a whole block",
    ),
    ("NSQuotaExceeded", "delete some files or use `hdfs dfsadmin -setQuota`"),
    ("MaxDirectoryItemsExceeded", "compact the partition, or partition more finely"),
    (
        "Permission denied: user",
        "grant that user access with `hdfs dfs -chown` or `-setfacl`, or log in as another",
    ),
    ("impersonate", "allow it in the NameNode's hadoop.proxyuser settings, or remove `hdfs.proxy_user`"),
    ("Connection refused", "check that the NameNode and DataNodes run, and the URL's host and port"),
    ("No new datanode", "a DataNode is down and none is spare: start it, or lower `hdfs.replication`"),
    ("GSS initiate failed", SERVER_PRINCIPAL),
    ("No supported security layer", "set hadoop.rpc.protection as the NameNode has it"),
    (
        "SIMPLE authentication",
        "we and the NameNode disagree on Kerberos: check `hdfs.config_dir` and `hdfs.principal`",
    ),
];

/// Exceptions that the same request will always meet.
const HOPELESS: &[&str] = &["PathComponentTooLongException", "InvalidPathException"];

/// Whether Kerberos or the NameNode turned a login down.
pub fn is_failed_login(error: &HdfsError) -> bool {
    matches!(error, HdfsError::GSSAPIError(..)) || cause(error).contains("GSS initiate failed")
}

pub fn explain(error: HdfsError, cluster: &Cluster) -> anyhow::Error {
    let cause = cause(&error);
    match error {
        HdfsError::UnsupportedFeature(feature) if feature.contains("encryption zone") => Refusal(
            "it is in an HDFS encryption zone, which is not supported: use a folder outside it".into(),
        )
        .into(),
        HdfsError::InvalidArgument(_)
        | HdfsError::UnsupportedFeature(_)
        | HdfsError::UnsupportedErasureCodingPolicy(_) => Refusal(cause).into(),
        // The library says no more than this when it cannot log in.
        HdfsError::NoSASLMechanism => match cluster.try_login() {
            Err(error) => error.context("cannot log in to Kerberos"),
            Ok(()) => {
                anyhow!("the NameNode demands a login; set `hdfs.principal` and `hdfs.keytab`, or run kinit")
            }
        },
        HdfsError::GSSAPIError(..) if cause.starts_with("Kerberos: Server ") => {
            anyhow!("{cause}; {SERVER_PRINCIPAL}")
        }
        HdfsError::GSSAPIError(..) => anyhow!("{cause}{}", gssapi::remedy(&cause)),
        _ if HOPELESS.iter().any(|class| cause.starts_with(class)) => Refusal(cause).into(),
        _ if cause.contains("failed to lookup address") => anyhow!(cluster.unknown_name()),
        _ => advise(&cause, REMEDIES),
    }
}

/// Without the Java package and stack trace, and the same each time, so that repeats can be counted.
fn cause(error: &HdfsError) -> String {
    let text = match error {
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            format!("{}: {message}", class.rsplit(['.', '$']).next().unwrap_or(class))
        }
        HdfsError::PermissionDenied(message) => message.clone(),
        HdfsError::IOError(error) => error.to_string(),
        // The library's general words come first, and Kerberos's own after the first colon.
        HdfsError::GSSAPIError(_, _, message) => {
            format!("Kerberos: {}", message.split_once(": ").map_or(message.as_str(), |(_, own)| own))
        }
        other => other.to_string(),
    };
    let message = text.split("\n\tat ").next().unwrap_or(&text);
    hidden::without_tokens(&message.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::warehouse::store::hdfs::cluster::tests::cluster;

    #[test]
    fn a_name_that_does_not_resolve_may_be_a_misspelt_nameservice() {
        let error = std::io::Error::other("failed to lookup address information: Name or service not known");
        let message = explain(error.into(), &cluster("prodd", "").unwrap()).to_string();
        assert!(message.contains("did you mean `prod`") && message.contains("hdfs.config_dir"), "{message}");
    }

    #[test]
    fn two_attempts_that_fail_alike_read_alike() {
        let attempt = || {
            let text = format!("Cannot create /a/{}.\nSorry.\n\tat org.Class", hidden::fresh_name("me"));
            cause(&HdfsError::RPCError("java.io.IOException".into(), text))
        };
        assert_eq!(attempt(), "IOException: Cannot create /a/.me.*.tmp. Sorry.");
    }
}
