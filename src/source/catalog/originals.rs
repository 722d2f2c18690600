//! The logs that a new file could be a copy of, found without reading any.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::position::{Origin, hash};
use crate::record::Stream;
use crate::source::content::Codec;
use crate::source::log::{Holder, Log, LogId};
use crate::source::naming::base_name;
use crate::source::patterns::split_path;

/// Thousands of a stream's files can share a header. A copy is near its original in time.
const NEIGHBOURS_TRIED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Stream(Origin),
    /// A hash of the path, less its compression suffix.
    Path(u64),
    /// A hash of the file's name.
    Name(u64),
}

/// Readable logs by tie, opening and modification time.
#[derive(Default)]
pub struct Originals(BTreeMap<(Tie, u64, u64, LogId), Arc<Log>>);

fn path_tie(holder: &Holder) -> Tie {
    Tie::Path(hash(Codec::split(&holder.path).0.as_bytes()))
}

impl Originals {
    pub fn add(&mut self, log: &Arc<Log>) {
        let holder = &log.state().holder;
        if holder.is_gone() || holder.is_remote() {
            return;
        }
        let name = Tie::Name(hash(split_path(&holder.path).1.as_bytes()));
        for tie in [Tie::Stream(log.stream.origin), path_tie(holder), name] {
            self.0.insert((tie, holder.sketch.opening, holder.stamp.modified, log.id), log.clone());
        }
    }

    /// The logs of the file's stream, and one of another that it would be the archive of.
    pub fn kin<'a>(
        &'a self,
        stream: &'a Stream,
        new: &Holder,
    ) -> impl Iterator<Item = &'a Arc<Log>> + use<'a> {
        let unpacked = self.near(path_tie(new), new).filter(|log| log.stream.origin != stream.origin);
        self.near(Tie::Stream(stream.origin), new).chain(unpacked)
    }

    /// The live logs of other streams that the file is named as a rotation of, as in an `olddir`.
    pub fn namesakes<'a>(
        &'a self,
        stream: &'a Stream,
        new: &Holder,
    ) -> impl Iterator<Item = &'a Arc<Log>> + use<'a> {
        let name = split_path(&new.path).1;
        let live_name = Some(base_name(name)).filter(|base| base != name);
        let logs = live_name.map(|name| self.near(Tie::Name(hash(name.as_bytes())), new));
        logs.into_iter().flatten().filter(|log| log.stream.origin != stream.origin)
    }

    fn near<'a>(&'a self, tie: Tie, new: &Holder) -> impl Iterator<Item = &'a Arc<Log>> + use<'a> {
        let at = |modified| (tie, new.sketch.opening, modified, 0);
        let later = self.0.range(at(new.stamp.modified)..at(u64::MAX)).take(NEIGHBOURS_TRIED);
        let earlier = self.0.range(at(0)..at(new.stamp.modified)).rev().take(NEIGHBOURS_TRIED);
        later.chain(earlier).map(|(_, log)| log)
    }
}
