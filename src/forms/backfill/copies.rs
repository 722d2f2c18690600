//! A FILE may be an early copy of a followed log. It then ends inside a published range, which only
//! its original can show to be its own.

use std::sync::Arc;

use anyhow::Result;

use crate::pipeline::shipper::Shipper;
use crate::position::Position;
use crate::record::Newline;
use crate::source::content::{Codec, Content};
use crate::source::file::{self, Found};
use crate::source::naming::stream_name;
use crate::source::prover::{end_of, holds};

/// Enough to tell most generations apart without reading them.
const GLANCE: u64 = 4096;

pub fn find_originals(shipper: &Shipper) {
    let plan = &shipper.run.plan;
    let followed = if shipper.listed.is_some() { plan.patterns.walk().files } else { return };
    let followed: Vec<_> =
        followed.iter().map(|found| (stream_name(&found.path, plan.stream.as_ref()), found)).collect();
    for log in shipper.logs().iter() {
        let holder = log.holder();
        let Ok(copy) = holder.content() else { continue };
        let mut kin =
            followed.iter().filter(|(name, found)| *name == log.stream.name && found.key != holder.key);
        // One that cannot be read proves nothing, and the rows are shipped again.
        let original =
            kin.find_map(|(_, found)| as_original_of(&copy, found, plan.cutting.framing.newline).ok()?);
        log.state().original = original;
    }
}

fn as_original_of(copy: &Content, found: &Found, newline: Newline) -> Result<Option<Content>> {
    let codec = Codec::split(&found.path).1;
    let length = if codec == Codec::Plain { found.stamp.size } else { u64::MAX };
    let original = Content::local(Arc::new(file::open(&found.path, found.key)?), codec, length);
    let has_first =
        |length| holds(&original, end_of(&copy.up_to(length), Position::default(), newline)?.end, newline);
    Ok((length > copy.length && has_first(GLANCE)? && has_first(copy.length)?).then_some(original))
}
