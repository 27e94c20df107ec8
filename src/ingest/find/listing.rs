//! The files that were found.

use std::collections::BTreeMap;

use crate::ingest::names::unpacked_name;
use crate::ingest::source::Source;
use crate::nd::Note;

#[derive(Debug)]
pub struct Found {
    /// Absolute, but with its links. Reports and keys use this path.
    pub path: String,
    /// Or why it cannot be examined.
    pub source: Result<Source, String>,
    /// Whether `include` and `exclude` take it.
    pub is_chosen: bool,
    /// Whether a folder gives it under a name that is not that of NetCDF.
    pub is_guess: bool,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// For one input, the path or URI at which the search began.
    pub(super) root: String,
    pub files: Vec<Found>,
    /// The inputs that gave no file, and the folders that could not be read, with the reason.
    pub problems: BTreeMap<String, String>,
    /// What looks like data and is not taken, with the note for it.
    pub passed_over: BTreeMap<String, (Note, String)>,
    /// The resolved paths of those among them that are also there unpacked.
    pub twins: Vec<String>,
}

impl Listing {
    pub(super) fn add(&mut self, path: String, source: Result<Source, String>, is_guess: bool) {
        self.files.push(Found {
            path,
            source,
            is_chosen: true,
            is_guess,
        });
    }

    pub(super) fn pass_over(&mut self, path: String) {
        let way_out = "unpack or convert it, or name it among the paths".into();
        self.passed_over.insert(path, (Note::NotRead, way_out));
    }

    /// Takes out of the sorted files each `a.nc.gz` or `a.nc.1` that lies beside its `a.nc`.
    pub(super) fn pass_over_twins(&mut self) {
        let files = &self.files;
        let find = |path: &str| files.binary_search_by(|it| (*it.path).cmp(path)).ok();
        (self.passed_over).retain(|path, _| find(path).is_none());
        for file in files.iter().filter(|it| it.is_chosen) {
            if (file.is_guess || unpacked_name(&file.path) != file.path)
                && let Some((twin, suffix)) = file.path.rsplit_once('.')
                && !(suffix.eq_ignore_ascii_case("zip") || suffix.contains('/'))
                && find(twin).is_some_and(|index| files[index].is_chosen)
            {
                self.passed_over
                    .insert(file.path.clone(), (Note::Twin, twin.into()));
                (self.twins).extend(file.source.iter().map(|it| it.path.clone()));
            }
        }
        if !self.passed_over.is_empty() {
            self.files
                .retain(|file| !self.passed_over.contains_key(&file.path));
        }
    }
}
