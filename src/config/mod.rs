//! The configuration file: its types, and its faults by file, line and key.

pub mod agent;
mod document;
pub mod elasticsearch;
pub mod hive;
pub mod problem;
pub mod source;
pub mod store;
pub mod transform;
pub mod units;
pub mod warehouse;

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use self::agent::{AgentSettings, PipelineSettings};
use self::problem::Problems;
use self::transform::TransformSettings;

pub const DEFAULT_STATE_DIR: &str = "/var/lib/logferry";
const LARGEST: u64 = 4 << 20;

#[derive(Clone)]
pub struct Config {
    pub path: PathBuf,
    text: String,
    pub agent: AgentSettings,
    pub pipelines: Vec<PipelineConfig>,
    /// What reading alone found. The faulty keys are left out, so that checking can go on.
    faults: Vec<Fault>,
}

#[derive(Clone)]
pub struct PipelineConfig {
    /// Its place among the file's `[[pipeline]]` tables.
    pub index: usize,
    pub settings: PipelineSettings,
    pub transform: TransformSettings,
    /// No key had to be left out, so further faults are its own and not echoes.
    pub is_whole: bool,
    /// The same of the transform's keys alone.
    pub has_whole_transform: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Fault {
    /// `None` where the file could not be read at all.
    pub line: Option<usize>,
    pub key: String,
    pub message: String,
}

/// Everything that is wrong with a configuration.
#[derive(Debug, Serialize, thiserror::Error)]
pub struct Invalid {
    pub file: PathBuf,
    pub faults: Vec<Fault>,
}

impl Config {
    /// Fails only where nothing more can be checked; [`Self::verdict`] has the rest.
    pub fn read(path: &Path) -> Result<Self, Invalid> {
        let mut bytes = Vec::new();
        let message = match std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
        {
            Ok(length) if length as u64 > LARGEST => "it is over 4 MiB, so it is no configuration".to_owned(),
            Ok(_) => match encoding_rs::UTF_8.decode(&bytes) {
                (text, _, false) => return Self::parse(path, text.into_owned()),
                _ => "it is not UTF-8; save it as UTF-8".to_owned(),
            },
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                format!(
                    "cannot read the configuration: {error}; give --config, or draft one with `logferry init FILE`"
                )
            }
            Err(error) => format!("cannot read the configuration: {error}"),
        };
        Err(Invalid {
            file: path.to_owned(),
            faults: vec![Fault { line: None, key: String::new(), message }],
        })
    }

    pub fn parse(path: &Path, text: String) -> Result<Self, Invalid> {
        let mut root = document::parse(&text).map_err(|errors| {
            let faults = errors.into_iter().map(|(line, message)| Fault {
                line: Some(line),
                key: String::new(),
                message,
            });
            Invalid { file: path.to_owned(), faults: faults.collect() }
        })?;
        let mut config = Self {
            path: path.to_owned(),
            text: text.clone(),
            agent: AgentSettings::default(),
            pipelines: Vec::new(),
            faults: Vec::new(),
        };
        let tables = document::split_off(&mut root, |key| key == "pipeline");
        let mut problems = Problems::default();
        config.agent = document::read(root, &["pipeline"], &mut problems).unwrap_or_default();
        let tables = tables.get_ref().get("pipeline").and_then(|tables| tables.get_ref().as_array());
        if tables.is_none_or(|tables| tables.is_empty()) {
            problems.add("pipeline", "at least one `[[pipeline]]` table is needed, with double brackets");
        }
        config.add_faults(None, problems);
        for (index, mut table) in tables.into_iter().flatten().cloned().enumerate() {
            let mut problems = Problems::default();
            let transform = document::split_off(&mut table, |key| transform::KEYS.contains(&key));
            let transform = document::read(transform, &[], &mut problems);
            let has_whole_transform = problems.0.is_empty();
            if let (Some(settings), Some(transform)) =
                (document::read(table, transform::KEYS, &mut problems), transform)
            {
                config.pipelines.push(PipelineConfig {
                    index,
                    settings,
                    transform,
                    is_whole: problems.0.is_empty(),
                    has_whole_transform,
                });
            }
            config.add_faults(Some(index), problems);
        }
        Ok(config)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.agent.state_dir.clone().unwrap_or_else(|| PathBuf::from(DEFAULT_STATE_DIR))
    }

    /// Records problems of the pipeline at `index`, or of the file's top.
    pub fn add_faults(&mut self, index: Option<usize>, problems: Problems) {
        for problem in problems.0 {
            let (key, place) = match index {
                Some(index) => {
                    (format!("pipeline.{}", problem.key), format!("pipeline.{index}.{}", problem.key))
                }
                None => (problem.key.clone(), problem.key),
            };
            let line = Some(document::line_of(&self.text, &place));
            self.faults.push(Fault {
                line,
                key: key.trim_end_matches('.').to_owned(),
                message: without_passwords(&problem.message),
            });
        }
    }

    pub fn verdict(&self) -> Result<(), Invalid> {
        let mut faults = self.faults.clone();
        faults.sort();
        faults.dedup();
        if faults.is_empty() { Ok(()) } else { Err(Invalid { file: self.path.clone(), faults }) }
    }
}

/// A fault may quote its value, and that may be a URL with a password in it.
fn without_passwords(message: &str) -> String {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"://[^/:\s]*:\S*@").expect("a fixed pattern"));
    LOGIN.replace_all(message, "://***@").into_owned()
}

impl fmt::Display for Invalid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.faults.iter().map(|Fault { line, key, message }| {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            let key = if key.is_empty() { String::new() } else { format!("{key}: ") };
            format!("{}{line}: {key}{message}", self.file.display())
        });
        out.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}
