//! `s3://` and `oss://`, both through S3's protocol. A folder is a prefix, and exists while it has files.

mod bucket;
mod connect;
mod explain;
mod keys;
mod upload;

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{GetOptions, ObjectStore as _};

use self::bucket::Bucket;
use self::upload::{ObjectUpload, settle};
use super::location::Location;
use super::reader::ChunkReader;
use super::{Entry, Store, Upload, hidden};
use crate::config::store::ObjectSettings;

const BYTES_PER_READ: u64 = 4 << 20;

pub struct ObjectStore {
    bucket: Arc<Bucket>,
}

impl ObjectStore {
    pub fn open(location: Location, settings: &ObjectSettings) -> Result<Self> {
        Ok(Self { bucket: Arc::new(Bucket::open(location, settings)?) })
    }
}

impl Store for ObjectStore {
    fn url(&self, path: &str) -> String {
        self.bucket.location.url(path)
    }

    fn list(&self, folder: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        let prefix = format!("{}/", self.bucket.key(folder)?);
        let prefix = prefix.trim_start_matches('/');
        let mut options = PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
        let mut entries = Vec::new();
        loop {
            let request = async || self.bucket.client.list_paginated(Some(prefix), options.clone()).await;
            let page =
                self.bucket.call(request).with_context(|| format!("cannot list {}", self.url(folder)))?;
            let folders = page.result.common_prefixes.iter().map(|key| (key, true, 0));
            let files = page.result.objects.iter().map(|object| (&object.location, false, object.size));
            for (key, is_folder, length) in folders.chain(files) {
                // This also leaves out the empty object that some tools make for the folder itself.
                if let Some(name) = key.as_ref().strip_prefix(prefix).filter(|name| keep(name)) {
                    entries.push(Entry { name: name.into(), is_folder, length });
                }
            }
            options.page_token = page.page_token;
            if options.page_token.is_none() {
                return Ok(entries);
            }
        }
    }

    fn fence(&self, folder: &str, owner: &str, keep: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        hidden::fence(self, folder, owner, keep, |path| {
            settle(&self.bucket, folder, path).with_context(|| format!("cannot settle {}", self.url(path)))
        })
    }

    fn create(&self, folder: &str, owner: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(ObjectUpload::new(self.bucket.clone(), folder, owner)?))
    }

    fn read(&self, path: &str) -> Result<Option<Box<dyn Read + Send>>> {
        let failure = format!("cannot read {}", self.url(path));
        let Some(object) = self.bucket.head(path).context(failure.clone())? else { return Ok(None) };
        let (bucket, length) = (self.bucket.clone(), object.size);
        let fetch = move |offset: u64| {
            let range = Some((offset..length.min(offset + BYTES_PER_READ)).into());
            // The tag keeps a reader from mixing two versions of the object.
            let options = GetOptions { range, if_match: object.e_tag.clone(), ..Default::default() };
            let request =
                async || bucket.client.get_opts(&object.location, options.clone()).await?.bytes().await;
            bucket.call(request).with_context(|| failure.clone())
        };
        Ok(Some(Box::new(ChunkReader::new(length, fetch))))
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.bucket.delete(path).with_context(|| format!("cannot delete {}", self.url(path)))
    }
}
