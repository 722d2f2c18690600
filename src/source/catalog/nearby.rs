//! The files around a log that `paths` does not match, where rotation may have put it.

use std::collections::HashMap;

use crate::source::file::Found;
use crate::source::patterns::list;

/// Listings, made on demand and kept for one look.
#[derive(Default)]
pub struct Nearby(HashMap<String, Listing>);

#[derive(Default)]
struct Listing {
    files: Vec<Found>,
    folders: Vec<String>,
}

impl Nearby {
    pub fn files_in(&mut self, folder: &str) -> &[Found] {
        &self.listing(folder).files
    }

    /// The files that `wanted` accepts, in `folder` or one folder down, as logrotate's `olddir` is.
    pub fn around(&mut self, folder: &str, wanted: impl Fn(&Found) -> bool) -> Vec<Found> {
        let mut folders = self.listing(folder).folders.clone();
        folders.push(folder.to_owned());
        let mut files = Vec::new();
        for folder in folders {
            files.extend(self.files_in(&folder).iter().filter(|found| wanted(found)).cloned());
        }
        files
    }

    fn listing(&mut self, folder: &str) -> &Listing {
        self.0.entry(folder.to_owned()).or_insert_with(|| {
            let mut listing = Listing::default();
            // Nobody asked for these files, so one that cannot be seen is no fault.
            for entry in list(folder).unwrap_or_default() {
                let (Ok(name), Ok(metadata)) = (entry.file_name().into_string(), entry.metadata()) else {
                    continue;
                };
                let path = format!("{folder}/{name}");
                if metadata.is_dir() {
                    listing.folders.push(path);
                } else if metadata.is_file() {
                    listing.files.push(Found::new(path, &metadata, false));
                }
            }
            listing
        })
    }
}
