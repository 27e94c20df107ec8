//! The one commit loop. Every change to a table goes through it.
//!
//! It builds the next manifest from the latest one, and publishes it under exactly the next
//! number. Lance's own commit would rebase a stale change, which can put values under another
//! variable, so only this loop retries, planning anew each time.

mod attempts;
mod change;
mod draft;
mod log;
mod outcome;
mod used_files;

pub(crate) use attempts::commit;
pub(crate) use change::{Change, Planned};
pub(crate) use log::{entries, own_entry};
pub(crate) use used_files::{files, files_and_indexes};
