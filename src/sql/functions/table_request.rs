//! From a URI and options in SQL to an open table.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::{SchemaProvider, Session};
use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::prelude::SessionConfig;
use tokio::sync::Mutex;

use super::options::Options;
use super::when::When;
use crate::error::{literal, nearest};
use crate::sql::providers::{DatasetsTable, PointsTable};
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
        if let Some(table) = find(&tables, &location.absolute()?) {
            return Ok(table);
        }
        let table = Table::open(location).await?;
        tables.push(table.clone());
        Ok(table)
    }

    /// Opens the table that a call without options will ask for. DataFusion calls a function
    /// synchronously, so one that must wait has its thread replaced by another.
    pub(crate) async fn open_ahead(&self, uri: String, session: &dyn Session) -> Result<()> {
        match self.open(with_storage(uri, HashMap::new(), session)).await {
            // It would take as long to fail again. The call explains any other error.
            Err(error @ Error::Storage(_)) => Err(error),
            _ => Ok(()),
        }
    }
}

fn find(tables: &[Table], absolute: &Location) -> Option<Table> {
    let same = |table: &&Table| table.absolute_location() == absolute;
    tables.iter().find(same).cloned()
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
    Ok(with_storage(uri, options.settings("storage")?, session))
}

pub(super) fn with_storage(
    uri: String,
    own: HashMap<String, String>,
    session: &dyn Session,
) -> Location {
    let defaults = session.config().get_extension::<DefaultStorage>();
    let mut storage = defaults.map(|d| d.0.clone()).unwrap_or_default();
    storage.extend(own);
    Location::new(uri)
        .with_storage_options(storage)
        .with_session(&table_session(session.config()))
}

/// The table behind the view of this name, and whether the view follows later versions.
async fn registered_table(
    schema: &dyn SchemaProvider,
    name: &str,
) -> Result<Option<(Table, bool)>> {
    // A schema would also take the name for a Parquet or CSV file.
    let view = match schema.table_exist(name) {
        true => schema.table(name).await?,
        false => None,
    };
    Ok(
        view.and_then(|view| match view.downcast_ref::<DatasetsTable>() {
            Some(view) => Some((view.table().clone(), view.follows_latest())),
            None => view
                .downcast_ref::<PointsTable>()
                .map(|view| (view.table().clone(), view.follows_latest())),
        }),
    )
}

/// What a reader's options select.
#[derive(Clone)]
pub(crate) struct TableRequest {
    location: Location,
    /// The latest version if it is `None`.
    when: Option<When>,
    snapshots: Option<Arc<Snapshots>>,
    /// Where to look for the URI as a name, if there is no table at that path.
    registered: Option<Arc<dyn SchemaProvider>>,
}

impl TableRequest {
    /// Takes the options `version`, `tag`, `as_of` and `storage`.
    pub(crate) fn new(uri: String, options: &mut Options, session: &dyn Session) -> Result<Self> {
        let location = locate(uri, options, session)?;
        let given = [
            options.count("version")?.map(When::Version),
            options.text("tag")?.map(When::Tag),
            options.time("as_of")?.map(When::AsOf),
        ];
        let mut given = given.into_iter().flatten();
        let (when, None) = (given.next(), given.next()) else {
            return Err(Error::InvalidOption(
                "give the option version or as_of, not both, and tag with neither".into(),
            ));
        };
        Ok(Self {
            location,
            when,
            snapshots: session.config().get_extension(),
            registered: None,
        })
    }

    /// The same for a reading function, which also takes the name of a registered table. With the
    /// option `storage` it takes only a path, as a registered table has its own.
    pub(super) fn by_path_or_name(
        uri: String,
        options: &mut Options,
        session: &dyn Session,
    ) -> Result<Self> {
        // Through the FFI, the host's catalog is out of reach.
        let state = session.as_any().downcast_ref::<SessionState>();
        let state = state.filter(|_| !options.has("storage"));
        let name = TableReference::bare(uri.as_str());
        Ok(Self {
            registered: state.and_then(|state| state.schema_for_ref(name).ok()),
            ..Self::new(uri, options, session)?
        })
    }

    /// The table, and whether a view of it should follow later versions.
    pub(crate) async fn open(self) -> Result<(Table, bool)> {
        let by_path = self.open_at(self.location.clone()).await;
        let (Err(Error::TableNotFound(no_table)), Some(schema)) = (&by_path, &self.registered)
        else {
            return by_path;
        };
        let name = self.location.uri();
        match registered_table(schema.as_ref(), name).await? {
            Some((table, false)) if self.when.is_none() => Ok((table, false)),
            Some((table, _)) => self.open_at(table.absolute_location().clone()).await,
            None if schema.table_exist(name) => Err(Error::TableNotFound(format!(
                "{no_table}, and the table of that name is not a lance-nd table"
            ))),
            None => match nearest(name, schema.table_names().iter().map(String::as_str)) {
                Some(meant) => Err(Error::TableNotFound(format!(
                    "{no_table}; for the registered table, write {}",
                    literal(meant)
                ))),
                None => by_path,
            },
        }
    }

    async fn open_at(&self, location: Location) -> Result<(Table, bool)> {
        Ok(match (&self.when, &self.snapshots) {
            (None, None) => (Table::open(location).await?, true),
            (None, Some(snapshots)) => (snapshots.open(location).await?, false),
            (Some(when), _) => (when.open(location).await?, false),
        })
    }

    pub(super) fn location(&self) -> &Location {
        &self.location
    }

    /// The table, if the statement has opened it. A view of it follows no later version.
    pub(super) fn already_open(&self) -> Option<Table> {
        let snapshots = self.snapshots.as_ref().filter(|_| self.when.is_none())?;
        find(
            &snapshots.0.try_lock().ok()?,
            &self.location.absolute().ok()?,
        )
    }

    /// For table functions, which DataFusion calls synchronously.
    pub(crate) fn open_blocking(self) -> Result<(Table, bool)> {
        match self.already_open() {
            Some(table) => Ok((table, false)),
            None => self.runtime().block_on(self.open()),
        }
    }

    /// The runtime that the table will have.
    pub(crate) fn runtime(&self) -> Runtime {
        self.location.session().runtime()
    }
}
