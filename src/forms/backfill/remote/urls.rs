//! The URLs that a FILE stands for, and whether one lies within another.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::fmt::strtime::BrokenDownTime;

use crate::hive::same_folder;
use crate::refuse;

const PLACEHOLDER: &str = "{time:";

/// Each URL that `argument` gives for `days`, with the days that give it.
pub fn expand(argument: &str, days: &RangeInclusive<Date>) -> Result<BTreeMap<String, RangeInclusive<Date>>> {
    let mut urls = BTreeMap::new();
    for day in days.start().series(1.day()).take_while(|day| day <= days.end()) {
        let span = urls.entry(for_day(argument, day)?).or_insert(day..=day);
        *span = *span.start()..=day;
    }
    Ok(urls)
}

fn for_day(argument: &str, day: Date) -> Result<String> {
    let mut pieces = argument.split(PLACEHOLDER);
    let mut url = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled = piece
            .split_once('}')
            .and_then(|(format, rest)| Some(BrokenDownTime::from(day).to_string(format).ok()? + rest));
        let Some(filled) = filled else {
            refuse!(
                "in {argument}, `{PLACEHOLDER}` must give a day and nothing finer, as {{time:%Y/%m/%d}} does"
            );
        };
        url.push_str(&filled);
    }
    Ok(url)
}

/// `scheme://authority/`, and the path after it with no empty or `.` names.
pub fn split(url: &str) -> (String, String) {
    let (scheme, rest) = url.split_once(':').unwrap_or_default();
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
        None => ("", rest),
    };
    // One spelling, since a stream is named by its URL.
    let scheme = scheme.to_ascii_lowercase().replace("s3a", "s3");
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    (format!("{scheme}://{authority}/"), names.join("/"))
}

/// The path of `url` below `folder`, which is empty for the folder itself. `None` if it lies elsewhere.
pub fn below(url: &str, folder: &str) -> Option<String> {
    let (url, folder) = (without_links(url), without_links(folder));
    let (root, path) = split(&url);
    let names: Vec<_> = path.split_terminator('/').collect();
    let (top, rest) = names.split_at_checked(split(&folder).1.split_terminator('/').count())?;
    same_folder(&(root + &top.join("/")), &folder).then(|| rest.join("/"))
}

/// The real path of `url`, with a `/` after each name, so that it begins with the key of each folder above it.
pub fn key(url: &str) -> String {
    split(&without_links(url)).1.split_terminator('/').flat_map(|name| [name, "/"]).collect()
}

fn without_links(url: &str) -> String {
    let (root, path) = split(url);
    let real = (root == "file:///").then(|| std::fs::canonicalize(format!("/{path}")).ok()).flatten();
    real.map_or_else(|| url.to_owned(), |real| format!("file://{}", real.display()))
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_template_gives_each_url_once_with_its_days() {
        let (first, last) = (date(2016, 5, 30), date(2016, 6, 1));
        let urls = |argument| Vec::from_iter(expand(argument, &(first..=last)).unwrap());
        assert_eq!(urls("s3://b/{x}"), [("s3://b/{x}".to_owned(), first..=last)]);
        assert_eq!(
            urls("s3://b/{time:%Y}/m{time:%m}"),
            [
                ("s3://b/2016/m05".to_owned(), first..=date(2016, 5, 31)),
                ("s3://b/2016/m06".to_owned(), last..=last)
            ]
        );
        for argument in ["s3://b/{time:%Y%m%d%H}", "s3://b/{time:%Y"] {
            assert!(expand(argument, &(first..=last)).is_err(), "{argument}");
        }
    }

    #[test]
    fn a_url_lies_below_any_spelling_of_its_folders() {
        for (url, folder, wanted) in [
            ("hdfs://nn:8020/t//dt=1/f", "hdfs://NN/t/", Some("dt=1/f")),
            ("s3://b/t", "s3a://b/t", Some("")),
            ("s3://b/t", "s3://b", Some("t")),
            ("s3://b/t2/f", "s3://b/t", None),
            ("s3://b", "s3://b/t", None),
            ("s3://other/t/f", "s3://b/t", None),
        ] {
            assert_eq!(below(url, folder).as_deref(), wanted, "{url}");
        }
    }
}
