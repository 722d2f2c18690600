//! Remote files that are logs. The pipeline's own table is never among them.

use jiff::civil::Date;

use super::bytes::Decoding;
use super::{Reading, urls};
use crate::forms::backfill::{is_in_own_table, is_within_days};
use crate::pipeline::run::Run;
use crate::pipeline::streams;
use crate::record::Stream;
use crate::source::patterns::split_path;
use crate::warehouse::segment::Segment;

pub struct Logs<'a>(pub &'a Run);

impl Reading for Logs<'_> {
    fn enters(&self, folder: &str) -> bool {
        !is_in_own_table(&self.0.plan, folder)
    }

    fn name(&self, url: &str, date: Date) -> Result<Option<Stream>, String> {
        let plan = &self.0.plan;
        // A NameNode has many names, and a URL with none stands for any of them.
        let on_any_cluster = url.starts_with("hdfs:").then(|| format!("hdfs:///{}", urls::split(url).1));
        let is_segment = Segment::parse(split_path(url).1).is_some();
        if is_in_own_table(plan, on_any_cluster.as_deref().filter(|_| is_segment).unwrap_or(url)) {
            return Err("it looks like a file of the pipeline's own table; to rebuild the index from that, \
                        spell the URL as `warehouse.url` does"
                .to_owned());
        }
        Ok(Some(streams::remote(plan, url, date)?)
            .filter(|stream| is_within_days(self.0, &stream.path_fields)))
    }

    fn decoding(&self) -> Decoding {
        Decoding::Log
    }

    fn needs_date(&self) -> bool {
        !self.0.plan.transform.has_own_time()
    }
}
