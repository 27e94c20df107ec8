//! The files that unzipping has made of the members of archives.

use std::path::{MAIN_SEPARATOR_STR, is_separator};

use foldhash::HashMap;

use crate::ingest::fetch::Files;
use crate::ingest::source::is_uri;

pub(super) struct Twins<'a> {
    files: &'a Files,
    /// The files that a run takes, each with its checksum once that is known.
    taken: HashMap<String, Option<u32>>,
}

impl<'a> Twins<'a> {
    pub fn among(paths: impl Iterator<Item = String>, files: &'a Files) -> Self {
        let taken = paths.map(|path| (path, None)).collect();
        Self { files, taken }
    }

    /// That of a member: beside the archive, or in a folder that is called after it.
    ///
    /// The archives of one service often have members of one name and size. So unless the path of
    /// the file tells its archive, the file is read for its checksum.
    pub async fn find(
        &mut self,
        archive: &str,
        member: &str,
        size: u64,
        checksum: u32,
    ) -> Option<String> {
        let (folder, name) = archive.rsplit_once(is_separator)?;
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let separator = match is_uri(archive) {
            true => "/",
            false => MAIN_SEPARATOR_STR,
        };
        let in_own_folder = format!("{stem}/{member}");
        for below in [&in_own_folder, member, member.rsplit('/').next()?] {
            let path = format!("{folder}{separator}{}", below.replace('/', separator));
            let Some(known) = self.taken.get_mut(&path) else {
                continue;
            };
            let state = self.files.state(path.clone()).await.ok().flatten();
            let Some(state) = state.filter(|it| it.size == size) else {
                continue;
            };
            let is_named = below == in_own_folder || member == stem;
            if !is_named && known.is_none() {
                *known = self.files.checksum(&state).await.ok();
            }
            if is_named || *known == Some(checksum) {
                return Some(path);
            }
        }
        None
    }
}
