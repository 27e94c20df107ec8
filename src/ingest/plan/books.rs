//! Which files to read, who has which key, and what came of it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::ingest::fetch::split_uri;
use crate::ingest::find::{Found, Listing};
use crate::ingest::keys::FileKey;
use crate::ingest::names::is_zip_name;
use crate::ingest::options::{IngestOptions, OnDuplicate};
use crate::ingest::report::IngestReport;
use crate::ingest::source::{Source, is_uri};
use crate::ingest::task::{PendingFile, ReadFile, Route};
use crate::ingest::unpack::Members;
use crate::nd::{Note, Notes};

/// Of the files with one key, the least has it.
type Rank = (Reverse<i128>, String);

pub(super) fn root_of(path: &str) -> &str {
    if is_uri(path) { split_uri(path).0 } else { "" }
}

/// The files of a run against the keys of the table.
pub(in crate::ingest) struct Plan {
    pub report: IngestReport,
    /// The keys of the table, each with its source as JSON.
    pub(super) stored: HashMap<String, Option<String>>,
    /// The file that holds each key in this run.
    pub(super) owners: HashMap<String, Rank>,
    on_duplicate: OnDuplicate,
    /// The inputs that gave nothing.
    pub(super) problems: Vec<String>,
    /// The object stores in which the run has found files, and "" for the disks.
    pub(super) roots: HashSet<String>,
    /// For the paths whose stored key no file has, those keys. Only a warning needs them.
    unowned: HashMap<String, Vec<String>>,
    twice: BTreeSet<String>,
    /// The resolved paths of what is skipped for being there unpacked too.
    pub(super) twins: HashSet<String>,
    /// The zip archives that have been found, and whose members are still to be entered.
    pub archives: Vec<(PendingFile, Members)>,
    /// The members of those that have been entered, by the archive's resolved path.
    pub(super) listed: HashMap<String, HashSet<String>>,
    unused_chunk_dims: BTreeSet<String>,
}

impl Plan {
    /// The plan, and the files to read. `keys` has an entry for each file of the listing.
    pub fn new(
        listing: Listing,
        keys: Vec<FileKey>,
        stored: Vec<(String, Option<String>)>,
        options: &IngestOptions,
    ) -> (Self, Vec<PendingFile>) {
        let roots: HashSet<_> = listing.files.iter().map(|it| root_of(&it.path)).collect();
        let is_all_left_out = !roots.is_empty() && !listing.files.iter().any(|it| it.is_chosen);
        let warning = is_all_left_out.then(|| "include and exclude leave none of the files".into());
        let mut plan = Self {
            problems: listing.problems.keys().cloned().collect(),
            roots: roots.into_iter().map(String::from).collect(),
            report: IngestReport {
                failed: listing.problems,
                warnings: Vec::from_iter(warning),
                ..IngestReport::default()
            },
            stored: stored.into_iter().collect(),
            owners: HashMap::default(),
            on_duplicate: options.on_duplicate,
            unowned: HashMap::default(),
            twice: BTreeSet::new(),
            twins: listing.twins.into_iter().collect(),
            archives: Vec::new(),
            listed: HashMap::default(),
            unused_chunk_dims: options.chunks.iter().map(|it| it.0.clone()).collect(),
        };
        for (path, (kind, subject)) in listing.passed_over {
            plan.pass_over(path, kind, subject);
        }
        let mut files = plan.candidates(listing.files, keys, options);
        // A file whose key is still unknown must not take it from one that this run has stored.
        let is_by_age = options.on_duplicate == OnDuplicate::Newest;
        if is_by_age {
            files.sort_by_key(|file| Reverse(file.source.modified));
        }
        // Only the members of an archive have keys of their own.
        files.retain(|file| {
            let is_stored = || {
                file.key
                    .as_ref()
                    .is_some_and(|key| plan.has(key, &file.source))
            };
            (is_zip_name(&file.path) && !is_stored()) || plan.must_read(file, options.force)
        });
        if is_by_age && options.key_attribute().is_none() {
            files.sort_by(|a, b| a.path.cmp(&b.path));
        }
        files.shrink_to_fit();
        if !files.is_empty() {
            plan.unowned = plan.keys_by_path();
        }
        (plan, files)
    }

    /// The files that are neither skipped nor known to fail.
    fn candidates(
        &mut self,
        files: Vec<Found>,
        keys: Vec<FileKey>,
        options: &IngestOptions,
    ) -> Vec<PendingFile> {
        let (group, key_attribute) = (options.inner_group(), options.key_attribute());
        let known = match key_attribute.is_some() && !options.force {
            true => self.keys_by_path(),
            false => HashMap::default(),
        };
        let mut candidates = Vec::with_capacity(files.len());
        for (file, key) in files.into_iter().zip(keys) {
            let (mut source, key) = match (file.source, key) {
                (_, FileKey::Skipped) => {
                    self.report.skipped += 1;
                    continue;
                }
                (_, FileKey::Failed(reason)) if file.is_guess => {
                    self.pass_over(file.path, Note::NotRead, reason);
                    continue;
                }
                (Err(reason), _) | (_, FileKey::Failed(reason)) => {
                    self.report.failed.insert(file.path, reason);
                    continue;
                }
                (Ok(source), FileKey::Known(key)) => (source, Some(key)),
                (Ok(source), FileKey::InAttribute) => (source, None),
            };
            (source.group, source.key_attribute) = (group.clone(), key_attribute.clone());
            let mut earlier = known.get(&source.path).into_iter().flatten();
            candidates.push(PendingFile {
                key: key.or_else(|| earlier.find(|key| self.has(key, &source)).cloned()),
                weight: source.size,
                path: file.path,
                source,
                route: Route::Native,
                span: None,
                copy: None,
                doubt: None,
                is_guess: file.is_guess,
                is_unstaged: false,
            });
        }
        // Links can lead to one file twice.
        let mut seen = HashSet::default();
        let is_new: Vec<_> = (candidates.iter())
            .map(|file| seen.insert((&file.source.path, &file.key)))
            .collect();
        let mut is_new = is_new.into_iter();
        candidates.retain(|_| is_new.next() == Some(true));
        candidates
    }

    fn source_of(&self, key: &str) -> Option<Source> {
        Source::from_json(self.stored.get(key)?.as_deref()?)
    }

    /// Whether the table has this state of a file under this key.
    pub(super) fn has(&self, key: &str, source: &Source) -> bool {
        self.source_of(key)
            .is_some_and(|stored| stored.is_same(source))
    }

    /// The stored keys that no file of this run has so far, with their sources.
    pub(super) fn unowned_keys(&self) -> impl Iterator<Item = (&String, Source)> {
        let keys = self
            .stored
            .keys()
            .filter(|key| !self.owners.contains_key(*key));
        keys.filter_map(|key| Some((key, self.source_of(key)?)))
    }

    pub(super) fn keys_by_path(&self) -> HashMap<String, Vec<String>> {
        let mut keys = HashMap::<_, Vec<_>>::default();
        for (key, source) in self.unowned_keys() {
            keys.entry(source.full_path())
                .or_default()
                .push(key.clone());
        }
        keys
    }

    fn rank(&self, file: &PendingFile) -> Rank {
        let age = match self.on_duplicate {
            OnDuplicate::Newest => file.source.modified,
            _ => 0,
        };
        (Reverse(age), file.path.clone())
    }

    /// Files come here in the order of their rank.
    pub(super) fn must_read(&mut self, file: &PendingFile, force: bool) -> bool {
        let Some(key) = &file.key else {
            return true;
        };
        if let Some((_, owner)) = self.owners.get(key) {
            self.lose(key, &file.path, &owner.clone());
            return false;
        }
        self.owners.insert(key.clone(), self.rank(file));
        let is_unchanged = !force && self.has(key, &file.source);
        self.report.unchanged += u64::from(is_unchanged);
        !is_unchanged
    }

    fn lose(&mut self, key: &str, loser: &str, owner: &str) {
        match self.on_duplicate {
            OnDuplicate::Fail => {
                let reason = format!("its key '{key}' is also the key of {owner}");
                self.report.failed.insert(loser.into(), reason);
            }
            _ => self.report.skipped += 1,
        }
    }

    /// Keys in attributes are known only now. Takes out, and enters in the report, the files whose
    /// key is that of a file with a better right. Of two among `files`, the later is left for then.
    pub fn take_losers(&mut self, files: &mut Vec<ReadFile>) {
        files.retain(|done| {
            let owner = self
                .owners
                .get(&done.key)
                .filter(|it| **it < self.rank(&done.file));
            let Some((_, owner)) = owner.cloned() else {
                return true;
            };
            self.lose(&done.key, &done.file.path, &owner);
            false
        });
    }

    /// Enters a file that has been stored in the report.
    pub fn count(&mut self, done: ReadFile) {
        let ReadFile { file, key, .. } = &done;
        let earlier = self.owners.insert(key.clone(), self.rank(file));
        if let Some((_, loser)) = earlier.filter(|(_, path)| *path != file.path) {
            self.report.unchanged -= 1;
            self.lose(key, &loser, &file.path);
        }
        if self.stored.contains_key(key) {
            self.report.replaced += 1;
        } else {
            self.report.added += 1;
            for other in self
                .unowned
                .get(&file.source.full_path())
                .into_iter()
                .flatten()
            {
                let is_it =
                    |it: Source| it.is_same_file(&file.source) && it.group == file.source.group;
                if self.source_of(other).is_some_and(is_it) {
                    self.twice.insert(other.clone());
                }
            }
        }
        self.unused_chunk_dims
            .retain(|name| !done.chunk_dims.contains(name));
        self.note(done.file.path.clone(), done.notes.lines());
        if !done.left_out.is_empty() {
            self.report.left_out.insert(done.file.path, done.left_out);
        }
    }

    pub fn note(&mut self, path: String, lines: Vec<String>) {
        if !lines.is_empty() {
            self.report.notes.insert(path, lines);
        }
    }

    /// Enters a file that is skipped without the user's having asked for it.
    pub(super) fn pass_over(&mut self, path: String, kind: Note, subject: String) {
        let mut notes = Notes::default();
        notes.add(kind, subject);
        self.note(path, notes.lines());
        self.report.skipped += 1;
    }

    /// A file that was stored packed, and has been unpacked since, keeps its rows as any other that
    /// is skipped.
    fn warn_of_stored_twins(&mut self) {
        if self.twins.is_empty() {
            return;
        }
        let stored = self
            .unowned_keys()
            .filter(|(_, it)| self.twins.contains(&it.full_path()));
        let keys: BTreeSet<_> = stored.map(|(key, _)| key.clone()).collect();
        if let Some(example) = keys.first() {
            self.report.warnings.push(format!(
                "{} files are in the table twice, packed and unpacked, such as '{example}'; delete \
                 the packed ones by their keys, or remove their files and use delete_missing",
                keys.len()
            ));
        }
    }

    pub fn into_report(mut self) -> IngestReport {
        self.warn_of_stored_twins();
        let report = &mut self.report;
        if !self.unused_chunk_dims.is_empty() && report.added + report.replaced > 0 {
            let names: Vec<_> = self
                .unused_chunk_dims
                .iter()
                .map(|it| format!("'{it}'"))
                .collect();
            report.warnings.push(format!(
                "no file that was read has the chunk dimensions [{}]; to cut them along others, \
                 force them to be read again. In a ragged file, only a sample dimension that all \
                 variables share counts",
                names.join(", ")
            ));
        }
        self.twice.retain(|key| !self.owners.contains_key(key));
        if let Some(example) = self.twice.first() {
            report.warnings.push(format!(
                "{} of the added files were in the table already under other keys, such as \
                 '{example}', and are now there twice; give every run the same key option, and \
                 restore the earlier version if this was a mistake",
                self.twice.len()
            ));
        }
        self.report
    }
}
