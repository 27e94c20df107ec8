//! An object store in memory that fails, or lets other work in, where a test asks it to.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Request {
    Put,
    Get,
    Delete,
    List,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Reply {
    #[default]
    True,
    /// The request is not carried out.
    Outage,
    Denied,
    /// It is carried out, and an outage is reported.
    Lost,
    /// It is carried out, and the client's second try meets the first.
    Repeated,
}

/// What happens to one request.
#[derive(Default)]
pub(super) struct Fault {
    before: Option<BoxFuture<'static, ()>>,
    after: Option<BoxFuture<'static, ()>>,
    reply: Reply,
}

impl Fault {
    pub fn reply(reply: Reply) -> Self {
        Self {
            reply,
            ..Self::default()
        }
    }

    pub fn before(mut self, work: impl Future<Output = ()> + Send + 'static) -> Self {
        self.before = Some(work.boxed());
        self
    }

    pub fn after(mut self, work: impl Future<Output = ()> + Send + 'static) -> Self {
        self.after = Some(work.boxed());
        self
    }
}

/// A fault, with the request and the part of a path that it waits for.
type Planned = (Request, &'static str, Fault);

#[derive(Clone, Default)]
pub(super) struct FaultyStore {
    pub objects: Arc<InMemory>,
    faults: Arc<Mutex<Vec<Planned>>>,
    log: Arc<Mutex<Vec<(Request, Path)>>>,
}

impl FaultyStore {
    /// Plans a fault for the next such request whose path contains `part`.
    pub fn on(&self, request: Request, part: &'static str, fault: Fault) {
        self.faults.lock().unwrap().push((request, part, fault));
    }

    /// Drops the faults that have not happened, and returns their number.
    pub fn heal(&self) -> usize {
        std::mem::take(&mut *self.faults.lock().unwrap()).len()
    }

    /// The number of such requests so far.
    pub fn count(&self, request: Request, part: &str) -> usize {
        let log = self.log.lock().unwrap();
        let matches =
            |(made, path): &&(Request, Path)| *made == request && path.as_ref().contains(part);
        log.iter().filter(matches).count()
    }

    async fn serve<T>(
        &self,
        request: Request,
        path: &Path,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.log.lock().unwrap().push((request, path.clone()));
        let fault = {
            let mut faults = self.faults.lock().unwrap();
            let mut planned = faults.iter();
            let next =
                planned.position(|(on, part, _)| *on == request && path.as_ref().contains(part));
            next.map(|next| faults.remove(next).2).unwrap_or_default()
        };
        futures::future::OptionFuture::from(fault.before).await;
        let outage = || object_store::Error::Generic {
            store: "faulty",
            source: Box::new(std::io::Error::from(std::io::ErrorKind::TimedOut)),
        };
        let (path, source) = (path.to_string(), "planned".into());
        let outcome = match fault.reply {
            Reply::True => work.await,
            Reply::Outage => Err(outage()),
            Reply::Denied => Err(object_store::Error::PermissionDenied { path, source }),
            Reply::Lost => work.await.and(Err(outage())),
            Reply::Repeated => {
                (work.await).and(Err(object_store::Error::AlreadyExists { path, source }))
            }
        };
        futures::future::OptionFuture::from(fault.after).await;
        outcome
    }
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FaultyStore")
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(&self, at: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        (self.serve(Request::Put, at, self.objects.put_opts(at, bytes, how))).await
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        (self.serve(Request::Put, at, self.objects.put_multipart_opts(at, how))).await
    }

    async fn get_opts(&self, at: &Path, how: GetOptions) -> Result<GetResult> {
        (self.serve(Request::Get, at, self.objects.get_opts(at, how))).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move {
                (store.serve(Request::Delete, &path, store.objects.delete(&path))).await?;
                Ok(path)
            }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, folder) = (self.clone(), folder.cloned().unwrap_or_default());
        let listing = async move {
            let list = async { store.objects.list(Some(&folder)).try_collect().await };
            let all: Vec<_> = store.serve(Request::List, &folder, list).await?;
            Result::<_>::Ok(stream::iter(all).map(Ok))
        };
        stream::once(listing).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, folder: Option<&Path>) -> Result<ListResult> {
        self.objects.list_with_delimiter(folder).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.objects.copy_opts(from, to, how).await
    }
}
