//! `json`, which must also take each object that `serde_json` takes, and find the same string in it.
#![no_main]

use std::sync::{Arc, LazyLock};

use libfuzzer_sys::fuzz_target;
use logferry_fuzz::record::Record;
use logferry_fuzz::row::Value;
use logferry_fuzz::testing::{assert_invariants, compile, stream};
use logferry_fuzz::transform::{Mode, Outcome, Transform};

static TRANSFORM: LazyLock<Arc<Transform>> = LazyLock::new(|| {
    compile("parse = { format = 'json', columns = ['a', 'a.b', 'c.0', 'c.1.d'] }\ntypes.c_0 = 'float'")
});

fuzz_target!(|bytes: &[u8]| {
    assert_invariants(&TRANSFORM, bytes);
    let Ok(serde_json::Value::Object(object)) = serde_json::from_slice(bytes) else { return };
    let mut rows = TRANSFORM.rows(&stream(), Mode::Parsed);
    let outcome = rows.apply(Record { bytes, ..Record::default() });
    let Outcome::Row(row) = outcome else { panic!("{outcome:?}") };
    if let Some(expected) = object.get("a").and_then(|value| value.as_str()) {
        assert_eq!(row.get(0), Value::Text(expected));
    }
});
