//! Which version of its table a view reads.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use chrono::{DateTime, Utc};
use datafusion::catalog::Session;

use crate::Result;
use crate::table::Table;

/// A session, the start of one of its queries, and a table's URI.
type QueryId = (String, DateTime<Utc>, String);

/// The version that each query saw first. An entry lives as long as a scan of that query.
static SEEN: Mutex<Vec<(QueryId, Weak<Table>)>> = Mutex::new(Vec::new());

/// Among a session's extensions, it says that the result is stored somewhere, so that scans must
/// be [thorough](Table::thorough).
pub(crate) struct HandsValuesOn;

#[derive(Clone, Debug)]
pub(crate) struct Versions {
    /// The version that gave the view its columns.
    pub defining: Arc<Table>,
    /// The version to read; the latest if `None`.
    pub pinned: Option<Arc<Table>>,
}

impl Versions {
    pub(crate) fn new(table: Table, follow_latest: bool) -> Self {
        let defining = Arc::new(table);
        let pinned = (!follow_latest).then(|| defining.clone());
        Self { defining, pinned }
    }

    /// The version to read now.
    pub(crate) async fn current(&self) -> Result<Arc<Table>> {
        if let Some(pinned) = &self.pinned {
            return Ok(pinned.clone());
        }
        let table = self.defining.clone();
        Ok(Arc::new(
            table
                .runtime()
                .run(async move { table.latest().await })
                .await?,
        ))
    }

    /// The version for the query that `session` is planning: the same for all its scans.
    pub(crate) async fn for_query(&self, session: &dyn Session) -> Result<Arc<Table>> {
        let mut current = self.current().await?;
        if session.config().get_extension::<HandsValuesOn>().is_some() {
            current = Arc::new(current.thorough());
        }
        let start = session.execution_props().query_execution_start_time;
        let Some(start) = start.filter(|_| self.pinned.is_none()) else {
            return Ok(current);
        };
        let location = current.absolute_location();
        let query = (
            session.session_id().to_string(),
            start,
            location.uri().to_string(),
        );
        let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
        seen.retain(|(_, table)| table.strong_count() > 0);
        let earlier = seen.iter().filter(|(other, _)| *other == query);
        let mut earlier = earlier.filter_map(|(_, table)| table.upgrade());
        // One URI can name different tables under different storage options, or in different
        // sessions.
        if let Some(table) = earlier.find(|table| table.absolute_location() == location) {
            return Ok(table);
        }
        seen.push((query, Arc::downgrade(&current)));
        Ok(current)
    }
}
