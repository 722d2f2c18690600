//! Folders for rows, and values and periods from folders.

use std::collections::HashSet;

use logferry::row::Kind;
use logferry::warehouse::partition::{DEFAULT_PARTITION, Partitioning};

use super::table::*;

fn compile(template: &str) -> Result<Partitioning, String> {
    Partitioning::compile(Some(template), &schema(&[("at", Kind::Timestamp), ("Site", Kind::String)]))
}

fn folder(partitioning: &mut Partitioning, at: &str, site: &str) -> String {
    with_row(&[time(at), text(site)], |row| partitioning.update(row));
    partitioning.folder().to_owned()
}

const EVENING: &str = "2026-03-04 18:05:07";

#[test]
fn templates_give_folders_keys_and_values() {
    for (template, expected, keys, values) in [
        ("dt={time:%Y%m%d}/hour={time:%H}", "dt=20260304/hour=18", "dt hour", "20260304 18"),
        ("{time:%Y/%m/%d/%H}/", "2026/03/04/18", "year month day hour", "2026 03 04 18"),
        ("{time:y=%Y/m=%-m}", "y=2026/m=3", "y m", "2026 3"),
        ("logs/{site}/{time:%F}", "logs/A.com/2026-03-04", "site day", "A.com 2026-03-04"),
        ("DT={time:%H:%M}/kind=web", "dt=18%3A05/kind=web", "dt kind", "18:05 web"),
        ("k={site}-{at:%Y}", "k=A.com-2026", "k", "A.com-2026"),
    ] {
        let mut partitioning = compile(template).unwrap();
        assert_eq!(folder(&mut partitioning, EVENING, "A.com"), expected);
        assert_eq!(partitioning.keys().join(" "), keys);
        assert_eq!(partitioning.values(expected).unwrap().join(" "), values);
        assert_eq!(partitioning.needs_time(), template.contains("{time:"));
    }
}

#[test]
fn no_template_is_the_tables_own_folder() {
    let mut whole = Partitioning::compile(None, &every_kind()).unwrap();
    assert_eq!([(); 2].map(|()| with_row(&[], |row| whole.update(row))), [true, false]);
    assert_eq!((whole.folder(), whole.values(""), whole.period("")), ("", Some(Vec::new()), None));
    assert_eq!(whole.values("dt=1"), None);
}

#[test]
fn update_reports_each_change_of_folder() {
    let mut partitioning = compile("site={site}/{time:%Y%m%d/%H}").unwrap();
    for (at, site, changed, expected) in [
        ("2026-03-04 18:00:00", "a", true, "site=a/20260304/18"),
        ("2026-03-04 18:59:59", "a", false, "site=a/20260304/18"),
        ("2026-03-04 18:59:59", "b", true, "site=b/20260304/18"),
        ("2026-03-04 19:00:00", "b", true, "site=b/20260304/19"),
        ("2026-03-05 19:00:00", "b", true, "site=b/20260305/19"),
    ] {
        assert_eq!(with_row(&[time(at), text(site)], |row| partitioning.update(row)), changed);
        assert_eq!(partitioning.folder(), expected);
    }
}

#[test]
fn values_are_escaped_as_hive_escapes_them() {
    let (mut keyed, mut bare) = (compile("s={site}").unwrap(), compile("{site}").unwrap());
    for (site, with_key, without) in [
        ("../x", "s=..%2Fx", "%2E.%2Fx"),
        ("..", "s=..", "%2E."),
        ("_SUCCESS", "s=_SUCCESS", "%5FSUCCESS"),
        ("", "s=__HIVE_DEFAULT_PARTITION__", "%5F_HIVE_DEFAULT_PARTITION__"),
        ("a b+}中", "s=a b+}中", "a b+}中"),
        ("%41\n\x7f=", "s=%2541%0A%7F%3D", "%2541%0A%7F%3D"),
    ] {
        let value = Some(vec![if site.is_empty() { DEFAULT_PARTITION } else { site }.to_owned()]);
        assert_eq!((&*folder(&mut keyed, EVENING, site), keyed.values(with_key)), (with_key, value.clone()));
        assert_eq!((&*folder(&mut bare, EVENING, site), bare.values(without)), (without, value));
    }
}

#[test]
fn any_value_gets_a_visible_folder_of_its_own_within_the_limits() {
    let mut random = fastrand::Rng::with_seed(2);
    let pieces = ["/", ".", "_", "%", "~", "\n", "中", "😀", "x", &"x".repeat(60)];
    let site = |_| (0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let sites: HashSet<_> = (0..300).map(site).collect();
    for template in ["{site}", "a={site}/b={site}/c={site}-{time:%Y}/{site}"] {
        let mut partitioning = compile(template).unwrap();
        let folders: HashSet<_> = sites.iter().map(|site| folder(&mut partitioning, EVENING, site)).collect();
        assert_eq!(folders.len(), sites.len());
        for folder in folders {
            let is_safe = |name: &str| (1..=255).contains(&name.len()) && !name.starts_with(['.', '_']);
            assert!(folder.split('/').all(is_safe) && folder.len() + "site=".len() <= 767, "{folder}");
            assert_eq!(partitioning.values(&folder).unwrap().len(), folder.split('/').count());
        }
    }
}

#[test]
fn folders_that_the_template_cannot_give_have_no_values() {
    let partitioning = compile("logs/{time:%Y/%m}/site={site}").unwrap();
    assert!(partitioning.values("logs/2026/03/site=a").is_some());
    for folder in [
        "",
        "logs/2026/03",
        "logs/2026/03/site=a/more",
        "other/2026/03/site=a",
        "logs/2026/March/site=a",
        "logs/2026/03/host=a",
        "logs/2026/03/site=",
        "logs/2026/03/site=%41",
    ] {
        assert_eq!((partitioning.values(folder), partitioning.period(folder)), (None, None), "{folder}");
    }
}

#[test]
fn a_period_is_the_span_that_the_time_parts_fix() {
    for (template, expected) in [
        ("dt={time:%Y%m%d}/hour={time:%H}", "2026-03-04T18:00:00 2026-03-04T19:00:00"),
        ("{time:%Y%m%d/%Y%m%d%H}", "2026-03-04T18:00:00 2026-03-04T19:00:00"),
        ("at={time:%F %R}", "2026-03-04T18:05:00 2026-03-04T18:06:00"),
        ("{site}/{time:%y/%b/%-d}", "2026-03-04T00:00:00 2026-03-05T00:00:00"),
        ("k={site}{time:%Y%j}", "2026-03-04T00:00:00 2026-03-05T00:00:00"),
        ("dt={time:%F}/h={time:%I}", "2026-03-04T00:00:00 2026-03-05T00:00:00"),
        ("{time:%G-%V}", "2026-03-02T00:00:00 2026-03-09T00:00:00"),
        ("m={time:%Y%m}/hour={time:%H}", "2026-03-01T00:00:00 2026-04-01T00:00:00"),
        ("{time:%Y/%d}", "2026-01-01T00:00:00 2027-01-01T00:00:00"),
        ("{time:%m/%d}", ""),
        ("dt={at:%Y%m%d}/{site}", ""),
    ] {
        let mut partitioning = compile(template).unwrap();
        let folder = folder(&mut partitioning, EVENING, "web1");
        let period = partitioning.period(&folder).map(|(start, end)| format!("{start} {end}"));
        assert_eq!(period.unwrap_or_default(), expected, "{template}");
    }
    assert_eq!(compile("{time:%Y%m%d}").unwrap().period("20260230"), None);
}

#[test]
fn a_period_holds_the_time_of_its_row_or_there_is_none() {
    let templates = [
        "k={time:%Y%-m%-d}",
        "k={time:%Y-%-m-%-d-%-H}",
        "k={time:%Y/%B/%e}",
        "k={time:%G%m%d}",
        "k={time:%Y-%U}",
        "k={time:%Y-%V}",
        "k={time:%F-%l%p}",
        "k={site}{time:%-d}/{time:%Y%m}",
        "k={site}{time:%Y%m%d}{site}",
    ];
    for template in templates {
        let mut partitioning = compile(template).unwrap();
        for step in 0..150 {
            let at =
                jiff::civil::datetime(2026, 12, 20, 0, 0, 0, 0) + jiff::SignedDuration::from_hours(step * 7);
            let folder = folder(&mut partitioning, &at.to_string(), "1");
            assert!(partitioning.values(&folder).is_some(), "{template}: {folder}");
            let period = partitioning.period(&folder);
            assert!(period.is_none_or(|(start, end)| start <= at && at < end), "{template}: {at} {period:?}");
        }
    }
}

#[test]
fn unsafe_templates_are_refused_with_the_reason() {
    for (template, reason) in [
        ("/dt={time:%F}", "cannot begin with `/`"),
        ("../{site}", "no query would see it"),
        ("{time:%Y/_%m}", "no query would see it"),
        ("_site={site}", "no query would see it"),
        ("a//{site}", "extra `/`"),
        ("dt=", "has no value"),
        ("my key={site}", "cannot be a partition key"),
        ("={site}", "cannot be a partition key"),
        ("{site}-{time:%Y}", "needs a key"),
        ("SITE=x/{site}", "two folders have the key `site`"),
        ("s={sight}", "no field is named `sight`"),
        (&"a/".repeat(30), "fewer folders"),
    ] {
        let error = compile(template).unwrap_err();
        assert!(error.contains(reason), "{template}: {error}");
    }
}
