//! Names a stream from a path, so that every rotation of a log gets the same name with no state.
//!
//! Stream names go into origins, which are stored. These rules never change.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::content::Codec;

/// A date with an optional time of day and index, a month, or seconds since 1970.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let year = "(?:19|20)[0-9]{2}";
    let month = "(?:0[1-9]|1[0-2])";
    let day = "(?:0[1-9]|[12][0-9]|3[01])";
    let clock = "[-_.T]?(?:[01][0-9]|2[0-3])(?:[-_.:]?[0-5][0-9]){0,2}";
    let epoch = "[12][0-9]{9}";
    let index = format!("[-_.](?:{epoch}|[0-9]{{1,3}})");
    let date = format!("{year}[-_.]?{month}[-_.]?{day}(?:{clock})?|{year}-{month}|{epoch}");
    compile(&format!("(?:^|[-_.]|(?<before>[^0-9]))(?:{date})(?:{index})?(?<after>[^0-9]|$)"))
});
static DATED_FOLDERS: LazyLock<Regex> =
    LazyLock::new(|| compile("/(?:19|20)[0-9]{2}/(?:0[1-9]|1[0-2])(?:/[0-3][0-9]){0,2}/"));
static ROTATION_INDEX: LazyLock<Regex> = LazyLock::new(|| compile(r"\.[0-9]{1,4}$"));
static ENDS_IN_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?:^|[^0-9.]|[^0-9]\.)(?:[0-9]{1,3}\.){3}[0-9]{1,3}$"));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern")
}

/// The stream of the file at the absolute `path`: what `custom` captures, or else the path less its
/// compression suffix, its dates and its rotation index.
pub fn stream_name(path: &str, custom: Option<&Regex>) -> String {
    if let Some(captures) = custom.and_then(|custom| custom.captures(path)) {
        let parts: Vec<_> = captures.iter().skip(1).flatten().map(|part| part.as_str()).collect();
        return parts.join("/");
    }
    let path = DATED_FOLDERS.replace_all(Codec::split(path).0, "/");
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", &path));
    let mut name = String::new();
    for folder in folders.split('/').map(less_dates).filter(|folder| !folder.is_empty()) {
        name.push('/');
        name.push_str(&folder);
    }
    name.push('/');
    name.push_str(&base_name(file));
    name
}

/// The last part of the stream name of a file called `file`.
pub fn base_name(file: &str) -> String {
    let file = less_dates(Codec::split(file).0);
    if ENDS_IN_ADDRESS.is_match(&file) { file } else { ROTATION_INDEX.replace(&file, "").into_owned() }
}

/// Whether a file's name has a compression suffix, a date or a rotation index.
pub fn is_rotated(file: &str) -> bool {
    base_name(file) != file
}

/// Whether a folder's name is a date or part of one, as in `2026/03/14`, or holds a date.
pub fn is_dated(folder: &str) -> bool {
    matches!(folder.len(), 2 | 4) && folder.bytes().all(|byte| byte.is_ascii_digit())
        || less_dates(folder) != folder
}

fn less_dates(part: &str) -> String {
    if part.bytes().filter(u8::is_ascii_digit).count() < 6 {
        return part.to_owned();
    }
    let rest = DATE.replace_all(part, |found: &Captures| {
        let side = |name| found.name(name).map_or("", |side| side.as_str());
        let leads = found.get_match().start() == 0 && side("before").is_empty();
        let after = if leads { side("after").trim_start_matches(['-', '_', '.']) } else { side("after") };
        format!("{}{after}", side("before"))
    });
    rest.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_pinned() {
        for line in include_str!("../../tests/fixtures/v1/stream-names.tsv").lines() {
            let (path, name) = line.split_once('\t').unwrap();
            assert_eq!(stream_name(path, None), name, "{path}");
        }
    }

    #[test]
    fn a_capture_names_the_stream_and_other_files_keep_the_default() {
        let custom = Regex::new("(app)[-.]").unwrap();
        assert_eq!(stream_name("/l/archive/app-7.gz", Some(&custom)), "app");
        assert_eq!(stream_name("/l/app.log", Some(&custom)), "app");
        assert_eq!(stream_name("/l/web.log.1", Some(&custom)), "/l/web.log");
    }
}
