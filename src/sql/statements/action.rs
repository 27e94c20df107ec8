//! A statement, ready to be carried out.

use std::sync::Arc;

use datafusion::execution::SessionState;
use futures::future::BoxFuture;

/// Carries out a statement, and returns the number of datasets that it added or removed.
pub(super) type Action =
    Arc<dyn Fn(SessionState) -> BoxFuture<'static, crate::Result<u64>> + Send + Sync>;
