//! `--once`: the service's work, up to what is there now.

use anyhow::Result;

use super::setup::Setup;
use super::summary::Summary;
use super::voyage::{self, Terms};
use crate::pipeline::run::Form;

pub fn run(setup: &Setup, terms: &Terms) -> Result<Summary> {
    setup.followers()?;
    let _claim = setup.agent.state.claim()?;
    setup.remember_host();
    let shippers = setup.resume(&Form::Once)?;
    let summary = voyage::run(setup, &shippers, terms);
    shippers.iter().for_each(|shipper| shipper.save());
    summary
}
