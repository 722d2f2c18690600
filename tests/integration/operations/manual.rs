//! Holds the manual's keys, messages and links to the code.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use super::{captures, pages, project, read};
use crate::support::site::all_files;

fn source(folder: &str) -> String {
    all_files(&project(folder)).iter().map(|file| read(&format!("{folder}/{file}"))).collect()
}

/// The cells of each row of the tables in `text`.
fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().filter_map(|line| Some(line.strip_prefix("| ")?.split(" |").map(str::trim).collect()))
}

#[test]
fn every_table_of_the_configuration_has_its_keys_listed_and_explained() {
    let code = Regex::new(r#"rename = "(\w+)"\)\]\s+pub \w+"#).unwrap();
    let code = code.replace_all(&source("src/config"), "pub $1").into_owned();
    let tables = captures(r"(?s)pub struct \w+Settings \{(.*?)\n\}", &code);
    let tables: BTreeSet<_> = tables.iter().map(|fields| captures(r"pub (\w+):", fields)).collect();

    let manual = read("docs/configuration.md");
    let (own, others) = manual.split_once("## Keys on other pages").unwrap();
    let own = own.split("\n## ").skip(1).map(|section| rows(section).map(|row| row[0]).collect::<String>());
    let mut listed: BTreeSet<_> = own.map(|cells| captures(r"`(\w+)`", &cells)).collect();
    for row in rows(others).skip(1) {
        let (keys, page) =
            (captures(r"`(\w+)`", row[1]), captures(r"\((\w+\.md)", row[2]).pop_first().unwrap());
        let mentioned = captures(r"[`{ \n.](\w+)(?:`| =|,|\])", &read(&format!("docs/{page}")));
        assert_eq!(Vec::from_iter(keys.difference(&mentioned)), [""; 0], "these are not in {page}");
        listed.insert(keys);
    }
    let unmatched = Vec::from_iter(tables.symmetric_difference(&listed));
    assert!(unmatched.is_empty(), "src/config and docs/configuration.md differ in {unmatched:#?}");
}

#[test]
fn every_message_in_troubleshooting_is_still_said() {
    let code = Regex::new(r"\\\n\s*").unwrap().replace_all(&source("src"), "").into_owned();
    let manual = read("docs/troubleshooting.md");
    let messages = captures(r"(?m)^\| `([^`]+)` \|", &manual);
    assert!(messages.len() > 30);
    let is_said = |message: &&String| {
        Regex::new(&regex::escape(message).replace('…', r"`?\{[^}]*\}`?")).unwrap().is_match(&code)
    };
    assert_eq!(Vec::from_iter(messages.iter().filter(|message| !is_said(message))), [""; 0]);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_has_one_to_each_page() {
    let anchor = |heading: &String| {
        let is_kept = |letter: &char| letter.is_alphanumeric() || "-_ ".contains(*letter);
        heading.to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
    };
    let (mut broken, readme) = (Vec::new(), read("README.md"));
    for page in pages() {
        if page.starts_with("docs/") && !readme.contains(&format!("]({page})")) {
            broken.push(format!("README.md lacks {page}"));
        }
        for link in captures(r"\]\(([\w./#-]+)\)", &read(&page)) {
            let (file, section) = link.split_once('#').unwrap_or((&link, ""));
            let target =
                if file.is_empty() { page.clone().into() } else { Path::new(&page).with_file_name(file) };
            let has_section = || {
                let headings = captures(r"(?m)^#+ (.*)", &read(target.to_str().unwrap()));
                headings.iter().map(anchor).any(|found| found == section)
            };
            if !project("").join(&target).exists() || !(section.is_empty() || has_section()) {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
