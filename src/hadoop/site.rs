//! Hadoop's `*-site.xml` files, read as Hadoop reads them: includes, `<final>` and `${variables}`.
//!
//! Values are trimmed, and an empty one counts as unset. They may be passwords, so none is printed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use roxmltree::{Document, Node, ParsingOptions};

const DEFAULT_FOLDER: &str = "/etc/hadoop/conf";
const DEEPEST_INCLUDE: usize = 10;
/// Hadoop's own limit. It also ends a variable that names itself.
const MOST_SUBSTITUTIONS: usize = 20;

#[derive(Clone, Default)]
pub struct Site {
    values: BTreeMap<String, String>,
    /// Keys that later files may not change.
    finals: BTreeSet<String>,
}

/// The folder of site files: `configured`, else `$HADOOP_CONF_DIR`, else `/etc/hadoop/conf`.
/// One that was asked for must exist; the last need not.
pub fn folder(configured: Option<&Path>) -> Result<PathBuf> {
    let from_env = || std::env::var_os("HADOOP_CONF_DIR").filter(|name| !name.is_empty()).map(PathBuf::from);
    let Some(folder) = configured.map(PathBuf::from).or_else(from_env) else {
        return Ok(DEFAULT_FOLDER.into());
    };
    folder.read_dir().with_context(|| format!("cannot read the site files in {}", folder.display()))?;
    Ok(folder)
}

impl Site {
    /// Reads those of the files `names` that `folder` holds. Later ones win.
    pub fn load(folder: &Path, names: &[&str]) -> Result<Self> {
        let mut site = Self::default();
        for path in names.iter().map(|name| folder.join(name)) {
            // A file that cannot be looked at is read, to report why.
            if path.try_exists().unwrap_or(true) {
                site.add_file(&path)?;
            }
        }
        Ok(site)
    }

    /// Reads one more file, which must exist.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        self.read_file(path, 0)
    }

    /// Overrides a key, even a final one, as Hadoop's `-D` does.
    pub fn set(&mut self, key: &str, value: &str) {
        self.values.insert(key.into(), value.into());
    }

    pub fn get(&self, key: &str) -> Option<String> {
        let value = self.expand(self.values.get(key)?);
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The items of a comma-separated value.
    pub fn list(&self, key: &str) -> Vec<String> {
        let value = self.get(key).unwrap_or_default();
        value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
    }

    pub fn properties(&self) -> impl Iterator<Item = (&str, String)> {
        self.values.keys().filter_map(|key| Some((key.as_str(), self.get(key)?)))
    }

    fn read_file(&mut self, path: &Path, depth: usize) -> Result<()> {
        let mut read = || {
            ensure!(depth <= DEEPEST_INCLUDE, "its includes form a loop");
            let text = std::fs::read_to_string(path)?;
            let options = ParsingOptions { allow_dtd: true, ..Default::default() };
            let document = Document::parse_with_options(&text, options)?;
            self.read_element(document.root_element(), path, depth)
        };
        if depth > 0 { read() } else { read().with_context(|| format!("cannot read {}", path.display())) }
    }

    fn read_element(&mut self, element: Node, file: &Path, depth: usize) -> Result<()> {
        match element.tag_name().name() {
            "property" => self.read_property(element),
            "include" => self.read_include(element, file, depth)?,
            "configuration" | "fallback" => {
                for child in element.children() {
                    self.read_element(child, file, depth)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn read_include(&mut self, include: Node, file: &Path, depth: usize) -> Result<()> {
        let Some(href) = include.attribute("href") else { bail!("an include has no `href`") };
        let included = file.with_file_name("").join(href.strip_prefix("file:").unwrap_or(href));
        match include.children().find(|child| child.has_tag_name("fallback")) {
            Some(fallback) if !included.exists() => self.read_element(fallback, file, depth),
            _ => self
                .read_file(&included, depth + 1)
                .map_err(|error| anyhow::anyhow!("cannot include {href}: {}", error.root_cause())),
        }
    }

    fn read_property(&mut self, property: Node) {
        let field = |name: &str| match property.children().find(|child| child.has_tag_name(name)) {
            Some(child) => Some(child.children().filter(Node::is_text).filter_map(|n| n.text()).collect()),
            None => property.attribute(name).map(String::from),
        };
        let Some(key) = field("name").map(|name: String| name.trim().to_owned()) else { return };
        if self.finals.contains(&key) {
            return;
        }
        if field("final").is_some_and(|flag| flag.trim() == "true") {
            self.finals.insert(key.clone());
        }
        if let Some(value) = field("value") {
            self.values.insert(key, value);
        }
    }

    /// Replaces the innermost variable until none is left. An unknown one stays, as in Hadoop.
    fn expand(&self, raw: &str) -> String {
        let mut text = raw.to_owned();
        for _ in 0..MOST_SUBSTITUTIONS {
            let Some(first) = text.find("${") else { break };
            let Some(end) = text[first..].find('}').map(|at| first + at) else { break };
            let start = text[..end].rfind("${").unwrap_or(first);
            let Some(value) = self.variable(&text[start + 2..end]) else { break };
            text.replace_range(start..=end, value.trim());
        }
        text
    }

    fn variable(&self, name: &str) -> Option<String> {
        let env = |name: &str| std::env::var(name).ok();
        let Some(name) = name.strip_prefix("env.") else {
            return self.values.get(name).cloned().or_else(|| env("USER").filter(|_| name == "user.name"));
        };
        if let Some((name, default)) = name.split_once(":-") {
            return env(name).filter(|value| !value.is_empty()).or(Some(default.into()));
        }
        match name.split_once('-') {
            Some((name, default)) => env(name).or(Some(default.into())),
            None => env(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(files: &[(&str, &str)]) -> Result<Site> {
        let folder = tempfile::tempdir().unwrap();
        for (name, body) in files {
            let text = format!(
                "\u{feff}<?xml version=\"1.0\"?>\r\n<?xml-stylesheet href=\"configuration.xsl\"?>\r\n\
                 <configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">{body}</configuration>"
            );
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Site::load(folder.path(), &["core-site.xml", "hdfs-site.xml"])
    }

    #[test]
    fn names_values_and_lists_are_trimmed() {
        let body = "<property><name> nodes\n</name><value>\n nn1, <!-- old -->nn2 ,\n</value></property>
                    <property name='secure' value='TRUE'/><property><name>blank</name><value/></property>";
        let site = load(&[("hdfs-site.xml", body)]).unwrap();
        assert_eq!(site.list("nodes"), ["nn1", "nn2"]);
        assert_eq!(site.get("secure").unwrap(), "TRUE");
        assert_eq!(site.get("blank"), None);
    }

    #[test]
    fn later_files_win_unless_a_key_is_final_and_overrides_always_do() {
        let core = "<property name='a' value='1'/>
                    <property><name>b</name><value>1</value><final>true</final></property>";
        let hdfs = "<property name='a' value='2'/><property name='b' value='2'/>";
        let mut site = load(&[("core-site.xml", core), ("hdfs-site.xml", hdfs)]).unwrap();
        assert_eq!(site.properties().collect::<Vec<_>>(), [("a", "2".into()), ("b", "1".into())]);
        site.set("b", "3");
        assert_eq!(site.get("b").unwrap(), "3");
    }

    #[test]
    fn variables_are_expanded() {
        let mut site = Site::default();
        site.set("id", "nn1");
        site.set("host.nn1", "${id}.example");
        for (raw, expanded) in [
            ("${host.${id}}:8020", "nn1.example:8020"),
            ("${env.CARGO_PKG_NAME} ${env.LOGFERRY_UNSET:-a} ${env.LOGFERRY_UNSET-b}", "logferry a b"),
            ("} ${unknown} ${", "} ${unknown} ${"),
            ("${key}", "${key}"),
        ] {
            site.set("key", raw);
            assert_eq!(site.get("key").unwrap(), expanded);
        }
    }

    #[test]
    fn includes_are_followed_and_may_fall_back() {
        let core = "<xi:include href='more.xml'/><xi:include href='gone.xml'>
                    <xi:fallback><property name='b' value='2'/></xi:fallback></xi:include>";
        let site = load(&[("core-site.xml", core), ("more.xml", "<property name='a' value='1'/>")]).unwrap();
        assert_eq!(site.properties().collect::<Vec<_>>(), [("a", "1".into()), ("b", "2".into())]);
    }

    #[test]
    fn a_broken_file_is_named_with_its_fault() {
        for (body, fault) in [
            ("<xi:include href='gone.xml'/>", "cannot include gone.xml"),
            ("<xi:include href='core-site.xml'/>", "loop"),
            ("<property>", "expected 'property'"),
        ] {
            let message = format!("{:#}", load(&[("core-site.xml", body)]).err().unwrap());
            assert!(message.contains("core-site.xml") && message.contains(fault), "{message}");
        }
        assert!(folder(Some(Path::new("/no/such/folder"))).is_err());
    }
}
