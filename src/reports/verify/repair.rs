//! The fewest shell commands that cure a pipeline's problems.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use jiff::civil::Date;

use super::problem::{Problem, Remedy};
use super::{Job, Request};
use crate::forms::days::spell;

/// Deletions come first: `--overwrite` refuses a partition that holds files of others.
pub fn commands(job: &Job, request: &Request, problems: &[Problem]) -> Vec<String> {
    let plan = &job.aside.plan;
    let (mut commands, mut days) = (Vec::new(), BTreeMap::<_, bool>::new());
    // Rows with no day are chosen by their files.
    let (mut undated, mut overwrites_undated) = (BTreeSet::new(), false);
    for problem in problems {
        match &problem.remedy {
            Some(Remedy::Delete) => commands.push(deletion(&problem.place)),
            Some(Remedy::Backfill { day: Some(day), overwrite, .. }) => {
                *days.entry(*day).or_default() |= overwrite
            }
            Some(Remedy::Backfill { day: None, log, overwrite }) => {
                undated.insert(log.clone());
                overwrites_undated |= overwrite;
            }
            None => {}
        }
    }
    if job.since_day().is_some_and(|day| days.contains_key(&day)) {
        commands.push("# A backfill also ships that day's rows from before `since`.".to_owned());
    }
    let backfill = |days: String, overwrite: bool, files: &[String]| {
        let mut words = request.program.to_vec();
        words.extend(["--pipeline".to_owned(), plan.name.clone(), "--backfill".to_owned(), days]);
        words.extend(overwrite.then(|| "--overwrite".to_owned()));
        words.extend(
            plan.set.iter().flat_map(|(field, value)| ["--set".to_owned(), format!("{field}={value}")]),
        );
        words.extend(request.host.map(|host| format!("--host={host}")));
        words.extend(files.first().map(|_| "--".to_owned()));
        shell(&[&words, files].concat())
    };
    commands
        .extend(runs(&days).iter().map(|(days, overwrite)| backfill(spell(days), *overwrite, request.files)));
    if !undated.is_empty() {
        let day = if request.days.is_some() { job.days.start().to_string() } else { "today".to_owned() };
        commands.push(backfill(day, overwrites_undated, &Vec::from_iter(undated)));
    }
    commands
}

/// Neighbouring days that need the same go together.
fn runs(days: &BTreeMap<Date, bool>) -> Vec<(RangeInclusive<Date>, bool)> {
    let mut runs = Vec::<(RangeInclusive<Date>, bool)>::new();
    for (day, overwrite) in days {
        match runs.last_mut() {
            Some((run, same)) if same == overwrite && run.end().tomorrow().is_ok_and(|next| next == *day) => {
                *run = *run.start()..=*day;
            }
            _ => runs.push((*day..=*day, *overwrite)),
        }
    }
    runs
}

fn deletion(url: &str) -> String {
    match url.split_once("://").unwrap_or_default() {
        ("file", path) => shell(&["rm", path]),
        ("hdfs", _) => shell(&["hdfs", "dfs", "-rm", &without_wildcards(url)]),
        ("oss", _) => shell(&["ossutil", "rm", url]),
        (_, object) => shell(&["aws", "s3", "rm", &format!("s3://{object}")]),
    }
}

/// Hadoop's shell expands them itself.
fn without_wildcards(url: &str) -> String {
    url.chars()
        .flat_map(|letter| r"\*?[]{}".contains(letter).then_some('\\').into_iter().chain([letter]))
        .collect()
}

fn shell(words: &[impl AsRef<str>]) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:=,@%+".contains(letter);
    let quote = |word: &str| match word.chars().all(is_plain) && !word.is_empty() {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words.iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_file_name_changes_what_a_deletion_does() {
        assert_eq!(deletion("file:///w/a b';$(x)"), r"rm '/w/a b'\'';$(x)'");
        assert_eq!(deletion("hdfs://prod/w/dt=1/*"), r"hdfs dfs -rm 'hdfs://prod/w/dt=1/\*'");
        assert_eq!(deletion("s3a://bucket/w/copy.gz"), "aws s3 rm s3://bucket/w/copy.gz");
    }
}
