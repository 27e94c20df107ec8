//! The wanted leaves within one data file.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use futures::{FutureExt, StreamExt};
use lance_core::cache::LanceCache;
use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};
use lance_core::deepsize::DeepSizeOf;
use lance_encoding::decoder::FilterExpression;
use lance_file::reader::{CachedFileMetadata, FileReader, ReaderProjection};
use lance_io::ReadBatchParams;
use lance_io::scheduler::{ScanScheduler, SchedulerConfig};
use lance_table::format::{DataFile, Fragment};
use moka::sync::Cache;
use object_store::path::Path;

use super::io::{BytesRead, FileIo};
use crate::table::layout::{Layout, leaf_ids};
use crate::table::runtime;
use crate::table::store::Store;
use crate::{Error, Result};

const CACHE_BYTES: usize = 256 << 20;

/// The footers of data files, by connection and name. A name is never used for other bytes.
static FOOTERS: LazyLock<Cache<(u64, String), Arc<CachedFileMetadata>>> = LazyLock::new(|| {
    let bytes = |_: &_, footer: &Arc<CachedFileMetadata>| {
        u32::try_from(footer.deep_size_of()).unwrap_or(u32::MAX)
    };
    let cache = Cache::builder().weigher(bytes);
    cache.max_capacity(CACHE_BYTES as u64).build()
});

/// Lance's indexes of the pages in those files. It holds no decoded rows.
static PAGES: LazyLock<LanceCache> = LazyLock::new(|| LanceCache::with_capacity(CACHE_BYTES));

/// The error for a file that is missing or cannot be what was written.
pub(crate) fn damaged(store: &Store, path: &Path, cause: impl Display) -> Error {
    Error::Damaged(format!(
        "table '{}': the file {} is missing or damaged ({}). If a clean-up removed this \
         version, open the table again. Otherwise restore the file from a backup, or restore a \
         version that does not use it",
        store.location,
        store.relative(path),
        store.location.redact(&cause.to_string())
    ))
}

pub(super) struct FilePart {
    store: Store,
    path: Path,
    reader: FileReader,
    projection: ReaderProjection,
}

impl FilePart {
    /// The parts of a fragment's files that hold leaves of `schema`.
    pub async fn open_all(
        store: &Store,
        layout: &Layout,
        fragment: &Fragment,
        schema: &Schema,
        bytes_read: &BytesRead,
    ) -> Result<Vec<Self>> {
        let mut parts = Vec::new();
        for file in &fragment.files {
            let Some(projection) = project(layout, file, schema) else {
                continue;
            };
            let path = store.data_file(&file.path);
            let opened = guarded(store, &path, async {
                let footer = footer(store, &path, file, bytes_read).await?;
                if Some(footer.num_rows as usize) != fragment.physical_rows {
                    return Err(Error::Damaged("its number of rows is wrong".into()));
                }
                let io = FileIo::open(store, &path, footer.file_size(), bytes_read);
                let io = Arc::new(io.map_err(|error| Error::Storage(error.to_string()))?);
                // Without a projection, Lance would copy the whole schema of the file.
                let base = Some(projection.clone());
                let (plugins, options) = Default::default();
                let reader = FileReader::try_open_with_file_metadata(
                    io,
                    path.clone(),
                    base,
                    plugins,
                    footer,
                    &PAGES,
                    options,
                );
                Ok(reader.await?)
            });
            parts.push(Self {
                reader: opened.await?,
                store: store.clone(),
                path,
                projection,
            });
        }
        Ok(parts)
    }

    /// The wanted leaves of the rows in `ranges`, of which there is at least one.
    pub async fn read(&self, ranges: &[Range<u64>]) -> Result<RecordBatch> {
        guarded(&self.store, &self.path, async {
            let rows = super::count(ranges) as u32;
            let ranges = ReadBatchParams::Ranges(ranges.into());
            let all = FilterExpression::no_filter();
            let mut tasks = self.reader.read_tasks(ranges, rows, None, all).await?;
            let mut batches = Vec::new();
            while let Some(task) = tasks.next().await {
                batches.push(task.task.await?);
            }
            match batches.as_slice() {
                [only] if only.num_rows() == rows as usize => Ok(only.clone()),
                [first, _, ..] => Ok(arrow::compute::concat_batches(&first.schema(), &batches)?),
                _ => Err(Error::Damaged("rows are missing".into())),
            }
        })
        .await
    }

    /// For each wanted leaf, its field id and its size on disk.
    pub fn leaf_bytes(&self) -> impl Iterator<Item = (i32, u64)> {
        let ids = self.projection.schema.fields.iter().flat_map(leaf_ids);
        let columns = &self.reader.metadata().column_infos;
        let bytes = |&index: &u32| {
            let pages = columns
                .get(index as usize)
                .into_iter()
                .flat_map(|c| c.page_infos.iter());
            let buffers = pages.flat_map(|page| page.buffer_offsets_and_sizes.iter());
            buffers.map(|(_, size)| size).sum()
        };
        ids.zip(
            self.projection
                .column_indices
                .iter()
                .map(bytes)
                .collect::<Vec<_>>(),
        )
    }
}

/// Names the file in any failure of `work`. Lance's decoders can panic on damaged bytes.
pub(super) async fn guarded<T>(
    store: &Store,
    path: &Path,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let error = match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error,
        Err(panic) => Error::from_panic(panic.as_ref()),
    };
    let is_outage = matches!(error, Error::Storage(_))
        && store.on_disk(path).is_none()
        && !error.to_string().contains("not found");
    Err(match is_outage {
        true => store.error(format_args!("read {}", store.relative(path)), error),
        false => damaged(store, path, error),
    })
}

pub(super) async fn footer(
    store: &Store,
    path: &Path,
    file: &DataFile,
    bytes_read: &BytesRead,
) -> Result<Arc<CachedFileMetadata>> {
    let key = (store.id, file.path.clone());
    if let Some(footer) = FOOTERS.get(&key) {
        return Ok(footer);
    }
    let (objects, path, size) = (
        store.objects.clone(),
        path.clone(),
        file.file_size_bytes.clone(),
    );
    let footer = runtime::run(async move {
        let config = SchedulerConfig::max_bandwidth(&objects);
        let scheduler = ScanScheduler::new(objects, config);
        let file = scheduler.open_file(&path, &size).await?;
        Ok(Arc::new(FileReader::read_all_metadata(&file).await?))
    });
    let footer = footer.await?;
    bytes_read.add(footer.file_size().saturating_sub(footer.num_data_bytes));
    FOOTERS.insert(key, footer.clone());
    Ok(footer)
}

/// The leaves of `schema` that `file` holds, under the columns' real names.
fn project(layout: &Layout, file: &DataFile, schema: &Schema) -> Option<ReaderProjection> {
    // Scanning the ids beats building a map, unless many columns are wanted.
    let by_id: Option<HashMap<i32, usize>> =
        (schema.fields().len() > 16).then(|| file.fields.iter().copied().zip(0..).collect());
    let column_of = |id: i32| {
        let at = match &by_id {
            Some(by_id) => *by_id.get(&id)?,
            None => file.fields.iter().position(|&held| held == id)?,
        };
        u32::try_from(*file.column_indices.get(at)?).ok()
    };
    let mut column_indices = Vec::new();
    let columns = schema.fields().iter().filter_map(|wanted| {
        let stored = layout.stored_field(wanted.name())?;
        prune(stored, wanted, &column_of, &mut column_indices)
    });
    let fields: Vec<_> = columns.collect();
    (!fields.is_empty()).then(|| ReaderProjection {
        schema: Arc::new(LanceSchema {
            fields,
            metadata: HashMap::new(),
        }),
        column_indices,
    })
}

fn prune(
    stored: &LanceField,
    wanted: &Field,
    column_of: &impl Fn(i32) -> Option<u32>,
    column_indices: &mut Vec<u32>,
) -> Option<LanceField> {
    let DataType::Struct(wanted_children) = wanted.data_type() else {
        let columns = leaf_ids(stored).into_iter().map(column_of);
        column_indices.extend(columns.collect::<Option<Vec<_>>>()?);
        return Some(stored.clone());
    };
    let children = wanted_children.iter().filter_map(|wanted| {
        let stored = (stored.children.iter()).find(|child| child.name == *wanted.name())?;
        prune(stored, wanted, column_of, column_indices)
    });
    let children: Vec<_> = children.collect();
    (!children.is_empty()).then(|| LanceField {
        name: wanted.name().clone(),
        children,
        metadata: HashMap::new(),
        logical_type: stored.logical_type.clone(),
        encoding: stored.encoding.clone(),
        dictionary: None,
        ..*stored
    })
}
