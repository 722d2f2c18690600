//! The metastore's objects by name: the only module that knows their field ids.
//!
//! Each wraps the fields that the server sent, so what logferry does not know survives a change.

use std::fmt;

use super::thrift::{Properties, Struct, Value};
use crate::warehouse::layout::Column;

/// Both halves are in lower case, as the metastore keeps them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    pub fn split(name: &str) -> Self {
        let (database, table) = name.split_once('.').unwrap_or(("default", name));
        Self { database: database.to_lowercase(), table: table.to_lowercase() }
    }

    pub fn parse(name: &str) -> Result<Self, String> {
        let is_valid = |half: &str| {
            (1..=128).contains(&half.len()) && half.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        Some(Self::split(name)).filter(|name| is_valid(&name.database) && is_valid(&name.table)).ok_or_else(
            || format!("{name:?} is not DATABASE.TABLE, each of 1 to 128 letters, digits and underscores"),
        )
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.database, self.table)
    }
}

/// The Java classes that read and write a table's files.
#[derive(Clone, Copy, Debug)]
pub struct Classes {
    pub serde: &'static str,
    pub input: &'static str,
    pub output: &'static str,
}

/// A `StorageDescriptor`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Storage(Struct);

impl Storage {
    const COLUMNS: i16 = 1;
    const LOCATION: i16 = 2;
    const INPUT: i16 = 3;
    const OUTPUT: i16 = 4;
    const BUCKETS: i16 = 6;
    const SERDE: i16 = 7;
    const BUCKET_COLUMNS: i16 = 8;
    const SORT_COLUMNS: i16 = 9;
    const PROPERTIES: i16 = 10;
    const LIST_BUCKETED: i16 = 12;

    pub fn new(columns: &[Column], location: &str, classes: Classes, serde_properties: &Properties) -> Self {
        Self(
            Struct::default()
                .with(Self::COLUMNS, Value::list(columns.iter().map(encode_column)))
                .with(Self::LOCATION, location)
                .with(Self::INPUT, classes.input)
                .with(Self::OUTPUT, classes.output)
                .with(Self::BUCKETS, -1)
                .with(Self::SERDE, Struct::default().with(2, classes.serde).with(3, serde_properties))
                .with(Self::BUCKET_COLUMNS, Value::list::<&str>([]))
                .with(Self::SORT_COLUMNS, Value::list::<Struct>([]))
                .with(Self::PROPERTIES, &Properties::new()),
        )
    }

    pub fn columns(&self) -> Vec<Column> {
        self.0.children(Self::COLUMNS).map(decode_column).collect()
    }

    pub fn location(&self) -> String {
        self.0.text(Self::LOCATION)
    }

    pub fn input_format(&self) -> String {
        self.0.text(Self::INPUT)
    }

    pub fn serde(&self) -> String {
        self.0.child(Self::SERDE).text(2)
    }

    pub fn serde_properties(&self) -> Properties {
        self.0.child(Self::SERDE).properties(3)
    }

    pub fn is_bucketed(&self) -> bool {
        !self.0.items(Self::BUCKET_COLUMNS).is_empty() || self.0.int(Self::LIST_BUCKETED) != 0
    }

    pub fn at(self, location: &str) -> Self {
        Self(self.0.with(Self::LOCATION, location))
    }

    pub fn appending(self, columns: &[Column]) -> Self {
        let all =
            Value::list(self.0.children(Self::COLUMNS).cloned().chain(columns.iter().map(encode_column)));
        Self(self.0.with(Self::COLUMNS, all))
    }
}

fn encode_column(column: &Column) -> Struct {
    Struct::default().with(1, column.name.to_lowercase().as_str()).with(2, column.hive_type.as_str())
}

fn decode_column(fields: &Struct) -> Column {
    Column { name: fields.text(1), hive_type: fields.text(2).to_lowercase() }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table(pub Struct);

impl Table {
    const NAME: i16 = 1;
    const DATABASE: i16 = 2;
    const OWNER: i16 = 3;
    const STORAGE: i16 = 7;
    const KEYS: i16 = 8;
    const PROPERTIES: i16 = 9;
    const KIND: i16 = 12;

    pub fn external(name: &TableName, owner: &str, storage: Storage, keys: &[Column]) -> Self {
        // Without this property the metastore makes a managed table, whose DROP deletes the files.
        let external = Properties::from([("EXTERNAL".to_owned(), "TRUE".to_owned())]);
        Self(
            Struct::default()
                .with(Self::NAME, name.table.as_str())
                .with(Self::DATABASE, name.database.as_str())
                .with(Self::OWNER, owner)
                .with(Self::STORAGE, storage.0)
                .with(Self::KEYS, Value::list(keys.iter().map(encode_column)))
                .with(Self::PROPERTIES, &external)
                .with(Self::KIND, "EXTERNAL_TABLE"),
        )
    }

    pub fn storage(&self) -> Storage {
        Storage(self.0.child(Self::STORAGE).clone())
    }

    pub fn keys(&self) -> Vec<Column> {
        self.0.children(Self::KEYS).map(decode_column).collect()
    }

    pub fn properties(&self) -> Properties {
        self.0.properties(Self::PROPERTIES)
    }

    pub fn is_view(&self) -> bool {
        self.0.text(Self::KIND).ends_with("_VIEW")
    }

    pub fn with_storage(self, storage: Storage) -> Self {
        Self(self.0.with(Self::STORAGE, storage.0))
    }

    pub fn with_properties(self, properties: &Properties) -> Self {
        Self(self.0.with(Self::PROPERTIES, properties))
    }
}

/// A `Partition` as the metastore holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registration(pub Struct);

impl Registration {
    const VALUES: i16 = 1;
    const DATABASE: i16 = 2;
    const TABLE: i16 = 3;
    const STORAGE: i16 = 6;
    const PROPERTIES: i16 = 7;

    pub fn new(name: &TableName, values: &[String], storage: Storage) -> Self {
        let identity = Struct::default()
            .with(Self::VALUES, Value::list(values.iter().map(String::as_str)))
            .with(Self::DATABASE, name.database.as_str())
            .with(Self::TABLE, name.table.as_str());
        Self(identity).with(storage, &Properties::new())
    }

    pub fn values(&self) -> Vec<String> {
        self.0.texts(Self::VALUES)
    }

    pub fn storage(&self) -> Storage {
        Storage(self.0.child(Self::STORAGE).clone())
    }

    pub fn properties(&self) -> Properties {
        self.0.properties(Self::PROPERTIES)
    }

    pub fn with(self, storage: Storage, properties: &Properties) -> Self {
        Self(self.0.with(Self::STORAGE, storage.0).with(Self::PROPERTIES, properties))
    }
}

/// A `Database` in the metastore's default place, owned by a user.
pub fn database(name: &str, owner: &str) -> Struct {
    const USER: i32 = 1;
    Struct::default().with(1, name).with(4, &Properties::new()).with(6, owner).with(7, USER)
}
