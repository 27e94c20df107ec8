//! From paths, folders, patterns and URIs to one sorted listing.

use std::path::is_separator;

use futures::{StreamExt, TryStreamExt, stream};

use super::choice::Choice;
use super::disk::{Search, absolute};
use super::listing::Listing;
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
        let listing = remote::search(files, &uri).await?;
        Ok::<_, crate::Error>((uri, listing))
    });
    let mut searched: Vec<_> = searches.buffered(REQUESTS_AT_ONCE).try_collect().await?;

    let on_disk = move || {
        let mut search = Search::default();
        for given in paths {
            searched.push(match given.is_empty() {
                true => (given, Listing::default()),
                false => (
                    absolute(&given)?.to_string_lossy().into(),
                    search.run(&given, !choice.is_empty())?,
                ),
            });
        }
        let roots = searched.iter().map(|(_, listing)| &*listing.root);
        let root = shared_length(roots.filter(|it| !it.is_empty()));
        let mut all = Listing::default();
        for (input, mut listing) in searched {
            (listing.files.iter_mut()).for_each(|it| it.is_chosen = choice.takes(&it.path, root));
            (listing.problems).retain(|path, _| !choice.excludes(path, root));
            (listing.passed_over).retain(|path, _| choice.takes(path, root));
            if listing.files.is_empty() {
                listing.problems.entry(input).or_insert(NO_MATCH.into());
            }
            all.files.append(&mut listing.files);
            all.problems.append(&mut listing.problems);
            all.passed_over.append(&mut listing.passed_over);
        }
        all.files
            .sort_by(|a, b| (&a.path, a.is_guess).cmp(&(&b.path, b.is_guess)));
        all.files.dedup_by(|a, b| a.path == b.path);
        all.pass_over_twins();
        Ok(all)
    };
    files.session.runtime().run_blocking(on_disk).await
}

/// The length of the longest path that is, or is above, each of `paths`.
fn shared_length<'a>(mut paths: impl Iterator<Item = &'a str>) -> usize {
    let first = paths.next().unwrap_or_default();
    paths.fold(first.len(), |length, path| {
        let pairs = first[..length]
            .split(is_separator)
            .zip(path.split(is_separator));
        let shared = pairs.take_while(|(one, other)| one == other);
        let with_separators: usize = shared.map(|(name, _)| name.len() + 1).sum();
        with_separators.saturating_sub(1)
    })
}
