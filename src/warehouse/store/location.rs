//! A store's URL, and the paths below it. No path can leave the root.
//!
//! As in Hadoop, a URL is taken literally: `%`, `?`, `#` and spaces are part of its path.

use anyhow::{Context, Result, bail, ensure};

use crate::refuse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    File,
    Hdfs,
    S3,
    Oss,
}

#[derive(Clone, Debug)]
pub struct Location {
    pub scheme: Scheme,
    /// The scheme as it was written, in lower case: Hive tells `s3a` from `s3`.
    spelling: String,
    /// The host and port, nameservice or bucket.
    pub authority: String,
    /// Empty, or `/`-separated names with a leading `/` and no trailing one.
    root: String,
}

impl Location {
    pub fn parse(url: &str) -> Result<Self> {
        let (spelling, rest) = url.split_once(':').unwrap_or_default();
        let spelling = spelling.to_ascii_lowercase();
        let scheme = match (spelling.as_str(), rest.starts_with("//")) {
            ("file", _) => Scheme::File,
            ("hdfs", true) => Scheme::Hdfs,
            ("s3" | "s3a", true) => Scheme::S3,
            ("oss", true) => Scheme::Oss,
            _ => bail!("the URL must start with hdfs://, file://, s3:// or oss://"),
        };
        ensure!(!url.contains(char::is_control), "the URL holds a control character");
        let rest = rest.strip_prefix("//").unwrap_or(rest);
        let (authority, path) = match scheme {
            Scheme::File => ("", absolute(rest)?),
            _ => remote(scheme, rest)?,
        };
        let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
        let root = names.flat_map(|name| ["/", name]).collect();
        Ok(Self { scheme, spelling, authority: authority.into(), root })
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{}", self.spelling, self.authority, self.join(path))
    }

    /// `path` from the top of the filesystem or bucket, with a leading `/`.
    pub fn resolve(&self, path: &str) -> Result<String> {
        if !path.is_empty() && path.split('/').any(is_special) {
            refuse!("{path:?} is not a path below {}", self.url(""));
        }
        Ok(self.join(path))
    }

    fn join(&self, path: &str) -> String {
        match path {
            "" if !self.root.is_empty() => self.root.clone(),
            _ => format!("{}/{path}", self.root),
        }
    }
}

/// The relative path of `name` in `folder`.
pub fn child(folder: &str, name: &str) -> Result<String> {
    if is_special(name) || name.contains('/') {
        refuse!("{name:?} is not a file name");
    }
    Ok(if folder.is_empty() { name.into() } else { format!("{folder}/{name}") })
}

fn is_special(name: &str) -> bool {
    matches!(name, "" | "." | "..")
}

fn absolute(path: &str) -> Result<String> {
    ensure!(!path.is_empty(), "the URL names no folder: write file:///absolute/path or file://relative/path");
    let path = std::path::absolute(path).context("cannot find the working directory")?;
    path.to_str().map(String::from).context("the working directory's name is not UTF-8")
}

/// No message here quotes the URL, which may hold a key.
fn remote(scheme: Scheme, rest: &str) -> Result<(&str, String)> {
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    ensure!(!authority.contains('@'), "the URL may not hold a user or a key: use the store's settings");
    ensure!(!path.split('/').any(|name| name == ".."), "the URL's path may not hold `..`");
    if scheme == Scheme::Hdfs {
        ensure!(
            authority.is_empty() || url::Url::parse(&format!("hdfs://{authority}")).is_ok(),
            "the URL needs a nameservice, a host, or a host and port, as in hdfs://namenode:8020/path"
        );
        ensure!(!path.contains(':'), "HDFS allows no `:` in a path");
    } else {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        ensure!(
            !authority.is_empty() && authority.chars().all(plain),
            "the URL needs a bucket, as in s3://bucket/path; the server goes in `endpoint`"
        );
    }
    Ok((authority, path.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_tidied_and_otherwise_literal() {
        let here = std::env::current_dir().unwrap();
        for (given, shown) in [
            ("HDFS://nn:8020//a/./b/", "hdfs://nn:8020/a/b"),
            ("hdfs://prod", "hdfs://prod/"),
            ("hdfs://[::1]:8020/a", "hdfs://[::1]:8020/a"),
            ("s3a://bucket/a b/k=%2F?#", "s3a://bucket/a b/k=%2F?#"),
            ("file:/a", "file:///a"),
            ("file:///", "file:///"),
            ("file://./out/table", &format!("file://{}/out/table", here.display())),
        ] {
            assert_eq!(Location::parse(given).unwrap().url(""), shown);
        }
        assert_eq!(Location::parse("oss://bucket").unwrap().url("a/b"), "oss://bucket/a/b");
    }

    #[test]
    fn a_bad_url_is_explained_and_not_quoted() {
        for (url, cause) in [
            ("/var/warehouse", "must start with"),
            ("webhdfs://nn/a", "must start with"),
            ("file://", "names no folder"),
            ("hdfs://nn:80200/a", "host and port"),
            ("hdfs://nn/a/../b", "`..`"),
            ("hdfs://nn/12:00", "no `:`"),
            ("hdfs://nn/a\n", "control character"),
            ("s3:///a", "needs a bucket"),
            ("s3://id:hunter2@bucket/a", "a user or a key"),
            ("s3://id:hunter2/x@bucket/a", "needs a bucket"),
        ] {
            let message = Location::parse(url).unwrap_err().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{url}: {message}");
        }
    }
}
