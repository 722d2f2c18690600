//! The worked pipelines of `examples/`, run from their own files. The expected values were worked out
//! from the samples, and not copied from a run.

mod installed;
mod search;
mod web_traffic;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use self::installed::Example;
use super::cluster::{S3_BUCKET, hdfs_url, metastore_uri, s3_endpoint, sql};
use crate::store::contract::{get, names, put};
use crate::store::proxy::{Fault, Proxy};
use crate::store::{open_hdfs, open_s3};

#[test]
#[ignore = "needs tests/run"]
fn the_crawlers_file_is_deleted_only_once_its_pages_can_be_queried() {
    let metastore = Proxy::to(&metastore_uri());
    let example = Example::install("crawler-archive", &[("hms:9083", &metastore.address)]);
    let arguments = ["sample/spider.log", "news.example", "list", "20160722"];
    metastore.always("", Fault::LoseRequest);
    example.script("upload", &[&arguments[..], &["--timeout", "1s"]].concat()).expect(1);
    assert!(example.site.has("sample/spider.log"));

    metastore.heal();
    example.script("upload", &arguments).expect(0);
    assert!(!example.site.has("sample/spider.log"));
    assert_eq!(
        example.query("pages.sql"),
        [
            "news.example list 20160722 http://news.example/1 <p>first[0] item</p>",
            "news.example list 20160722 http://news.example/2 <pre>a  INFO  - b</pre>",
            "news.example list 20160722 http://news.example/3 <td>\t新闻 C:\\new</td>",
        ]
    );
}

#[test]
#[ignore = "needs tests/run"]
fn yesterdays_folder_of_the_bucket_is_counted_with_no_date_typed_in() {
    let example = Example::install("object-store-import", &[]);
    let bucket = open_s3(&format!("s3://{S3_BUCKET}/{}", example.name), &s3_endpoint(), "");
    // Today's too, so that the test may pass midnight.
    let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
    let folders = [today - 1.day(), today].map(|day| day.strftime("%Y/%m/%d").to_string());
    for (folder, part) in folders.iter().flat_map(|folder| [(folder, "part-0"), (folder, "part-1")]) {
        put(&*bucket, folder, part, example.read(&format!("sample/2016/05/31/{part}")).as_bytes());
    }
    example.run_unit("import-day").expect(0).saying("6 rows, 1 rejected");
    let days =
        sql(&format!("select distinct concat_ws('/', year, month, day) from {}.messages", example.name));
    let has_passed_midnight = TimeZone::UTC.to_datetime(Timestamp::now()).date() > today;
    assert!(days == [[folders[0].as_str()]] || has_passed_midnight, "{days:?}");

    let day = &days[0][0];
    example.site.forget_state();
    example.script("import-day", &[day]).expect(0).saying("6 already there");
    let results = format!("results/{day}");
    let parts = names(&*bucket, &results).into_iter().filter(|name| name.ends_with(".csv"));
    let csv: Vec<u8> = parts.flat_map(|name| get(&*bucket, &format!("{results}/{name}"))).collect();
    assert_eq!(String::from_utf8(csv).unwrap(), "192.0.2.1,3\n192.0.2.2,2\n198.51.100.7,1\n");
    assert_eq!(
        sql(&format!("select id, content, ip, oridate from {}.messages where id = 123", example.name)),
        [["123", "some text", "192.0.2.1", "2016-05-31"]]
    );
    assert_eq!(names(&*bucket, day), ["part-0", "part-1"]);
}

#[test]
#[ignore = "needs tests/run"]
fn requests_are_filtered_joined_routed_and_compressed() {
    let example = Example::install("route-and-enrich", &[("/var/log/gateway", "ROOT/sample")]);
    example.site.run(&["--once"]).expect(0).saying("7 rows, 3 filtered");
    assert_eq!(
        example.query("usage.sql"),
        [
            "20260314 api sales 2 450",
            "20260314 media editorial 1 90000",
            "20260314 media sales 1 5000",
            "20260314 pages editorial 1 1200",
            "20260314 pages nobody 1 0",
            "20260315 api sales 1 310",
        ]
    );
    let table = format!("{}/{name}/user/hive/warehouse/{name}.db/requests", hdfs_url(), name = example.name);
    let files = names(&*open_hdfs(&table, "").unwrap(), "section=media/dt=20260314");
    std::assert_matches!(&files[..], [file] if file.ends_with(".tsv.snappy"));
}
