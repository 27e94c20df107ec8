//! Finding files in an object store.

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use object_store::path::Path;

use super::listing::Listing;
use super::pattern::{Pattern, Place, has_wildcard};
use crate::ingest::fetch::{Files, REQUESTS_AT_ONCE, split_uri, store_error};
use crate::ingest::source::Source;
use crate::table::store::{SCHEMES, Store};
use crate::{Error, Result};

/// A listing gives a thousand objects at a time. So the top folders are listed by name, until there
/// are enough to list side by side.
const LEVELS_BY_NAME: usize = 3;

/// The files of one input, and the length of the URI of the folder in which the search began.
pub(super) async fn search(files: &Files, uri: &str) -> Result<(Listing, usize)> {
    let (root, rest) = split_uri(uri);
    let has_password = root
        .rsplit_once('@')
        .is_some_and(|(user, _)| user.matches(':').count() > 1);
    if has_password
        || uri
            .split_once('?')
            .is_some_and(|(_, query)| query.contains('='))
    {
        return Err(Error::InvalidOption(
            "the URI of a file becomes its key, so give credentials as source_options".into(),
        ));
    }
    let plain: Vec<_> = rest.split('/').take_while(|it| !has_wildcard(it)).collect();
    let pattern = Pattern::new(rest.split('/').skip(plain.len()))?;
    let start = format!("{root}/{}", plain.join("/"));
    let (store, folder) = files.connect(&start).await.map_err(|error| {
        match SCHEMES
            .iter()
            .any(|it| root.starts_with(&format!("{it}://")))
        {
            true => error,
            false => Error::InvalidOption(format!(
                "ingest reads files on a disk or in S3, GCS or Azure, not other URLs such as \
                 {root}: download or mount them first"
            )),
        }
    })?;
    let found = async {
        if !rest.is_empty() && !has_wildcard(rest) && !uri.ends_with('/') {
            // Some stores refuse to say that a folder is no object.
            if let Ok(Some(object)) = files.object(uri).await {
                return Ok(vec![object]);
            }
        }
        let objects = objects(&store, folder, &pattern).await;
        let objects = objects.map_err(|error| store_error(&store, "list the files", error))?;
        Ok(objects
            .iter()
            .map(|it| Source::of_object(root, it))
            .collect())
    };
    let mut listing = Listing::default();
    match found.await {
        Ok(sources) => (sources.into_iter()).for_each(|it| listing.add(it.path.clone(), Ok(it))),
        Err::<_, Error>(error) => drop(listing.problems.insert(uri.into(), error.to_string())),
    }
    Ok((listing, start.trim_end_matches('/').len()))
}

async fn objects(
    store: &Store,
    folder: Path,
    pattern: &Pattern,
) -> object_store::Result<Vec<ObjectMeta>> {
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
            found.extend(objects.filter(|it| is_taken(pattern, &folder, place, &it.location)));
            folders.extend(list.common_prefixes.into_iter().filter_map(|below| {
                let place = pattern.enter(place, below.filename()?)?;
                Some((below, place))
            }));
        }
    }
    let lists = stream::iter(folders).map(|(folder, place)| async move {
        let taken =
            |it: &ObjectMeta| std::future::ready(is_taken(pattern, &folder, place, &it.location));
        client
            .list(Some(&folder))
            .try_filter(taken)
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

/// Whether the pattern takes an object somewhere below the folder that is at `place`.
fn is_taken(pattern: &Pattern, folder: &Path, place: Place, object: &Path) -> bool {
    let names: Vec<_> = object.prefix_match(folder).into_iter().flatten().collect();
    names.split_last().is_some_and(|(name, folders)| {
        let enter =
            |place, name: &object_store::path::PathPart| pattern.enter(place, name.as_ref());
        let place = folders.iter().try_fold(place, enter);
        place.is_some_and(|place| pattern.takes_file(place, name.as_ref()))
    })
}
