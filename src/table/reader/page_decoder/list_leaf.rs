//! One list leaf of a fragment: its pages, and the fall back to Lance.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::datatypes::{DataType, Field};
use lance_encoding::decoder::ColumnInfo;
use tokio::sync::OnceCell;

use super::block_page::{Fetched, extend};
use super::levels::malformed;
use super::page::Page;
use super::rows::Lists;
use super::sink::Sink;
use crate::Result;
use crate::table::handle::Table;
use crate::table::reader::footer::{Opened, caught};
use crate::table::reader::io::{FileIo, OpenFile};
use crate::table::reader::ranges::{count, within};
use crate::table::reader::reads::Reads;

/// Where the blocks and rows of each page of a column lie. It holds no values.
struct Pages {
    column: Arc<ColumnInfo>,
    /// The first row of each page, and the end of the last.
    first_rows: Vec<u64>,
    indexes: Vec<OnceCell<Page>>,
}

impl Pages {
    fn new(column: Arc<ColumnInfo>) -> Self {
        let mut first_rows = vec![0];
        for page in column.page_infos.iter() {
            first_rows.push(first_rows[first_rows.len() - 1] + page.num_rows);
        }

        Self {
            indexes: column.page_infos.iter().map(|_| OnceCell::new()).collect(),

            first_rows,
            column,
        }
    }
}

/// Consecutive items of one page.
#[derive(Clone, Debug)]
pub(crate) struct Items {
    page: usize,
    range: Range<usize>,
}

impl Items {
    pub(crate) fn len(&self) -> usize {
        self.range.len()
    }

    /// `len` of these items, from the `offset`th.
    pub(crate) fn part(&self, offset: usize, len: usize) -> Self {
        let start = self.range.start + offset;
        Self {
            page: self.page,
            range: start..start + len,
        }
    }
}

/// A list child of a variable, in one fragment.
pub(crate) struct ListLeaf {
    io: FileIo,
    item_type: DataType,
    pages: Arc<Pages>,
}

#[cfg(test)]
impl ListLeaf {
    pub(super) fn num_pages(&self) -> usize {
        self.pages.indexes.len()
    }
}

impl Table {
    /// The list `child` of `variable`, if the fragment has it in pages that are understood here.
    pub(crate) async fn list_leaf(
        &self,
        fragment: usize,
        variable: &str,
        child: &str,
        reads: &Reads,
    ) -> Result<Option<ListLeaf>> {
        let list =
            (self.table_schema().stored_field(variable)).and_then(|field| field.child(child));
        let item = list.and_then(|list| list.children.first());
        let Some((item, (file, column))) = item.zip(self.leaf_of(fragment, variable, child)) else {
            return Ok(None);
        };
        let (rows, item_type) = (self.fragment(fragment).physical_rows, item.data_type());
        let opened = self.access(reads).open(file, rows).await?;
        let leaf = ListLeaf::open(&opened, column, item_type);
        if leaf.is_none() {
            reads.add_fallback();
        }
        Ok(leaf)
    }
}

/// Which items come as a dictionary array.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Coding {
    TextOnly,
    /// Also numbers, if that takes less memory.
    WhereStored,
}

/// Numbers stay codes if there are so many for each entry, and the codes fit 16 bits.
const ITEMS_PER_ENTRY: usize = 4;

/// Each read gives `None` where it leaves the work to Lance.
impl ListLeaf {
    /// The `column`th leaf of `file`, if all its pages are understood here.
    pub(in crate::table::reader) fn open(
        file: &Opened,
        column: u32,
        item_type: DataType,
    ) -> Option<Self> {
        let Opened { io, metadata } = file;
        let OpenFile {
            store, path, reads, ..
        } = io.file.as_ref();
        let info = metadata.column_infos.get(column as usize).filter(|info| {
            let is_supported = |page| Page::is_supported(page, &item_type);
            !reads.is_decoder_off() && info.page_infos.iter().all(is_supported)
        })?;
        let key = store.cache_key(path.as_ref(), column.into(), io.blocks.is_some());
        let pages = (store.session().caches().page_indexes).get_or_make(key, || {
            let bytes: u64 = info.page_infos.iter().map(Page::index_bytes).sum();
            (Arc::new(Pages::new(Arc::clone(info))), bytes as usize)
        })?;
        (pages.first_rows.last() == Some(&metadata.num_rows)).then(|| Self {
            io: io.clone(),
            item_type,
            pages,
        })
    }

    async fn attempt<T>(&self, read: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        if let Ok(value) = caught(read).await {
            return Ok(Some(value));
        }
        self.io.rule_out_damage().await?;
        self.io.file.reads.add_fallback();
        Ok(None)
    }

    /// The lists of `rows`, null where the variable is absent.
    pub(crate) async fn read_rows(
        &self,
        rows: &[Range<u64>],
        coding: Coding,
    ) -> Result<Option<ListArray>> {
        self.attempt(async {
            let mut lists = Lists::with_capacity(count(rows) as usize);
            let mut reads = Vec::new();
            for (number, rows) in self.by_page(rows) {
                let page = self.page(number).await?;
                let fetched = page
                    .fetch(&self.io, |blocks| blocks.of_rows(&rows), true)
                    .await?;
                let mut items = Vec::new();
                for range in page.locate(&fetched, &rows, &mut lists)? {
                    extend(&mut items, range);
                }
                reads.push((page, fetched, items));
            }
            let (offsets, nulls) = lists.finish().ok_or_else(malformed)?;
            let values = self.decode(reads, coding)?;
            let item = Field::new_list_field(values.data_type().clone(), true);
            Ok(ListArray::try_new(item.into(), offsets, values, nulls)?)
        })
        .await
    }

    /// The items of each of `rows`. Only the blocks in which a row starts are read.
    pub(crate) async fn locate(&self, rows: &[Range<u64>]) -> Result<Option<Vec<Items>>> {
        self.attempt(async {
            let mut located = Vec::new();
            for (number, rows) in self.by_page(rows) {
                let page = self.page(number).await?;
                let fetched = page
                    .fetch(&self.io, |blocks| blocks.of_starts(&rows), false)
                    .await?;
                let mut lists = Lists::with_capacity(rows.len());
                let items = page.locate(&fetched, &rows, &mut lists)?;
                let mut lengths = lists.lengths();
                for (rows, Range { mut start, .. }) in rows.iter().zip(items) {
                    for length in lengths.by_ref().take(rows.len()) {
                        located.push(Items {
                            page: number,
                            range: start..start + length,
                        });
                        start += length;
                    }
                }
            }
            Ok(located)
        })
        .await
    }

    /// Parts of located rows, in ascending order, as one array.
    pub(crate) async fn read_items(&self, parts: &[Items]) -> Result<Option<ArrayRef>> {
        self.attempt(async {
            let mut reads = Vec::new();
            for parts in parts.chunk_by(|a, b| a.page == b.page) {
                let page = self.page(parts[0].page).await?;
                let mut items = Vec::new();
                parts
                    .iter()
                    .for_each(|part| extend(&mut items, part.range.clone()));
                reads.push((
                    page,
                    page.fetch(&self.io, |blocks| blocks.of_items(&items), true)
                        .await?,
                    items,
                ));
            }
            self.decode(reads, Coding::WhereStored)
        })
        .await
    }

    fn decode(
        &self,
        mut reads: Vec<(&Page, Fetched, Vec<Range<usize>>)>,
        coding: Coding,
    ) -> Result<ArrayRef> {
        reads.retain(|(.., items)| !items.is_empty());
        let count: usize = reads
            .iter()
            .flat_map(|(.., items)| items)
            .map(Range::len)
            .sum();
        #[cfg(test)]
        crate::table::fault_tests::before_decoding(&self.io.file.store, count)?;
        let lens = || reads.iter().map(|(page, ..)| page.dictionary_len());
        let entries: usize = lens().flatten().sum();
        let codes_pay = coding == Coding::WhereStored
            && lens().all(|len| len.is_some())
            && (1..=(count / ITEMS_PER_ENTRY).min(1 << 16)).contains(&entries);
        let mut sink = match codes_pay || !self.item_type.is_primitive() {
            true => Sink::of_keys(&self.item_type, count, entries),
            false => Sink::of_values(&self.item_type, count),
        };
        for (page, fetched, items) in &reads {
            page.decode(fetched, items, &mut sink)?;
        }
        sink.finish()
    }

    async fn page(&self, number: usize) -> Result<&Page> {
        let load = || Page::load(&self.io, &self.pages.column.page_infos[number]);
        self.pages.indexes[number].get_or_try_init(load).await
    }

    /// `rows`, cut at the pages and numbered within each.
    fn by_page(&self, rows: &[Range<u64>]) -> Vec<(usize, Vec<Range<usize>>)> {
        let firsts = &self.pages.first_rows;
        let numbered = |(page, ranges): (usize, Vec<Range<u64>>)| {
            let number = |row: u64| (row - firsts[page]) as usize;
            let ranges = ranges
                .iter()
                .map(|rows| number(rows.start)..number(rows.end));
            (page, ranges.collect())
        };
        within(firsts, rows).into_iter().map(numbered).collect()
    }
}
