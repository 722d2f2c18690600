//! TLS, logins and privileges.

use std::path::Path;

use logferry::elasticsearch::Search;
use logferry::position::Origin;
use tempfile::tempdir;

use super::{Shipper, assert_says};
use crate::support::certificates::Authority;
use crate::support::search_mock::{Fault, Hold, SearchMock};

/// Writes a file, and gives the setting that names it.
pub fn file_key(folder: &Path, key: &str, content: &str) -> String {
    std::fs::write(folder.join(key), content).unwrap();
    format!("{key} = {:?}\n", folder.join(key))
}

fn one_row(mock: &SearchMock, keys: &str) -> Shipper {
    let mut shipper = Shipper::new(&mock.url(), &format!("index = 'web'\n{keys}"));
    shipper.fill(1, 1);
    shipper
}

#[test]
fn a_bad_server_certificate_is_refused_with_its_remedy() {
    let (folder, ours, other) = (tempdir().unwrap(), Authority::new("ours"), Authority::new("other"));
    let ca_file = file_key(folder.path(), "ca_file", &ours.pem());
    for (leaf, keys, words) in [
        (ours.issue("127.0.0.1"), "", "`ca_file`"),
        (other.issue("127.0.0.1"), &ca_file, "`ca_file`"),
        (ours.issue_until("127.0.0.1", 2001), &ca_file, "has expired"),
        (ours.issue("es.example"), &ca_file, "another name"),
    ] {
        let mock = SearchMock::start_tls(leaf.server(None));
        assert_says(one_row(&mock, keys).first_verdict(), &["Failed", words]);
        assert!(mock.state().requests.is_empty());
    }
}

#[test]
fn changed_certificate_files_are_read_again() {
    let (folder, ours, other) = (tempdir().unwrap(), Authority::new("ours"), Authority::new("other"));
    let mock = SearchMock::start_tls(ours.issue("127.0.0.1").server(Some(&ours)));
    let as_saved_on_windows = format!("\u{feff}{}{}", ours.pem(), other.pem()).replace('\n', "\r\n");
    let ca_file = file_key(folder.path(), "ca_file", &as_saved_on_windows);
    assert_says(one_row(&mock, &ca_file).first_verdict(), &["`cert_file`"]);

    let identify = |authority: &Authority| {
        let leaf = authority.issue("shipper");
        file_key(folder.path(), "cert_file", &leaf.certificate.pem())
            + &file_key(folder.path(), "key_file", &leaf.key.serialize_pem())
    };
    let mut shipper = one_row(&mock, &(ca_file + &identify(&other)));
    assert_says(shipper.first_verdict(), &["`cert_file`"]);
    file_key(folder.path(), "key_file", "not a key");
    assert_says(shipper.first_verdict(), &["key_file is not a PEM file"]);
    identify(&ours);
    assert_eq!(shipper.letters(), "C");
}

#[test]
fn a_changed_password_is_read_again_and_never_shown() {
    let (folder, mock) = (tempdir().unwrap(), SearchMock::start());
    mock.state().authorization = Some("Basic bWU6bmV3".into());
    let mut shipper =
        one_row(&mock, &format!("username = 'me'\n{}", file_key(folder.path(), "password_file", "old")));
    let refused = shipper.first_verdict();
    assert_says(&refused, &["Failed", "401", "password"]);

    file_key(folder.path(), "password_file", "new\r\n");
    mock.state().always = Some(Fault::Html(400));
    let echoed = shipper.first_verdict();
    assert!(!format!("{refused}{echoed}").contains("bWU6"), "{refused} {echoed}");
    mock.state().always = None;
    assert_eq!(shipper.letters(), "C");
}

#[test]
fn an_api_key_is_taken_in_either_form() {
    for key in ["id:key", "aWQ6a2V5\n"] {
        let (folder, mock) = (tempdir().unwrap(), SearchMock::start());
        mock.state().authorization = Some("ApiKey aWQ6a2V5".into());
        assert_eq!(one_row(&mock, &file_key(folder.path(), "api_key_file", key)).letters(), "C");
    }
}

#[test]
fn credentials_follow_no_redirect_to_another_host_however_many_hops() {
    let (folder, ours, other) = (tempdir().unwrap(), SearchMock::start(), SearchMock::start());
    ours.state().always = Some(Fault::Redirect(other.url()));
    other.state().faults.push_back(Fault::Redirect(other.url()));
    let mut shipper = one_row(&ours, &file_key(folder.path(), "api_key_file", "secret"));
    assert_says(shipper.first_verdict(), &["Failed", "redirects to"]);
    let seen = other.bulk_requests();
    assert!(
        seen.len() >= 2 && seen.iter().all(|request| !request.headers.contains_key("authorization")),
        "{seen:?}"
    );
}

#[test]
fn a_feature_that_lacks_a_privilege_names_it() {
    let mock = SearchMock::start();
    mock.state().write_only = true;
    let mut shipper = one_row(&mock, "");
    assert_eq!((&*shipper.letters(), mock.count()), ("C", 1));
    assert_says(shipper.client.missing(&[("web".into(), "a".into())]), &["`read`"]);
    assert_says(shipper.client.delete(Origin(7), None, None), &["`maintenance`"]);
    mock.state().node.held.insert("web".into(), Hold::Forbidden);
    assert_says(shipper.client.check(), &["`create_doc`"]);
    assert_says(shipper.client.existing_indices(&["web".into()]), &["`view_index_metadata`"]);
}
