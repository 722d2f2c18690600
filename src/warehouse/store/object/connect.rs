//! From the settings to an S3 client that follows no redirect, so that a token goes to one server only.

use anyhow::{Context, Result, ensure};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{HttpClient, HttpConnector};
use object_store::{ClientOptions, RetryConfig};
use reqwest_for_object_store as reqwest;
use url::Url;

use super::keys::Keys;
use crate::config::store::ObjectSettings;
use crate::warehouse::store::location::{Location, Scheme};

pub fn connect(location: &Location, settings: &ObjectSettings) -> Result<AmazonS3> {
    let region = region(location.scheme, settings)?;
    let bucket_url = bucket_url(location, region, settings)?;
    let builder = match Keys::choose(location.scheme, settings)? {
        Some(keys) => AmazonS3Builder::new().with_credentials(std::sync::Arc::new(keys)),
        None => AmazonS3Builder::from_env(),
    };
    Ok(builder
        .with_bucket_name(&location.authority)
        .with_region(region)
        // In this style the library takes the endpoint as the bucket's whole URL.
        .with_virtual_hosted_style_request(true)
        .with_config(AmazonS3ConfigKey::S3Endpoint, bucket_url.as_str().trim_end_matches('/'))
        // TLS already guards the bytes, and hashing them would cost more than parsing them did.
        .with_unsigned_payload(bucket_url.scheme() == "https")
        // OSS has no such call.
        .with_disable_bulk_delete(true)
        .with_retry(RetryConfig { max_retries: 0, ..Default::default() })
        .with_http_connector(Connector(http_client(settings)?))
        .build()?)
}

fn region(scheme: Scheme, settings: &ObjectSettings) -> Result<&str> {
    let region = settings.region.as_deref().or((scheme == Scheme::S3).then_some("us-east-1"));
    let region = region.context("oss:// needs `s3.region`, such as \"cn-hangzhou\"")?;
    let plain = !region.is_empty() && region.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    ensure!(plain, "`s3.region` is {region:?}, not a name such as \"eu-west-1\"");
    Ok(region)
}

fn bucket_url(location: &Location, region: &str, settings: &ObjectSettings) -> Result<Url> {
    let (bucket, is_s3) = (&location.authority, location.scheme == Scheme::S3);
    let endpoint = settings.endpoint.clone().unwrap_or_else(|| match is_s3 {
        true => format!("https://s3.{region}.amazonaws.com"),
        false => format!("https://oss-{}.aliyuncs.com", region.trim_start_matches("oss-")),
    });
    let is_bare = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str() == format!("{}/", url.origin().ascii_serialization())
    };
    let mut url = Url::parse(&endpoint).ok().filter(is_bare).context(
        "`s3.endpoint` must be a scheme, a host and perhaps a port, as in https://s3.example:9000",
    )?;
    // A certificate's wildcard does not cover a bucket with a dot in its name.
    if settings.path_style.unwrap_or(is_s3 && (settings.endpoint.is_some() || bucket.contains('.'))) {
        url.set_path(bucket);
    } else {
        let host =
            url.domain().context("an `s3.endpoint` that is an address needs `s3.path_style = true`")?;
        url.set_host(Some(&format!("{bucket}.{host}")))?;
    }
    Ok(url)
}

fn http_client(settings: &ObjectSettings) -> Result<reqwest::Client> {
    // An error means that a provider is installed already.
    #[allow(deprecated, reason = "the Elasticsearch client links ring, and one provider is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).http1_only();
    if let Some(path) = &settings.ca_file {
        let read = || -> Result<_> {
            let roots = reqwest::Certificate::from_pem_bundle(&std::fs::read(path)?)?;
            ensure!(!roots.is_empty(), "it holds no PEM certificate");
            Ok(roots)
        };
        client = client.tls_certs_only(read().with_context(|| format!("cannot read {}", path.display()))?);
    }
    client.build().context("cannot set up TLS: install the system's certificates, or set `s3.ca_file`")
}

#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only works the address out: nothing connects.
    fn address(url: &str, settings: &str) -> Result<String> {
        let (location, settings) = (Location::parse(url)?, toml::from_str(settings)?);
        Ok(bucket_url(&location, region(location.scheme, &settings)?, &settings)?.into())
    }

    #[test]
    fn each_cloud_is_addressed_in_its_own_style() {
        for (url, settings, expected) in [
            ("s3://logs/a", "", "https://logs.s3.us-east-1.amazonaws.com/"),
            ("s3://my.logs", "region = 'eu-west-1'", "https://s3.eu-west-1.amazonaws.com/my.logs"),
            ("s3://logs", "endpoint = 'http://127.0.0.1:9000/'", "http://127.0.0.1:9000/logs"),
            ("s3://logs", "endpoint = 'https://s3.example'\npath_style = false", "https://logs.s3.example/"),
            ("oss://logs", "region = 'cn-hangzhou'", "https://logs.oss-cn-hangzhou.aliyuncs.com/"),
            ("oss://logs", "region = 'x'\nendpoint = 'https://oss.example'", "https://logs.oss.example/"),
        ] {
            assert_eq!(address(url, settings).unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_address_names_its_key() {
        for (url, settings, key) in [
            ("oss://logs", "", "s3.region"),
            ("s3://logs", "region = 'a/b'", "s3.region"),
            ("s3://logs", "endpoint = 'localhost:9000'", "s3.endpoint"),
            ("s3://logs", "endpoint = 'http://id:hunter2@localhost'", "s3.endpoint"),
            ("s3://logs", "endpoint = 'http://127.0.0.1'\npath_style = false", "s3.path_style"),
        ] {
            let message = address(url, settings).unwrap_err().to_string();
            assert!(message.contains(key) && !message.contains("hunter2"), "{message}");
        }
    }
}
