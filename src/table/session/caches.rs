//! What a session remembers of files between queries. It never holds results or values.

use std::any::Any;
use std::sync::Arc;

use lance_core::cache::LanceCache;
use moka::policy::EvictionPolicy;

/// Each kind has a share of its own, so that a scan of many files cannot push the manifests out.
pub(crate) struct Caches {
    pub manifests: Cache,
    pub footers: Cache,
    /// Where the blocks and rows of each page lie, for our page decoder.
    pub page_indexes: Cache,
    /// The same for Lance's decoder.
    pub lance_pages: LanceCache,
    /// The part of `lance_pages` that comes from checked bytes.
    pub checked_lance_pages: LanceCache,
    pub bounds: Cache,
    pub key_indexes: Cache,
}

impl Caches {
    pub fn new(bytes: u64) -> Self {
        let tenth = bytes / 10;
        let by_use = |bytes| Cache::new(bytes, EvictionPolicy::tiny_lfu());
        let lance_pages = LanceCache::with_capacity((2 * tenth).try_into().unwrap_or(usize::MAX));
        Self {
            // The newest version is the one that is wanted next, however seldom it was so far.
            manifests: Cache::new(2 * tenth, EvictionPolicy::lru()),
            footers: by_use(2 * tenth),
            page_indexes: by_use(2 * tenth),
            checked_lance_pages: lance_pages.with_key_prefix("checked"),
            lance_pages,
            bounds: by_use(tenth),
            key_indexes: by_use(tenth),
        }
    }
}

/// Names bytes that never change, so no entry goes stale.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct CacheKey {
    /// The id of the connection.
    pub connection: u64,
    /// The name of a data file, or the entity tag of a manifest.
    pub name: String,
    /// A column of that file, or the version.
    pub number: u64,
    /// Whether the bytes were checked before the entry was made from them.
    pub is_checked: bool,
}

/// A value, and about how many bytes it takes.
type Entry = (Arc<dyn Any + Send + Sync>, u32);

fn entry<T: Any + Send + Sync>(value: T, bytes: usize) -> Entry {
    (Arc::new(value), bytes.try_into().unwrap_or(u32::MAX))
}

/// The type of its values is known only to the module that fills it. A value must not hold the
/// session, which could then never be dropped.
pub(crate) struct Cache(moka::sync::Cache<CacheKey, Entry>);

impl Cache {
    fn new(bytes: u64, policy: EvictionPolicy) -> Self {
        let builder = moka::sync::Cache::builder().eviction_policy(policy);
        Self(
            builder
                .weigher(|_, entry: &Entry| entry.1)
                .max_capacity(bytes)
                .build(),
        )
    }

    pub fn get<T: Any + Clone>(&self, key: &CacheKey) -> Option<T> {
        self.0.get(key)?.0.downcast_ref().cloned()
    }

    pub fn insert<T: Any + Send + Sync>(&self, key: CacheKey, value: T, bytes: usize) {
        self.0.insert(key, entry(value, bytes));
    }

    /// The value for `key`. Of all who miss it at one time, only one makes it.
    pub fn get_or_make<T: Any + Clone + Send + Sync>(
        &self,
        key: CacheKey,
        make: impl FnOnce() -> (T, usize),
    ) -> Option<T> {
        let found = self.0.get_with(key, || {
            let (value, bytes) = make();
            entry(value, bytes)
        });
        found.0.downcast_ref().cloned()
    }
}
