//! The scanner that a web server's log format compiles to: each value runs up to the literal after it.
//!
//! A client chooses its user name, request and headers, but the server escapes their quotes. So in a
//! format that quotes them, as the presets do, no client can move a value into another field.

mod escapes;
mod step;

use self::step::{Extent, Step, Target};
use super::log_format::{Piece, REQUEST, Variable};
use super::{Mismatch, Parsed};
use crate::row::{FieldId, Kind};
use crate::scan::{Literal, Needle};
use crate::transform::draft::Draft;
use crate::transform::fields::Fields;
use crate::transform::time::TimeFormat;

pub struct Scanner {
    opening: Literal,
    steps: Vec<Step>,
    pub times: Vec<(FieldId, TimeFormat)>,
}

impl Scanner {
    pub fn compile(pieces: Vec<Piece>, fields: &mut Fields) -> Result<Self, String> {
        let (opening, variables) = pair_up(pieces)?;
        let mut scanner = Self { opening: Literal::new(&opening), steps: Vec::new(), times: Vec::new() };
        let mut names = Vec::new();
        for (index, (variable, until)) in variables.iter().enumerate() {
            let is_event_time = variable.time.is_some() && scanner.times.is_empty();
            let name = if is_event_time { "time" } else { &variable.name };
            let mut add = |name: &str| fields.add(&unused_name(name, &mut names), variable.kind);
            let target = match name {
                REQUEST => Target::Request([add("method")?, add("path")?, add("protocol")?]),
                _ => Target::Field(add(name)?),
            };
            if let (Target::Field(field), Some(format)) = (&target, &variable.time) {
                scanner.times.push((*field, format.clone()));
            }
            scanner.steps.push(Step {
                target,
                extent: extent(&variables, index),
                stop: Needle::new(match (until.bytes().next(), variables[..index].last()) {
                    (Some(first), _) => first,
                    (None, Some((_, gap))) if gap == "\t" || gap == "|" => gap.as_bytes()[0],
                    (None, _) => b' ',
                })
                .mostly_after(usual_length(name)),
                until: Literal::new(until),
                complaint: format!("expected the {name}, then `{}`", until.replace('\t', "\\t")),
            });
        }
        Ok(scanner)
    }

    #[inline(never)]
    pub fn parse(&self, text: &str, draft: &mut Draft) -> Result<Parsed, Mismatch<'_>> {
        let bytes = text.as_bytes();
        if !self.opening.is_at(bytes, 0) {
            return Err(Mismatch { reason: "the line does not begin as the format does", at: Some(0) });
        }
        let (cells, mut start, mut is_plain) = (&mut draft.cells[..], self.opening.len(), true);
        for step in &self.steps {
            let next = step.take(bytes, start, cells, &mut is_plain);
            start = next.ok_or(Mismatch { reason: &step.complaint, at: Some(start) })?;
        }
        if start < bytes.len() {
            super::check_no_lines_are_hidden(text, start)?;
        }
        if !is_plain {
            escapes::unescape_cells(text, draft);
        }
        Ok(Parsed::Row { is_plain })
    }
}

/// The opening literal, and each variable with the literal after it.
fn pair_up(pieces: Vec<Piece>) -> Result<(String, Vec<(Variable, String)>), String> {
    let mut opening = String::new();
    let mut variables: Vec<(Variable, String)> = Vec::new();
    for piece in pieces {
        match (piece, variables.last_mut()) {
            (Piece::Literal(text), last) => last.map_or(&mut opening, |last| &mut last.1).push_str(&text),
            // Nothing shows where `$uri$is_args$args` divides, so it is one string.
            (Piece::Variable(next), Some((last, until))) if until.is_empty() => {
                let name = if last.name == "uri" {
                    "path".to_owned()
                } else {
                    format!("{}_{}", last.name, next.name)
                };
                let name = if last.name == "path" && next.name == "query" { "path".to_owned() } else { name };
                *last = Variable { name, kind: Kind::String, time: None };
            }
            (Piece::Variable(variable), _) => variables.push((variable, String::new())),
        }
    }
    if variables.is_empty() {
        return Err("the format has no variables; nginx's begin with `$`, and Apache's with `%`".to_owned());
    }
    Ok((opening, variables))
}

/// `name`, or `name_2` and so on for a variable that the format repeats.
fn unused_name(name: &str, used: &mut Vec<String>) -> String {
    used.push(name.to_owned());
    match used.iter().filter(|earlier| *earlier == name).count() {
        1 => name.to_owned(),
        count => format!("{name}_{count}"),
    }
}

/// The length that nearly every value of a variable has, or else 0.
fn usual_length(name: &str) -> usize {
    match name {
        "ident" | "user" => 1,
        "status" => 3,
        _ => 0,
    }
}

fn extent(variables: &[(Variable, String)], index: usize) -> Extent {
    let ((variable, until), next) = (&variables[index], variables.get(index + 1));
    let name = variable.name.as_str();
    let is_list = name == "client" || name.contains("forwarded") || name.starts_with("upstream_");
    match (&variable.time, next) {
        (Some(TimeFormat::CommonLog), _) => Extent::Time,
        _ if until.starts_with('"') => Extent::Quoted { is_last: next.is_none() },
        (Some(TimeFormat::Strftime(format)), _) => {
            let sample = jiff::Timestamp::UNIX_EPOCH.strftime(format).to_string();
            Extent::Spanning(sample.matches(if until.is_empty() { " " } else { until }).count())
        }
        (_, Some((next, after)))
            if name == "user" && next.time == Some(TimeFormat::CommonLog) && !after.is_empty() =>
        {
            let follows_ident =
                variables[..index].last().is_some_and(|(last, gap)| last.name == "ident" && gap == " ");
            Extent::User { after_time: Literal::new(after), follows_ident }
        }
        _ if name == "port" && variables[..index].last().is_some_and(|(_, gap)| gap == ":") => Extent::Port,
        _ if is_list && (until.is_empty() || until.starts_with(' ')) => Extent::List,
        _ if until.is_empty() && variable.kind == Kind::String => Extent::Rest,
        _ if name == REQUEST && until == " " => Extent::Spanning(2),
        _ => Extent::First,
    }
}

#[cfg(test)]
mod tests {
    use super::super::log_format;
    use super::*;
    use crate::row::Cell;
    use crate::scan::find_special;
    use crate::transform::testing::COMBINED_LINE;

    fn scanner(settings: &str) -> Scanner {
        let pieces = log_format::pieces(&toml::from_str(settings).unwrap()).unwrap();
        Scanner::compile(pieces, &mut Fields::default()).unwrap()
    }

    #[test]
    fn the_shortcuts_end_each_value_where_the_search_does() {
        let odd = r#"format = 'apache'
            log_format = '%v:%p|%h - %u %t "%r" %>s -- long literal -- %{%d %b %Y}t %{Referer}i'"#;
        let odd_line =
            r#"a:80|::1 - ada [14/Mar/2026:18:05:00 +0000] "GET /" 200 -- long literal -- 14 Mar 2026 a b"#;
        let mut random = fastrand::Rng::with_seed(1);
        for (settings, clean) in
            [("format = 'combined'", COMBINED_LINE), ("format = 'common'", COMBINED_LINE), (odd, odd_line)]
        {
            let (scanner, mut whole) = (scanner(settings), 0);
            for _ in 0..5000 {
                let mut line = clean.as_bytes().to_vec();
                for _ in 0..random.usize(..4) {
                    let at = random.usize(..line.len() - 3);
                    line.splice(at..at + random.usize(..3), random.choice(*b"\"\\ \t-[],:a0|"));
                }
                let take = |start, step: &Step| {
                    let (mut cells, mut is_plain) = (vec![Cell::Null; 16], true);
                    let next = step.take(&line, start, &mut cells, &mut is_plain);
                    let end = step.search(&line, start);
                    assert_eq!(next, end.map(|end| end + step.until.len()), "{}", line.escape_ascii());
                    assert_eq!(
                        is_plain,
                        find_special(&line[..end?], start).is_none(),
                        "{}",
                        line.escape_ascii()
                    );
                    next
                };
                whole += usize::from(scanner.steps.iter().try_fold(0, take).is_some());
            }
            assert!((1000..4900).contains(&whole), "{whole} lines fit {settings}");
        }
    }
}
