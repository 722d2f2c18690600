//! Questions about what the cluster holds, and deletion. An answer that is partial is an error:
//! it is never taken to mean that a document or an index is gone.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use elasticsearch::http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::admission::{concrete_indices, look_up};
use super::cluster::{Cluster, Request};
use super::mapping::{ORIGIN_HASH, TIMESTAMP};
use super::reply::{self, Fault};
use crate::position::Origin;

/// Documents in one request: well within the default limits on results and on terms.
const PAGE: usize = 5000;

pub(super) fn index_exists(cluster: &Cluster, index: &str) -> Result<bool> {
    let reply = cluster.call(&look_up(index))?;
    if !reply.is_denied() {
        return Ok(!concrete_indices(&reply)?.is_empty());
    }
    // An account that may only write can still tell: deleting an id that nothing has creates no index.
    let id = format!("logferry-probe-{:032x}", fastrand::u128(..));
    let reply = cluster.call(&Request::bulk(deletion(index, &id)).with("timeout", cluster.shard_wait()))?;
    let items = reply::items(reply.success("view_index_metadata")?, 1)?;
    match items[0].error.as_ref().map(|fault| &*fault.kind) {
        Some("index_not_found_exception") => Ok(false),
        Some("index_closed_exception") => Ok(true),
        Some("cluster_block_exception") if items[0].status != 503 => Ok(true),
        None if items[0].status == 404 => Ok(true),
        _ => bail!("{}; the account needs the `view_index_metadata` privilege", items[0]),
    }
}

pub(super) fn missing(cluster: &Cluster, documents: &[(Arc<str>, String)]) -> Result<Vec<usize>> {
    #[derive(Deserialize)]
    struct Found<'a> {
        found: Option<bool>,
        #[serde(borrow)]
        error: Option<Fault<'a>>,
    }
    #[derive(Deserialize)]
    struct Listing<'a> {
        #[serde(borrow)]
        docs: Vec<Found<'a>>,
    }
    let mut missing = Vec::new();
    for (page, wanted) in documents.chunks(PAGE).enumerate() {
        let docs: Vec<_> = wanted.iter().map(|(index, id)| json!({"_index": index, "_id": id})).collect();
        let request = Request::new(Method::Post, &["_mget"])
            .with("_source", "false")
            .with("filter_path", "docs.found,docs.error.type,docs.error.reason");
        let reply = cluster.call(&request.json(&json!({"docs": docs})))?;
        let listing = serde_json::from_slice::<Listing>(reply.success("read")?).ok();
        let listing = listing.filter(|listing| listing.docs.len() == wanted.len());
        for (at, doc) in listing.context("the answer does not list each document")?.docs.iter().enumerate() {
            match (doc.found, &doc.error) {
                (Some(true), _) => continue,
                (Some(false), _) => {}
                (_, Some(fault)) if fault.kind == "index_not_found_exception" => {}
                (_, Some(fault)) if fault.kind == "security_exception" => {
                    bail!("index {}: {fault}; the account needs the `read` privilege", wanted[at].0)
                }
                (_, Some(fault)) => bail!("index {}: {fault}", wanted[at].0),
                (None, None) => bail!("the answer says nothing of a document"),
            }
            missing.push(page * PAGE + at);
        }
    }
    Ok(missing)
}

#[derive(Deserialize)]
struct Shards {
    failed: u64,
}

#[derive(Deserialize)]
struct Results {
    #[serde(rename = "_shards")]
    shards: Shards,
    #[serde(default)]
    timed_out: bool,
    #[serde(default)]
    hits: Hits,
}

#[derive(Default, Deserialize)]
struct Hits {
    hits: Vec<Hit>,
}

#[derive(PartialEq, Deserialize)]
struct Hit {
    #[serde(rename = "_index")]
    index: String,
    #[serde(rename = "_id")]
    id: String,
}

/// Searches and deletes by pages, and not by query: each request is short, and needs no server module.
pub(super) fn delete(
    cluster: &Cluster,
    pattern: &str,
    origin: Origin,
    ids: Option<&[String]>,
    during: Option<Range<Timestamp>>,
) -> Result<u64> {
    let mut filters = vec![json!({"term": {ORIGIN_HASH: origin.to_string()}})];
    filters.extend(during.map(|Range { start, end }| {
        json!({"range": {TIMESTAMP: {"gte": start, "lt": end, "format": "strict_date_optional_time"}}})
    }));
    let Some(ids) = ids else { return delete_matches(cluster, pattern, &filters) };
    let delete_page =
        |ids| delete_matches(cluster, pattern, &[&filters[..], &[json!({"ids": {"values": ids}})]].concat());
    ids.chunks(PAGE).map(delete_page).sum()
}

fn delete_matches(cluster: &Cluster, pattern: &str, filters: &[Value]) -> Result<u64> {
    let on_pattern =
        |action| Request::new(Method::Post, &[pattern, action]).with("ignore_unavailable", "true");
    let query = json!({"size": PAGE, "_source": false, "track_total_hits": false, "query": {"bool": {"filter": filters}}});
    let search = on_pattern("_search")
        .with("filter_path", "timed_out,_shards.failed,hits.hits._index,hits.hits._id")
        .with("allow_partial_search_results", "false")
        .json(&query);
    let (mut deleted, mut previous) = (0, Vec::new());
    loop {
        let refreshed: Results = cluster.call(&on_pattern("_refresh"))?.parse("maintenance")?;
        let found: Results = cluster.call(&search)?.parse("read")?;
        ensure!(
            refreshed.shards.failed + found.shards.failed == 0 && !found.timed_out,
            "a shard did not answer"
        );
        let hits = found.hits.hits;
        if hits.is_empty() {
            return Ok(deleted);
        }
        ensure!(hits != previous, "deleted documents are still found, as happens with custom routing");
        deleted += delete_hits(cluster, &hits)?;
        previous = hits;
    }
}

fn delete_hits(cluster: &Cluster, hits: &[Hit]) -> Result<u64> {
    let lines: String = hits.iter().map(|hit| deletion(&hit.index, &hit.id)).collect();
    let reply = cluster.call(&Request::bulk(lines).with("filter_path", reply::BULK_FILTER))?;
    let items = reply::items(reply.success("delete")?, hits.len())?;
    if let Some((hit, item)) = hits.iter().zip(&items).find(|(_, item)| item.error.is_some()) {
        let remedy = if item.is_fault("security_exception") {
            "; the account needs the `delete` privilege"
        } else {
            ""
        };
        bail!("index {}: {item}{remedy}", reply::printable(&hit.index));
    }
    Ok(items.iter().filter(|item| item.status == 200).count() as u64)
}

fn deletion(index: &str, id: &str) -> String {
    format!("{}\n", json!({"delete": {"_index": index, "_id": id}}))
}
