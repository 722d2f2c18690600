//! Sets of time.

use std::ops::Range;

use jiff::Timestamp;

/// In whole seconds, end excluded.
pub type Span = Range<Timestamp>;

/// The years 1 to 9998, whose ends any zone can spell with four digits.
pub const ALL_TIME: Span = Timestamp::constant(-62_135_596_800, 0)..Timestamp::constant(253_370_764_800, 0);

pub fn common(a: &Span, b: &Span) -> Span {
    a.start.max(b.start)..a.end.min(b.end)
}

/// In order, none empty, and no two touching.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spans(Vec<Span>);

impl FromIterator<Span> for Spans {
    fn from_iter<T: IntoIterator<Item = Span>>(spans: T) -> Self {
        let mut spans: Vec<_> = spans.into_iter().filter(|span| !span.is_empty()).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        Self(spans)
    }
}

impl From<Span> for Spans {
    fn from(span: Span) -> Self {
        std::iter::once(span).collect()
    }
}

impl Spans {
    pub fn iter(&self) -> impl Iterator<Item = Span> + '_ {
        self.0.iter().cloned()
    }

    pub fn covers(&self, span: &Span) -> bool {
        self.0.iter().any(|own| own.start <= span.start && span.end <= own.end)
    }

    pub fn meets(&self, span: &Span) -> bool {
        self.0.iter().any(|own| !common(own, span).is_empty())
    }

    /// `None` if it is empty.
    pub fn end(&self) -> Option<Timestamp> {
        self.0.last().map(|span| span.end)
    }

    pub fn and(&self, other: &Self) -> Self {
        self.0.iter().flat_map(|a| other.0.iter().map(move |b| common(a, b))).collect()
    }

    pub fn or(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    pub fn less(&self, other: &Self) -> Self {
        let starts = std::iter::once(Timestamp::MIN).chain(other.0.iter().map(|span| span.end));
        let ends = other.0.iter().map(|span| span.start).chain([Timestamp::MAX]);
        self.and(&starts.zip(ends).map(|(start, end)| start..end).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(start: i64, end: i64) -> Span {
        Timestamp::constant(start, 0)..Timestamp::constant(end, 0)
    }

    fn bits(spans: &Spans) -> u32 {
        (0..32).filter(|second| spans.covers(&span(*second, second + 1))).map(|second| 1 << second).sum()
    }

    #[test]
    fn the_operations_agree_with_those_on_bits() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut spans = || (0..4).map(|_| span(random.i64(0..32), random.i64(0..32))).collect::<Spans>();
        for _ in 0..500 {
            let (a, b) = (spans(), spans());
            assert_eq!(bits(&a.and(&b)), bits(&a) & bits(&b));
            assert_eq!(bits(&a.or(&b)), bits(&a) | bits(&b));
            assert_eq!(bits(&a.less(&b)), bits(&a) & !bits(&b));
            assert_eq!(a.covers(&span(8, 16)), bits(&a) & 0xff00 == 0xff00);
            assert_eq!(a.meets(&span(8, 16)), bits(&a) & 0xff00 != 0);
        }
    }
}
