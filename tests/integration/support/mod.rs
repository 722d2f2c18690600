//! What several test modules share.

pub mod certificates;
pub mod search_mock;
pub mod site;
pub mod web_server;
