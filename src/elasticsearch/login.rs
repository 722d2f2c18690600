//! Credentials and certificates. They are read for each request, so a changed file needs no restart.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use elasticsearch::auth::{ClientCertificate, Credentials};
use elasticsearch::cert::{Certificate, CertificateValidation};
use elasticsearch::http::headers::HeaderValue;
use elasticsearch::http::transport::{Transport, TransportBuilder};
use parking_lot::Mutex;

use crate::config::elasticsearch::ElasticsearchSettings;
use crate::config::problem::Problems;
use crate::position::hash_parts;
use crate::secret::{Secret, locate};

pub(super) struct Login {
    account: Option<Account>,
    ca_file: Option<PathBuf>,
    /// The client certificate, and its key if that is kept apart.
    identity_files: Vec<PathBuf>,
    bypass_proxy: bool,
    /// With a hash of the certificates that it was built from.
    transport: Mutex<Option<(u64, Transport)>>,
}

enum Account {
    Basic { username: String, password: Secret },
    ApiKey(Secret),
}

impl Login {
    pub fn new(settings: &ElasticsearchSettings, bypass_proxy: bool, problems: &mut Problems) -> Self {
        if settings.key_file.is_some() && settings.cert_file.is_none() {
            problems.add("elasticsearch.key_file", "needs `cert_file`");
        }
        Self {
            account: Account::new(settings, problems),
            ca_file: settings.ca_file.clone(),
            identity_files: settings.cert_file.iter().chain(&settings.key_file).cloned().collect(),
            bypass_proxy,
            transport: Mutex::new(None),
        }
    }

    pub fn authorization(&self) -> Result<Option<HeaderValue>> {
        let text = match &self.account {
            None => return Ok(None),
            Some(Account::Basic { username, password }) => {
                format!("Basic {}", STANDARD.encode(format!("{username}:{}", password.read()?)))
            }
            Some(Account::ApiKey(key)) => match key.read()? {
                pair if pair.contains(':') => format!("ApiKey {}", STANDARD.encode(pair)),
                encoded => format!("ApiKey {encoded}"),
            },
        };
        let mut value = HeaderValue::try_from(text).context("the API key cannot be sent in a header")?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    pub fn transport(&self) -> Result<Transport> {
        let authorities = self.ca_file.as_deref().map(read_pem).transpose()?;
        let identity = self.identity_files.iter().map(|path| read_pem(path)).collect::<Result<Vec<_>>>()?;
        let certificates = hash_parts(authorities.iter().chain(&identity));
        let mut cached = self.transport.lock();
        if let Some((_, transport)) = cached.as_ref().filter(|(built_from, _)| *built_from == certificates) {
            return Ok(transport.clone());
        }
        let mut builder = TransportBuilder::default().enable_meta_header(false);
        if let Some(pem) = authorities {
            let authorities = Certificate::from_pem(&pem).context("`ca_file` holds no usable certificate")?;
            builder = builder.cert_validation(CertificateValidation::Full(authorities));
        }
        if !identity.is_empty() {
            builder = builder.auth(Credentials::Certificate(ClientCertificate::Pem(identity.join(&b'\n'))));
        }
        if self.bypass_proxy {
            builder = builder.disable_proxy();
        }
        let transport = builder.build().context(
            "cannot set up TLS; `ca_file` and `cert_file` must hold certificates, and `key_file` the \
             certificate's own key, with no passphrase",
        )?;
        *cached = Some((certificates, transport.clone()));
        Ok(transport)
    }
}

impl Account {
    fn new(settings: &ElasticsearchSettings, problems: &mut Problems) -> Option<Self> {
        let mut choose = |key: &str, file: &Option<PathBuf>, env: &Option<String>| {
            let secret = Secret::choose(key, file.as_deref(), env.as_deref());
            problems.check(format!("elasticsearch.{key}_env"), secret)
        };
        let password = choose("password", &settings.password_file, &settings.password_env);
        let api_key = choose("api_key", &settings.api_key_file, &settings.api_key_env);
        let fault = match (settings.username.clone(), password?, api_key?) {
            (None, None, api_key) => return api_key.map(Self::ApiKey),
            (Some(username), ..) if username.contains(':') => "cannot hold a colon",
            (Some(username), Some(password), None) => return Some(Self::Basic { username, password }),
            (_, _, Some(_)) => "use a `username` with its password, or an API key, not both",
            (Some(_), None, None) => "needs `password_file` or `password_env`",
            (None, Some(_), None) => "is required beside a password",
        };
        problems.add("elasticsearch.username", fault);
        None
    }
}

fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let path = locate(path);
    let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes);
    ensure!(text.contains("-----BEGIN "), "{} is not a PEM file", path.display());
    // The transport's reader finds no certificate behind a BOM.
    Ok(text.trim_start_matches('\u{feff}').into())
}
