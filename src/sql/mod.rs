//! SQL on lance-nd tables, as an extension of DataFusion.
//!
//! A host adds the readers with [`install_readers`] or [`with_readers`]. If its users may write,
//! it adds the changers as well, with [`install_changers`] or [`with_changers`].
//! [`DatasetsTable`] and [`PointsTable`] are the table providers, for a host to register itself.
//! An engine that sends plans to other machines also needs [`LogicalCodec`] and [`PhysicalCodec`].
//!
//! Tables are read on a runtime of this crate, so the host's may be of any kind.

mod codec;
mod deferred;
#[doc(hidden)]
pub mod engine;
#[cfg(test)]
mod fault_tests;
pub(crate) mod functions;
pub(crate) mod help;
mod install;
mod named;
pub(crate) mod scalar;
mod sink;
mod source;
mod statements;
mod stored;
mod times;
mod uncoerced;
pub(crate) mod views;
mod warnings;

pub use codec::{LogicalCodec, PhysicalCodec};
#[doc(hidden)]
pub use install::scalar_functions;
pub use install::{install_changers, install_readers, with_changers, with_readers};
#[cfg(feature = "shell")]
pub(crate) use statements::FORMAT;
pub use views::{DatasetsTable, Misfit, PointsOptions, PointsTable};
