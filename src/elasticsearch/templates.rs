//! Index templates. Ours never takes effect on an index that one of the user's matches.

use anyhow::Result;
use elasticsearch::http::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::cluster::{Cluster, Request};
use super::index_name::matches;
use super::reply::printable;
use crate::position::hash;
use crate::refuse;

const OUR_PREFIX: &str = "logferry-";
const PRIVILEGE: &str = "manage_index_templates";
/// Below the 100 of the templates that the server brings.
const HIGHEST_PRIORITY: usize = 99;

/// The templates that the cluster has.
pub(super) struct Templates {
    /// The server has composable templates: it is 7.8 or later.
    is_modern: bool,
    all: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    index_template: Summary,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    index_patterns: Vec<String>,
    priority: u64,
    version: Option<i64>,
    data_stream: Option<Map<String, Value>>,
}

impl Templates {
    /// `None` if the account may not read them.
    pub async fn fetch(cluster: &Cluster) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Listing {
            #[serde(default)]
            index_templates: Vec<Named>,
        }
        let filter = "index_templates.name,index_templates.index_template.index_patterns,\
                      index_templates.index_template.priority,index_templates.index_template.version,\
                      index_templates.index_template.data_stream";
        let modern = Request::new(Method::Get, &["_index_template"]).with("filter_path", filter);
        let modern = cluster.send(&modern).await?;
        let (is_modern, mut all) = match modern.status {
            403 => return Ok(None),
            400 | 405 => (false, Vec::new()),
            404 => (true, Vec::new()),
            _ => (true, modern.parse::<Listing>(PRIVILEGE)?.index_templates),
        };
        let legacy =
            Request::new(Method::Get, &["_template"]).with("filter_path", "*.index_patterns,*.version");
        let legacy = cluster.send(&legacy).await?;
        match legacy.status {
            403 | 405 => return Ok(None),
            404 | 410 => {}
            _ => {
                let named =
                    |(name, body)| Some(Named { name, index_template: serde_json::from_value(body).ok()? });
                all.extend(legacy.parse::<Map<String, Value>>(PRIVILEGE)?.into_iter().filter_map(named));
            }
        }
        Ok(Some(Self { is_modern, all }))
    }

    /// Refuses a new index that the first write would make a data stream.
    pub fn refuse_data_stream(&self, index: &str) -> Result<()> {
        let rank =
            |named: &&Named| (named.index_template.priority, named.index_template.data_stream.is_some());
        match self.matching(index).max_by_key(rank) {
            Some(winner) if winner.index_template.data_stream.is_some() => refuse!(
                "the index template `{}` would make {index} a data stream: ids are unique within one index \
                 only, so a rollover could double rows; choose an `index` that {} does not match",
                printable(&winner.name),
                printable(&winner.index_template.index_patterns.join(", "))
            ),
            _ => Ok(()),
        }
    }

    fn matching(&self, index: &str) -> impl Iterator<Item = &Named> {
        let covers = move |pattern: &String| matches(pattern, index);
        self.all.iter().filter(move |named| named.index_template.index_patterns.iter().any(covers))
    }
}

/// Our template for one pipeline.
pub(super) struct IndexTemplate {
    pattern: String,
    mappings: Value,
}

impl IndexTemplate {
    pub fn new(pattern: String, mappings: Value) -> Self {
        Self { pattern, mappings }
    }

    /// Sees that `index` is created with mappings. Returns false if the account may not.
    pub async fn apply(&self, cluster: &Cluster, templates: &Templates, index: &str) -> Result<bool> {
        if templates.matching(index).any(|named| !named.name.starts_with(OUR_PREFIX)) {
            return Ok(true);
        }
        // A pattern with no prefix would capture other people's indices.
        if !self.pattern.starts_with('*') {
            // No index name holds an `@`, so no two patterns share a name.
            let name = format!("{OUR_PREFIX}{}", self.pattern.replace('*', "@"));
            let is_current =
                |named: &Named| named.name == name && named.index_template.version == Some(self.version());
            if templates.matching(index).any(is_current) {
                return Ok(true);
            }
            let reply = cluster.send(&self.installation(&name, templates.is_modern)).await?;
            match reply.status {
                403..=405 => return Ok(false),
                // It overlaps another template of the same priority.
                400 => {}
                _ => return reply.success(PRIVILEGE).map(|_| true),
            }
        }
        self.create_index(cluster, index).await
    }

    fn installation(&self, name: &str, is_modern: bool) -> Request {
        // The longer pattern wins where one pipeline's covers another's.
        let priority = self.pattern.len().min(HIGHEST_PRIORITY);
        let Self { pattern, mappings } = self;
        let mut body = json!({"index_patterns": [pattern], "version": self.version()});
        if is_modern {
            (body["priority"], body["template"]) = (json!(priority), json!({"mappings": mappings}));
        } else {
            (body["order"], body["mappings"]) = (json!(priority), mappings.clone());
        }
        Request::new(Method::Put, &[if is_modern { "_index_template" } else { "_template" }, name])
            .json(&body)
    }

    async fn create_index(&self, cluster: &Cluster, index: &str) -> Result<bool> {
        let request = Request::new(Method::Put, &[index]).with("timeout", cluster.shard_wait());
        let reply = cluster.send(&request.json(&json!({"mappings": self.mappings}))).await?;
        match reply.status {
            403..=405 => Ok(false),
            400 if reply.is_fault("resource_already_exists_exception") => Ok(true),
            400 => refuse!("creating index {index}: {}", reply.error("create_index")),
            _ => reply.success("create_index").map(|_| true),
        }
    }

    /// Changes with the mappings, so that a fleet installs each version once and then only reads it.
    fn version(&self) -> i64 {
        (hash(self.mappings.to_string().as_bytes()) >> 33) as i64
    }
}
