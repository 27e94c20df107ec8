//! How requests to an object store are sized, overlapped and repeated. The settings are Lance's.

use std::collections::HashMap;

use lance_io::object_store::{DEFAULT_CLOUD_IO_PARALLELISM, ObjectStore, StorageOptions};

/// Lance's for the stores of clouds.
const DEFAULT_BLOCK_BYTES: u64 = 64 << 10;

/// By default a small file has up to 2 MiB, which arrive in about the time of one round trip.
const BLOCKS_OF_SMALL_FILE: u64 = 32;

#[derive(Debug, Clone, Copy)]
pub(crate) struct IoOptions {
    /// Ranges nearer than this share a request.
    pub block_bytes: u64,
    /// A longer range is split.
    pub max_request_bytes: u64,
    /// How often a reply that breaks off is asked for again.
    pub download_retries: usize,
}

impl IoOptions {
    /// Those of one of Lance's clients, which was made with `options`.
    pub fn of_client(objects: &ObjectStore, options: &HashMap<String, String>) -> Self {
        Self {
            block_bytes: objects.block_size() as u64,
            max_request_bytes: objects.max_iop_size().max(1),
            download_retries: StorageOptions(options.clone()).download_retry_count(),
        }
    }

    /// A host's store has no options, and is taken to be as far away as a cloud's.
    pub fn of_host(objects: &ObjectStore) -> Self {
        Self {
            block_bytes: DEFAULT_BLOCK_BYTES,
            ..Self::of_client(objects, &HashMap::new())
        }
    }

    /// Whether a file of this size is fetched whole.
    pub fn is_small(&self, bytes: u64) -> bool {
        let limit = self.block_bytes.saturating_mul(BLOCKS_OF_SMALL_FILE);
        bytes <= limit.min(self.max_request_bytes)
    }
}

/// How many reads may wait for storage at one time. Lance's own getter panics on a bad value.
pub(super) fn reads_at_once() -> usize {
    let chosen = std::env::var("LANCE_IO_THREADS").ok();
    let chosen = chosen.and_then(|text| text.parse::<u16>().ok());
    chosen.map_or(DEFAULT_CLOUD_IO_PARALLELISM, |count| count.max(1).into())
}
