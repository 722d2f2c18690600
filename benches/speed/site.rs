//! One configuration of logferry, with empty state and an empty table.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::Bench;
use crate::corpus::{Corpus, FIRST_DAY, scratch};
use crate::far_end::{Folder, expect_rows, is_complete};
use crate::process::{self, Cost, Process};

pub const COMBINED: &str = "parse = 'combined'";
pub const PLAIN: &str = "compression = 'none'";
/// The short flush lets a run of the service end soon after its work does.
const USUAL_WAREHOUSE: [(&str, &str); 2] =
    [("partition", "dt={time:%Y%m%d}/hour={time:%H}"), ("flush_every", "1s")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Service,
    Once,
    Backfill,
}

pub const FORMS: [(&str, Form); 3] = [
    ("logferry, service", Form::Service),
    ("logferry --once", Form::Once),
    ("logferry --backfill", Form::Backfill),
];

/// Pieces of TOML.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub agent: &'a str,
    pub pipeline: &'a str,
    /// The other keys of a warehouse, if there is one.
    pub warehouse: Option<&'a str>,
    /// Default: the site's own folder.
    pub warehouse_url: Option<&'a str>,
    pub search_url: Option<&'a str>,
    /// As `taskset` takes them. Default: all.
    pub cores: Option<&'a str>,
    /// Whether a backfill names the logs, as it must where their rows have no time.
    pub names_files: bool,
}

impl<'a> Settings<'a> {
    /// `combined` into plain text, in hourly partitions.
    pub const FILES: Self = Self {
        agent: "",
        pipeline: COMBINED,
        warehouse: Some(PLAIN),
        warehouse_url: None,
        search_url: None,
        cores: None,
        names_files: false,
    };

    pub fn bulk(url: &'a str) -> Self {
        Self { warehouse: None, search_url: Some(url), ..Self::FILES }
    }
}

pub struct Site {
    folder: TempDir,
    program: Vec<OsString>,
    /// The arguments of a backfill.
    backfill: Vec<String>,
    pub table: Folder,
}

impl Site {
    pub fn new(bench: &Bench, corpus: &Corpus, settings: Settings) -> Result<Self> {
        let folder = scratch()?;
        let (root, logs) = (folder.path().display(), corpus.folder().display());
        let Settings { agent, pipeline, .. } = settings;
        let mut text = format!(
            "state_dir = '{root}/state'\nhost = 'web-01'\n{agent}\n\
             [[pipeline]]\nname = 'access'\npaths = '{logs}/*'\ntimezone = 'UTC'\n{pipeline}\n"
        );
        if let Some(keys) = settings.warehouse {
            let url = settings.warehouse_url.map_or(format!("file://{root}/table"), str::to_owned);
            text += &format!("[pipeline.warehouse]\nurl = '{url}'\n");
            for (key, usual) in USUAL_WAREHOUSE.iter().filter(|(key, _)| !keys.contains(key)) {
                text += &format!("{key} = '{usual}'\n");
            }
            text += &format!("{keys}\n");
        }
        if let Some(url) = settings.search_url {
            text +=
                &format!("[pipeline.elasticsearch]\nurls = ['{url}']\nindex = 'access-{{time:%Y.%m.%d}}'\n");
        }
        fs::write(folder.path().join("agent.toml"), text)?;
        fs::create_dir(folder.path().join("table"))?;
        let table = Folder::new(folder.path().join("table"));
        let taskset = settings.cores.into_iter().flat_map(|cores| ["taskset", "-c", cores]);
        let program = taskset.map(OsString::from).chain([bench.options.binary.clone().into()]).collect();
        let mut backfill = vec!["--backfill".to_owned(), FIRST_DAY.to_owned()];
        backfill.extend(settings.names_files.then(|| logs.to_string()));
        Ok(Self { folder, program, backfill, table })
    }

    pub fn table_path(&self) -> PathBuf {
        self.folder.path().join("table")
    }

    pub fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&self.program[0]);
        command
            .args(&self.program[1..])
            .arg("--config")
            .arg(self.folder.path().join("agent.toml"))
            .args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Cost> {
        process::run(&mut self.command(arguments))
    }

    pub fn start_service(&self) -> Result<Process> {
        Process::start(&mut self.command(&[""; 0]))
    }

    /// Ships until `count` finds `expected` rows. `count` is given the site's own table.
    pub fn ship(
        &mut self,
        form: Form,
        expected: u64,
        mut count: impl FnMut(&mut Folder) -> Result<u64>,
    ) -> Result<Cost> {
        let cost = match form {
            Form::Once => self.run(&["--once"])?,
            Form::Backfill => process::run(&mut self.command(&self.backfill))?,
            Form::Service => {
                let mut service = self.start_service()?;
                service.run_until_counted(|| is_complete(count(&mut self.table)?, expected))?;
                service.stop()?
            }
        };
        expect_rows(count(&mut self.table)?, expected)?;
        Ok(cost)
    }
}

/// Ends the title of a table whose results are given for each of [`FORMS`].
pub const EACH_FORM: &str = "service / `--once` / `--backfill`";

/// The medians of several runners through each form, all taking turns.
pub fn in_each_form<const N: usize>(
    bench: &Bench,
    mut run: impl FnMut(usize, Form) -> Result<Cost>,
) -> Result<[[Cost; FORMS.len()]; N]> {
    let costs = bench.in_turns(N * FORMS.len(), |turn| run(turn % N, FORMS[turn / N].1))?;
    Ok(std::array::from_fn(|runner| std::array::from_fn(|form| costs[form * N + runner])))
}

/// The usual measurement: the whole corpus into a new local table.
pub fn into_files(bench: &Bench, corpus: &Corpus, settings: Settings, form: Form) -> Result<Cost> {
    bench.median(|| Site::new(bench, corpus, settings)?.ship(form, corpus.records, Folder::rows))
}
