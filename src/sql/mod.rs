//! SQL on lance-nd tables, as an extension of DataFusion.
//!
//! A host adds the readers with [`install_readers`] or [`with_readers`]. If its users may write,
//! it adds the changers as well, with [`install_changers`] or [`with_changers`].
//! [`install_corrections`] or [`with_corrections`] make it compute as our own sessions do.
//! [`DatasetsTable`] and [`PointsTable`] are the table providers, for a host to register itself.
//! An engine that sends plans to other machines also needs [`LogicalCodec`] and [`PhysicalCodec`].
//!
//! Tables are read on the runtime of a [`Session`](crate::Session), so the host's may be of any
//! kind.

pub(crate) mod choice;
mod codec;
pub(crate) mod corrections;
#[doc(hidden)]
pub mod engine;
#[cfg(test)]
mod fault_tests;
pub(crate) mod functions;
mod help;
mod install;
pub(crate) mod interp;
pub(crate) mod physical_plan;
pub(crate) mod planner;
mod providers;
mod rules;
mod scalar;
mod spilling;
pub(crate) mod statements;
mod stored_types;
mod write;

pub use codec::{LogicalCodec, PhysicalCodec};
pub use install::{
    install_changers, install_corrections, install_readers, with_changers, with_corrections,
    with_readers,
};
pub use providers::{DatasetsTable, PointsOptions, PointsTable};
pub use scalar::scalar_functions;

pub use crate::table::scan::Misfit;
