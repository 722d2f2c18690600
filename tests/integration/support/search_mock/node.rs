//! The calls that logferry makes, answered from memory.

use std::collections::BTreeMap;

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::Fault;
use super::http::{Answer, Request};

/// Why an index takes no writes.
#[derive(Clone, Copy, Debug)]
pub enum Hold {
    WriteBlock,
    DiskFull,
    Closed,
    ShardLimit,
    /// A 400 whose words do not tell it from a failure of an ingest pipeline.
    Unexplained,
    Forbidden,
}

#[derive(Default)]
pub struct Node {
    /// Sources by index and id.
    pub indices: BTreeMap<String, BTreeMap<String, String>>,
    pub held: BTreeMap<String, Hold>,
    /// A document that holds this text fails to parse.
    pub poison: Option<String>,
    pub templates: BTreeMap<String, Value>,
    /// Knows no composable templates, as before 7.8.
    pub is_old: bool,
}

type Failure = (u16, &'static str);

pub fn error(status: u16, kind: &str, reason: &str) -> Answer {
    Answer::Reply(status, json!({"error": {"type": kind, "reason": reason}, "status": status}).to_string())
}

impl Node {
    pub(super) fn answer(&mut self, request: &Request, fault: Option<&Fault>) -> Answer {
        let path = percent_decode_str(request.path()).decode_utf8().unwrap();
        let body = || serde_json::from_str::<Value>(&request.text()).unwrap();
        let reply = match (&*request.method, &path[1..].split('/').collect::<Vec<_>>()[..]) {
            ("GET", [""]) => json!({"version": {"number": "0.0.0"}}),
            ("POST", ["_bulk"]) => return Answer::Reply(200, self.bulk(&request.text(), fault)),
            ("POST", ["_mget"]) => self.get_many(&body()),
            (_, ["_index_template", ..]) if self.is_old => {
                return error(400, "invalid_index_name_exception", "");
            }
            ("GET", ["_template"]) if self.is_old => json!(self.templates),
            ("GET", ["_template"]) => json!({}),
            ("GET", ["_index_template"]) => {
                let named =
                    self.templates.iter().map(|(name, body)| json!({"name": name, "index_template": body}));
                json!({"index_templates": named.collect::<Vec<_>>()})
            }
            ("PUT", ["_index_template" | "_template", name]) => {
                json!(self.templates.insert((*name).into(), body()))
            }
            ("PUT", [index]) => json!({"documents": self.indices.entry((*index).into()).or_default().len()}),
            ("GET", [index, "_settings", ..]) if self.indices.contains_key(*index) => {
                json!({*index: {"settings": {}}})
            }
            ("GET", [_, "_settings", ..]) => return error(404, "index_not_found_exception", "no such index"),
            ("PUT", [index, "_create" | "_doc", _])
                if matches!(self.held.get(*index), Some(Hold::Forbidden)) =>
            {
                return error(403, "security_exception", "action is unauthorized");
            }
            ("PUT", [_, "_create" | "_doc", _]) => {
                return error(400, "illegal_argument_exception", &format!("no pipeline: {}", request.target));
            }
            ("POST", [_, "_refresh"]) => json!({"_shards": {"failed": 0}}),
            ("POST", [pattern, "_search"]) => self.search(pattern, &body()),
            _ => return error(400, "illegal_argument_exception", "the mock knows no such call"),
        };
        Answer::Reply(200, reply.to_string())
    }

    fn bulk(&mut self, body: &str, fault: Option<&Fault>) -> String {
        type Action = BTreeMap<String, BTreeMap<String, String>>;
        assert!(body.ends_with('\n'), "a bulk body ends in a newline");
        let mut lines = body.split_terminator('\n').peekable();
        let mut items = Vec::new();
        while let Some(line) = lines.next() {
            let (verb, target) = serde_json::from_str::<Action>(line).unwrap().pop_first().unwrap();
            let source = if verb == "delete" { "" } else { lines.next().unwrap() };
            let result = match fault {
                Some(Fault::DropItem) if lines.peek().is_none() => break,
                Some(Fault::Items { status, every }) if items.len() % every == 0 => {
                    Err((*status, "es_rejected_execution_exception"))
                }
                _ => self.write(&verb, &target["_index"], &target["_id"], source),
            };
            items.push(match result {
                Ok(status) => format!(r#"{{"{verb}":{{"status":{status}}}}}"#),
                Err((status, kind)) => json!({verb: {"status": status, "error": {"type": kind}}}).to_string(),
            });
        }
        format!(r#"{{"items":[{}]}}"#, items.join(","))
    }

    fn write(&mut self, verb: &str, index: &str, id: &str, source: &str) -> Result<u16, Failure> {
        if let Some(hold) = self.held.get(index) {
            return Err(match hold {
                Hold::WriteBlock => (403, "cluster_block_exception"),
                Hold::DiskFull => (429, "cluster_block_exception"),
                Hold::Closed => (400, "index_closed_exception"),
                Hold::ShardLimit => (400, "validation_exception"),
                Hold::Unexplained => (400, "illegal_argument_exception"),
                Hold::Forbidden => (403, "security_exception"),
            });
        }
        if verb == "delete" {
            let stored = self.indices.get_mut(index).ok_or((404, "index_not_found_exception"))?;
            return Ok(if stored.remove(id).is_some() { 200 } else { 404 });
        }
        let stored = self.indices.entry(index.to_owned()).or_default();
        if source.starts_with(r#"{"_id""#) || self.poison.as_ref().is_some_and(|text| source.contains(text)) {
            return Err((400, "mapper_parsing_exception"));
        }
        if verb == "create" && stored.contains_key(id) {
            return Err((409, "version_conflict_engine_exception"));
        }
        Ok(if stored.insert(id.to_owned(), source.to_owned()).is_some() { 200 } else { 201 })
    }

    fn get_many(&self, body: &Value) -> Value {
        let answer = |wanted: &Value| match self.indices.get(wanted["_index"].as_str().unwrap()) {
            Some(stored) => json!({"found": stored.contains_key(wanted["_id"].as_str().unwrap())}),
            None => json!({"error": {"type": "index_not_found_exception"}}),
        };
        json!({"docs": body["docs"].as_array().unwrap().iter().map(answer).collect::<Vec<_>>()})
    }

    fn search(&self, pattern: &str, body: &Value) -> Value {
        let pattern = globset::Glob::new(pattern).unwrap().compile_matcher();
        let filters = body["query"]["bool"]["filter"].as_array().unwrap();
        let hits: Vec<_> = (self.indices.iter().filter(|(index, _)| pattern.is_match(index)))
            .flat_map(|(index, stored)| stored.iter().map(move |(id, source)| (index, id, source)))
            .filter(|(_, id, source)| {
                let source = serde_json::from_str(source).unwrap();
                filters.iter().all(|filter| passes(filter, id, &source))
            })
            .take(body["size"].as_u64().unwrap() as usize)
            .map(|(index, id, _)| json!({"_index": index, "_id": id}))
            .collect();
        json!({"_shards": {"failed": 0}, "hits": {"hits": hits}})
    }
}

fn passes(filter: &Value, id: &str, source: &Value) -> bool {
    let time = |value: &Value| value.as_str().map(|text| text.parse::<Timestamp>().unwrap());
    if let Some(ids) = filter["ids"]["values"].as_array() {
        ids.iter().any(|wanted| wanted == id)
    } else if let Some(range) = filter["range"].get("@timestamp") {
        (time(&range["gte"])..time(&range["lt"])).contains(&time(&source["@timestamp"]))
    } else {
        filter["term"]["@origin.hash"] == source["@origin"]["hash"]
    }
}
