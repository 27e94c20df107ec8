//! Chooses whole datasets: where one chunk is wanted, all with its key are.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Schema;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::Result;
use crate::nd::convert::Position;
use crate::table::handle::Table;
use crate::table::reader::{BATCH_BYTES, BATCH_ROWS, Reads, ranges, text_column, text_columns};
use crate::table::scan::RowSelector;
use crate::table::schema::names::{self, KEY};
use crate::table::write::KeySelector;

/// The most rows that are read at once for a reader of whole datasets.
const ROWS_AT_ONCE: usize = 256;

/// Chooses rows; all of them if it is `None`.
pub(crate) type Selector = Option<Arc<dyn RowSelector>>;

/// One bit for each row of each fragment.
pub(crate) type RowBits = Vec<BooleanBuffer>;

/// The rows of one dataset.
#[derive(Debug, Clone)]
pub struct Chosen {
    /// A row without one is a dataset of its own.
    pub key: Option<String>,
    /// Their numbers in the table, ascending.
    pub rows: Vec<u64>,
}

impl Table {
    /// The live rows that `selector` chooses, and the other chunks of their datasets.
    pub(crate) async fn select_whole(&self, selector: &Selector) -> Result<RowBits> {
        let selected = self.for_each_fragment(1, async |index| {
            let live = self.live_rows(index).await?;
            Ok(match selector {
                Some(selector) => &live & &selector.select(self, index).await?,
                None => live,
            })
        });
        match selector {
            Some(_) => self.with_other_chunks(selected.await?).await,
            None => selected.await,
        }
    }

    /// The live rows that have `key`.
    pub(crate) async fn select_key(&self, key: String) -> Result<RowBits> {
        let by_key = KeySelector::new([(key, None)].into());
        self.for_each_fragment(8, |index| by_key.select(self, index))
            .await
    }

    /// `rows`, and all that share a key with one of them.
    pub(crate) async fn with_other_chunks(&self, rows: RowBits) -> Result<RowBits> {
        let keys = self.datasets_in(&rows).await?.into_iter();
        let keys: HashMap<_, _> = keys.filter_map(|it| Some((it.key?, None))).collect();
        if keys.is_empty() {
            return Ok(rows);
        }
        let (by_key, rows) = (&KeySelector::new(keys), &rows);
        let more = |index| async move { Ok(&rows[index] | &by_key.select(self, index).await?) };
        self.for_each_fragment(8, more).await
    }

    /// `rows` by dataset, in table order.
    pub(crate) async fn datasets_in(&self, rows: &RowBits) -> Result<Vec<Chosen>> {
        let keys = self.for_each_fragment(8, |index| self.keys_in(index, &rows[index]));
        let (mut datasets, mut places) = (Vec::<Chosen>::new(), HashMap::new());
        for ((keys, rows), first) in keys.await?.into_iter().zip(rows).zip(self.first_numbers()) {
            for (key, row) in keys.into_iter().zip(rows.set_indices()) {
                let next = datasets.len();
                let place = key.clone().map(|key| *places.entry(key).or_insert(next));
                let place = place.unwrap_or(next);
                datasets.extend((place == next).then_some(Chosen { key, rows: vec![] }));
                datasets[place].rows.push(first + row as u64);
            }
        }
        Ok(datasets)
    }

    async fn keys_in(&self, fragment: usize, rows: &BooleanBuffer) -> Result<Vec<Option<String>>> {
        let (count, mut keys) = (rows.count_set_bits(), Vec::new());
        if count > 0 && self.fragment_has(fragment, KEY) {
            let reads = Reads::default();
            let reader = self.reader(fragment, text_columns(&[KEY]), &reads).await?;
            let mut batches = reader.stream(ranges(rows), BATCH_ROWS, BATCH_BYTES);
            while let Some(batch) = batches.try_next().await? {
                keys.extend(text_column(&batch, 0).iter().map(|it| it.map(Into::into)));
            }
        }
        keys.resize(count, None);
        Ok(keys)
    }

    /// The bits of the rows with these numbers, which ascend.
    pub(crate) fn bits_of(&self, numbers: &[u64]) -> Result<RowBits> {
        let fragments = self.fragments().iter();
        let mut bits = Vec::from_iter(fragments.map(|it| vec![false; it.rows as usize]));
        for chunk in self.chunks_of(numbers)? {
            (chunk.rows()).for_each(|row| bits[chunk.fragment][row as usize] = true);
        }
        Ok(bits.into_iter().map(BooleanBuffer::from).collect())
    }

    /// Where each of these rows lies in its dataset.
    pub(crate) async fn positions_of(&self, numbers: &[u64]) -> Result<Vec<Position>> {
        let mut positions = Vec::new();
        for chunk in self.chunks_of(numbers)? {
            let reads = Reads::default();
            let known = self.chunk_positions(chunk.fragment, &reads).await?;
            let own = chunk.rows().map(|row| known.get(&row).cloned());
            positions.extend(own.map(Option::unwrap_or_default));
        }
        Ok(positions)
    }

    /// The rows with these numbers, in that order, as [`Self::get`] has them. Of the variables
    /// they have those in `project`, or else all.
    pub(crate) fn read_rows(
        &self,
        numbers: &[u64],
        project: Option<Vec<String>>,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let shared = (self.clone(), Arc::new(project));
        let reads = stream::iter(self.chunks_of(numbers)?).then(move |chunk| {
            let (table, project) = shared.clone();
            async move {
                let is_wanted = |name: &String| {
                    !names::is_variable(name) || project.iter().all(|it| it.contains(name))
                };
                let mut fields = table.content_schema(chunk.fragment).fields().to_vec();
                fields.retain(|field| is_wanted(field.name()));
                let (schema, reads) = (Schema::new(fields).into(), Reads::default());
                let reader = table.reader(chunk.fragment, schema, &reads).await?;
                Result::<_>::Ok(reader.stream(chunk.ranges().to_vec(), ROWS_AT_ONCE, BATCH_BYTES))
            }
        });
        Ok(reads.try_flatten().boxed())
    }
}
