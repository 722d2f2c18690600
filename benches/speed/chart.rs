//! The races as bars, each race on a scale of its own.

use std::fmt::Write;

use crate::table::{Race, rounded};

const WIDTH: usize = 720;
const LABEL: usize = 110;
const LONGEST_BAR: f64 = 530.0;
const LINE: usize = 24;

pub fn draw(races: &[Race]) -> String {
    let (mut body, mut y) = (String::new(), LINE);
    for Race { title, runners } in races {
        _ = writeln!(body, r#"<text x="10" y="{y}" font-weight="bold">{title}: CPU seconds</text>"#);
        let slowest = runners.iter().map(|(_, cpu)| *cpu).fold(0.0, f64::max);
        for (name, cpu) in runners {
            y += LINE;
            let colour = if name == "logferry" { "#0b6bcb" } else { "#9aa4af" };
            let (length, top) = ((cpu / slowest * LONGEST_BAR).ceil() as usize, y - 13);
            _ = writeln!(body, r#"<text x="{}" y="{y}" text-anchor="end">{name}</text>"#, LABEL - 8);
            _ = writeln!(
                body,
                r#"<rect x="{LABEL}" y="{top}" width="{length}" height="16" fill="{colour}"/>"#
            );
            _ = writeln!(body, r#"<text x="{}" y="{y}">{}</text>"#, LABEL + length + 6, rounded(*cpu));
        }
        y += LINE * 3 / 2;
    }
    let height = y - LINE / 2;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         font-family=\"sans-serif\" font-size=\"14\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}
