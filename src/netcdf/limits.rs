//! How large a file may claim to be. A few bytes can declare terabytes that were never written.

use std::sync::LazyLock;

use datafusion::common::human_readable_size;

use super::refusal::{Refusal, Result};
use crate::machine;

/// No file with fewer bytes of values is absurd.
const MODEST_BYTES: u64 = 1 << 30;
/// Deflate reaches about 1,000.
const MOST_VALUES_PER_BYTE: u64 = 10_000;

/// The values of a row are in memory up to three times: as read, as decoded and as encoded.
pub(crate) fn row_limit() -> u64 {
    static MACHINE: LazyLock<Option<usize>> = LazyLock::new(machine::memory_bytes);
    let limits = [MACHINE.map(|bytes| bytes as u64), machine::address_space()];
    limits.into_iter().flatten().min().unwrap_or(u64::MAX) / 3
}

fn size(bytes: u64) -> String {
    human_readable_size(bytes.try_into().unwrap_or(usize::MAX))
}

/// Refuses a file whose values are out of all proportion to its length.
pub(super) fn check_file_size(values: u64, length: u64) -> Result<()> {
    if values > MODEST_BYTES.max(length.saturating_mul(MOST_VALUES_PER_BYTE)) {
        return Err(Refusal::Failed(format!(
            "the file is too large for its length: it declares {} of values in {}, so nearly all \
             of them were never written, or it is damaged",
            size(values),
            size(length)
        )));
    }
    Ok(())
}

/// Refuses a row that would not fit in memory.
pub(crate) fn check_row_size(values: u64) -> Result<()> {
    // Asking for the limit takes a call to the system.
    if values > 1 << 20 && values > row_limit() {
        return Err(Refusal::Failed(format!(
            "the dataset is too large for one row: it has {} of values, and the limit is {}, a \
             third of the memory; cut it into smaller chunks, or split it if it is ragged",
            size(values),
            size(row_limit())
        )));
    }
    Ok(())
}
