//! What we add to Ballista: our codecs and functions.

use std::sync::Arc;

use ballista_core::error::BallistaError;
use ballista_core::serde::{BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;

use crate::Error;
use crate::sql::{LogicalCodec, PhysicalCodec, with_corrections, with_readers};

pub(super) fn logical_codec() -> Arc<LogicalCodec> {
    let ballista = BallistaLogicalExtensionCodec::default();
    Arc::new(LogicalCodec::new(Arc::new(ballista)))
}

pub(super) fn physical_codec() -> Arc<PhysicalCodec> {
    let ballista = BallistaPhysicalExtensionCodec::default();
    Arc::new(PhysicalCodec::new(Arc::new(ballista)))
}

/// The session of a server. It has no changers, since tasks are retried.
pub(super) fn server_state(config: SessionConfig) -> datafusion::error::Result<SessionState> {
    let ballista = ballista_core::utils::default_session_builder(config)?;
    let builder = SessionStateBuilder::new_from_existing(ballista);
    Ok(with_corrections(with_readers(builder)).build())
}

pub(super) fn server_error(error: BallistaError) -> Error {
    Error::Query(error.to_string())
}
