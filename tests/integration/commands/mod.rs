//! The commands beside the three forms, as users run them, with a `file://` warehouse.

mod check;
mod init;
mod preview;
mod status;
mod terminal;
pub mod verify;

use crate::support::search_mock::SearchMock;

fn index(mock: &SearchMock) -> String {
    format!("[pipeline.elasticsearch]\nurls = [\"{}\"]\nindex = \"access-{{time:%Y.%m.%d}}\"\n", mock.url())
}

/// Runs only on FILEs, which get their time from DATE.
const CRAWLER: &str = r#"
[[pipeline]]
name = "crawler"
parse = { format = "delimited", columns = ["url", "html"] }
fields = { site = { required = true } }
[pipeline.warehouse]
url = "file://ROOT/warehouse"
partition = "site={site}/dt={time:%Y%m%d}"
"#;
