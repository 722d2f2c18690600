//! Aligned columns. On a terminal, those that do not fit go into further tables below, each led by
//! the first column.

use console::{Alignment, Term, measure_text_width, pad_str};

use super::terminal::{printable, say};

const GAP: usize = 2;

/// The first row is the heading.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new(heading: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self(Vec::new());
        table.add(heading);
        table
    }

    /// Takes a cell for each column.
    pub fn add(&mut self, row: impl IntoIterator<Item = impl AsRef<str>>) {
        self.0.push(row.into_iter().map(|cell| printable(cell.as_ref())).collect());
    }

    pub fn say(&self) {
        self.lines(screen_width().unwrap_or(usize::MAX)).iter().for_each(say);
    }

    fn lines(&self, room: usize) -> Vec<String> {
        let width_of = |at: usize| self.0.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.0[0].len()).map(width_of).collect();
        let mut bands = vec![vec![0]];
        for (at, width) in widths.iter().enumerate().skip(1) {
            let used = |band: &[usize]| band.iter().map(|at| widths[*at] + GAP).sum::<usize>();
            match bands.last_mut() {
                Some(band) if band.len() == 1 || used(band) + width <= room => band.push(at),
                _ => bands.push(vec![0, at]),
            }
        }
        let line = |band: &[usize], row: &[String]| {
            let cells = band.iter().map(|at| pad_str(&row[*at], widths[*at] + GAP, Alignment::Left, None));
            cells.collect::<String>().trim_end().to_owned()
        };
        let tables: Vec<Vec<_>> =
            bands.iter().map(|band| self.0.iter().map(|row| line(band, row)).collect()).collect();
        tables.join(&String::new())
    }
}

/// `None` if standard output is no terminal.
pub fn screen_width() -> Option<usize> {
    Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_letters_line_up_and_what_does_not_fit_goes_below() {
        let mut table = Table::new(["n", "city", "note"]);
        table.add(["1", "北京市", "a\x1bb"]);
        assert_eq!(table.lines(80), ["n  city    note", "1  北京市  a\u{fffd}b"]);
        assert_eq!(table.lines(12), ["n  city", "1  北京市", "", "n  note", "1  a\u{fffd}b"]);
    }
}
