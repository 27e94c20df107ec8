//! Tells which datasets differ between two versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema};

use super::compact::inflated;
use crate::table::handle::Table;
use crate::table::reader::is_doubtful;
use crate::table::schema::assemble;
use crate::table::write::used_parts;
use crate::{Error, Result};

impl Table {
    /// The keys whose dataset is `added`, `replaced` or `deleted` in this version, in their order.
    /// It needs none of the versions between the two.
    pub(crate) async fn changes_since(&self, since: &Self) -> Result<Vec<(String, &'static str)>> {
        let (mut before, mut changes) = (since.revisions_by_key().await?, Vec::new());
        for (key, now) in self.revisions_by_key().await? {
            let change = match before.remove(&key) {
                None => "added",
                Some(then) if then == now => continue,
                Some(then) => {
                    let mut new = now.iter().filter(|it| then.binary_search(it).is_err());
                    let may_have_moved = then.len() == now.len() && new.all(|it| is_doubtful(*it));
                    if may_have_moved && self.has_same(since, &key).await? {
                        continue;
                    }
                    "replaced"
                }
            };
            changes.push((key, change));
        }
        changes.extend(before.into_keys().map(|key| (key, "deleted")));
        changes.sort_unstable();
        Ok(changes)
    }

    /// Those of each dataset's rows, sorted.
    async fn revisions_by_key(&self) -> Result<BTreeMap<String, Vec<u64>>> {
        let of_fragment = async |index: usize| {
            let none = || vec![0; self.fragments()[index].rows as usize];
            Ok(self.revisions(index).await?.unwrap_or_else(none))
        };
        let revisions = self.for_each_fragment(8, of_fragment).await?.concat();
        let mut by_key = BTreeMap::new();
        for dataset in self.datasets_in(&self.select_whole(&None).await?).await? {
            let key = dataset.key.ok_or_else(|| {
                Error::InvalidArgument(format!(
                    "version {} of table '{}' has datasets without a key, whose changes cannot be \
                     followed",
                    self.version(),
                    self.location()
                ))
            })?;
            let mut own = Vec::from_iter(dataset.rows.iter().map(|it| revisions[*it as usize]));
            own.sort_unstable();
            by_key.insert(key, own);
        }
        Ok(by_key)
    }

    /// Whether the rows with `key` hold what they held, if in wider types.
    async fn has_same(&self, since: &Self, key: &str) -> Result<bool> {
        let (then, now) = (since.single_rows(key).await?, self.single_rows(key).await?);
        let is_same = |(then, now): (&RecordBatch, &RecordBatch)| {
            let columns = now.schema_ref().fields().iter();
            let columns = columns.filter_map(|it| self.field(it.name()).cloned());
            let schema = Arc::new(Schema::new(columns.collect::<Vec<FieldRef>>()));
            let wide = |row: &RecordBatch| assemble(std::slice::from_ref(row), &schema, 1).ok();
            then.num_columns() == now.num_columns() && wide(then) == wide(now)
        };
        Ok(then.iter().zip(&now).all(is_same))
    }

    async fn single_rows(&self, key: &str) -> Result<Vec<RecordBatch>> {
        let batches = self.get(key).await?;
        let rows = (batches.iter()).flat_map(|it| (0..it.num_rows()).map(|row| it.slice(row, 1)));
        rows.map(|row| inflated(used_parts(&row)?)).collect()
    }
}
