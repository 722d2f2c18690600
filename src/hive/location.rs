//! Whether two URLs name one folder, however Hadoop and people spell them.

pub fn same_folder(one: &str, other: &str) -> bool {
    let (one, other) = (Location::parse(one), Location::parse(other));
    // `hdfs:///path` means the default filesystem, whose name only the metastore knows.
    let is_default = one.scheme == "hdfs" && (one.host.is_empty() || other.host.is_empty());
    one.scheme == other.scheme
        && one.folders == other.folders
        && (is_default || (one.host == other.host && one.port == other.port))
}

/// `HOST[:PORT]`, where an IPv6 host is in brackets.
pub fn split_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, Some(port)),
        _ => (authority, None),
    }
}

struct Location<'a> {
    scheme: String,
    host: String,
    /// `None` for the default one.
    port: Option<&'a str>,
    /// Hadoop keeps a path as it is on disk, so `%2F` is not decoded.
    folders: Vec<&'a str>,
}

impl<'a> Location<'a> {
    fn parse(url: &'a str) -> Self {
        let (scheme, rest) = url.split_once(':').filter(|_| !url.starts_with('/')).unwrap_or(("hdfs", url));
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", rest),
        };
        let (host, port) = split_port(authority);
        let (scheme, host) = (scheme.to_ascii_lowercase(), host.to_ascii_lowercase());
        let (scheme, host) = match scheme.as_str() {
            "s3a" | "s3n" => ("s3".to_owned(), host),
            "file" => (scheme, String::new()),
            // Hadoop may name the endpoint after the bucket, whose own name has no dot.
            "oss" => (scheme, host.split('.').next().unwrap_or_default().to_owned()),
            _ => (scheme, host),
        };
        let folders = path.split('/').filter(|folder| !matches!(*folder, "" | ".")).collect();
        Self { scheme, host, port: port.filter(|port| *port != "8020"), folders }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_folder_match() {
        for (one, other) in [
            ("hdfs://nn/a/b", "hdfs://NN:8020/a//b/"),
            ("hdfs:///a", "hdfs://prod/a"),
            ("/a/t=10:00", "hdfs://prod/a/t=10:00"),
            ("file:///a/b", "file:/a/b"),
            ("s3://bucket/a", "s3a://bucket/a/"),
            ("oss://bucket/a", "oss://bucket.oss-cn-hangzhou.example.com/a"),
            ("hdfs://[::1]/a", "hdfs://[::1]:8020/a"),
        ] {
            assert!(same_folder(one, other) && same_folder(other, one), "{one} and {other}");
        }
    }

    #[test]
    fn different_folders_do_not() {
        for (one, other) in [
            ("hdfs://nn/a", "hdfs://nn/A"),
            ("hdfs://nn/a", "hdfs://nn/a/b"),
            ("hdfs://nn/a", "hdfs://nn:9000/a"),
            ("hdfs://nn/a", "hdfs://other/a"),
            ("hdfs:///a", "file:///a"),
            ("hdfs://nn/k=a%2Fb", "hdfs://nn/k=a/b"),
            ("s3://one.bucket/a", "s3://one.other/a"),
        ] {
            assert!(!same_folder(one, other) && !same_folder(other, one), "{one} and {other}");
        }
    }
}
