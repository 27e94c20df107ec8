//! The node of `nd_attributes` and the function of `nd_sample` as bytes.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;

use super::wire::{Version, from_json, to_json};
use crate::Session;
use crate::sql::functions::table_session;
use crate::sql::physical_plan::{AttributesExec, AttributesScan};
use crate::sql::scalar::SampleFunction;

pub(super) fn encode_attributes(node: &AttributesExec) -> Result<Vec<u8>> {
    to_json(Version::of(&node.table).map(|table| (table, node.scan.as_ref())))
}

pub(super) fn decode_attributes(
    bytes: &[u8],
    context: &TaskContext,
) -> Result<Arc<dyn ExecutionPlan>> {
    let (table, scan): (Version, AttributesScan) = from_json(bytes)?;
    let table = table.open_for(&scan.partitions, table_session(context.session_config()))?;
    Ok(Arc::new(AttributesExec::new(table.into(), scan)?))
}

/// `None` for any other function.
pub(super) fn encode_sample(function: &ScalarUDF) -> Option<Result<Vec<u8>>> {
    let function = function.inner().downcast_ref::<SampleFunction>()?;
    let table = Version::of(&function.table);
    Some(to_json(table.map(|table| (table, &function.sampling))))
}

/// DataFusion decodes a function without a context, so its table is opened in the default session.
pub(super) fn decode_sample(bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
    let (table, sampling): (Version, _) = from_json(bytes)?;
    let table = table.open_for(&[], Session::global().clone())?;
    Ok(Arc::new(SampleFunction::udf(table, false, sampling)?))
}
