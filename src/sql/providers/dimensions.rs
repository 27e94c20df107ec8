//! What is known of the dimensions of a table's variables before a scan.

use std::sync::Arc;

use crate::Result;
use crate::nd::links::{Link, Reach};
use crate::table::Table;
use crate::table::scan::{ColumnSource, ViewColumn};
use crate::table::schema::DimensionLists;

#[derive(Clone, Debug)]
pub(crate) struct Dimensions {
    lists: Arc<DimensionLists>,
    links: Arc<[Link]>,
}

impl Dimensions {
    pub(crate) async fn of(table: &Table) -> Result<Self> {
        if let Some(known) = Self::known(table) {
            return Ok(known);
        }
        let (table, runtime) = (table.clone(), table.runtime());
        let find = async move {
            let (lists, links) = (table.dimension_lists().await?, table.links().await?);
            Ok(Self { lists, links })
        };
        runtime.run(find).await
    }

    /// The same, if nothing has to be read for it.
    pub(crate) fn known(table: &Table) -> Option<Self> {
        let (lists, links) = table.known_dimension_lists().zip(table.known_links())?;
        Some(Self { lists, links })
    }

    /// The distinct lists of dimensions of a variable.
    pub(crate) fn lists(&self, variable: &str) -> &[Vec<String>] {
        self.lists.get(variable).map_or(&[], Vec::as_slice)
    }

    /// Its dimensions, if they are the same in all datasets.
    pub(super) fn only_list(&self, variable: &str) -> Option<Vec<String>> {
        match self.lists(variable) {
            [only] => Some(only.clone()),
            _ => None,
        }
    }

    /// Where links lead from `dims`.
    pub(super) fn reach<'a>(&'a self, dims: &'a [String]) -> Reach<'a> {
        Reach::new(&self.links, dims)
    }

    /// The same for each list of dimensions of the anchor.
    pub(super) fn reaches(&self, anchor: &str) -> Vec<Reach<'_>> {
        let lists = self.lists(anchor).iter();
        lists.map(|dims| self.reach(dims)).collect()
    }

    /// How a scan reads `variable`. `reaches` are those of the anchor.
    pub(super) fn source(&self, variable: &str, anchor: &str, reaches: &[Reach]) -> ColumnSource {
        let rank = |variable| self.lists(variable).iter().map(Vec::len).max();
        let is_reached = |by: fn(&Reach, &str) -> bool| {
            let mut dims = self.lists(variable).iter().flatten();
            variable != anchor && dims.any(|dim| reaches.iter().any(|reach| by(reach, dim)))
        };
        ColumnSource::Elements {
            dims: self.only_list(variable),
            coarse: rank(variable) < rank(anchor)
                || is_reached(|reach, dim| reach.instances.contains(&dim)),
            linked: is_reached(|reach, dim| reach.has(dim)),
        }
    }

    /// The links that a scan of `columns` may have to follow. A file can have dozens that line up.
    pub(super) fn links_to<'a>(
        &self,
        columns: impl Iterator<Item = &'a ViewColumn>,
        anchor: &str,
        reaches: &[Reach],
    ) -> Vec<Link> {
        let linked = columns.filter(|column| column.is_linked());
        let lists = linked.flat_map(|column| self.lists(column.field.name()));
        let dims: Vec<_> = lists.chain(self.lists(anchor)).flatten().collect();
        let is_needed = |link: &&Link| {
            let is_above = |reach: &Reach| reach.instances.contains(&link.samples.as_str());
            dims.contains(&&link.samples) || reaches.iter().any(is_above)
        };
        self.links.iter().filter(is_needed).cloned().collect()
    }
}
