use crate::support::search_mock::SearchMock;
use crate::support::site::{ACCESS, Site, all_files, gzip, hit, hits};

#[test]
fn rows_land_in_their_partitions_and_a_second_run_adds_only_what_is_new() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log.1.gz", gzip(hit(0, 59) + &hit(1, 3600)));
    site.append("logs/access.log", hit(2, 86_400));
    site.run(&["--once"]).expect(0).saying("3 rows delivered in 3 files");
    assert_eq!(
        site.rows("warehouse/dt=20260314/hour=00"),
        ["192.0.2.7\t\\N\t\\N\t2026-03-14 00:00:59\tGET\t/n/0\tHTTP/1.1\t200\t512\t\\N\tcurl/8.5.0"]
    );
    assert_eq!(site.rows("warehouse/dt=20260315/hour=00").len(), 1);

    site.append("logs/access.log", hit(3, 86_401));
    assert_eq!(site.report(&["--once"])["pipelines"][0]["lines"], 1);
    site.forget_state();
    assert_eq!(site.report(&["--once"])["pipelines"][0]["outputs"][0]["already_there"], 4);
    assert_eq!(site.numbers(), [0, 1, 2, 3]);
    assert_eq!(all_files(&site.path("warehouse")), site.files("warehouse"), "nothing hidden is left");
}

#[test]
fn a_half_written_line_is_held_back_until_it_is_whole() {
    let site = Site::new(&ACCESS.replace("0s", "10m"));
    let line = hit(1, 1);
    site.append("logs/access.log", hit(0, 0) + &line[..50]);
    site.run(&["--once"]).expect(0).saying("unfinished last line");
    assert_eq!(site.numbers(), [0]);
    site.append("logs/access.log", &line[50..]);
    site.run(&["--once"]).expect(0);
    assert_eq!((site.numbers(), site.rejects().len()), (vec![0, 1], 0));
}

#[test]
fn a_line_that_is_no_row_is_rejected_once_and_most_of_them_fail_the_run() {
    let site = Site::new(ACCESS);
    site.append("logs/access.log", hits(0..2) + "garbage\n");
    site.run(&["--once"]).expect(0).saying("1 rejected").saying("_rejected");
    site.forget_state();
    site.run(&["--once"]).expect(0);
    let [reject] = &site.rejects()[..] else { panic!("{:?}", site.rejects()) };
    assert_eq!((&reject["text"], &reject["offset"]), (&"garbage".into(), &hits(0..2).len().into()));
    assert_ne!(reject["reason"], "");

    site.append("logs/access.log", "more\ngarbage\n");
    site.run(&["--once"]).expect(1).saying("most lines were rejected");
}

#[test]
fn a_dead_output_holds_back_no_other_and_the_run_gives_up() {
    let search = SearchMock::start();
    let site =
        Site::new(&format!("{ACCESS}[pipeline.elasticsearch]\nurls = [{:?}]\nindex = \"a\"", search.url()));
    site.append("logs/access.log", hits(0..10));
    search.stop();
    site.run(&["--once", "--timeout", "2s"]).expect(1).saying("have not reached elasticsearch");
    assert_eq!(site.numbers().len(), 10);
    search.restart();
    site.run(&["--once"]).expect(0);
    assert_eq!((site.numbers().len(), search.count()), (10, 10));
}

#[test]
fn a_bad_configuration_exits_2_with_file_line_and_key_before_anything_is_written() {
    for (good, bad, message) in [
        ("flush_every", "flush_evry", "agent.toml:13: pipeline.warehouse.flush_evry: unknown key"),
        ("{time:%H}", "{tmie:%H}", "agent.toml:12: pipeline.warehouse.partition:"),
        ("settle = \"0s\"", "path_fields = '(a'", "agent.toml:9: pipeline.path_fields:"),
    ] {
        let site = Site::new(&ACCESS.replace(good, bad));
        site.append("logs/access.log", hit(0, 0));
        for form in [&[][..], &["--once"], &["--backfill", "today"]] {
            site.run(form).expect(2).saying(message);
        }
        assert_eq!(all_files(site.root()), ["agent.toml", "logs/access.log"]);
    }
}

#[test]
fn bad_usage_exits_2_and_names_the_remedy() {
    let site = Site::new(ACCESS);
    site.run(&["--once", "--pipeline", "acess"]).expect(2).saying("did you mean `access`");
    site.run(&["purne"]).expect(2).saying("did you mean `prune`");
    site.run(&["--backfill", "14/03/2026"]).expect(2).saying("2026-03-14");
    site.run(&["--backfill", "today", "absent.log"]).expect(2).saying("cannot read absent.log");
    site.run(&["--once", "--overwrite"]).expect(2);
    site.run(&["--backfill", "today", "--host", "localhost"]).expect(2).saying("share ids");
    site.configure(&ACCESS.replace("combined", "raw"));
    site.run(&["--once"]).expect(2).saying("add `time`");
}

#[test]
fn a_one_shot_run_leaves_its_metrics_for_the_textfile_collector() {
    let site = Site::new(&format!("metrics.textfile = \"ROOT/run.prom\"\n{ACCESS}"));
    site.append("logs/access.log", hits(0..7));
    site.run(&["--once"]).expect(0);
    let metrics = std::fs::read_to_string(site.path("run.prom")).unwrap();
    assert!(metrics.contains("logferry_lines_read_total{pipeline=\"access\"} 7\n"), "{metrics}");
}

#[test]
fn a_number_is_written_in_one_way_however_the_log_spells_it() {
    let search = SearchMock::start();
    let site =
        Site::new(&format!("{ACCESS}[pipeline.elasticsearch]\nurls = ['{}']\nindex = 'a'", search.url()));
    let spellings = ["0", "00", "007", "+7", "-7", "-0", "70", "99999999", "100000000", "1e3"];
    // An escape sends the whole row down another path.
    for (agent, size) in ["curl", r#"cu\"rl"#].iter().flat_map(|agent| spellings.map(|size| (agent, size))) {
        site.append(
            "logs/access.log",
            hit(0, 0).replace(" 512 ", &format!(" {size} ")).replace("curl", agent),
        );
    }
    site.run(&["--once"]).expect(0);
    let mut expected = ["0", "0", "7", "7", "-7", "0", "70", "99999999", "100000000", "\\N"].repeat(2);
    expected.sort_unstable();
    let in_rows =
        site.rows("warehouse").iter().map(|row| row.split('\t').nth(8).unwrap().to_owned()).collect();
    let in_documents =
        search.documents("a").values().map(|row| row["size"].to_string().replace("null", "\\N")).collect();
    for mut sizes in [in_rows, in_documents] as [Vec<String>; 2] {
        sizes.sort_unstable();
        assert_eq!(sizes, expected);
    }
}

#[test]
fn a_pause_for_max_read_rate_does_not_count_towards_the_timeout() {
    let site = Site::new(&format!("max_read_rate = '100KB'\n{ACCESS}"));
    site.append("logs/access.log", hit(0, 0).replace("curl", &"x".repeat(400_000)));
    site.append("logs/access.log", hit(1, 1).replace("curl", &"x".repeat(400_000)));
    site.run(&["--once", "--timeout", "2s"]).expect(0);
    assert_eq!(site.numbers(), [0, 1]);
}

#[test]
fn an_outage_under_max_read_rate_still_times_out() {
    let site = Site::new(&format!("max_read_rate = '100KB'\n{ACCESS}"));
    site.append("warehouse/dt=20260314", "in the way");
    site.append("logs/access.log", hits(0..3000));
    site.run(&["--once", "--timeout", "1s"]).expect(1).saying("without progress").saying("is not a folder");
}
