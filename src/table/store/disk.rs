//! Local writes that survive a power loss, as Lance never syncs, and lists that miss no name.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use bytes::Bytes;

/// The names in a folder, which need not exist.
pub(crate) fn names(folder: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(name).collect(),
    }
}

/// Makes the names in a folder last.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    #[cfg(test)]
    crate::table::fault_tests::before_sync(folder)?;
    match cfg!(unix) {
        true => File::open(folder)?.sync_all(),
        false => Ok(()),
    }
}

fn sync_name(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), sync_folder)
}

fn make_parents(path: &Path) -> io::Result<()> {
    let Some(folder) = path.parent().filter(|folder| !folder.is_dir()) else {
        return Ok(());
    };
    make_parents(folder)?;
    fs::create_dir_all(folder)?;
    sync_name(folder)
}

fn write_content(path: &Path, content: &[Bytes]) -> io::Result<()> {
    make_parents(path)?;
    let mut file = File::create(path)?;
    content.iter().try_for_each(|piece| file.write_all(piece))?;
    file.sync_all()
}

pub(super) fn write(path: &Path, content: &[Bytes]) -> io::Result<()> {
    write_content(path, content)?;
    sync_name(path)
}

/// The content is on disk before the name appears, and a link never replaces a file. After an
/// error the name may exist, but is not known to last.
pub(super) fn publish(path: &Path, content: Bytes) -> io::Result<bool> {
    let draft = path.with_file_name(format!(".tmp{}", uuid::Uuid::new_v4().simple()));
    let linked = write_content(&draft, &[content]).and_then(|()| fs::hard_link(&draft, path));
    let _ = fs::remove_file(&draft);
    match linked {
        Ok(()) => sync_name(path).map(|()| true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.exists() => Ok(false),
        Err(error) => Err(error),
    }
}
