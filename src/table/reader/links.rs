//! The count and index variables of a table's ragged datasets.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema};
use futures::{StreamExt, TryStreamExt, stream};

use super::ranges::{BATCH_BYTES, BATCH_ROWS, first_rows};
use super::reads::Reads;
use crate::Result;
use crate::nd::convert::{Position, position};
use crate::nd::links::{Link, LinkKind};
use crate::nd::{self, ATTRS, DIM_NAMES, item_range};
use crate::table::handle::Table;
use crate::table::schema::{DimensionLists, Leaves, names};

impl Table {
    /// The distinct links of the datasets that are not deleted.
    pub(crate) async fn links(&self) -> Result<Arc<[Link]>> {
        let cell = &self.snapshot.links;
        cell.get_or_try_init(|| self.find_links()).await.cloned()
    }

    /// The same, if they have been found before.
    pub(crate) fn known_links(&self) -> Option<Arc<[Link]>> {
        self.snapshot.links.get().cloned()
    }

    async fn find_links(&self) -> Result<Arc<[Link]>> {
        let (schema, lists) = (self.schema(), self.dimension_lists().await?);
        let mut candidates = Vec::new();
        for field in schema.fields().iter().filter(|it| nd::is_variable(it)) {
            if nd::value_type(field.data_type()).is_some_and(DataType::is_numeric) {
                let attrs = nd::attr_fields(field.data_type());
                let keys = LinkKind::ALL.map(LinkKind::attribute).into_iter();
                let keys = keys.filter(|key| attrs.find(key).is_some());
                candidates.extend(keys.map(|key| (field.name().as_str(), key)));
            }
        }
        let mut reads = Vec::new();
        for fragment in (0..self.num_fragments()).filter(|_| !candidates.is_empty()) {
            let mut leaves = Leaves::default();
            for &(variable, key) in candidates
                .iter()
                .filter(|it| self.fragment_has(fragment, it.0))
            {
                leaves.add(&[variable, DIM_NAMES]);
                leaves.add(&[variable, ATTRS, key]);
            }
            if leaves != Leaves::default() {
                reads.push(self.read_links(fragment, leaves, &lists));
            }
        }
        let (mut reads, mut links) = (stream::iter(reads).buffered(8), Vec::new());
        while let Some(found) = reads.try_next().await? {
            found.into_iter().for_each(|link| add(&mut links, link));
        }
        Ok(links.into())
    }

    async fn read_links(
        &self,
        fragment: usize,
        leaves: Leaves,
        lists: &DimensionLists,
    ) -> Result<Vec<Link>> {
        let schema = leaves.schema(&self.schema());
        let (mut batches, mut links) = (self.read_live(fragment, schema).await?, Vec::new());
        while let Some(batch) = batches.try_next().await? {
            collect(&batch, lists, &mut links);
        }
        Ok(links)
    }

    /// Where each row of a fragment that is a chunk lies in its file.
    pub(crate) async fn chunk_positions(
        &self,
        fragment: usize,
        reads: &Reads,
    ) -> Result<&HashMap<u64, Position>> {
        let read = async || {
            let mut positions = HashMap::new();
            let Some(field) = self.field(names::RESTORE) else {
                return Ok(positions);
            };
            let schema = Schema::new([field.clone()]).into();
            let reader = self.reader(fragment, schema, reads).await?;
            let rows = first_rows(self.fragments()[fragment].rows);
            let (mut batches, mut rows) = (reader.stream(rows, BATCH_ROWS, BATCH_BYTES), 0..);
            while let Some(batch) = batches.try_next().await? {
                let records = cast(batch.column(0), &DataType::LargeBinary)?;
                for (record, row) in records.as_binary::<i64>().iter().zip(&mut rows) {
                    let found = Some(position(record)?).filter(|it| !it.is_empty());
                    positions.extend(found.map(|it| (row, it)));
                }
            }
            Ok(positions)
        };
        let cell = &self.snapshot.chunk_positions[fragment];
        cell.get_or_try_init(read).await
    }
}

fn add(links: &mut Vec<Link>, link: Link) {
    if !links.contains(&link) {
        links.push(link);
    }
}

fn collect(batch: &RecordBatch, lists: &DimensionLists, links: &mut Vec<Link>) {
    let is_dimension = |name: &str| lists.values().flatten().flatten().any(|dim| dim == name);
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let (variable, attrs) = (column.as_struct(), &column.as_struct()[ATTRS]);
        let dim_lists = variable[DIM_NAMES].as_list::<i32>();
        let dim_names = dim_lists.values().as_string::<i32>();
        for kind in LinkKind::ALL {
            let texts = attrs.as_struct().column_by_name(kind.attribute());
            let Some(texts) = texts.and_then(|it| it.as_string_opt::<i32>()) else {
                continue;
            };
            let rows =
                (0..texts.len()).filter(|row| variable.is_valid(*row) && texts.is_valid(*row));
            let forms = rows.map(|row| {
                let dims = item_range(dim_lists, row).map(|at| dim_names.value(at));
                (Vec::from_iter(dims), texts.value(row))
            });
            for (dims, written) in BTreeSet::from_iter(forms) {
                if let Some(link) = Link::new(field.name(), kind, &dims, written, is_dimension) {
                    add(links, link);
                }
            }
        }
    }
}
