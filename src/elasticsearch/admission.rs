//! What happens before the first write to an index: it is known to be a plain index, and if it is
//! new it will get typed mappings, the user's or ours.
//!
//! An id is unique within one index only. Behind a data stream or an alias, a row that is sent again
//! after a rollover would be stored twice, so these are refused.

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use elasticsearch::http::Method;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::Verdict;
use super::cluster::{Cluster, Reply, Request};
use super::reply::{self, Outcome};
use super::templates::{IndexTemplate, Templates};
use crate::error::{Refusal, is_refusal};
use crate::refuse;

/// An index can be deleted, and its name given to an alias.
const TRUSTED_FOR: Duration = Duration::from_secs(600);
/// No mapping takes either field. An index's final pipeline would remove the first.
const UNPARSABLE: &str = r#"{"_id":"logferry-probe","":0}"#;

pub(super) struct Admission {
    /// `None` where the user has turned it off.
    template: Option<IndexTemplate>,
    admitted: Mutex<HashMap<Arc<str>, Instant>>,
    untyped_warning: Once,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Plain,
    Absent,
    /// The account may not look.
    Unknown,
}

impl Admission {
    pub fn new(template: Option<IndexTemplate>) -> Self {
        Self { template, admitted: Mutex::default(), untyped_warning: Once::new() }
    }

    /// Returns the indices that may not be written to now, each with the verdict for its documents.
    pub async fn admit<'a>(
        &self,
        cluster: &Cluster,
        indices: impl IntoIterator<Item = &'a Arc<str>>,
    ) -> HashMap<&'a Arc<str>, Verdict> {
        self.admitted.lock().retain(|_, since| since.elapsed() < TRUSTED_FOR);
        let mut barred = HashMap::new();
        let mut failure = None;
        for index in indices {
            if self.admitted.lock().contains_key(index) {
                continue;
            }
            if failure.is_none() {
                match self.prepare(cluster, index).await {
                    Ok(()) => _ = self.admitted.lock().insert(index.clone(), Instant::now()),
                    Err(error) if is_refusal(&error) => {
                        barred.insert(index, Verdict::IndexHeld(format!("{error:#}").into()));
                    }
                    Err(error) => {
                        failure = Some(Verdict::Failed(format!("preparing index {index}: {error:#}").into()));
                    }
                }
            }
            barred.extend(failure.clone().map(|verdict| (index, verdict)));
        }
        barred
    }

    async fn prepare(&self, cluster: &Cluster, index: &str) -> Result<()> {
        let presence = presence(cluster, index).await?;
        if presence == Presence::Plain {
            return Ok(());
        }
        let templates = Templates::fetch(cluster).await?;
        if let (Presence::Absent, Some(templates)) = (presence, &templates) {
            templates.refuse_data_stream(index)?;
        }
        let is_typed = match (&self.template, &templates) {
            (Some(template), Some(templates)) => template.apply(cluster, templates, index).await?,
            (template, _) => template.is_none(),
        };
        if !is_typed {
            self.untyped_warning.call_once(|| {
                tracing::warn!(
                    index,
                    "no index template was installed, so the cluster's own mappings apply; give the account \
                     `manage_index_templates`, or set `install_template = false`"
                );
            });
        }
        if presence == Presence::Unknown || templates.is_none() {
            probe(cluster, index).await?;
        }
        Ok(())
    }
}

/// Refuses a name that stands for other indices.
pub(super) async fn presence(cluster: &Cluster, index: &str) -> Result<Presence> {
    let reply = cluster.send(&look_up(index)).await?;
    if reply.is_denied() {
        return Ok(Presence::Unknown);
    }
    let concrete = concrete_indices(&reply)?;
    match concrete.iter().find(|name| *name != index) {
        Some(other) => Err(rolls_over(index, other)),
        None if concrete.is_empty() => Ok(Presence::Absent),
        None => Ok(Presence::Plain),
    }
}

pub(super) fn look_up(index: &str) -> Request {
    Request::new(Method::Get, &[index, "_settings", "index.uuid"])
}

/// The indices in a reply to [`look_up`].
pub(super) fn concrete_indices(reply: &Reply) -> Result<Vec<String>> {
    if reply.status == 404 {
        return Ok(Vec::new());
    }
    let listing: Map<String, Value> = reply.parse("view_index_metadata")?;
    Ok(listing.into_iter().filter(|(_, index)| index["settings"].is_object()).map(|(name, _)| name).collect())
}

/// Asks whether `index` takes writes and where they go, with no more than the privilege to write: the document is
/// one that every index refuses, and the refusal names the index. Like any write, it creates the index.
pub(super) async fn probe(cluster: &Cluster, index: &str) -> Result<Outcome> {
    let action = json!({"create": {"_index": index, "_id": "logferry-probe"}});
    let request = Request::bulk(format!("{action}\n{UNPARSABLE}\n"))
        .with("pipeline", "_none")
        .with("timeout", cluster.shard_wait());
    let reply = cluster.send(&request).await?;
    let items = reply::items(reply.success("create_doc")?, 1).context(reply.node.clone())?;
    match (items[0].index, items[0].outcome()) {
        (Some(other), _) if other != index => Err(rolls_over(index, other)),
        (_, Outcome::BadIndex) => refuse!("index {index}: {}", items[0]),
        (_, Outcome::Busy) => bail!("{}: {}", reply.node, items[0]),
        (_, outcome) => Ok(outcome),
    }
}

fn rolls_over(index: &str, concrete: &str) -> anyhow::Error {
    let kind = if concrete.starts_with(".ds-") { "a data stream" } else { "an alias" };
    Refusal(format!(
        "{index} is {kind} for {}: ids are unique within one index only, so a rollover could double rows; \
         write to dated indices, as in \"name-{{time:%Y.%m.%d}}\"",
        reply::printable(concrete)
    ))
    .into()
}
