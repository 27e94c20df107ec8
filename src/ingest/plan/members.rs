//! The members of the zip archives that a run has found.

use foldhash::{HashMap, HashSet};

use super::books::Plan;
use super::twins::Twins;
use crate::ingest::fetch::Files;
use crate::ingest::names::unpacked_name;
use crate::ingest::task::PendingFile;
use crate::nd::Note;

impl Plan {
    /// Enters the members of the archives so far, and gives those that are to be read.
    pub async fn members(&mut self, files: &Files, force: bool) -> Vec<PendingFile> {
        let (archives, mut pending) = (std::mem::take(&mut self.archives), Vec::new());
        if archives.is_empty() {
            return pending;
        }
        let paths: HashSet<_> = archives.iter().map(|(file, _)| &file.path).collect();
        self.owners.retain(|_, (_, path)| !paths.contains(path));
        let mut twins = Twins::among(self.owners.values().map(|(_, path)| path.clone()), files);
        let is_by_attribute = archives
            .iter()
            .any(|(it, _)| it.source.key_attribute.is_some());
        let known = match is_by_attribute && !force {
            true => self.keys_by_path(),
            false => HashMap::default(),
        };
        for (archive, members) in archives {
            let path_of = |member: &str| format!("{}/{member}", archive.path);
            if members.files.is_empty() {
                let why = "the zip archive has no NetCDF file".into();
                self.pass_over(archive.path.clone(), Note::NotRead, why);
            } else {
                for member in &members.passed_over {
                    let way_out = "unpack or convert it".into();
                    self.pass_over(path_of(member), Note::NotRead, way_out);
                }
            }
            let names: HashSet<_> = members
                .files
                .iter()
                .map(|(name, ..)| name.clone())
                .collect();
            for (member, size, checksum) in members.files {
                let inner =
                    Some(unpacked_name(&member)).filter(|it| *it != member && names.contains(*it));
                let twin = twins.find(&archive.path, &member, size, checksum).await;
                if let Some(twin) = twin.or(inner.map(path_of)) {
                    self.pass_over(path_of(&member), Note::Twin, twin);
                    self.twins
                        .insert(format!("{}/{member}", archive.source.path));
                    continue;
                }
                let mut file = PendingFile {
                    path: path_of(&member),
                    weight: size,
                    is_guess: false,
                    ..archive.clone()
                };
                file.key = archive.key.as_ref().map(|key| format!("{key}/{member}"));
                file.source.member = Some(member);
                if file.source.key_attribute.is_some() {
                    let mut earlier = known.get(&file.source.full_path()).into_iter().flatten();
                    file.key = earlier.find(|key| self.has(key, &file.source)).cloned();
                }
                if self.must_read(&file, force) {
                    pending.push(file);
                }
            }
            self.listed.insert(archive.source.path, names);
        }
        pending
    }
}
