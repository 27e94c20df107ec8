//! Our window node as bytes: a flag, and DataFusion's nodes that it stands for.

use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;

use crate::sql::physical_plan::WindowExec;

pub(super) fn encode_window(
    window: &WindowExec,
    codec: &dyn PhysicalExtensionCodec,
) -> Result<Vec<u8>> {
    let nodes = window.by_datafusion(Arc::new(EmptyExec::new(window.children()[0].schema())))?;
    let nodes = physical_plan_to_bytes_with_extension_codec(nodes, codec)?;
    Ok([&[u8::from(window.by_dataset)], &nodes[..]].concat())
}

pub(super) fn decode_window(
    bytes: &[u8],
    input: &Arc<dyn ExecutionPlan>,
    context: &TaskContext,
    codec: &dyn PhysicalExtensionCodec,
) -> Result<Arc<dyn ExecutionPlan>> {
    let (flag, nodes) = bytes.split_at_checked(1).unwrap_or_default();
    let nodes = physical_plan_from_bytes_with_extension_codec(nodes, context, codec)?;
    match (WindowExec::of(&nodes), flag) {
        (Some(window), [1]) => Ok(Arc::new(window.on_datasets(input.clone()))),
        (Some(window), _) => Arc::new(window).with_new_children(vec![input.clone()]),
        (None, _) => plan_err!("cannot decode a window; do all machines run one release?"),
    }
}
