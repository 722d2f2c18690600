//! Tries each output as shipping would, and leaves nothing behind.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::config::hive::HiveSettings;
use crate::config::problem::Problems;
use crate::hive::{self, Metastore};
use crate::pipeline::export;
use crate::pipeline::plan::{Plan, WarehousePlan};
use crate::pipeline::shipper::HIVE;
use crate::source::progress::Output;
use crate::warehouse::store::{self, Store};

#[derive(Serialize)]
pub struct Trial {
    pub pipeline: String,
    pub output: &'static str,
    pub target: String,
    pub ok: bool,
    /// What was found, or the error.
    pub detail: String,
}

/// All at once, so that several servers that are down cost one wait.
pub fn try_all(plans: &[Plan]) -> Vec<Trial> {
    type Attempt<'a> = Box<dyn FnOnce() -> Result<String> + Send + 'a>;
    let mut attempts = Vec::<(&Plan, &'static str, String, Attempt)>::new();
    for plan in plans {
        if let Some(warehouse) = &plan.warehouse {
            let output = Output::Warehouse;
            attempts.push((plan, output.name(), plan.target(output), Box::new(|| try_store(warehouse))));
            if let Some((metastore, hive)) =
                warehouse.metastore.as_ref().zip(plan.config.settings.hive.as_ref())
            {
                attempts.push((
                    plan,
                    HIVE,
                    hive.table.clone(),
                    Box::new(|| try_table(&**metastore, warehouse)),
                ));
            }
        }
        if let Some(hive) = &plan.config.settings.source.hive {
            attempts.push((plan, HIVE, hive.table.clone(), Box::new(|| try_export(plan, hive))));
        }
        if let Some(search) = &plan.search {
            let output = Output::Elasticsearch;
            attempts.push((plan, output.name(), plan.target(output), Box::new(|| search.client.check())));
        }
    }
    let trial = |(plan, output, target, attempt): (&Plan, _, _, Attempt)| {
        let outcome = attempt();
        let (ok, detail) = (outcome.is_ok(), outcome.unwrap_or_else(|error| format!("{error:#}")));
        Trial { pipeline: plan.name.clone(), output, target, ok, detail }
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            attempts.into_iter().map(|attempt| scope.spawn(move || trial(attempt))).collect();
        let join = |thread: std::thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(join).collect()
    })
}

/// Publishes a file that Hive does not see, and deletes it.
fn try_store(plan: &WarehousePlan) -> Result<String> {
    let store = nearest_folder(plan)?;
    let owner = format!("logferry-check-{:08x}", fastrand::u32(..));
    let name = format!(".{owner}");
    let published = store.create("", &owner).and_then(|mut upload| {
        upload.write("logferry check\n".into())?;
        upload.publish(&name)
    });
    let removed = store.fence("", &owner, &|_| false).and_then(|_| store.delete(&name));
    published?;
    removed.with_context(|| format!("cannot delete the trial file {}", store.url(&name)))?;
    Ok(if store.url("") == plan.store.url("") {
        "may write there".to_owned()
    } else {
        format!("does not exist yet; may write in {}", store.url(""))
    })
}

/// The warehouse's folder or the nearest one above it that exists, since writing would make the rest.
fn nearest_folder(WarehousePlan { store, settings, .. }: &WarehousePlan) -> Result<Arc<dyn Store>> {
    let mut store = store.clone();
    store.list("", &|_| false)?;
    // An object store has no folders, and an account's rights there may end at the prefix.
    while let url = store.url("")
        && (url.starts_with("file:") || url.starts_with("hdfs:"))
        && let Some((above, name)) = url.rsplit_once('/').filter(|(_, name)| !name.is_empty())
    {
        let above = store::open(&format!("{above}/"), &settings.hdfs, &settings.s3)?;
        if !above.list("", &|entry| entry == name).is_ok_and(|entries| entries.is_empty()) {
            break;
        }
        store = above;
    }
    Ok(store)
}

/// Only the table can tell whether the pipeline names fields that exist.
fn try_export(plan: &Plan, settings: &HiveSettings) -> Result<String> {
    let mut problems = Problems::default();
    let table =
        hive::Client::new(settings, &mut problems).context("`source.hive` is faulty")?.read_table()?;
    export::bind(plan, &table, &mut problems);
    let faults: Vec<_> = problems.0.iter().map(|fault| format!("{}: {}", fault.key, fault.message)).collect();
    anyhow::ensure!(faults.is_empty(), "{}", faults.join("; "));
    Ok(format!("has the fields that the pipeline names, and lies at {}", table.location))
}

fn try_table(metastore: &dyn Metastore, plan: &WarehousePlan) -> Result<String> {
    Ok(match metastore.describe(&plan.layout, &plan.store.url(""))? {
        None => "does not exist yet; the first rows will create it".to_owned(),
        Some(layout) if layout == plan.layout => "exists, with the configured layout".to_owned(),
        Some(layout) => {
            let names: Vec<_> = layout.columns.iter().map(|column| column.name.as_str()).collect();
            format!("exists, and files will follow its own layout ({})", names.join(", "))
        }
    })
}
