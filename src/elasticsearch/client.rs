//! The [`Search`] of a real cluster. Making one does no I/O.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use elasticsearch::http::Method;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::admission::{Admission, Presence, presence};
use super::cluster::{Cluster, Request};
use super::index_name::IndexNames;
use super::reply::printable;
use super::templates::{IndexTemplate, Templates};
use super::throttle::Throttle;
use super::{Batch, Delivery, Documents, Search, audit, bulk, mapping};
use crate::config::elasticsearch::ElasticsearchSettings;
use crate::config::problem::Problems;
use crate::position::Origin;
use crate::{refuse, retry, runtime};

const MOST_CONCURRENCY: usize = 32;

pub struct Client {
    pub(super) cluster: Cluster,
    pub(super) admission: Admission,
    pub(super) throttle: Mutex<Throttle>,
    pub(super) ingest_pipeline: Option<String>,
    pub(super) compress: bool,
    names: IndexNames,
    replaces_rows: bool,
}

impl Client {
    pub fn new(
        settings: &ElasticsearchSettings,
        documents: &Documents,
        problems: &mut Problems,
    ) -> Option<Self> {
        let known_problems = problems.0.len();
        let cluster = Cluster::new(settings, problems);
        if !(1..=MOST_CONCURRENCY).contains(&settings.concurrency) {
            problems.add("elasticsearch.concurrency", format!("must be from 1 to {MOST_CONCURRENCY}"));
        }
        if settings.ingest_pipeline.as_deref() == Some("") {
            problems.add("elasticsearch.ingest_pipeline", "is empty");
        }
        let template =
            || IndexTemplate::new(documents.names.pattern(), mapping::mappings(&documents.properties));
        (problems.0.len() == known_problems).then(|| Self {
            cluster,
            admission: Admission::new(settings.install_template.then(template)),
            throttle: Mutex::new(Throttle::new(settings.concurrency)),
            ingest_pipeline: settings.ingest_pipeline.clone(),
            compress: settings.compress,
            names: documents.names.clone(),
            replaces_rows: documents.replaces_rows(),
        })
    }

    fn describe_server(&self) -> Result<String> {
        let reply = self.cluster.call(&Request::new(Method::Get, &[]))?;
        if reply.is_denied() {
            return Ok(reply.node.to_string());
        }
        let version = &reply.parse::<Value>("monitor")?["version"];
        let product = if version["distribution"] == "opensearch" { "OpenSearch" } else { "Elasticsearch" };
        let number =
            version["number"].as_str().with_context(|| format!("{} is no search server", reply.node))?;
        Ok(format!("{product} {} at {}", printable(number), reply.node))
    }

    /// The server checks a write's privilege first and its ingest pipeline next, before it creates
    /// anything. So a write through a pipeline that does not exist tests the one and stops at the other.
    fn check_write(&self, index: &str) -> Result<()> {
        let absent = format!("logferry-check-{:016x}", fastrand::u64(..));
        let (action, privilege) =
            if self.replaces_rows { ("_doc", "index") } else { ("_create", "create_doc") };
        let request = Request::new(Method::Put, &[index, action, &absent]).with("pipeline", &absent);
        let reply = self.cluster.call(&request.json(&json!({})))?;
        let reason = reply.fault().and_then(|fault| fault.reason).unwrap_or_default();
        if reply.status != 403 && (reason.contains(&absent) || reason.contains("no ingest nodes")) {
            return Ok(());
        }
        Err(reply.error(privilege))
    }

    fn check_ingest_pipeline(&self, name: &str) -> Result<()> {
        let reply = self.cluster.call(&Request::new(Method::Get, &["_ingest", "pipeline", name]))?;
        match reply.status {
            404 => refuse!("the ingest pipeline `{name}` does not exist"),
            // Using a pipeline takes no privilege to read it.
            403 => Ok(()),
            _ => reply.success("read_pipeline").map(drop),
        }
    }

    async fn check_plain(&self, index: &str) -> Result<()> {
        if presence(&self.cluster, index).await? == Presence::Absent
            && let Some(templates) = Templates::fetch(&self.cluster).await?
        {
            templates.refuse_data_stream(index)?;
        }
        Ok(())
    }
}

impl Search for Client {
    fn batch_bytes(&self) -> usize {
        self.throttle.lock().batch_bytes()
    }

    fn deliver(&self, batch: &mut Batch) -> Delivery {
        batch.lend(|batch, body| bulk::deliver(self, batch, body))
    }

    fn check(&self) -> Result<String> {
        let server = self.describe_server()?;
        let index = self.names.sample();
        self.check_write(&index).with_context(|| format!("trying a write to index {index}"))?;
        runtime::call(self.cluster.timeout() * 3, self.check_plain(&index))?;
        self.ingest_pipeline.iter().try_for_each(|name| self.check_ingest_pipeline(name))?;
        Ok(format!("{server}: may write to {index}"))
    }

    fn existing_indices(&self, indices: &[Arc<str>]) -> Result<HashSet<Arc<str>>> {
        let mut existing = HashSet::new();
        for index in indices {
            if audit::index_exists(&self.cluster, index)
                .with_context(|| format!("looking for index {index}"))?
            {
                existing.insert(index.clone());
            }
        }
        Ok(existing)
    }

    fn missing(&self, documents: &[(Arc<str>, String)]) -> Result<Vec<usize>> {
        retry::briefly(|| audit::missing(&self.cluster, documents)).context("looking for documents")
    }

    fn delete(
        &self,
        origin: Origin,
        ids: Option<&[String]>,
        during: Option<Range<Timestamp>>,
    ) -> Result<u64> {
        let pattern = self.names.pattern();
        audit::delete(&self.cluster, &pattern, origin, ids, during)
            .with_context(|| format!("deleting documents from {pattern}"))
    }
}
