//! `logferry ddl`.

use anyhow::Result;
use serde::Serialize;

use super::arguments::{Common, Fields};
use super::terminal::{say_document, say_json};
use crate::config::agent::LogLevel;
use crate::pipeline::plan::Plan;
use crate::{hive, refuse};

const EXAMPLES: &str = "\
Examples:
  logferry ddl --pipeline access > access.sql && beeline -f access.sql

Exit status:
  0  the statements were printed
  2  bad configuration, or no pipeline has a warehouse";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    fields: Fields,
}

#[derive(Serialize)]
struct Definition {
    pipeline: String,
    table: String,
    sql: String,
}

pub fn run(common: &Common, options: &Options) -> Result<u8> {
    let setup = common.set_up(options.fields.added_to(common.overrides()), LogLevel::Warn)?;
    let tables: Vec<_> = setup.chosen.iter().filter_map(define).collect();
    if tables.is_empty() {
        refuse!("a table needs files, and there is no `[pipeline.warehouse]`");
    }
    if common.json {
        say_json(&serde_json::json!({ "tables": tables }));
    } else {
        let statements: Vec<_> = tables.into_iter().map(|table| table.sql).collect();
        say_document(&statements.join("\n"));
    }
    Ok(0)
}

fn define(plan: &Plan) -> Option<Definition> {
    let (warehouse, hive) = (plan.warehouse.as_ref()?, plan.config.settings.hive.as_ref());
    let own_name = || format!("default.{}", plan.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    let table = hive.map_or_else(own_name, |hive| hive.table.clone());
    let mut sql = hive::ddl(&table, &warehouse.layout, &warehouse.store.url(""));
    if hive.is_none() && !warehouse.layout.partition_keys.is_empty() {
        sql.insert_str(0, "-- Without [pipeline.hive], logferry registers no partitions in this table.\n");
    }
    Some(Definition { pipeline: plan.name.clone(), table, sql })
}
