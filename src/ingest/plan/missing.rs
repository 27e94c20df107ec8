//! The keys that `delete_missing` deletes.

use std::path::Path;

use foldhash::HashSet;
use futures::{StreamExt, stream};

use super::books::{Plan, root_of};
use crate::ingest::fetch::{Files, REQUESTS_AT_ONCE};
use crate::ingest::find::resolved;
use crate::ingest::source::{Source, is_uri};

impl Plan {
    /// The keys whose file is gone and which no other has taken over, with their sources as JSON.
    pub async fn missing(&self, files: &Files) -> Vec<(String, String)> {
        // A store that the run does not name may need other credentials, and a disk another machine.
        let unowned = self
            .unowned_keys()
            .filter(|(_, source)| self.roots.contains(root_of(&source.path)));
        let unowned = unowned.map(|(key, source)| {
            (
                key.clone(),
                self.has_left_archive(key, &source),
                source.path,
            )
        });
        let checks =
            stream::iter(Vec::from_iter(unowned)).map(|(key, has_left, path)| async move {
                let is_gone = match has_left {
                    Some(has_left) => has_left,
                    None => files.is_gone(&path).await,
                };
                is_gone.then_some((key, path))
            });
        let gone: Vec<_> = checks.buffered(REQUESTS_AT_ONCE).collect().await;
        let paths: HashSet<_> = gone
            .iter()
            .flatten()
            .map(|(_, path)| Path::new(path))
            .collect();
        // An input that gives nothing may be a disk that is not mounted, unless it names a file.
        let names_a_file = |input: &String| match is_uri(input) {
            true => paths.contains(Path::new(input)),
            false => paths.contains(&*resolved(Path::new(input))),
        };
        if !self.problems.iter().all(names_a_file) {
            return Vec::new();
        }
        let with_source = |(key, _): (String, _)| {
            let source = self.stored.get(&key)?.clone()?;
            Some((key, source))
        };
        gone.into_iter().flatten().filter_map(with_source).collect()
    }

    /// Whether what was stored is no longer in its file, if the run has seen what is.
    fn has_left_archive(&self, key: &str, stored: &Source) -> Option<bool> {
        if let Some(members) = self.listed.get(&stored.path) {
            return Some(
                stored
                    .member
                    .as_ref()
                    .is_none_or(|it| !members.contains(it)),
            );
        }
        let archive = key
            .strip_suffix(stored.member.as_ref()?)?
            .strip_suffix('/')?;
        let (_, path) = self.owners.get(archive)?;
        (!self.report.failed.contains_key(path)).then_some(true)
    }
}
