//! Reads one list leaf straight from Lance's pages, whole rows or parts of them.
//!
//! Lance's reader rebuilds the nesting value by value, always reads a row whole, and expands a
//! dictionary of text. Here Lance's codecs decompress each mini-block, and the rest is done per
//! block. A leaf with any other kind of page is left to Lance.

mod block;
mod levels;
mod page;
mod sink;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, ListArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};
use lance_encoding::decoder::ColumnInfo;
use moka::sync::Cache;
use object_store::path::Path;
use tokio::sync::OnceCell;

use self::page::{Fetched, Page};
use self::sink::Sink;
use super::BytesRead;
use super::file::{footer, guarded};
use super::io::FileIo;
use crate::table::Table;
use crate::table::layout::leaf_ids;
use crate::table::store::Store;
use crate::{Error, Result};

const CACHE_BYTES: u64 = 256 << 20;

/// Where the blocks and rows of each page lie, by connection, file and column. It holds no values.
static INDEXES: LazyLock<Cache<(u64, String, u32), Arc<Pages>>> = LazyLock::new(|| {
    let cache = Cache::builder().weigher(|_, pages: &Arc<Pages>| pages.weight);
    cache.max_capacity(CACHE_BYTES).build()
});

struct Pages {
    column: Arc<ColumnInfo>,
    /// The first row of each page, and the end of the last.
    first_rows: Vec<u64>,
    indexes: Vec<OnceCell<Page>>,
    weight: u32,
}

impl Pages {
    fn new(column: Arc<ColumnInfo>) -> Self {
        let mut first_rows = vec![0];
        for page in column.page_infos.iter() {
            first_rows.push(first_rows[first_rows.len() - 1] + page.num_rows);
        }
        let weight: u64 = column.page_infos.iter().map(Page::index_bytes).sum();
        Self {
            indexes: column.page_infos.iter().map(|_| OnceCell::new()).collect(),
            weight: weight.try_into().unwrap_or(u32::MAX),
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
    store: Store,
    path: Path,
    io: FileIo,
    item_type: DataType,
    pages: Arc<Pages>,
}

impl Table {
    /// The list `child` of `variable`, if the fragment has it in pages that are understood here.
    pub(crate) async fn list_leaf(
        &self,
        fragment: usize,
        variable: &str,
        child: &str,
        bytes_read: &BytesRead,
    ) -> Result<Option<ListLeaf>> {
        let (store, fragment) = (self.store(), self.fragment(fragment));
        let list = self
            .layout()
            .stored_field(variable)
            .and_then(|field| field.child(child));
        let Some((list, item)) = list.and_then(|list| Some((list, list.children.first()?))) else {
            return Ok(None);
        };
        let id = leaf_ids(list)[0];
        let held = fragment.files.iter().find_map(|file| {
            let at = file.fields.iter().position(|&held| held == id)?;
            Some((file, u32::try_from(*file.column_indices.get(at)?).ok()?))
        });
        let Some((file, column)) = held else {
            return Ok(None);
        };
        let (path, item_type) = (store.data_file(&file.path), item.data_type());
        let opened = guarded(store, &path, async {
            let footer = footer(store, &path, file, bytes_read).await?;
            let info = footer
                .column_infos
                .get(column as usize)
                .ok_or_else(malformed)?;
            if !info
                .page_infos
                .iter()
                .all(|page| Page::is_supported(page, &item_type))
            {
                return Ok(None);
            }
            let key = (store.id, file.path.clone(), column);
            let pages = INDEXES.get_with(key, || Arc::new(Pages::new(info.clone())));
            if pages.first_rows.last().map(|rows| *rows as usize) != fragment.physical_rows {
                return Err(Error::Damaged("its number of rows is wrong".into()));
            }
            let io = FileIo::open(store, &path, footer.file_size(), bytes_read);
            Ok(Some((
                io.map_err(|error| Error::Storage(error.to_string()))?,
                pages,
            )))
        });
        let opened = opened.await?;
        Ok(opened.map(|(io, pages)| ListLeaf {
            store: store.clone(),
            path,
            io,
            item_type,
            pages,
        }))
    }
}

fn malformed() -> Error {
    Error::Damaged("a page is malformed".into())
}

impl ListLeaf {
    /// The lists of `rows`, null where the variable is absent. Text comes as a dictionary.
    pub(crate) async fn read_rows(&self, rows: &[Range<u64>]) -> Result<ListArray> {
        guarded(&self.store, &self.path, async {
            let (mut offsets, mut present) = (vec![0_usize], Vec::new());
            let mut reads = Vec::new();
            for (number, rows) in self.by_page(rows) {
                let page = self.page(number).await?;
                let fetched = page.fetch(&self.io, page.blocks_of_rows(&rows)).await?;
                let mut items = Vec::new();
                page.locate(&fetched, &rows, |range, is_present| {
                    offsets.push(offsets[present.len()] + range.len());
                    present.push(is_present);
                    extend(&mut items, range);
                })?;
                reads.push((page, fetched, items));
            }
            if i32::try_from(offsets[present.len()]).is_err() {
                return Err(Error::Damaged("its lists are too long".into()));
            }
            let values = self.decode(reads).await?;
            let offsets = OffsetBuffer::new(offsets.into_iter().map(|end| end as i32).collect());
            let nulls = Some(NullBuffer::new(BooleanBuffer::from(present)));
            let item = Field::new_list_field(values.data_type().clone(), true);
            let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
            Ok(ListArray::try_new(item.into(), offsets, values, nulls)?)
        })
        .await
    }

    /// The items of each of `rows`. Only the blocks in which a row starts are read.
    pub(crate) async fn locate(&self, rows: &[Range<u64>]) -> Result<Vec<Items>> {
        guarded(&self.store, &self.path, async {
            let mut located = Vec::new();
            for (number, rows) in self.by_page(rows) {
                let page = self.page(number).await?;
                let fetched = page.fetch(&self.io, page.blocks_of_starts(&rows)).await?;
                page.locate(&fetched, &rows, |range, _| {
                    located.push(Items {
                        page: number,
                        range,
                    })
                })?;
            }
            Ok(located)
        })
        .await
    }

    /// Parts of located rows, in ascending order, as one array.
    pub(crate) async fn read_items(&self, parts: &[Items]) -> Result<ArrayRef> {
        guarded(&self.store, &self.path, async {
            let mut reads = Vec::new();
            for parts in parts.chunk_by(|a, b| a.page == b.page) {
                let page = self.page(parts[0].page).await?;
                let mut items = Vec::new();
                parts
                    .iter()
                    .for_each(|part| extend(&mut items, part.range.clone()));
                reads.push((
                    page,
                    page.fetch(&self.io, page.blocks_of_items(&items)).await?,
                    items,
                ));
            }
            self.decode(reads).await
        })
        .await
    }

    async fn decode(&self, reads: Vec<(&Page, Fetched, Vec<Range<usize>>)>) -> Result<ArrayRef> {
        let count = reads
            .iter()
            .flat_map(|(.., items)| items)
            .map(Range::len)
            .sum();
        let entries = reads.iter().map(|(page, ..)| page.dictionary_len()).sum();
        let mut sink = Sink::new(&self.item_type, count, entries);
        for (page, fetched, items) in &reads {
            sink.start_page(page.dictionary(&self.io).await?)?;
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
        let mut pages: Vec<(usize, Vec<Range<usize>>)> = Vec::new();
        for range in rows {
            let mut start = range.start;
            while start < range.end {
                let page = firsts.partition_point(|first| *first <= start) - 1;
                let end = range.end.min(firsts[page + 1]);
                let within = (start - firsts[page]) as usize..(end - firsts[page]) as usize;
                match pages.last_mut() {
                    Some((last, ranges)) if *last == page => ranges.push(within),
                    _ => pages.push((page, vec![within])),
                }
                start = end;
            }
        }
        pages
    }
}

/// Adds `next` to ascending `ranges`, as part of the last one if they touch or overlap.
fn extend(ranges: &mut Vec<Range<usize>>, next: Range<usize>) {
    match ranges.last_mut() {
        _ if next.is_empty() => {}
        Some(last) if next.start <= last.end => last.end = last.end.max(next.end),
        _ => ranges.push(next),
    }
}
