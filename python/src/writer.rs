//! The native side of `lance_nd.Writer`.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, AsArray, MutableArrayData, RecordBatch, RecordBatchOptions, StructArray,
    make_array,
};
use arrow::datatypes::DataType;
use lance_nd::table::{ColumnOptions, WriteOptions, Writer};
use lance_nd::{Error, Location, Result, internal};
use pyo3::prelude::*;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::errors::OrRaise;
use crate::ffi::read_batches;
use crate::nd::{PyNdRecordBatch, encode};
use crate::table::{PyTable, optional};
use crate::wait::wait;

/// The attributes of a Python `WriterSettings`.
#[derive(FromPyObject)]
pub(crate) struct Settings {
    uri: String,
    storage_options: HashMap<String, String>,
    mode: String,
    column_defaults: HashMap<String, String>,
    column_options: HashMap<String, HashMap<String, String>>,
    stats: bool,
    target_fragment_bytes: Option<i64>,
    write_parallelism: Option<i64>,
    casting: String,
    replace: Option<String>,
    single_version: bool,
    merge_schema: bool,
}

impl Settings {
    pub fn into_parts(self) -> PyResult<(Location, WriteOptions)> {
        let mut options = WriteOptions::default();
        options.mode = self.mode.parse().or_raise()?;
        options.casting = self.casting.parse().or_raise()?;
        options.column_defaults = column_options(&self.column_defaults)?;
        for (column, entries) in &self.column_options {
            let parsed = column_options(entries)?;
            options.column_options.insert(column.clone(), parsed);
        }
        options.stats = self.stats;
        options.target_fragment_bytes =
            optional("target_fragment_bytes", self.target_fragment_bytes)?;
        options.write_parallelism = optional("write_parallelism", self.write_parallelism)?;
        options.replace = self.replace;
        options.single_version = self.single_version;
        options.merge_schema = self.merge_schema;
        let location = Location::new(self.uri).with_storage_options(self.storage_options);
        Ok((location, options))
    }
}

fn column_options(entries: &HashMap<String, String>) -> PyResult<ColumnOptions> {
    let mut options = ColumnOptions::default();
    for (key, value) in entries {
        options.set(key, value).or_raise()?;
    }
    Ok(options)
}

#[pyclass(name = "NativeWriter", module = "lance_nd._lance_nd", frozen)]
pub(crate) struct PyWriter(Arc<Mutex<Writer>>);

impl PyWriter {
    fn call<T, F>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(OwnedMutexGuard<Writer>) -> F + Send + 'static,
    ) -> PyResult<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let writer = self.0.clone();
        wait(py, async move { action(writer.lock_owned().await).await })
    }

    /// Like `call`, for an action that needs no I/O and so no trip to the runtime.
    fn adjust(&self, py: Python<'_>, action: impl FnOnce(&mut Writer) + Send) {
        py.detach(|| action(&mut self.0.blocking_lock()));
    }
}

#[pymethods]
impl PyWriter {
    #[new]
    fn new(py: Python<'_>, settings: Settings) -> PyResult<Self> {
        let (location, options) = settings.into_parts()?;
        let writer = wait(py, Writer::new(location, options))?;
        Ok(Self(Arc::new(Mutex::new(writer))))
    }

    /// Rows that are `shared` may lie in memory that their owner can still change. `origin` is the
    /// key and the source of all.
    #[pyo3(signature = (rows, shared=false, origin=None))]
    fn write_rows(
        &self,
        py: Python<'_>,
        rows: Vec<PyNdRecordBatch>,
        shared: bool,
        origin: Option<(String, Option<String>)>,
    ) -> PyResult<()> {
        self.call(py, move |mut writer| async move {
            let shared = shared || rows.iter().any(PyNdRecordBatch::may_be_a_view);
            let mut batches = encode(rows)?;
            if let Some((key, source)) = origin {
                batches = internal::with_origin(batches, &key, source.as_deref())?;
            }
            match shared {
                true => write_shared(&mut writer, batches, true).await,
                false => writer.write_annotated(batches).await,
            }
        })
    }

    /// Writes Arrow data one batch at a time; the caller holds a savepoint.
    fn write_arrow(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<()> {
        let (_, batches) = read_batches(data)?;
        for batch in batches {
            let batch = batch?;
            self.call(py, |mut writer| async move {
                write_shared(&mut writer, vec![batch], false).await
            })?;
        }
        Ok(())
    }

    /// What a dataset with this key would replace, and whether the table has lossless records.
    fn replaced(
        &self,
        py: Python<'_>,
        key: String,
    ) -> PyResult<(Option<internal::Replaced>, bool)> {
        self.call(py, |writer| async move {
            internal::replaced(&writer, &key).await
        })
    }

    fn remove_key(&self, py: Python<'_>, key: String) {
        self.adjust(py, |writer| writer.remove_keys(vec![key]))
    }

    fn savepoint(&self, py: Python<'_>) {
        self.adjust(py, Writer::savepoint)
    }

    fn release(&self, py: Python<'_>) {
        self.adjust(py, Writer::release)
    }

    fn rollback(&self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |mut writer| async move { writer.rollback().await })
    }

    /// Closes the writer without a commit, and describes its files for another writer's `adopt`.
    fn stage(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.call(py, |mut writer| async move {
            serde_json::to_vec(&writer.stage().await?).map_err(staging_error)
        })
    }

    fn adopt(&self, py: Python<'_>, staged: Vec<u8>) -> PyResult<()> {
        self.call(py, |mut writer| async move {
            let staged = serde_json::from_slice(&staged).map_err(staging_error)?;
            writer.adopt(staged).await
        })
    }

    fn finish(&self, py: Python<'_>) -> PyResult<PyTable> {
        self.call(py, |mut writer| async move { writer.finish().await })
            .map(PyTable::from)
    }

    fn abort(&self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |mut writer| async move { writer.abort().await })
    }
}

/// The writer holds rows after a call returns, but these may lie in a NumPy array that its owner
/// then fills anew. So they are copied, unless they are so large that they are written at once.
async fn write_shared(
    writer: &mut Writer,
    batches: Vec<RecordBatch>,
    annotated: bool,
) -> Result<()> {
    let at_once = internal::ends_fragment(writer, &batches);
    let batches = match at_once {
        true => batches,
        false => batches.iter().map(copy).collect::<Result<_>>()?,
    };
    match annotated {
        true => writer.write_annotated(batches).await?,
        false => writer.write(batches).await?,
    }
    match at_once {
        true => writer.flush().await,
        false => Ok(()),
    }
}

fn copy(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch
        .columns()
        .iter()
        .map(copy_array)
        .collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        batch.schema(),
        columns,
        &options,
    )?)
}

fn copy_array(array: &ArrayRef) -> Result<ArrayRef> {
    if let Some(parent) = array.as_struct_opt() {
        let (fields, children, nulls) = parent.clone().into_parts();
        let children = children.iter().map(copy_array).collect::<Result<_>>()?;
        return Ok(Arc::new(StructArray::try_new_with_length(
            fields,
            children,
            nulls,
            array.len(),
        )?));
    }
    let data = array.to_data();
    // The writer decodes a dictionary at once, and Arrow panics when it copies a full one.
    let is_dictionary = |data: &ArrayData| matches!(data.data_type(), DataType::Dictionary(..));
    if is_dictionary(&data) || data.child_data().iter().any(is_dictionary) {
        return Ok(array.clone());
    }
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.extend(0, 0, data.len());
    Ok(make_array(copy.freeze()))
}

fn staging_error(error: serde_json::Error) -> Error {
    Error::InvalidArgument(format!(
        "cannot exchange staged fragments ({error}); \
         install the same release of lance-nd on all workers"
    ))
}
