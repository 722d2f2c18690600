//! How much to send at once: half as much after each sign of pressure, a quarter more after each calm round.

pub(super) const LARGEST_BATCH: usize = 8 << 20;
const SMALLEST_BATCH: usize = 32 << 10;
const LARGEST_REQUEST: usize = 2 << 20;
/// No working server or proxy finds this much too large.
pub(super) const SMALLEST_REQUEST: usize = 1 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Throttle {
    concurrency: usize,
    batch_bytes: usize,
    /// Lowered for good by a 413, which is a setting and not a passing load.
    request_limit: usize,
}

impl Throttle {
    pub fn new(concurrency: usize) -> Self {
        let request_limit = LARGEST_REQUEST.min(LARGEST_BATCH / concurrency);
        Self { concurrency, batch_bytes: LARGEST_BATCH, request_limit }
    }

    pub fn batch_bytes(&self) -> usize {
        self.batch_bytes
    }

    pub fn request_bytes(&self) -> usize {
        self.request_limit.min(self.batch_bytes)
    }

    /// Requests in flight. Pressure first takes these down to one, and then shrinks that one.
    pub fn lanes(&self) -> usize {
        (self.batch_bytes / self.request_bytes()).min(self.concurrency)
    }

    /// `pushed_bytes` met the pressure. It counts too, or a small backlog would never be cut smaller.
    pub fn shrink(&mut self, pushed_bytes: usize) {
        self.batch_bytes = (self.batch_bytes.min(pushed_bytes) / 2).max(SMALLEST_BATCH);
    }

    pub fn grow(&mut self) {
        self.batch_bytes = (self.batch_bytes + self.batch_bytes / 4).min(LARGEST_BATCH);
    }

    pub fn note_too_large(&mut self, request_bytes: usize) {
        self.request_limit = self.request_limit.min(request_bytes / 2).max(SMALLEST_REQUEST);
    }
}
