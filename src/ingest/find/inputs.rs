//! From paths, folders, patterns and URIs to one sorted listing.

use futures::{StreamExt, TryStreamExt, stream};

use super::choice::Choice;
use super::disk::{Search, absolute};
use super::listing::{Found, Listing};
use super::remote;
use crate::Result;
use crate::ingest::fetch::{Files, REQUESTS_AT_ONCE};
use crate::ingest::options::IngestOptions;
use crate::ingest::source::is_uri;

const NO_MATCH: &str = "no NetCDF file or Zarr store matches this";

pub async fn find(inputs: Vec<String>, options: &IngestOptions, files: &Files) -> Result<Listing> {
    let choice = Choice::new(&options.include, &options.exclude)?;
    let inputs = inputs
        .into_iter()
        .map(|input| match input.strip_prefix("file://") {
            Some(path) => path.to_owned(),
            None => input,
        });
    let (uris, paths): (Vec<_>, Vec<_>) = inputs.partition(|input| is_uri(input));
    let searches = stream::iter(uris).map(|uri| async {
        let (listing, root) = remote::search(files, &uri).await?;
        Ok::<_, crate::Error>((uri, listing, root))
    });
    let searched: Vec<_> = searches.buffered(REQUESTS_AT_ONCE).try_collect().await?;

    let on_disk = move || {
        let choose = |found: &mut [Found], root| {
            (found.iter_mut()).for_each(|file| file.is_chosen = choice.takes(&file.path, root));
        };
        let mut search = Search::default();
        for given in paths {
            let before = search.listing.files.len();
            let root = search.add(&given)?;
            choose(&mut search.listing.files[before..], root);
            if search.listing.files.len() == before {
                let problem = search
                    .listing
                    .problems
                    .entry(absolute(&given)?.to_string_lossy().into());
                problem.or_insert(NO_MATCH.into());
            }
        }
        let mut all = search.listing;
        for (uri, mut listing, root) in searched {
            choose(&mut listing.files, root);
            if listing.files.is_empty() {
                listing.problems.entry(uri).or_insert(NO_MATCH.into());
            }
            all.files.append(&mut listing.files);
            all.problems.append(&mut listing.problems);
        }
        all.files
            .sort_by(|a, b| (&a.path, !a.is_chosen).cmp(&(&b.path, !b.is_chosen)));
        all.files.dedup_by(|a, b| a.path == b.path);
        Ok(all)
    };
    files.session.runtime().run_blocking(on_disk).await
}
