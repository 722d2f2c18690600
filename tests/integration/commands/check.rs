use crate::support::site::{ACCESS, Site, all_files, hits};

#[test]
fn a_log_that_does_not_exist_yet_is_only_a_warning() {
    let site = Site::new(ACCESS);
    site.run(&["check"]).expect(0).saying("no file matches");
    assert_eq!(all_files(site.root()), ["agent.toml"]);
}

#[test]
fn the_matching_files_are_listed_with_what_holds_each_back() {
    let pipeline = ACCESS.replace("settle", "path_fields = 'log(?<generation>\\.1)?$'\nsettle");
    let site = Site::new(&format!("{pipeline}[pipeline.prune]\n"));
    for name in ["logs/access.log", "logs/access.log.2", "logs/error.log", "elsewhere"] {
        site.append(name, hits(0..1));
    }
    std::os::unix::fs::symlink(site.path("elsewhere"), site.path("logs/access.log.1")).unwrap();
    let files = site.report(&["check"])["pipelines"][0]["files"].take();
    let troubles =
        |at: usize| [&files[at]["unreadable"], &files[at]["undeletable"]].map(|why| why.is_string());
    assert_eq!(files.as_array().unwrap().len(), 3);
    assert_eq!([0, 1, 2].map(troubles), [[false, false], [false, true], [true, false]]);
    site.run(&["check"]).expect(0).saying("can read 1 file").saying("it is a link").saying("does not match");
    site.run(&["prune", "--dry-run"]).expect(0).saying("access.log.2: `path_fields`").saying("kept 3");
}

#[test]
fn every_fault_is_reported_at_once_with_its_line() {
    let site = Site::new(&ACCESS.replace("settle", "setle").replace("\"100ms\"", "\"soon\""));
    let outcome = site.run(&["check", "--json"]).expect(2).saying("did you mean `settle`");
    let faults = outcome.json()["faults"].take();
    assert_eq!([&faults[0]["line"], &faults[1]["line"]], [9, 13]);
}

#[test]
fn no_fault_quotes_the_password_in_a_url() {
    for keys in [
        "paths = ['s3://key:hunter2/x@bucket/logs']",
        "[pipeline.elasticsearch]\nindex = 'a'\nurls = 'https://user:hunter2@127.0.0.1:9'",
    ] {
        let site = Site::new(&format!("[[pipeline]]\nname = 'a'\n{keys}\n"));
        let report = site.run(&["check", "--json"]).expect(2).saying("://***@").json();
        assert!(!report.to_string().contains("hunter2"), "{report}");
    }
}

#[test]
fn what_only_looks_like_toml_is_named() {
    let site = Site::new(&ACCESS.replace("name =", "name\u{a0}=").replace("\"0s\"", "“0s”"));
    site.run(&["check"]).expect(2).saying("no-break space").saying("curly quotes");
}

#[test]
fn a_pipeline_that_the_service_would_refuse_is_a_fault() {
    let site = Site::new("[[pipeline]]\nname = \"a\"\npaths = [\"ROOT/logs/*\"]\n");
    site.run(&["check"]).expect(2).saying("agent.toml:4: pipeline: pipeline `a` has no output");
}

#[test]
fn connecting_leaves_neither_file_nor_folder() {
    let site = Site::new(&ACCESS.replace("ROOT/warehouse", "ROOT/warehouse/web/access"));
    site.run(&["check", "--connect"]).expect(0).saying("does not exist yet");
    assert!(!site.has("warehouse"));
    std::fs::create_dir_all(site.path("warehouse/web/access")).unwrap();
    site.run(&["check", "--connect"]).expect(0).saying("may write there");
    assert!(site.has("warehouse/web/access"));
    assert_eq!(all_files(site.root()), ["agent.toml"]);
}

#[test]
fn an_output_that_cannot_be_written_fails_only_on_connecting() {
    let site = Site::new(ACCESS);
    site.append("warehouse", "a file where the folder should be");
    site.run(&["check"]).expect(0);
    let report = site.run(&["check", "--connect", "--json"]).expect(1).json();
    assert_eq!(report["outputs"][0]["ok"], false);
}

#[test]
fn a_wrong_number_is_told_what_it_should_be() {
    let index = "[pipeline.elasticsearch]\nurls = ['http://127.0.0.1:1']\nindex = 'a'\nconcurrency = -1";
    let access = ACCESS.replace("\"0s", "\"-1s");
    let site = Site::new(&format!("threads = 0\nmax_read_rate = 0\n{access}hdfs.replication = 0\n{index}"));
    site.run(&["check"])
        .expect(2)
        .saying("expected a whole number above zero")
        .saying("\"-1s\" is below zero")
        .saying("0 is not a size above zero")
        .saying("expected a whole number from 1 to 65535")
        .saying("expected a whole number, zero or more");
}
