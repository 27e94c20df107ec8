//! Codecs that carry scans of lance-nd tables to other machines.
//!
//! A scan travels as its URI, version, fragments and filters. Storage options never do: the
//! machine that decodes it takes them from its environment. Changes cannot be encoded.

mod computation;
mod readers;
mod window;
mod wire;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, TableReference, not_impl_err};
use datafusion::datasource::file_format::FileFormatFactory;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{
    AggregateUDF, Extension, HigherOrderUDF, LogicalPlan, ScalarUDF, WindowUDF,
};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use datafusion_proto::logical_plan::{DefaultLogicalExtensionCodec, LogicalExtensionCodec};
use datafusion_proto::physical_plan::{DefaultPhysicalExtensionCodec, PhysicalExtensionCodec};

use self::readers::{decode_attributes, decode_sample, encode_attributes, encode_sample};
use self::window::{decode_window, encode_window};
use self::wire::{decode_plan, decode_provider, encode_plan, encode_provider};
use super::physical_plan::{AttributesExec, WindowExec};
use super::providers::DeferredTable;

/// Starts our bytes. No protobuf message starts with a zero, so others' bytes pass unchanged.
const MARK: &[u8] = b"\0lance-nd\x01";

/// Follows the mark for the node of `nd_attributes`. The JSON of a scan starts with a brace.
const ATTRIBUTES: &[u8] = b"attributes";

fn append(bytes: Result<Vec<u8>>, buf: &mut Vec<u8>) -> Result<()> {
    buf.extend_from_slice(MARK);
    buf.extend(bytes?);
    Ok(())
}

/// Implements methods of a codec by calling its fallback.
macro_rules! delegate {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> Result<$result> {
            self.fallback.$name($($argument),*)
        })*
    };
}

/// Implements the methods for scalar functions, which both kinds of codec have.
macro_rules! scalar_functions {
    () => {
        fn try_encode_udf(&self, node: &ScalarUDF, buf: &mut Vec<u8>) -> Result<()> {
            match encode_sample(node) {
                Some(bytes) => append(bytes, buf),
                None => self.fallback.try_encode_udf(node, buf),
            }
        }

        fn try_decode_udf(&self, name: &str, buf: &[u8]) -> Result<Arc<ScalarUDF>> {
            match buf.strip_prefix(MARK) {
                Some(bytes) => decode_sample(bytes),
                None => self.fallback.try_decode_udf(name, buf),
            }
        }
    };
}

/// Encodes the datasets and points views in a logical plan, each pinned to one version.
#[derive(Debug)]
pub struct LogicalCodec {
    fallback: Arc<dyn LogicalExtensionCodec>,
}

impl LogicalCodec {
    /// A codec that hands whatever is not lance-nd's to `fallback`.
    pub fn new(fallback: Arc<dyn LogicalExtensionCodec>) -> Self {
        Self { fallback }
    }
}

impl Default for LogicalCodec {
    fn default() -> Self {
        Self::new(Arc::new(DefaultLogicalExtensionCodec {}))
    }
}

impl LogicalExtensionCodec for LogicalCodec {
    fn try_encode_table_provider(
        &self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
        buf: &mut Vec<u8>,
    ) -> Result<()> {
        match encode_provider(table.as_ref()) {
            Some(bytes) => append(bytes, buf),
            None if table.is::<DeferredTable>() => {
                not_impl_err!("{name} runs only in the local process, not on a cluster")
            }
            None => (self.fallback.try_encode_table_provider(name, table, buf))
                .map_err(|error| error.context(format!("{name} cannot be sent to a cluster"))),
        }
    }

    fn try_decode_table_provider(
        &self,
        buf: &[u8],
        name: &TableReference,
        schema: SchemaRef,
        context: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        match buf.strip_prefix(MARK) {
            Some(bytes) => decode_provider(bytes, context),
            None => (self.fallback).try_decode_table_provider(buf, name, schema, context),
        }
    }

    scalar_functions!();

    delegate! {
        fn try_decode(buf: &[u8], inputs: &[LogicalPlan], context: &TaskContext) -> Extension;
        fn try_encode(node: &Extension, buf: &mut Vec<u8>) -> ();
        fn try_decode_file_format(buf: &[u8], context: &TaskContext) -> Arc<dyn FileFormatFactory>;
        fn try_encode_file_format(buf: &mut Vec<u8>, node: Arc<dyn FileFormatFactory>) -> ();
        fn try_decode_higher_order_function(name: &str, buf: &[u8]) -> Arc<HigherOrderUDF>;
        fn try_encode_higher_order_function(node: &HigherOrderUDF, buf: &mut Vec<u8>) -> ();
        fn try_decode_udaf(name: &str, buf: &[u8]) -> Arc<AggregateUDF>;
        fn try_encode_udaf(node: &AggregateUDF, buf: &mut Vec<u8>) -> ();
        fn try_decode_udwf(name: &str, buf: &[u8]) -> Arc<WindowUDF>;
        fn try_encode_udwf(node: &WindowUDF, buf: &mut Vec<u8>) -> ();
    }
}

/// Encodes our nodes in a physical plan. The decoding side needs lance-nd's scalar functions.
#[derive(Debug)]
pub struct PhysicalCodec {
    fallback: Arc<dyn PhysicalExtensionCodec>,
}

impl PhysicalCodec {
    /// A codec that hands whatever is not lance-nd's to `fallback`.
    pub fn new(fallback: Arc<dyn PhysicalExtensionCodec>) -> Self {
        Self { fallback }
    }
}

impl Default for PhysicalCodec {
    fn default() -> Self {
        Self::new(Arc::new(DefaultPhysicalExtensionCodec {}))
    }
}

impl PhysicalExtensionCodec for PhysicalCodec {
    fn try_encode(&self, node: Arc<dyn ExecutionPlan>, buf: &mut Vec<u8>) -> Result<()> {
        if let Some(window) = node.downcast_ref::<WindowExec>() {
            return append(encode_window(window, self), buf);
        } else if let Some(node) = node.downcast_ref::<AttributesExec>() {
            return append(
                encode_attributes(node).map(|it| [ATTRIBUTES, &it].concat()),
                buf,
            );
        }
        match encode_plan(node.as_ref(), self) {
            Some(bytes) => append(bytes, buf),
            None => self.fallback.try_encode(node, buf),
        }
    }

    fn try_decode(
        &self,
        buf: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match buf.strip_prefix(MARK) {
            // Scans have no input.
            Some(bytes) if let [input] = inputs => decode_window(bytes, input, context, self),
            Some(bytes) if let Some(bytes) = bytes.strip_prefix(ATTRIBUTES) => {
                decode_attributes(bytes, context)
            }
            Some(bytes) => decode_plan(bytes, context, self),
            None => self.fallback.try_decode(buf, inputs, context),
        }
    }

    scalar_functions!();

    delegate! {
        fn try_decode_expr(buf: &[u8], inputs: &[Arc<dyn PhysicalExpr>]) -> Arc<dyn PhysicalExpr>;
        fn try_encode_expr(node: &Arc<dyn PhysicalExpr>, buf: &mut Vec<u8>) -> ();
        fn try_decode_udaf(name: &str, buf: &[u8]) -> Arc<AggregateUDF>;
        fn try_encode_udaf(node: &AggregateUDF, buf: &mut Vec<u8>) -> ();
        fn try_decode_udwf(name: &str, buf: &[u8]) -> Arc<WindowUDF>;
        fn try_encode_udwf(node: &WindowUDF, buf: &mut Vec<u8>) -> ();
    }
}
