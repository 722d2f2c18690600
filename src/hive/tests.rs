//! The client against a scripted metastore, for the faults that a real one will not show on demand.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

use super::definition::new_table;
use super::objects::{Registration, Table, TableName};
use super::thrift::{self, Message, Properties, Struct};
use super::*;
use crate::config::problem::Problems;
use crate::error::is_refusal;
use crate::row::Kind;
use crate::warehouse::layout::{Format, TextRules};

const LOCATION: &str = "hdfs://nn/t";

enum Answer {
    Result(Struct),
    /// An exception in the field with this id.
    Throw(i16, &'static str),
    UnknownMethod,
    Bytes(&'static [u8]),
    HangUp,
    Silence,
}

/// Answers `set_ugi`, and each other call with the script's next step.
struct Server {
    uri: String,
    calls: Arc<Mutex<Vec<Message>>>,
}

impl Server {
    fn new(script: impl Into<VecDeque<Answer>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let uri = format!("thrift://{}", listener.local_addr().unwrap());
        let (mut script, calls) = (script.into(), Arc::<Mutex<_>>::default());
        let seen = Arc::clone(&calls);
        std::thread::spawn(move || {
            while !script.is_empty() {
                serve(listener.accept().unwrap().0, &mut script, &seen);
            }
        });
        Self { uri, calls }
    }

    fn methods(&self) -> String {
        self.calls.lock().iter().map(|call| call.method.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn last_arguments(&self, method: &str) -> Struct {
        self.calls.lock().iter().rfind(|call| call.method == method).unwrap().body.clone()
    }
}

fn serve(mut stream: TcpStream, script: &mut VecDeque<Answer>, seen: &Mutex<Vec<Message>>) {
    while let Ok(call) = Message::decode(&mut stream) {
        seen.lock().push(call.clone());
        let reply = |kind, body| Message { kind, body, ..call.clone() }.encode();
        let bytes = match if call.method == "set_ugi" { Some(done()) } else { script.pop_front() } {
            Some(Answer::Result(result)) => reply(thrift::REPLY, Struct::default().with(0, result)),
            Some(Answer::Throw(id, text)) => {
                reply(thrift::REPLY, Struct::default().with(id, Struct::default().with(1, text)))
            }
            Some(Answer::UnknownMethod) => reply(thrift::EXCEPTION, Struct::default().with(2, 1)),
            Some(Answer::Bytes(bytes)) => bytes.to_vec(),
            Some(Answer::Silence) => return drop(stream.read_to_end(&mut Vec::new())),
            Some(Answer::HangUp) | None => return,
        };
        stream.write_all(&bytes).unwrap();
    }
}

fn client(servers: &[&Server], timeout: &str) -> Client {
    let uris: Vec<_> = servers.iter().map(|server| &server.uri).collect();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("hive-site.xml"), "<configuration/>").unwrap();
    let settings = format!(
        "metastore = {uris:?}\ntable = 'db.t'\nuser = 'etl'\ntimeout = '{timeout}'\nconfig_dir = {:?}",
        folder.path()
    );
    Client::new(&toml::from_str(&settings).unwrap(), &mut Problems::default()).unwrap()
}

pub fn layout(columns: &[&str], keys: &[&str]) -> Layout {
    Layout {
        format: Format::Text,
        columns: columns.iter().map(|name| Column::new(name, Kind::String)).collect(),
        partition_keys: keys.iter().map(|key| key.to_string()).collect(),
        text: TextRules::default(),
    }
}

fn table(columns: &[&str]) -> Table {
    new_table(&TableName::split("db.t"), "etl", &layout(columns, &["dt"]), LOCATION)
}

fn done() -> Answer {
    Answer::Result(Struct::default())
}

fn missing() -> Answer {
    Answer::Throw(2, "no such object")
}

fn found(columns: &[&str]) -> Answer {
    Answer::Result(Struct::default().with(1, table(columns).0))
}

fn partition() -> Partition {
    Partition { values: vec!["1".to_owned()], location: format!("{LOCATION}/dt=1") }
}

fn registered(properties: &[(&str, &str)]) -> Answer {
    let properties: Properties =
        properties.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    let storage = table(&["a"]).storage().at(&partition().location);
    let entry = Registration::new(&TableName::split("db.t"), &partition().values, storage.clone());
    Answer::Result(entry.with(storage, &properties).0.with(99, "from a newer version"))
}

fn ready(server: &Server, columns: &[&str]) -> Client {
    let client = client(&[server], "1m");
    client.ensure_table(&layout(columns, &["dt"]), LOCATION).unwrap();
    client
}

#[test]
fn a_registered_partition_costs_one_call_until_it_has_statistics() {
    let server = Server::new([
        found(&["a"]),
        registered(&[("numFiles", "1")]),
        registered(&[("COLUMN_STATS_ACCURATE", "false"), ("numRows", "-1")]),
        registered(&[
            ("COLUMN_STATS_ACCURATE", r#"{"BASIC_STATS":"true"}"#),
            ("numRows", "7"),
            ("note", "kept"),
        ]),
        done(),
    ]);
    let client = ready(&server, &["a"]);
    (0..3).for_each(|_| client.register(&partition()).unwrap());
    assert_eq!(
        server.methods(),
        "set_ugi get_table_req get_partition get_partition get_partition alter_partition"
    );
    assert_eq!(server.last_arguments("set_ugi").text(1), "etl");
    let altered = Registration(server.last_arguments("alter_partition").child(3).clone());
    assert_eq!(Vec::from_iter(altered.properties().keys()), ["note"]);
    assert_eq!(altered.0.text(99), "from a newer version");
}

#[test]
fn the_call_that_fetches_a_table_follows_the_servers_version_both_ways() {
    let old = || Answer::Result(table(&["a"]).0);
    let server = Server::new([Answer::UnknownMethod, old(), old(), Answer::UnknownMethod, found(&["a"])]);
    let client = client(&[&server], "1m");
    (0..3).for_each(|_| assert_eq!(client.read_table().unwrap().location, LOCATION));
    assert_eq!(server.methods(), "set_ugi get_table_req get_table get_table get_table get_table_req");
}

#[test]
fn losing_a_race_with_a_database_error_is_no_error() {
    let duplicate = || Answer::Throw(3, "duplicate key");
    let server = Server::new([
        missing(),
        done(),
        duplicate(),
        found(&["a"]),
        missing(),
        found(&["a"]),
        duplicate(),
        registered(&[]),
    ]);
    ready(&server, &["a"]).register(&partition()).unwrap();
    assert!(
        server
            .methods()
            .ends_with("create_table get_table_req get_partition get_table_req add_partition get_partition")
    );
}

#[test]
fn a_column_lost_to_another_agents_change_is_added_again_unless_its_place_is_taken() {
    let server = Server::new([
        found(&["a", "b"]),
        missing(),
        found(&["a"]),
        done(),
        missing(),
        found(&["a", "b"]),
        done(),
        missing(),
        found(&["a", "c"]),
    ]);
    let client = ready(&server, &["a", "b"]);
    client.register(&partition()).unwrap();
    assert_eq!(Table(server.last_arguments("alter_table").child(3).clone()), table(&["a", "b"]));
    assert!(is_refusal(&client.register(&partition()).unwrap_err()));
}

#[test]
fn a_lost_reply_is_asked_for_again_on_a_new_connection() {
    let server = Server::new([
        found(&["a"]),
        missing(),
        found(&["a"]),
        Answer::HangUp,
        Answer::Throw(2, "already exists"),
        registered(&[]),
    ]);
    ready(&server, &["a"]).register(&partition()).unwrap();
    assert!(server.methods().ends_with("add_partition set_ugi add_partition get_partition"));
}

#[test]
fn a_failing_metastore_is_passed_over_and_the_next_one_kept() {
    let (first, second) =
        (Server::new([Answer::HangUp, found(&["x"])]), Server::new([found(&["a"]), found(&["a"])]));
    let client = client(&[&first, &second], "1m");
    (0..2).for_each(|_| assert_eq!(client.read_table().unwrap().layout.columns[0].name, "a"));
}

#[test]
fn when_every_metastore_fails_one_error_says_how_each_did() {
    let servers = [
        (Answer::Silence, "no answer within 500ms"),
        (Answer::Bytes(b"\x80\x01\0\x02\0\0\0\x09get"), "no answer within 500ms"),
        (Answer::Bytes(b"HTTP/1.1 400 Bad Request\r\n\r\n"), "the answer is not in Thrift's binary protocol"),
        (Answer::Bytes(b"\x80\x01\0\x02\0\0\0\x01x\0\0\0\x02\0"), "the answer is to another call"),
        (Answer::HangUp, "the metastore closed the connection"),
    ]
    .map(|(answer, reason)| (Server::new([answer]), reason));
    let error = client(&servers.each_ref().map(|(server, _)| server), "500ms").read_table().unwrap_err();
    assert!(!is_refusal(&error));
    for (server, reason) in &servers {
        assert!(format!("{error:#}").contains(&format!("{}: {reason}", server.uri)), "{error:#}");
    }
}

#[test]
fn a_denial_is_one_clean_line_with_a_remedy() {
    let denied = Answer::Throw(1, "AccessControlException: \x1b[2Juser=etl\n\tat org.apache.Checker.check");
    let message = format!("{:#}", client(&[&Server::new([denied])], "1m").read_table().unwrap_err());
    assert!(message.contains("AccessControlException:  [2Juser=etl; grant that"), "{message}");
}

#[test]
fn tables_that_spark_cannot_make_on_every_metastore_are_refused_by_name() {
    for (key, value, reason) in [
        ("transactional", "TRUE", "transactional"),
        ("table_type", "ICEBERG", "ICEBERG"),
        ("storage_handler", "org.example.Handler", "org.example.Handler"),
        ("serialization.encoding", "GBK", "not UTF-8"),
        (definition::OWN_FORMAT, "raw", "holds raw files"),
    ] {
        let table = table(&["a"]).with_properties(&Properties::from([(key.to_owned(), value.to_owned())]));
        let server = Server::new([Answer::Result(Struct::default().with(1, table.0))]);
        let error = client(&[&server], "1m").describe(&layout(&["a"], &["dt"]), LOCATION).unwrap_err();
        assert!(is_refusal(&error) && error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn names_that_no_table_can_have_are_refused_before_anything_is_made() {
    for columns in [&[][..], &["a", "A"], &["DT"], &["a,b"], &[""]] {
        let server = Server::new([missing()]);
        let error = client(&[&server], "1m").ensure_table(&layout(columns, &["dt"]), LOCATION).unwrap_err();
        assert!(is_refusal(&error), "{columns:?}");
    }
    for name in ["", "a.b.c", "web.", "a-b", "`a`"] {
        assert!(TableName::parse(name).is_err(), "{name}");
    }
    assert_eq!(TableName::parse("Access").unwrap().to_string(), "default.access");
}
