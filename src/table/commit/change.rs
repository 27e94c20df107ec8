//! What an operation gives the commit loop.

use std::sync::Arc;

use async_trait::async_trait;
use lance_core::datatypes::Schema as LanceSchema;
use lance_table::transaction::Operation;

use crate::Result;
use crate::table::handle::Table;
use crate::table::snapshot::Snapshot;
use crate::table::store::{Litter, Store};

/// One version's worth of change, planned against the version before it.
pub(crate) struct Planned {
    pub operation: Operation,
    /// A new schema, for an operation that cannot carry one.
    pub schema: Option<LanceSchema>,
    /// The version that a restore goes back to.
    pub(in crate::table) restored: Option<Arc<Snapshot>>,
}

impl From<Operation> for Planned {
    fn from(operation: Operation) -> Self {
        Self {
            operation,
            schema: None,
            restored: None,
        }
    }
}

/// A change that can be planned against any version.
#[async_trait]
pub(crate) trait Change: Send {
    /// The change to `latest`, if there is anything to do. Files written go to `litter`.
    async fn plan(&mut self, latest: &Table, litter: &Litter) -> Result<Option<Planned>>;

    /// The first version of a table, if this change can make one.
    async fn create(&mut self, _store: &Store, _litter: &Litter) -> Result<Option<Planned>> {
        Ok(None)
    }
}
