//! Reads bulk replies. A document counts as delivered or refused only on an item that says so, in a
//! reply with one item for each document. Any error that is not known to be the document's holds it.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// `status` keeps an item in its place when it has no error.
pub(super) const BULK_FILTER: &str = "items.*.status,items.*.error";
const LONGEST_REASON: usize = 600;
/// How a reason begins when the cure is in the index, its template or the cluster. The rest of a
/// reason can quote the document.
const INDEX_FAULTS: [&str; 7] = [
    "Limit of total fields",
    "Failed to parse mapping",
    "Validation Failed",
    "pipeline with id",
    "Pipeline processor configured for non-existent",
    "no write index",
    "only write ops with",
];

/// The server's account of an error.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Fault<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    pub reason: Option<String>,
    caused_by: Option<Box<Fault<'a>>>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Item<'a> {
    pub status: u16,
    #[serde(rename = "_index")]
    pub index: Option<&'a str>,
    #[serde(borrow)]
    pub error: Option<Box<Fault<'a>>>,
}

#[derive(Deserialize)]
struct Action<'a> {
    #[serde(alias = "index", alias = "delete", borrow)]
    create: Item<'a>,
}

#[derive(Deserialize)]
struct Items<'a> {
    #[serde(borrow)]
    items: Vec<Action<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Created,
    Replaced,
    Conflict,
    BadDocument,
    BadIndex,
    /// The document's fault if its index takes others, as when an ingest processor fails on it.
    Unexplained,
    /// Worth another try soon, and more slowly.
    Busy,
}

/// Whether `body` says, in so many bytes, that `count` documents were created. This is nearly every
/// reply, and comparing it costs a small part of parsing it.
pub(super) fn all_created(body: &[u8], count: usize) -> bool {
    let Some(items) = body.strip_circumfix(br#"{"items":["#, b"]}") else {
        return false;
    };
    [&br#"{"create":{"status":201}},"#[..], br#"{"index":{"status":201}},"#].iter().any(|item| {
        items.len() + 1 == count * item.len() && items.chunks(item.len()).all(|found| item.starts_with(found))
    })
}

pub(super) fn items(body: &[u8], count: usize) -> Result<Vec<Item<'_>>> {
    // The parser's own message can quote the reply, and a proxy's reply can quote our credentials.
    let reply: Items = serde_json::from_slice(body).ok().context("the answer is not a bulk reply")?;
    ensure!(reply.items.len() == count, "the reply has {} items for {count} documents", reply.items.len());
    Ok(reply.items.into_iter().map(|action| action.create).collect())
}

impl Item<'_> {
    pub fn outcome(&self) -> Outcome {
        let Some(fault) = &self.error else {
            return match self.status {
                201 => Outcome::Created,
                200 => Outcome::Replaced,
                409 => Outcome::Conflict,
                400..429 => Outcome::BadIndex,
                _ => Outcome::Busy,
            };
        };
        match (self.status, &*fault.kind) {
            (409, _) => Outcome::Conflict,
            // A full disk is a 429 and a lost shard a 503, but both stop one index, and for long.
            (_, "cluster_block_exception" | "unavailable_shards_exception") => Outcome::BadIndex,
            (400, _) if fault.blames_index() => Outcome::BadIndex,
            (
                400,
                "mapper_parsing_exception"
                | "document_parsing_exception"
                | "strict_dynamic_mapping_exception",
            )
            | (_, "fail_processor_exception") => Outcome::BadDocument,
            (400, "illegal_argument_exception" | "parse_exception" | "script_exception") => {
                Outcome::Unexplained
            }
            (429 | 500.., _) => Outcome::Busy,
            _ => Outcome::BadIndex,
        }
    }

    pub fn is_fault(&self, kind: &str) -> bool {
        self.error.as_ref().is_some_and(|fault| fault.kind == kind)
    }
}

impl Fault<'_> {
    /// Some faults of an index come under the same types as those of a document.
    fn blames_index(&self) -> bool {
        let begins = |words| {
            self.chain().any(|fault| fault.reason.as_ref().is_some_and(|reason| reason.starts_with(words)))
        };
        INDEX_FAULTS.into_iter().any(begins)
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |fault| fault.caused_by.as_deref())
    }
}

impl fmt::Display for Item<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "status {}", self.status)?;
        self.error.iter().try_for_each(|fault| write!(out, ", {fault}"))
    }
}

impl fmt::Display for Fault<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reasons = self.chain().filter_map(|fault| fault.reason.as_deref());
        let text = [&*self.kind].into_iter().chain(reasons).collect::<Vec<_>>().join(": ");
        out.write_str(&printable(&text))
    }
}

/// A server's words can quote a document, so they are cut short and lose their control characters.
pub(super) fn printable(text: &str) -> String {
    text.chars().take(LONGEST_REASON).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_shortcut_takes_only_the_exact_reply() {
        let two = br#"{"items":[{"create":{"status":201}},{"create":{"status":201}}]}"#;
        assert!(all_created(two, 2));
        assert!(!all_created(two, 1) && !all_created(two, 3));
        for at in 0..two.len() {
            let mut changed = two.to_vec();
            changed[at] ^= 1;
            assert!(!all_created(&changed, 2), "byte {at}");
        }
    }

    #[test]
    fn only_faults_of_the_document_refuse_it() {
        use Outcome::*;
        let too_many_fields =
            json!({"type": "x", "reason": "Limit of total fields [1000] has been exceeded"});
        for (status, error, expected) in [
            (400, json!({"type": "mapper_parsing_exception"}), BadDocument),
            (400, json!({"type": "document_parsing_exception", "reason": null}), BadDocument),
            (400, json!({"type": "document_parsing_exception", "caused_by": too_many_fields}), BadIndex),
            (400, json!({"type": "illegal_argument_exception", "reason": "no match"}), Unexplained),
            (
                400,
                json!({"type": "illegal_argument_exception", "reason": "Validation Failed: 1: shards"}),
                BadIndex,
            ),
            (400, json!({"type": "validation_exception", "reason": "maximum shards open"}), BadIndex),
            (400, json!({"type": "never_seen_exception"}), BadIndex),
            (403, json!({"type": "security_exception"}), BadIndex),
            (404, json!({"type": "index_not_found_exception"}), BadIndex),
            (409, json!({"type": "version_conflict_engine_exception"}), Conflict),
            (429, json!({"type": "cluster_block_exception"}), BadIndex),
            (429, json!({"type": "es_rejected_execution_exception"}), Busy),
            (503, json!({"type": "unavailable_shards_exception"}), BadIndex),
            (500, json!({"type": "mapper_parsing_exception"}), Busy),
        ] {
            let body = json!({"items": [{"create": {"status": status, "error": error}}]}).to_string();
            assert_eq!(items(body.as_bytes(), 1).unwrap()[0].outcome(), expected, "{body}");
        }
    }
}
