//! This server's name in the outputs. It is in every origin, so it must be unique and must not change.

use anyhow::Result;

use crate::refuse;
use crate::state::StateDir;

pub fn check(host: &str) -> Result<(), String> {
    let first_label = host.split('.').next().unwrap_or_default().to_ascii_lowercase();
    if host.is_empty() || host.len() > 255 || host.contains(char::is_control) {
        Err(format!("{host:?} is not a host name"))
    } else if ["localhost", "localhost4", "localhost6", "(none)"].contains(&first_label.as_str()) {
        Err(format!(
            "the host name {host:?} is refused, since two servers would share ids; set `host` to a name of this server's own"
        ))
    } else {
        Ok(())
    }
}

pub fn check_list(hosts: &[String]) -> Result<(), String> {
    if hosts.is_empty() {
        return Err("must name at least one server, as in [\"web-01\"]".to_owned());
    }
    hosts.iter().try_for_each(|host| check(host))
}

/// The name that was given, else the one that the state remembers, else the machine's.
pub fn resolve(given: Option<&str>, state: &StateDir) -> Result<String> {
    let machine = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    let host = given.map(str::to_owned).or_else(|| state.remembered_host()).unwrap_or_else(machine);
    match check(&host) {
        Ok(()) => Ok(host),
        Err(reason) => refuse!("{reason}"),
    }
}
