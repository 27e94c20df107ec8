//! From a URI and options in SQL to an open table.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::catalog::Session;
use datafusion::prelude::SessionConfig;
use tokio::sync::Mutex;

use super::arguments::Options;
use crate::table::session::Runtime;
use crate::table::{Location, Table};
use crate::{Error, Result};

/// The storage options of every table that a session opens, unless a statement overrides them.
///
/// A typed extension of the session's config, as `SHOW ALL` and Ballista list the other kind.
pub(crate) struct DefaultStorage(pub(crate) HashMap<String, String>);

/// The tables that one statement has opened.
///
/// When it is among a session's extensions, the plan will not outlive the statement. Its views
/// then need not look for a newer version when they are scanned.
#[derive(Default)]
pub(crate) struct Snapshots(Mutex<Vec<Table>>);

impl Snapshots {
    async fn open(&self, location: Location) -> Result<Table> {
        let mut tables = self.0.lock().await;
        let absolute = location.absolute()?;
        let same = |table: &&Table| *table.absolute_location() == absolute;
        if let Some(table) = tables.iter().find(same) {
            return Ok(table.clone());
        }
        let table = Table::open(location).await?;
        tables.push(table.clone());
        Ok(table)
    }
}

/// The session that a host has put among the extensions of `config`, or else the default one.
pub(crate) fn table_session(config: &SessionConfig) -> crate::Session {
    let own = config.get_extension::<crate::Session>();
    own.as_deref().unwrap_or(crate::Session::global()).clone()
}

/// Takes the option `storage`.
pub(crate) fn locate(
    uri: String,
    options: &mut Options,
    session: &dyn Session,
) -> Result<Location> {
    let defaults = session.config().get_extension::<DefaultStorage>();
    let mut storage = defaults.map(|d| d.0.clone()).unwrap_or_default();
    storage.extend(options.settings("storage")?);
    Ok(Location::new(uri)
        .with_storage_options(storage)
        .with_session(&table_session(session.config())))
}

enum When {
    Latest(Option<Arc<Snapshots>>),
    Version(u64),
    AsOf(DateTime<Utc>),
}

/// What a reader's options select.
pub(crate) struct TableRequest {
    location: Location,
    when: When,
}

impl TableRequest {
    /// Takes the options `version`, `as_of` and `storage`.
    pub(crate) fn new(uri: String, options: &mut Options, session: &dyn Session) -> Result<Self> {
        let location = locate(uri, options, session)?;
        let when = match (options.count("version")?, options.time("as_of")?) {
            (None, None) => When::Latest(session.config().get_extension()),
            (Some(version), None) => When::Version(version),
            (None, Some(time)) => When::AsOf(time),
            (Some(_), Some(_)) => {
                return Err(Error::InvalidOption(
                    "give the option version or as_of, not both".into(),
                ));
            }
        };
        Ok(Self { location, when })
    }

    /// The table, and whether a view of it should follow later versions.
    pub(crate) async fn open(self) -> Result<(Table, bool)> {
        let location = self.location;
        Ok(match self.when {
            When::Latest(None) => (Table::open(location).await?, true),
            When::Latest(Some(snapshots)) => (snapshots.open(location).await?, false),
            When::Version(version) => (Table::open_version(location, version).await?, false),
            When::AsOf(time) => (Table::open(location).await?.as_of(time).await?, false),
        })
    }

    /// For table functions, which DataFusion calls synchronously.
    pub(crate) fn open_blocking(self) -> Result<(Table, bool)> {
        self.runtime().block_on(self.open())
    }

    /// The runtime that the table will have.
    pub(crate) fn runtime(&self) -> Runtime {
        self.location.session().runtime()
    }
}
