//! When the last write to a CSV or JSON file fails, DataFusion drops the cause and reports a bug of
//! its own. So the stores that it writes to are wrapped, to note their first failure.

use std::error::Error as _;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::common::{DataFusionError, Result as DataFusionResult};
use datafusion::execution::object_store::ObjectStoreRegistry;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::object_store::path::Path;
use datafusion::object_store::{
    CopyOptions, Error as StoreError, GetOptions, GetResult, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    UploadPart,
};
use futures::TryFutureExt;
use futures::stream::BoxStream;
use url::{Position, Url};

use crate::Error;
use crate::table::Location;

/// The first failure to write a file or to get its rows, in one run of a statement.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteFailure(Arc<OnceLock<Error>>);

impl WriteFailure {
    /// `environment` with stores that report here.
    pub(crate) fn watch(&self, environment: &RuntimeEnv) -> Arc<RuntimeEnv> {
        let mut watched = environment.clone();
        watched.object_store_registry = Arc::new(Registry {
            inner: Arc::clone(&environment.object_store_registry),
            failure: self.clone(),
        });
        Arc::new(watched)
    }

    /// The failure if there was one, and else `error`.
    pub(crate) fn or(&self, error: DataFusionError) -> DataFusionError {
        self.0.get().cloned().map_or(error, Into::into)
    }

    /// Keeps the stores from finishing any more files.
    pub(super) fn abandon(&self, error: Error) {
        _ = self.0.set(error);
    }

    fn check(&self) -> Result<()> {
        match self.0.get() {
            Some(cause) => Err(StoreError::Generic {
                store: "COPY",
                source: cause.clone().into(),
            }),
            None => Ok(()),
        }
    }
}

#[derive(Debug)]
struct Registry {
    inner: Arc<dyn ObjectStoreRegistry>,
    failure: WriteFailure,
}

impl ObjectStoreRegistry for Registry {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.inner.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> DataFusionResult<Arc<dyn ObjectStore>> {
        Ok(Arc::new(Store {
            inner: self.inner.get_store(url)?,
            root: match url.scheme() {
                "file" => String::new(),
                scheme => format!(
                    "{scheme}://{}",
                    &url[Position::BeforeHost..Position::AfterPort]
                ),
            },
            failure: self.failure.clone(),
        }))
    }
}

#[derive(Debug)]
struct Store {
    inner: Arc<dyn ObjectStore>,
    /// What a message has in front of a path.
    root: String,
    failure: WriteFailure,
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    failure: WriteFailure,
}

impl File {
    fn failed(&self, error: &StoreError) {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        let cause = match causes.find(|cause| cause.is::<std::io::Error>()) {
            Some(cause) => cause.to_string(),
            None => Location::new(&self.name).redact(&error.to_string()),
        };
        _ = self
            .failure
            .0
            .set(Error::Query(format!("cannot write {}: {cause}", self.name)));
    }
}

impl Store {
    fn file(&self, path: &Path) -> File {
        File {
            name: format!("{}/{path}", self.root),
            failure: self.failure.clone(),
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.inner, f)
    }
}

#[async_trait]
impl ObjectStore for Store {
    async fn put_opts(
        &self,
        path: &Path,
        data: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.failure.check()?;
        let outcome = self.inner.put_opts(path, data, options).await;
        outcome.inspect_err(|error| self.file(path).failed(error))
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let (file, outcome) = (
            self.file(path),
            self.inner.put_multipart_opts(path, options).await,
        );
        let inner = outcome.inspect_err(|error| file.failed(error))?;
        Ok(Box::new(Upload { inner, file }))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.inner.get_opts(path, options).await
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.inner.get_ranges(path, ranges).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

#[derive(Debug)]
struct Upload {
    inner: Box<dyn MultipartUpload>,
    file: File,
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let file = self.file.clone();
        Box::pin(
            self.inner
                .put_part(data)
                .inspect_err(move |error| file.failed(error)),
        )
    }

    async fn complete(&mut self) -> Result<PutResult> {
        if let Err(error) = self.file.failure.check() {
            self.inner.abort().await?;
            return Err(error);
        }
        let outcome = self.inner.complete().await;
        outcome.inspect_err(|error| self.file.failed(error))
    }

    async fn abort(&mut self) -> Result<()> {
        self.inner.abort().await
    }
}

#[cfg(test)]
mod tests {
    use datafusion::common::DataFusionError;

    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_takes_a_failed_write_for_its_own_bug() {
        // A file is no folder.
        let copy = concat!(
            "COPY (SELECT 1) TO '",
            env!("CARGO_MANIFEST_DIR"),
            "/Cargo.toml/a.csv'"
        );
        let error = answer(&[copy]).await.unwrap_err();
        assert!(
            matches!(error.find_root(), DataFusionError::Internal(_)),
            "{error}"
        );
    }
}
