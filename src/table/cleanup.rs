//! Removes old versions, and the files that only they use.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use lance::dataset::builder::DatasetBuilder;

use super::{Table, store};
use crate::Result;

/// What a clean-up removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CleanedUp {
    /// The size of the removed files.
    pub bytes_removed: u64,
    /// The number of removed versions.
    pub old_versions: u64,
}

impl Table {
    /// Removes the versions older than `older_than`, except the latest and tagged ones. Files
    /// that no version ever used go only after seven days, since a writer may be at work on them.
    pub async fn cleanup_old_versions(&self, older_than: Duration) -> Result<CleanedUp> {
        self.check_writable()?;
        let location = self.latest().await?.store().location.clone();
        let since_1970 = TimeDelta::seconds(Utc::now().timestamp());
        let older_than =
            TimeDelta::from_std(older_than).map_or(since_1970, |age| age.min(since_1970));
        let cleaned = async {
            let builder = DatasetBuilder::from_uri(location.uri());
            let dataset = builder
                .with_store_params(store::params(&location))
                .load()
                .await?;
            // Deleting unverified files would break a live writer.
            let (delete_unverified, error_if_tagged) = (Some(false), Some(false));
            dataset
                .cleanup_old_versions(older_than, delete_unverified, error_if_tagged)
                .await
        };
        let removed = match cleaned.await {
            Ok(removed) => removed,
            Err(error) => {
                // If a manifest is damaged, this names it and Lance does not.
                self.versions().await?;
                return Err(self.store().error("clean up", error));
            }
        };
        Ok(CleanedUp {
            bytes_removed: removed.bytes_removed,
            old_versions: removed.old_versions,
        })
    }
}
