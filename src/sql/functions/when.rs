//! The ways to name a version in SQL.

use chrono::{DateTime, Utc};

use crate::Result;
use crate::table::{Location, Table};

#[derive(Clone)]
pub(super) enum When {
    Version(u64),
    Tag(String),
    /// A tag or, if there is no such tag, a number.
    Text(String),
    AsOf(DateTime<Utc>),
}

impl When {
    pub(super) async fn open(&self, location: Location) -> Result<Table> {
        match self {
            Self::Version(version) => Table::open_version(location, *version).await,
            Self::Tag(tag) => Table::open_tag(location, tag).await,
            Self::Text(text) => {
                let table = Table::open(location).await?;
                match text.parse() {
                    Ok(version) if !table.tags().await?.contains_key(text) => {
                        table.checkout(version).await
                    }
                    _ => table.checkout_tag(text).await,
                }
            }
            Self::AsOf(time) => Table::open(location).await?.as_of(*time).await,
        }
    }

    /// That version of `table`, or else its own.
    pub(super) async fn choose(when: Option<&Self>, table: &Table) -> Result<Table> {
        match when {
            Some(when) => when.open(table.absolute_location().clone()).await,
            None => Ok(table.clone()),
        }
    }
}
