//! The HDFS client's errors as one line with a cause and, where there is one, a remedy.

use anyhow::anyhow;
use hdfs_native::HdfsError;

use super::cluster::Cluster;
use crate::error::Refusal;

/// Text in the library's or the server's message, and what to do about it. The first match wins.
const REMEDIES: &[(&str, &str)] = &[
    ("SafeModeException", "the data waits until the NameNode leaves safe mode"),
    (
        "StandbyException",
        "the data waits until a NameNode is active; name the nameservice in the URL, not one host",
    ),
    (
        "QuotaExceededException",
        "free some space, or raise the quota with `hdfs dfsadmin -setQuota` or `-setSpaceQuota`",
    ),
    ("MaxDirectoryItemsExceeded", "compact the partition, or partition more finely"),
    (
        "Permission denied",
        "grant that user access with `hdfs dfs -chown` or `-setfacl`, or log in as another",
    ),
    ("Connection refused", "check that the server runs and that the URL's host and port are right"),
];

/// Exceptions that the same request will always meet.
const HOPELESS: &[&str] = &["PathComponentTooLongException", "InvalidPathException"];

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
        _ if HOPELESS.iter().any(|class| cause.starts_with(class)) => Refusal(cause).into(),
        _ if cause.contains("failed to lookup address") => anyhow!(cluster.unknown_name()),
        _ => match REMEDIES.iter().find(|(sign, _)| cause.contains(sign)) {
            Some((_, remedy)) => anyhow!("{cause}; {remedy}"),
            None => anyhow!(cause),
        },
    }
}

/// Without the Java package and stack trace.
fn cause(error: &HdfsError) -> String {
    let text = match error {
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            format!("{}: {message}", class.rsplit(['.', '$']).next().unwrap_or(class))
        }
        HdfsError::PermissionDenied(message) => message.clone(),
        HdfsError::IOError(error) => error.to_string(),
        other => other.to_string(),
    };
    let message = text.split("\n\tat ").next().unwrap_or(&text);
    message.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').into()
}
