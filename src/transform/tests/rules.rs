use tempfile::NamedTempFile;

use super::{schema_of, with_outcome};
use crate::transform::Outcome;
use crate::transform::testing::{assert_faults, assert_outcomes, compile, faults, run};

const PARSE: &str = "parse = { format = 'delimited', delimiter = ';', columns = ['a', 'b'] }\n";

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

#[test]
fn each_test_of_a_condition_passes_and_fails() {
    for (test, passing, failing) in [
        ("equals = ['x', 7]", ["0;x", "0;7"], ["0;xx", "0"]),
        ("prefix = ['/api', '/v2']", ["0;/api/a", "0;/v2"], ["0;/a/api", "0"]),
        ("suffix = '.png'", ["0;a.png", "0;.png"], ["0;a.png?", "0"]),
        ("contains = 'bot'", ["0;a bot b", "0;bot"], ["0;Bot", "0"]),
        ("matches = '(?i)^bot'", ["0;Bot", "0;bots"], ["0;a bot", "0"]),
        ("min = 400, max = 499.5", ["0;400", "0;499.5"], ["0;500", "0;x"]),
        ("prefix = 'a', suffix = 'z'", ["0;az", "0;abz"], ["0;a", "0;z"]),
        ("null = false", ["0;", "0;x"], ["0", "1"]),
        ("empty = true", ["0;", "0"], ["0; ", "0;x"]),
    ] {
        let is_dropped = |list, line| {
            run(&format!("{PARSE}filter.{list} = {{ field = 'b', {test} }}"), line) == ["filtered"]
        };
        assert!(passing.iter().all(|line| is_dropped("drop", *line) && !is_dropped("keep", *line)), "{test}");
        assert!(failing.iter().all(|line| is_dropped("keep", *line) && !is_dropped("drop", *line)), "{test}");
    }
}

#[test]
fn a_row_must_meet_every_keep_and_no_drop() {
    let toml = format!(
        "{PARSE}types.a = 'int'
        filter.keep = [{{ field = 'a', min = 2 }}, {{ field = 'b', empty = false }}]
        filter.drop = [{{ field = 'a', equals = 5 }}, {{ field = 'b', equals = 'no' }}]"
    );
    assert_eq!(
        run(&toml, "2;x\n1;x\n2;\n05;x\n2;no"),
        ["2|x", "filtered", "filtered", "filtered", "filtered"]
    );
}

#[test]
fn lookup_joins_a_table_as_people_save_it() {
    let table = file(
        "\u{feff}\r\nID,Full Name,size\r\n1,\"Oslo,\r\nNorway\",10\r\n,,\r\n 2 ,Bergen,x\r\n 2 ,Bergen,x\r\n",
    );
    let toml = |more: &str| {
        format!(
            "{PARSE}types = {{ a = 'int', size = 'int' }}\nlookup = {{ file = {:?}, field = 'a'{more} }}",
            table.path()
        )
    };
    assert_eq!(schema_of(&toml("")), "a:Int b Full_Name size:Int");
    assert_eq!(
        run(&toml(""), "01\n2\n3\n;x"),
        ["1|∅|Oslo,\nNorway|10", "2|∅|Bergen|∅", "3|∅|∅|∅", "∅|x|∅|∅"]
    );
    assert_eq!(run(&toml(", key = 'id', columns = ['size'], default = 0"), "3"), ["3|∅|0"]);
    assert_eq!(run(&toml(", columns = ['size'], drop_unmatched = true"), "1\n3"), ["1|∅|10", "filtered"]);
    std::fs::write(table.path(), "ID, Full Name, size\r1, \" Oslo, Norway\", 10\r2, Bergen , 5\r").unwrap();
    assert_eq!(run(&toml(""), "1\n2"), ["1|∅| Oslo, Norway|10", "2|∅|Bergen|5"]);
}

#[test]
fn route_takes_the_first_case_and_sees_the_lookup() {
    let table = file("north\t1\nsouth, far\t2\n");
    let toml = format!(
        "{PARSE}fields.site = 's'
        lookup = {{ file = {:?}, field = 'a', header = ['name', 'id'], key = 'id', columns = [{{ name = 'area', from = 'name' }}] }}
        [[route]]
        set = 'shelf'
        default = 'other'
        cases = [
            {{ when = [{{ field = 'area', equals = 'north' }}, {{ field = 'b', prefix = '/api' }}], to = 'both' }},
            {{ when = {{ field = 'b', prefix = '/api' }}, to = 'api' }},
        ]",
        table.path()
    );
    assert_eq!(
        run(&toml, "1;/api\n2;/api\n1;/"),
        ["1|/api|s|north|both", "2|/api|s|south, far|api", "1|/|s|north|other"]
    );
    assert_eq!(compile(&toml).default_columns(), [0, 1, 3, 4]);
}

#[test]
fn a_faulty_table_is_refused_by_line() {
    let many: String = (0..100_002).map(|key| format!("{key}\n")).collect();
    for (content, more, fault) in [
        (&b"k,v\n1,x\n\n1,y\n"[..], "", "line 4: the key \"1\" has come before"),
        (b"k,v\n1\n", "", "line 2: there are 1 values, and the header has 2"),
        (b"k,v\n1,\"x\n", "", "line 2: a quote is never closed"),
        (b"k,v\n1,\xff\n", "", "is not UTF-8"),
        (b"", "", "is empty"),
        (b"k;v\n1;x\n", "", "check `delimiter`"),
        (b"k,b\n", "", "lookup.columns.0: there is already a field `b`"),
        (b"k,name\n", ", columns = ['nme']", "the table has no column \"nme\" (did you mean `name`?)"),
        (b"k,v\n", ", key = 'id'", "the table has no column \"id\""),
        (&vec![b'x'; (4 << 20) + 1], "", "over the limit of 4096 KiB"),
        (many.as_bytes(), "", "line 100002: the limit is 100000 rows"),
    ] {
        let table = file(content);
        assert_faults(&[(
            &format!("{PARSE}lookup = {{ file = {:?}, field = 'a'{more} }}", table.path()),
            fault,
        )]);
    }
    let folder = tempfile::tempdir().unwrap();
    assert!(
        faults(&format!("lookup = {{ file = {:?}, field = 'line' }}", folder.path()))
            .contains("not a regular file")
    );
}

#[test]
fn addresses_are_masked_and_anything_else_is_null() {
    assert_outcomes(
        "redact = { field = 'line', method = 'mask_address' }",
        &[
            ("192.0.2.77", "192.0.2.0"),
            ("2001:db8:1:2:3::4", "2001:db8:1::"),
            ("::ffff:192.0.2.77", "192.0.2.0"),
            ("192.0.2.77:8080,[2001:db8::1]:443", "192.0.2.0, 2001:db8::"),
            ("77.2.0.192.example.com", "∅"),
            ("192.0.2.77, unknown", "∅"),
        ],
    );
    let toml = "redact = { field = 'line', method = 'mask_address', ipv4_bits = 32, ipv6_bits = 0 }";
    assert_outcomes(toml, &[("192.0.2.77", "192.0.2.77"), ("2001:db8::1", "::")]);
}

#[test]
fn query_parameters_are_dropped() {
    assert_outcomes(
        "redact = { field = 'line', method = 'drop_query' }",
        &[("/a?b=1", "/a"), ("/a#b", "/a"), ("/a", "/a")],
    );
    assert_outcomes(
        "redact = { field = 'line', method = 'drop_query', parameters = ['Token', 'key'] }",
        &[
            ("/a?token=s&page=2&KEY=s", "/a?page=2"),
            ("/a?token=s&key", "/a"),
            ("/a?x=1&t%6Fken=s&tokens=2", "/a?x=1&tokens=2"),
            ("token=s&x=1", "x=1"),
            ("/a?token=s?s&x=1", "/a?x=1"),
            ("/a?next=/b?token=s", "/a?next=/b"),
            ("/a?key=s#token=s&x=1", "/a#x=1"),
        ],
    );
}

#[test]
fn a_hash_is_keyed_and_is_a_string() {
    // RFC 4231, test case 1.
    let key = file([&[0x0b; 20][..], b"\r\n"].concat());
    let toml = format!(
        "{PARSE}types.b = 'int'\nredact = {{ field = ['a', 'b'], method = 'hash', key_file = {:?} }}",
        key.path()
    );
    assert_eq!(run(&toml, "Hi There"), ["b0344c61d8db38535ca8afceaf0bf12b|∅"]);
    assert_eq!(schema_of(&toml), "a b");
    let row = run(&toml, "7;007").remove(0);
    assert_eq!((row.len(), &row[..32]), (65, &row[33..]));

    std::fs::write(&key, "hunter2\n").unwrap();
    assert!(faults(&toml).contains("at least 16 bytes") && !faults(&toml).contains("hunter2"));
}

#[test]
fn nothing_else_shows_what_redact_hides() {
    let toml = r"parse = { format = 'delimited', delimiter = ';', columns = ['a', 'b'], min_columns = 2 }
        redact = [{ field = 'a', method = 'replace', pattern = '\d{4}' }, { field = 'b', method = 'remove' }]";
    assert_eq!(run(toml, "pin 1234 or 5678;secret\nnone;"), ["pin *** or ***|∅", "none|∅"]);
    assert_eq!(compile(toml).schema().find("line"), None);
    with_outcome(toml, "pin 1234", |outcome| {
        assert!(matches!(outcome, Outcome::Rejected(rejected) if !rejected.is_whole));
        assert!(!format!("{outcome:?}").contains("1234"));
    });
}

#[test]
fn a_rule_that_cannot_work_is_refused() {
    assert_faults(&[
        ("filter.drop = { field = 'line' }", "filter.drop: give a test"),
        ("filter.keep = [{ field = 'line', matches = '(' }]", "filter.keep.0.matches: regex parse error"),
        ("filter.keep = { field = 'line', min = 2, max = 1 }", "filter.keep.min: no number"),
        ("filter.keep = { field = 'line', equal = 2 }", "unknown field `equal`"),
        ("filter.drop = { field = 'host', equals = 'a' }", "`host` is built in"),
        ("route = { set = 'line', cases = [] }", "route.set: `line` is a built-in field"),
        (
            "route = { set = 'x', cases = [{ when = { field = 'x', null = true }, to = 1 }] }",
            "route.cases.0.when.field: no field",
        ),
        ("lookup = { file = 'no-such.csv', field = 'line' }", "lookup.file: cannot read \"no-such.csv\""),
        ("redact = { field = 'lien', method = 'remove' }", "redact.field: no field is named `lien`"),
        ("redact = { field = [], method = 'remove' }", "name the field"),
        ("redact = { field = 'line', method = 'hash' }", "needs a secret key"),
        ("redact = { field = 'line', method = 'replace' }", "needs a `pattern`"),
        (
            "redact = { field = 'line', method = 'remove', with = 'x' }",
            "redact.with: this method takes no `with`",
        ),
        ("redact = { field = 'line', method = 'mask_address', ipv4_bits = 33 }", "the address has 32 bits"),
    ]);
}
