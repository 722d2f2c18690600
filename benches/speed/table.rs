//! Prints each result as a row of Markdown as soon as it is known, and judges it against its target.

use crate::process::Cost;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

/// A number, or one for each form of logferry, and the words that follow.
pub struct Figure {
    values: Vec<f64>,
    unit: String,
    target: Target,
}

/// The CPU seconds that each runner took for the same work.
pub struct Race {
    pub title: String,
    pub runners: Vec<(String, f64)>,
}

#[derive(Default)]
pub struct Table {
    pub races: Vec<Race>,
    misses: Vec<String>,
}

impl Figure {
    pub fn new(value: f64, unit: impl Into<String>, target: Target) -> Self {
        Self::each([value], unit, target)
    }

    pub fn each(values: impl IntoIterator<Item = f64>, unit: impl Into<String>, target: Target) -> Self {
        Self { values: values.into_iter().collect(), unit: unit.into(), target }
    }

    fn is_miss(&self) -> bool {
        self.values.iter().any(|value| match self.target {
            Target::AtLeast(least) => *value < least,
            Target::AtMost(most) => *value > most,
            Target::None => false,
        })
    }

    fn describe(&self) -> String {
        let values: Vec<_> = self.values.iter().copied().map(rounded).collect();
        let text = format!("{}{}", values.join(" / "), self.unit);
        let verdict = if self.is_miss() { ", **missed**" } else { "" };
        match self.target {
            Target::AtLeast(least) => format!("{text} (≥ {least}{verdict})"),
            Target::AtMost(most) => format!("{text} (≤ {most}{verdict})"),
            Target::None => text,
        }
    }
}

impl Table {
    pub fn begin(&mut self, title: &str) {
        println!(
            "\n### {title}\n\n| Work | CPU s | Wall s | Peak MiB | Result (target) |\n|---|--:|--:|--:|---|"
        );
    }

    pub fn row(&mut self, work: &str, cost: Cost, figures: &[Figure]) {
        let Cost { cpu, wall, mib } = cost;
        let result = figures.iter().map(Figure::describe).collect::<Vec<_>>().join("; ");
        let mib = mib.map_or(String::new(), |mib| format!("{mib:.0}"));
        let cpu = cpu_text(cpu);
        println!("| {work} | {cpu} | {} | {mib} | {result} |", rounded(wall));
        let missed = figures.iter().filter(|figure| figure.is_miss());
        self.misses.extend(missed.map(|figure| format!("{work}: {}", figure.describe())));
    }

    pub fn skip(&mut self, work: &str, reason: &str) {
        println!("| {work} | | | | not run: {reason} |");
    }

    pub fn print_misses(&self) {
        println!("\nTargets missed: {}", self.misses.len());
        self.misses.iter().for_each(|miss| println!("- {miss}"));
    }
}

/// Zero is the cost of work that no process of ours did.
fn cpu_text(cpu: f64) -> String {
    if cpu == 0.0 { String::new() } else { rounded(cpu) }
}

pub fn rounded(value: f64) -> String {
    let decimals = match value {
        100.0.. => 0,
        10.0.. => 1,
        0.1.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}
