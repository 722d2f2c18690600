//! Passwords and keys. A [`Secret`] holds only where its value is kept, so nothing that prints it can
//! leak the value, and each use sees the present one.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

const LONGEST: u64 = 64 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Secret {
    /// A relative path is looked up as [`locate`] says.
    File(PathBuf),
    /// The name of an environment variable.
    Env(String),
}

impl Secret {
    /// The secret that the keys `{key}_file` and `{key}_env` name, if either is set.
    pub fn choose(key: &str, file: Option<&Path>, env: Option<&str>) -> Result<Option<Self>> {
        match (file, env) {
            (Some(_), Some(_)) => bail!("set `{key}_file` or `{key}_env`, not both"),
            (Some(path), None) => Ok(Some(Self::File(path.into()))),
            (None, env) => Ok(env.map(|name| Self::Env(name.into()))),
        }
    }

    /// The present value: one line, trimmed, not empty. It is read on every call.
    pub fn read(&self) -> Result<String> {
        self.read_line().with_context(|| format!("cannot read the secret in {self}"))
    }

    fn read_line(&self) -> Result<String> {
        let mut text = String::new();
        match self {
            Self::File(path) => {
                File::open(locate(path))?.take(LONGEST + 1).read_to_string(&mut text)?;
            }
            // The library's own error would quote a value that is not Unicode.
            Self::Env(name) => text = std::env::var(name).map_err(|_| anyhow!("it is not set to text"))?,
        }
        ensure!(text.len() as u64 <= LONGEST, "it is over {LONGEST} bytes");
        let line = text.trim_start_matches('\u{feff}').trim();
        ensure!(!line.is_empty(), "it is empty");
        ensure!(!line.contains(char::is_control), "it holds several lines or a control character");
        Ok(line.into())
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => write!(out, "{}", locate(path).display()),
            Self::Env(name) => write!(out, "${name}"),
        }
    }
}

/// A relative `path` names a systemd credential if the unit has one of that name; otherwise it is
/// an ordinary path. Outside a unit, as in root's backfill, it is the file that systemd would load.
pub fn locate(path: &Path) -> PathBuf {
    let credentials = std::env::var_os("CREDENTIALS_DIRECTORY").unwrap_or_else(|| "/etc/credstore".into());
    locate_among(Path::new(&credentials), path)
}

fn locate_among(credentials: &Path, path: &Path) -> PathBuf {
    Some(credentials.join(path)).filter(|found| found.exists()).unwrap_or_else(|| path.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_trimmed_and_read_again_when_it_changes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let secret = Secret::File(file.path().into());
        std::fs::write(&file, "\u{feff} first pass \r\n\r\n").unwrap();
        assert_eq!(secret.read().unwrap(), "first pass");
        std::fs::write(&file, "second").unwrap();
        assert_eq!(secret.read().unwrap(), "second");
    }

    #[test]
    fn a_bad_value_is_explained_and_not_shown() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let secret = Secret::File(file.path().into());
        let long = "hunter2".repeat(10_000);
        let cases: [(&[u8], &str); 4] = [
            (b"hunter2\nhunter3", "several lines"),
            (b"hunter2\xff", "UTF-8"),
            (b" \n", "empty"),
            (long.as_bytes(), "over 65536 bytes"),
        ];
        for (content, cause) in cases {
            std::fs::write(&file, content).unwrap();
            let message = format!("{:#} {secret:?}", secret.read().unwrap_err());
            assert!(message.contains(cause) && !message.contains("hunter"), "{message}");
        }
    }

    #[test]
    fn a_variable_is_read_and_a_missing_one_is_named() {
        assert_eq!(Secret::Env("CARGO_PKG_NAME".into()).read().unwrap(), "logferry");
        let error = Secret::Env("LOGFERRY_UNSET".into()).read().unwrap_err();
        assert!(error.to_string().contains("$LOGFERRY_UNSET"));
        assert!(Secret::choose("password", Some(Path::new("a")), Some("B")).is_err());
    }

    #[test]
    fn a_relative_name_prefers_a_systemd_credential() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key"), "x").unwrap();
        let find = |name: &str| locate_among(folder.path(), Path::new(name));
        assert_eq!(find("key"), folder.path().join("key"));
        assert_eq!(find("other"), Path::new("other"));
        assert_eq!(find("/etc/key"), Path::new("/etc/key"));
    }
}
