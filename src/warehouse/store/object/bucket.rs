//! Single requests to a bucket, each repeatable and under a deadline. Paths are below the store's URL.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use object_store::aws::AmazonS3;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::connect::connect;
use super::explain::explain;
use crate::config::store::ObjectSettings;
use crate::error::Refusal;
use crate::warehouse::store::location::Location;
use crate::{retry, runtime};

pub struct Bucket {
    pub location: Location,
    pub client: AmazonS3,
    timeout: Duration,
}

impl Bucket {
    pub fn open(location: Location, settings: &ObjectSettings) -> Result<Self> {
        ensure!(!settings.timeout.0.is_zero(), "`s3.timeout` must be above zero");
        Ok(Self { client: connect(&location, settings)?, location, timeout: settings.timeout.0 })
    }

    pub fn key(&self, path: &str) -> Result<Key> {
        Ok(Key::parse(self.location.resolve(path)?).map_err(|error| Refusal(error.to_string()))?)
    }

    pub fn call<T>(&self, request: impl AsyncFn() -> object_store::Result<T>) -> Result<T> {
        retry::briefly(|| runtime::call(self.timeout, async { request().await.map_err(explain) }))
    }

    /// [`Self::call`] for a request whose object may be missing.
    pub fn find<T>(&self, request: impl AsyncFn() -> object_store::Result<T>) -> Result<Option<T>> {
        self.call(async || match request().await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => other.map(Some),
        })
    }

    pub fn put(&self, path: &str, content: Bytes) -> Result<()> {
        let key = self.key(path)?;
        self.call(async || self.client.put(&key, content.clone().into()).await).map(drop)
    }

    pub fn head(&self, path: &str) -> Result<Option<ObjectMeta>> {
        let Some(key) = self.object_key(path)? else { return Ok(None) };
        self.find(async || self.client.head(&key).await)
    }

    /// The text of one of our own small records.
    pub fn record(&self, path: &str) -> Result<Option<String>> {
        let key = self.key(path)?;
        let content = self.find(async || self.client.get(&key).await?.bytes().await)?;
        content
            .map(|bytes| String::from_utf8(bytes.into()).with_context(|| format!("bad record {key}")))
            .transpose()
    }

    /// Says whether there was anything at `from`.
    pub fn copy(&self, from: &str, to: &str) -> Result<bool> {
        let (from, to) = (self.key(from)?, self.key(to)?);
        Ok(self.find(async || self.client.copy(&from, &to).await)?.is_some())
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        let Some(key) = self.object_key(path)? else { return Ok(()) };
        self.find(async || self.client.delete(&key).await).map(drop)
    }

    /// `None` for the top of the bucket, where a request would act on the bucket itself.
    fn object_key(&self, path: &str) -> Result<Option<Key>> {
        Ok(Some(self.key(path)?).filter(|key| !key.as_ref().is_empty()))
    }
}
