//! Finding files in an object store.

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use object_store::path::Path;

use super::listing::Listing;
use super::pattern::{Pattern, Place, has_wildcard};
use crate::ingest::fetch::{Files, REQUESTS_AT_ONCE, split_uri, store_error};
use crate::ingest::names::{is_document_name, is_zip_name};
use crate::ingest::source::Source;
use crate::table::store::{SCHEMES, Store};
use crate::{Error, Result};

/// A listing gives a thousand objects at a time. So the top folders are listed by name, until there
/// are enough to list side by side.
const LEVELS_BY_NAME: usize = 3;

/// The files of one input.
pub(super) async fn search(files: &Files, uri: &str) -> Result<Listing> {
    let (root, rest) = split_uri(uri);
    let scheme = root.split_once("://").map_or("", |(scheme, _)| scheme);
    let unless_foreign = |error| match SCHEMES.contains(&scheme) {
        true => error,
        false => Error::InvalidOption(format!(
            "ingest reads files on a disk or in S3, GCS or Azure, not URLs with {scheme}://: \
             download or mount them first"
        )),
    };
    if has_credentials(uri) {
        return Err(unless_foreign(Error::InvalidOption(
            "the URI of a file becomes its key, so give credentials as source_options".into(),
        )));
    }
    let plain: Vec<_> = rest.split('/').take_while(|it| !has_wildcard(it)).collect();
    let last = uri.ends_with('/').then_some("");
    let pattern = Pattern::new(rest.split('/').skip(plain.len()).chain(last))?;
    let start = format!("{root}/{}", plain.join("/"));
    let (store, folder) = files.connect(&start).await.map_err(unless_foreign)?;
    let found = async {
        if !rest.is_empty() && !rest.contains('*') && last.is_none() {
            // A name may hold a `[`. Some stores refuse to say that a folder is no object.
            if let Ok(Some(object)) = files.object(uri).await {
                return Ok(vec![(object, true)]);
            }
        }
        let objects = objects(&store, folder, &pattern).await;
        let objects = objects.map_err(|error| store_error(&store, "list the files", error))?;
        Ok(objects
            .iter()
            .map(|(it, is_taken)| (Source::of_object(root, it), *is_taken))
            .collect())
    };
    let mut listing = Listing {
        root: start.trim_end_matches('/').into(),
        ..Listing::default()
    };
    match found.await {
        Ok(sources) => {
            (sources.into_iter()).for_each(|(it, is_taken)| enter(&mut listing, it, is_taken))
        }
        Err::<_, Error>(error) => drop(listing.problems.insert(uri.into(), error.to_string())),
    }
    Ok(listing)
}

/// Looking into an object would take a request on every run, so its name decides.
fn enter(listing: &mut Listing, object: Source, is_taken: bool) {
    let path = object.path.clone();
    match path.split_once(".zarr/") {
        _ if is_taken || is_zip_name(&path) => listing.add(path, Ok(object), !is_taken),
        Some((store, _)) => listing.pass_over(format!("{store}.zarr")),
        None if object.size > 0 && !is_document_name(&path) => listing.pass_over(path),
        None => {}
    }
}

/// No bucket has a `:` in its name, and only Azure's have an `@`. A `?` may be a wildcard.
fn has_credentials(uri: &str) -> bool {
    let (scheme, bucket) = split_uri(uri).0.split_once("://").unwrap_or_default();
    let is_query = |text: &str| {
        let name = text.split_once('=').map_or("", |(name, _)| name);
        !name.is_empty() && !name.contains('/')
    };
    bucket.contains(':')
        || (bucket.contains('@') && !["az", "abfss"].contains(&scheme))
        || uri.split('?').skip(1).any(is_query)
}

/// The objects that the pattern considers, and whether it takes each.
async fn objects(
    store: &Store,
    folder: Path,
    pattern: &Pattern,
) -> object_store::Result<Vec<(ObjectMeta, bool)>> {
    let client = &store.objects.inner;
    let (mut folders, mut found) = (vec![(folder, pattern.start())], Vec::new());
    for _ in 0..LEVELS_BY_NAME {
        if folders.len() >= REQUESTS_AT_ONCE {
            break;
        }
        let lists = std::mem::take(&mut folders)
            .into_iter()
            .map(|(folder, place)| async move {
                let list = client.list_with_delimiter(Some(&folder)).await;
                list.map(|list| (list, folder, place))
            });
        for (list, folder, place) in futures::future::try_join_all(lists).await? {
            let objects = list.objects.into_iter();
            found.extend(objects.filter_map(|it| considered(pattern, &folder, place, it)));
            folders.extend(list.common_prefixes.into_iter().filter_map(|below| {
                let place = pattern.enter(place, below.filename()?)?;
                Some((below, place))
            }));
        }
    }
    let lists = stream::iter(folders).map(|(folder, place)| async move {
        let taken = |it| std::future::ready(Ok(considered(pattern, &folder, place, it)));
        client
            .list(Some(&folder))
            .try_filter_map(taken)
            .try_collect::<Vec<_>>()
            .await
    });
    found.extend(
        lists
            .buffer_unordered(REQUESTS_AT_ONCE)
            .try_concat()
            .await?,
    );
    Ok(found)
}

/// The same for one object somewhere below the folder that is at `place`.
fn considered(
    pattern: &Pattern,
    folder: &Path,
    place: Place,
    object: ObjectMeta,
) -> Option<(ObjectMeta, bool)> {
    let names: Vec<_> = object.location.prefix_match(folder)?.collect();
    let (name, folders) = names.split_last()?;
    let enter = |place, name: &object_store::path::PathPart| pattern.enter(place, name.as_ref());
    let place = folders.iter().try_fold(place, enter)?;
    let is_taken = pattern.takes_file(place, name.as_ref());
    let is_considered = is_taken || pattern.considers_file(place, name.as_ref());
    is_considered.then_some((object, is_taken))
}
