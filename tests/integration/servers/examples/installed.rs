//! A folder of `examples/`, copied to a [`Site`] with its addresses turned to the test servers'.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::servers::cluster::{
    S3_ACCESS_KEY, S3_BUCKET, S3_SECRET_KEY, hdfs_url, metastore_uri, s3_endpoint, search_url, sql, unique,
};
use crate::support::certificates::Authority;
use crate::support::search_mock::SearchMock;
use crate::support::site::{BINARY, Outcome, Site, all_files};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

pub struct Example {
    pub site: Site,
    /// Stands for the example's database, and begins its folders and indices.
    pub name: String,
    /// Gives the real search node TLS and a login.
    pub proxy: SearchMock,
}

impl Example {
    /// `own` are replacements that go before the common ones.
    pub fn install(folder: &str, own: &[(&str, &str)]) -> Self {
        let authority = Authority::new("tests");
        let proxy = SearchMock::start_tls(authority.issue("127.0.0.1").server(None));
        proxy.state().upstream = Some(search_url());
        proxy.state().authorization = Some("Basic c2hpcHBlcjpzM2NyZXQ=".to_owned());
        let example = Self { site: Site::new(""), name: unique("example"), proxy };
        let (site, from) = (&example.site, Path::new(REPOSITORY).join("examples").join(folder));
        fs::remove_file(site.path("agent.toml")).unwrap();
        for file in all_files(&from).into_iter().filter(|file| file != "README.md") {
            let text = fs::read_to_string(from.join(&file)).unwrap();
            site.append(&file, if file.starts_with("sample/") { text } else { example.localise(text, own) });
            fs::set_permissions(site.path(&file), fs::metadata(from.join(&file)).unwrap().permissions())
                .unwrap();
        }
        site.configure(&example.read("agent.toml"));
        site.append("es-password", "s3cret");
        site.append("s3-secret", S3_SECRET_KEY);
        site.append("ca.pem", authority.pem());
        site.append("bin/spark-sql", include_str!("spark-sql.sh"));
        fs::set_permissions(site.path("bin/spark-sql"), PermissionsExt::from_mode(0o755)).unwrap();
        std::os::unix::fs::symlink(BINARY, site.path("bin/logferry")).unwrap();
        example
    }

    fn localise(&self, mut text: String, own: &[(&str, &str)]) -> String {
        let (name, root) = (&self.name, self.site.root().display());
        let common = [
            ("hdfs://prod", format!("{}/{name}", hdfs_url())),
            ("thrift://hms:9083", metastore_uri()),
            ("https://es-1:9200", self.proxy.url()),
            ("https://objects.example.com", s3_endpoint()),
            ("://raw-logs", format!("://{S3_BUCKET}/{name}")),
            ("\"importer\"", format!("{S3_ACCESS_KEY:?}")),
            ("index = \"", format!("index = \"{name}-")),
            ("\"/etc/logferry", format!("\"{root}")),
        ];
        for (from, to) in own.iter().copied().chain(common.iter().map(|(from, to)| (*from, to.as_str()))) {
            text = text.replace(from, to);
        }
        let database = Regex::new(r"\b(traffic|crawl|intake|shop|edge|web)(\.db|\.[a-z_]{5,}|;)").unwrap();
        let text = database.replace_all(&text, |found: &regex::Captures| {
            if &found[2] == ".example" { found[0].to_owned() } else { format!("{name}{}", &found[2]) }
        });
        for address in Regex::new("://([^/:\"]*)").unwrap().captures_iter(&text) {
            assert!(
                ["127.0.0.1", "localhost", S3_BUCKET].contains(&&address[1]),
                "{} is not ours",
                &address[0]
            );
        }
        text.into_owned()
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.site.path(file)).unwrap()
    }

    /// Runs one of the example's scripts.
    pub fn script(&self, script: &str, arguments: &[&str]) -> Outcome {
        let path = format!("{}:{}", self.site.path("bin").display(), std::env::var("PATH").unwrap());
        // Through bash: a file that was just written cannot be executed while another test's fork holds it.
        let mut command = Command::new("bash");
        command.arg(self.site.path(script)).args(arguments).current_dir(self.site.root());
        Outcome::of(command.env("PATH", path).env("TEST_CLUSTER", format!("{REPOSITORY}/tests/cluster")))
    }

    /// The rows that one of the example's SQL files gives, with spaces between their values.
    pub fn query(&self, file: &str) -> Vec<String> {
        sql(&self.read(file)).iter().map(|row| row.join(" ")).collect()
    }

    /// Runs the command of `NAME.service` as systemd would split it.
    pub fn run_unit(&self, unit: &str) -> Outcome {
        let service = self.read(&format!("{unit}.service"));
        let line = service.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
        let words: Vec<_> = line.split(' ').collect();
        self.script(words[0].rsplit('/').next().unwrap(), &words[1..])
    }
}
