//! Finding files on a disk.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Component, Path, PathBuf, is_separator};

use super::listing::Listing;
use super::pattern::{Pattern, Place, has_wildcard};
use crate::ingest::names::Look;
use crate::ingest::source::Source;
use crate::ingest::unpack::decompressed;
use crate::{Error, Result};

const ZARR_MARKERS: [&str; 3] = ["zarr.json", ".zgroup", ".zmetadata"];

/// An absolute path without `.` and `..`. Its links stay.
pub(super) fn absolute(given: &str) -> Result<PathBuf> {
    let in_home = given.strip_prefix("~/").zip(std::env::home_dir());
    let path = in_home.map_or_else(|| given.into(), |(rest, home)| home.join(rest));
    let path = std::path::absolute(path)
        .map_err(|error| Error::InvalidOption(format!("'{given}' is no path of files: {error}")))?;
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    Ok(plain)
}

/// A pattern in which each `..` has undone the name before it, where it can.
fn without_parents(given: &str) -> String {
    let mut names = Vec::new();
    for name in given.split(is_separator) {
        let can_undo = |last: &mut &str| !["", ".", "..", "**", "~"].contains(last);
        if name != ".." || names.pop_if(can_undo).is_none() {
            names.push(name);
        }
    }
    names.join("/")
}

/// `path` without links, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    match (fs::canonicalize(path), path.parent().zip(path.file_name())) {
        (Ok(real), _) => real,
        (Err(_), Some((folder, name))) => resolved(folder).join(name),
        (Err(_), None) => path.into(),
    }
}

/// Lists the files of one input after another.
#[derive(Default)]
pub(super) struct Search {
    listing: Listing,
    /// The folder of the last file, and the same without links.
    folder: (PathBuf, PathBuf),
    /// Links can lead in circles.
    visited: HashSet<(PathBuf, Place)>,
    /// Whether a folder is searched under each of its names, since something chooses by them.
    takes_all_names: bool,
}

impl Search {
    /// The files of one input.
    pub fn run(&mut self, given: &str, has_choice: bool) -> Result<Listing> {
        let mut root = absolute(given)?;
        let mut pattern = Pattern::default();
        // A file whose name holds a `[` or a `*` is not a pattern, nor is the working directory.
        if has_wildcard(given) && fs::symlink_metadata(&root).is_err() {
            let given = &without_parents(given);
            let is_plain = |it: &&Path| !has_wildcard(&it.to_string_lossy());
            let start = Path::new(given).ancestors().find(is_plain);
            let start = start.map(Path::to_string_lossy).unwrap_or_default();
            root = absolute(if start.is_empty() { "." } else { &start })?;
            pattern = Pattern::new(given[start.len()..].split(is_separator))?;
        }
        if root.is_dir() {
            self.visited.clear();
            self.takes_all_names = has_choice || !pattern.is_empty();
            self.walk(&root, &pattern, pattern.start());
        } else if pattern.is_empty() && fs::symlink_metadata(&root).is_ok() {
            self.add_file(&root, false);
        }
        self.listing.root = root.to_string_lossy().into();
        Ok(std::mem::take(&mut self.listing))
    }

    fn walk(&mut self, folder: &Path, pattern: &Pattern, place: Place) {
        let visit = (resolved(folder), place);
        if self.visited.insert(visit.clone()) {
            self.add_entries(folder, pattern, place);
            if self.takes_all_names {
                self.visited.remove(&visit);
            }
        }
    }

    fn add_entries(&mut self, folder: &Path, pattern: &Pattern, place: Place) {
        let mut entries = match fs::read_dir(folder).and_then(Iterator::collect) {
            Ok::<Vec<DirEntry>, _>(entries) => entries,
            // A pattern passes many folders that are none of its business, as a shell's does.
            Err(_) if !pattern.has_matched(place) => return,
            Err(error) => {
                let reason = format!("cannot list this folder: {error}");
                self.listing
                    .problems
                    .insert(folder.to_string_lossy().into(), reason);
                return;
            }
        };
        let is_marker = |entry: &DirEntry| ZARR_MARKERS.iter().any(|it| entry.file_name() == *it);
        if pattern.has_matched(place) && entries.iter().any(is_marker) {
            return self.add_file(folder, false);
        }
        entries.sort_by_cached_key(DirEntry::file_name);
        for entry in entries {
            let (path, name) = (entry.path(), entry.file_name());
            let (name, kind) = (name.to_string_lossy(), entry.file_type());
            if kind.is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && path.is_dir())) {
                if let Some(inside) = pattern.enter(place, &name) {
                    self.walk(&path, pattern, inside);
                }
            } else if pattern.takes_file(place, &name) {
                self.add_file(&path, false);
            } else if pattern.considers_file(place, &name) && path.is_file() {
                let look = fs::File::open(&path).map(|it| Look::of(&name, decompressed(it)));
                match look.unwrap_or(Look::OtherData) {
                    Look::Netcdf | Look::Zip => self.add_file(&path, true),
                    Look::OtherData => self.listing.pass_over(path.to_string_lossy().into()),
                    Look::NoData => {}
                }
            }
        }
    }

    fn add_file(&mut self, path: &Path, is_guess: bool) {
        let source = self.examine(path);
        let source = source.map_err(|error| format!("cannot read the file: {error}"));
        self.listing
            .add(path.to_string_lossy().into(), source, is_guess);
    }

    /// It takes one call to the system for a file that is no link, beside others in its folder.
    fn examine(&mut self, path: &Path) -> io::Result<Source> {
        let mut metadata = fs::symlink_metadata(path)?;
        let real = match path.parent().zip(path.file_name()) {
            Some((folder, name)) if !metadata.is_symlink() => {
                if self.folder.0 != folder {
                    self.folder = (folder.into(), fs::canonicalize(folder)?);
                }
                self.folder.1.join(name)
            }
            _ => {
                metadata = fs::metadata(path)?;
                fs::canonicalize(path)?
            }
        };
        let text = path.to_str().and(real.to_str());
        let text = text.ok_or_else(|| io::Error::other("its path is not UTF-8; rename it"))?;
        // Windows puts this before a resolved path, where no user would.
        let plain = text
            .strip_prefix(r"\\?\")
            .filter(|it| !it.starts_with("UNC"));
        Source::on_disk(plain.unwrap_or(text).into(), &metadata)
    }
}
