//! Local writes that survive a power loss. Lance itself never syncs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use bytes::Bytes;

use crate::Error;

pub(super) fn error(error: io::Error) -> Error {
    Error::Storage(error.to_string())
}

/// Syncs the folder that holds `path`, so that its name lasts.
fn sync_name(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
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

/// The content is on disk before the name appears, and a link never replaces a file.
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
