//! The same `combined` lines through each peer, then through each form of logferry.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::LINES;
use crate::Bench;
use crate::corpus::{Corpus, Recipe, scratch};
use crate::far_end::{Folder, HdfsFolder};
use crate::peers::{self, Destination, Peer};
use crate::process::{Cost, output_of};
use crate::sink::Sink;
use crate::site::{FORMS, Form, Settings, Site};
use crate::stack::Stack;
use crate::table::{Figure, Race, Target};

/// A peer, and how many times less CPU and memory than it we should take.
struct Rival(Peer, Target, Target);

pub fn files(bench: &mut Bench) -> Result<()> {
    let rivals = [
        Rival(peers::fluent_bit(), Target::AtLeast(12.0), Target::None),
        Rival(peers::rsyslog(), Target::AtLeast(45.0), Target::None),
        Rival(peers::vector(), Target::None, Target::None),
    ];
    let theirs = |peer: &Peer, program: &Path, corpus: &Corpus| {
        let folder = scratch()?;
        let (mut table, address) = (Folder::new(folder.path().into()), &folder.path().to_string_lossy());
        peer.ship(program, corpus, Destination { output: "files", address }, || table.rows())
    };
    race(bench, "Into text files", &rivals, theirs, |bench, corpus, form| {
        Site::new(bench, corpus, Settings::FILES)?.ship(form, corpus.records, Folder::rows)
    })
}

pub fn bulk(bench: &mut Bench) -> Result<()> {
    let rivals = [
        Rival(peers::fluent_bit(), Target::AtLeast(8.0), Target::None),
        Rival(peers::rsyslog(), Target::AtLeast(28.0), Target::None),
        Rival(peers::vector(), Target::None, Target::None),
    ];
    let theirs = |peer: &Peer, program: &Path, corpus: &Corpus| {
        let sink = Sink::start()?;
        let to = Destination { output: "bulk", address: &sink.port.to_string() };
        peer.ship(program, corpus, to, || Ok(sink.documents()))
    };
    race(bench, "Into bulk requests", &rivals, theirs, |bench, corpus, form| {
        let sink = Sink::start()?;
        Site::new(bench, corpus, Settings::bulk(&sink.url()))?
            .ship(form, corpus.records, |_| Ok(sink.documents()))
    })
}

pub fn hdfs(bench: &mut Bench) -> Result<()> {
    let stack = Stack::start(&["hdfs"])?;
    let (namenode, flume) = (stack.url("HDFS")?, peers::flume());
    // Fetching its jars is not part of its time.
    flume.program.iter().try_for_each(|program| output_of(&mut Command::new(program)).map(drop))?;
    let theirs = |peer: &Peer, program: &Path, corpus: &Corpus| {
        let mut table = HdfsFolder::create(&namenode)?;
        peer.ship(program, corpus, Destination { output: "hdfs", address: &table.url.clone() }, || {
            table.rows()
        })
    };
    let rivals = [Rival(flume, Target::AtLeast(10.0), Target::AtLeast(10.0))];
    race(bench, "Into HDFS", &rivals, theirs, |bench, corpus, form| {
        let mut table = HdfsFolder::create(&namenode)?;
        let settings = Settings { warehouse_url: Some(&table.url), ..Settings::FILES };
        Site::new(bench, corpus, settings)?.ship(form, corpus.records, |_| table.rows())
    })
}

fn race(
    bench: &mut Bench,
    title: &str,
    rivals: &[Rival],
    theirs: impl Fn(&Peer, &Path, &Corpus) -> Result<Cost>,
    ours: impl Fn(&Bench, &Corpus, Form) -> Result<Cost>,
) -> Result<()> {
    let corpus = Recipe::new(bench.scaled(LINES)).make()?;
    let mut race = Race { title: format!("{title} ({})", corpus.describe()), runners: Vec::new() };
    bench.table.begin(&race.title);
    let mut entrants = Vec::new();
    for rival @ Rival(peer, ..) in rivals {
        match &peer.program {
            _ if !bench.wants(peer.name) => {}
            None => bench.table.skip(peer.name, peer.remedy),
            Some(program) => entrants.push((rival, program)),
        }
    }
    let forms: Vec<_> = FORMS.into_iter().filter(|(name, _)| bench.wants(name)).collect();
    let costs = bench.in_turns(entrants.len() + forms.len(), |runner| match entrants.get(runner) {
        Some((Rival(peer, ..), program)) => theirs(peer, program, &corpus),
        None => ours(bench, &corpus, forms[runner - entrants.len()].1),
    })?;
    let finishers: Vec<_> = entrants.iter().map(|(rival, _)| rival).zip(&costs).collect();
    for (Rival(peer, ..), cost) in &finishers {
        bench.table.row(peer.name, **cost, &[]);
        race.runners.push((peer.name.to_owned(), cost.cpu));
    }
    for ((name, form), &cost) in forms.into_iter().zip(&costs[entrants.len()..]) {
        let mut figures = Vec::new();
        for (Rival(peer, cpu, memory), theirs) in &finishers {
            figures.push(Figure::new(theirs.cpu / cost.cpu, format!("x less CPU than {}", peer.name), *cpu));
            if let Target::AtLeast(_) = memory {
                figures.push(Figure::new(theirs.peak()? / cost.peak()?, "x less memory", *memory));
            }
        }
        bench.table.row(name, cost, &figures);
        if form == Form::Service {
            race.runners.insert(0, ("logferry".to_owned(), cost.cpu));
        }
    }
    bench.table.races.push(race);
    Ok(())
}
