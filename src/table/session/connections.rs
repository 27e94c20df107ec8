//! The clients that reach the folders of tables: Lance's, and those that a host has given us.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use lance_io::object_store::{ObjectStore, ObjectStoreParams, StorageOptionsAccessor};
use object_store::DynObjectStore;
use object_store::path::Path;

use super::io_options::IoOptions;
use crate::{Error, Result};

const MAX_OPEN: u64 = 256;
/// Connections expire, so that changed credentials in the environment take effect.
const LIFETIME: Duration = Duration::from_secs(900);

#[derive(Clone)]
pub(crate) struct Connection {
    /// Stands for the folder and its storage options in cache keys. It outlasts the connection.
    pub id: u64,
    pub objects: Arc<ObjectStore>,
    pub base: Path,
    pub io: IoOptions,
}

pub(crate) struct Connections {
    /// By URI and storage options.
    open: moka::sync::Cache<(String, BTreeMap<String, String>), Connection>,
    /// By `scheme://authority`. The id tells a store from one that it has replaced.
    registered: RwLock<HashMap<String, (uuid::Uuid, Arc<ObjectStore>)>>,
    ids: RandomState,
}

impl Connections {
    pub fn new() -> Self {
        let open = moka::sync::Cache::builder().max_capacity(MAX_OPEN);
        Self {
            open: open.time_to_live(LIFETIME).build(),
            registered: RwLock::default(),
            ids: RandomState::new(),
        }
    }

    pub fn register(&self, root: &str, store: Arc<DynObjectStore>) -> Result<()> {
        let Some((root, "")) = split_root(root) else {
            return Err(Error::InvalidArgument(
                "an object store is registered under scheme://bucket, without a path".into(),
            ));
        };
        // Lance reaches a store of this scheme only through its interface, never by a local path.
        let mut objects = ObjectStore::memory();
        (objects.inner, objects.list_is_lexically_ordered) = (store, false);
        let mut registered = self
            .registered
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        registered.insert(root.into(), (uuid::Uuid::new_v4(), Arc::new(objects)));
        Ok(())
    }

    /// The connection through a host's store, if one is registered for `uri`.
    pub fn registered(&self, uri: &str) -> Option<Result<Connection>> {
        let (root, path) = split_root(uri)?;
        let registered = self
            .registered
            .read()
            .unwrap_or_else(PoisonError::into_inner);
        let (store_id, objects) = registered.get(root)?;
        let connection = Path::from_url_path(path).map(|base| Connection {
            id: self.ids.hash_one((store_id, &base)),
            objects: objects.clone(),
            base,
            io: IoOptions::of_host(objects),
        });
        Some(connection.map_err(|error| Error::InvalidArgument(error.to_string())))
    }

    /// A connection through Lance's client. An error may hold credentials.
    pub async fn open(&self, uri: &str, options: &HashMap<String, String>) -> Result<Connection> {
        let key = (uri.to_owned(), options.clone().into_iter().collect());
        if let Some(connection) = self.open.get(&key) {
            return Ok(connection);
        }
        let params = params(options.clone());
        let (objects, base) =
            ObjectStore::from_uri_and_params(Arc::default(), uri, &params).await?;
        let id = self.ids.hash_one(&key);
        let io = IoOptions::of_client(&objects, options);
        let connection = Connection {
            id,
            objects,
            base,
            io,
        };
        self.open.insert(key, connection.clone());
        Ok(connection)
    }
}

/// The `scheme://authority` of a URI, and its path.
fn split_root(uri: &str) -> Option<(&str, &str)> {
    let (_, rest) = uri.split_once("://")?;
    let path = rest.find('/').map_or("", |start| &rest[start..]);
    Some((&uri[..uri.len() - path.len()], path.trim_matches('/')))
}

/// Without these, Lance's client looks for credentials on its own.
fn params(options: HashMap<String, String>) -> ObjectStoreParams {
    ObjectStoreParams {
        storage_options_accessor: (!options.is_empty())
            .then(|| Arc::new(StorageOptionsAccessor::with_static_options(options))),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_connection_that_expires_comes_back_with_its_id() -> Result<()> {
        let (connections, plain) = (Connections::new(), HashMap::new());
        let first = connections.open("/a.lance", &plain).await?;
        connections.open.invalidate_all();
        let second = connections.open("/a.lance", &plain).await?;
        assert!(!Arc::ptr_eq(&first.objects, &second.objects));
        assert_eq!(first.id, second.id);

        let options = HashMap::from([("aws_region".into(), "eu-west-1".into())]);
        assert_ne!(first.id, connections.open("/a.lance", &options).await?.id);
        assert_ne!(first.id, connections.open("/b.lance", &plain).await?.id);
        Ok(())
    }
}
