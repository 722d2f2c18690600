//! The metastore's calls about one table, in the forms that every version from 0.13 to 4.x takes.
//!
//! Creating what exists is no error, and a missing object is `None`.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::endpoint::Endpoint;
use super::objects::{self, Registration, Table, TableName};
use super::session::Session;
use super::thrift::{self, Struct, Value};

/// The metastore answered, with an exception.
#[derive(Debug, thiserror::Error)]
#[error("the metastore answered {method} with: {message}{}", remedy(.message))]
pub struct Declined {
    method: &'static str,
    message: String,
    is_unknown_method: bool,
}

fn remedy(message: &str) -> &'static str {
    if message.contains("not allowed to impersonate") || message.contains("Unauthorized connection for super")
    {
        "; let the metastore's user act for others, with hadoop.proxyuser.* in the NameNode's core-site.xml"
    } else if ["AccessControlException", "Permission denied", "not permitted"]
        .iter()
        .any(|s| message.contains(s))
    {
        "; grant that to logferry's user, or have an administrator run the output of `logferry ddl`"
    } else {
        ""
    }
}

pub struct Calls {
    session: Session,
    name: TableName,
    /// `get_table_req` came with 2.3, and `get_table` went after 4.0.0.
    lacks_get_table_req: AtomicBool,
}

impl Calls {
    pub fn new(endpoint: Endpoint, name: TableName) -> Self {
        Self { session: Session::new(endpoint), name, lacks_get_table_req: AtomicBool::new(false) }
    }

    pub fn name(&self) -> &TableName {
        &self.name
    }

    pub fn user(&self) -> &str {
        &self.session.endpoint.user
    }

    pub fn get_table(&self) -> Result<Option<Table>> {
        let is_old = self.lacks_get_table_req.load(Ordering::Relaxed);
        match self.get_table_as(is_old) {
            Err(error) if error.downcast_ref().is_some_and(|reply: &Declined| reply.is_unknown_method) => {
                self.lacks_get_table_req.store(!is_old, Ordering::Relaxed);
                self.get_table_as(!is_old)
            }
            other => other,
        }
    }

    fn get_table_as(&self, is_old: bool) -> Result<Option<Table>> {
        if is_old {
            return Ok(self.call("get_table", self.named(), Some(2))?.map(Table));
        }
        // Claimed only so that such a table is shown to us, and can be refused by name.
        const INSERT_ONLY_TABLES: i32 = 2;
        let request = self.named().with(3, Struct::default().with(1, Value::list([INSERT_ONLY_TABLES])));
        let result = self.call("get_table_req", Struct::default().with(1, request), Some(2))?;
        Ok(result.map(|result| Table(result.child(1).clone())))
    }

    /// Asks first, since a user who may not create databases is denied even one that exists.
    pub fn ensure_database(&self) -> Result<()> {
        let name = self.name.database.as_str();
        if self.call("get_database", Struct::default().with(1, name), Some(1))?.is_none() {
            let database = objects::database(name, self.user());
            self.call("create_database", Struct::default().with(1, database), Some(1))?;
        }
        Ok(())
    }

    /// Returns whether this call made it.
    pub fn create_table(&self, table: Table) -> Result<bool> {
        Ok(self.call("create_table", Struct::default().with(1, table.0), Some(1))?.is_some())
    }

    pub fn alter_table(&self, table: Table) -> Result<()> {
        self.call("alter_table", self.named().with(3, table.0), None).map(drop)
    }

    pub fn get_partition(&self, values: &[String]) -> Result<Option<Registration>> {
        let arguments = self.named().with(3, Value::list(values.iter().map(String::as_str)));
        Ok(self.call("get_partition", arguments, Some(2))?.map(Registration))
    }

    pub fn get_partition_names(&self) -> Result<Vec<String>> {
        Ok(self.reply("get_partition_names", self.named(), None)?.unwrap_or_default().texts(0))
    }

    pub fn get_partitions_by_names(&self, names: &[String]) -> Result<Vec<Registration>> {
        let arguments = self.named().with(3, Value::list(names.iter().map(String::as_str)));
        let reply = self.reply("get_partitions_by_names", arguments, None)?.unwrap_or_default();
        Ok(reply.children(0).cloned().map(Registration).collect())
    }

    /// Returns whether this call made it.
    pub fn add_partition(&self, partition: Registration) -> Result<bool> {
        Ok(self.call("add_partition", Struct::default().with(1, partition.0), Some(2))?.is_some())
    }

    pub fn alter_partition(&self, partition: Registration) -> Result<()> {
        self.call("alter_partition", self.named().with(3, partition.0), None).map(drop)
    }

    fn named(&self) -> Struct {
        Struct::default().with(1, self.name.database.as_str()).with(2, self.name.table.as_str())
    }

    fn call(&self, method: &'static str, arguments: Struct, expected: Option<i16>) -> Result<Option<Struct>> {
        Ok(self.reply(method, arguments, expected)?.map(|reply| reply.child(0).clone()))
    }

    /// A reply holds its result as field 0, or one exception. The one in field `expected` gives `None`.
    fn reply(
        &self,
        method: &'static str,
        arguments: Struct,
        expected: Option<i16>,
    ) -> Result<Option<Struct>> {
        const UNKNOWN_METHOD: i32 = 1;
        let thrift::Message { kind, body, .. } = self.session.call(method, &arguments)?;
        let (message, is_unknown_method) = match body.0.keys().next().copied() {
            _ if kind == thrift::EXCEPTION => (body.text(1), body.int(2) == UNKNOWN_METHOD),
            None | Some(0) => return Ok(Some(body)),
            id if id == expected => return Ok(None),
            Some(id) => (body.child(id).text(1), false),
        };
        Err(Declined { method, message: summary(&message), is_unknown_method }.into())
    }
}

/// A server's message as one short line, less its stack trace and control characters.
pub fn summary(message: &str) -> String {
    let before_trace = message.split("\n\tat ").next().unwrap_or_default();
    before_trace.trim().chars().take(600).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
