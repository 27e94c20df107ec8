//! What a statement did that its author may not have meant.

use std::sync::{Mutex, PoisonError};

use datafusion::execution::SessionState;

use crate::error::printable_lines;

/// Among a session's extensions, it collects the warnings for whoever made the session.
#[derive(Debug, Default)]
pub(crate) struct Warnings(Mutex<Vec<String>>);

impl Warnings {
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Hands `message` to the session's collector, or else to the logger, or else to standard error.
pub(crate) fn warn(state: &SessionState, message: String) {
    match state.config().get_extension::<Warnings>() {
        Some(all) => (all.0.lock().unwrap_or_else(PoisonError::into_inner)).push(message),
        None if log::log_enabled!(log::Level::Warn) => log::warn!("{message}"),
        None => eprintln!("Warning: {}", printable_lines(&message)),
    }
}
