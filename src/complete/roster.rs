//! Whose word a table's periods need.

use crate::config::{Config, PipelineConfig};
use crate::position::hash_parts;

/// One pipeline on one host.
pub struct Member {
    pub pipeline: String,
    pub host: String,
    pub key: u64,
}

/// Host names are the same in any letter case.
pub fn key(pipeline: &str, host: &str) -> u64 {
    hash_parts([pipeline, &host.to_lowercase()])
}

/// The hosts of `pipeline`, and of the others that fill the same table and so share its markers.
pub fn of(config: &Config, pipeline: &PipelineConfig) -> Vec<Member> {
    let table = |pipeline: &PipelineConfig| {
        pipeline.settings.warehouse.as_ref().map(|warehouse| warehouse.url.trim_end_matches('/').to_owned())
    };
    let mut roster = Vec::<Member>::new();
    for settings in
        config.pipelines.iter().filter(|peer| table(peer) == table(pipeline)).map(|peer| &peer.settings)
    {
        for host in settings.complete.iter().flat_map(|complete| &complete.hosts) {
            let key = key(&settings.name, host);
            if roster.iter().all(|member| member.key != key) {
                roster.push(Member { pipeline: settings.name.clone(), host: host.clone(), key });
            }
        }
    }
    roster
}
