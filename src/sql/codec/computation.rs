//! The filters, projection and aggregation of a points scan, as DataFusion's own nodes in bytes.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes,
    physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use serde::{Deserialize, Serialize};

use crate::sql::physical_plan::{Aggregation, PointsAggregateExec, PointsExec};
use crate::{Error, Result};

/// What a points scan has taken over from the nodes above it. Its hints stay behind.
#[derive(Serialize, Deserialize)]
pub(super) struct Computation {
    /// The filters, then the columns of the output, as a projection.
    exprs: Vec<u8>,
    filters: usize,
    /// Without one, the output is the columns of the scan.
    schema: Option<Vec<u8>>,
    /// DataFusion's node.
    aggregation: Option<Vec<u8>>,
}

impl Computation {
    pub(super) fn of(
        points: &PointsExec,
        aggregation: Option<&Aggregation>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<Self> {
        let bytes = |node| {
            Result::<_>::Ok(physical_plan_to_bytes_with_extension_codec(node, codec)?.into())
        };
        let outputs = points.projection.iter().flat_map(|it| &it.exprs);
        let exprs = points.filters.iter().chain(outputs).enumerate();
        let exprs = exprs.map(|(index, expr)| (expr.clone(), index.to_string()));
        let columns = Arc::new(EmptyExec::new(points.scan.description.schema()));
        let schema = points
            .projection
            .as_ref()
            .map(|_| schema_bytes(points.schema()));
        let aggregation = aggregation.map(|aggregation| {
            let input = Arc::new(EmptyExec::new(points.schema()));
            bytes(Arc::new(aggregation.node.clone()).with_new_children(vec![input])?)
        });
        Ok(Self {
            exprs: bytes(Arc::new(ProjectionExec::try_new(exprs, columns)?))?,
            filters: points.filters.len(),
            schema: schema.transpose()?,
            aggregation: aggregation.transpose()?,
        })
    }

    pub(super) fn decode(
        self,
        mut points: PointsExec,
        context: &TaskContext,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let node =
            |bytes: &[u8]| physical_plan_from_bytes_with_extension_codec(bytes, context, codec);
        let projection = node(&self.exprs)?;
        let projection = projection.downcast_ref::<ProjectionExec>();
        let entries = projection.map_or(&[][..], ProjectionExec::expr).iter();
        let mut exprs = entries.map(|entry| entry.expr.clone());
        points.filters = exprs.by_ref().take(self.filters).collect();
        if let Some(schema) = self.schema {
            points = points.with_projection(exprs.collect(), node(&schema)?.schema());
        }
        let Some(aggregation) = self.aggregation else {
            return Ok(Arc::new(points));
        };
        let aggregation = node(&aggregation)?;
        let aggregation = aggregation.downcast_ref();
        let aggregation = aggregation.and_then(|node| Aggregation::of(node, &points));
        let malformed = || Error::Query("cannot decode the aggregation of a scan".into());
        let aggregation = aggregation.ok_or_else(malformed)?;
        Ok(Arc::new(PointsAggregateExec::new(points, aggregation)))
    }
}

pub(super) fn schema_bytes(schema: SchemaRef) -> Result<Vec<u8>> {
    Ok(physical_plan_to_bytes(Arc::new(EmptyExec::new(schema)))?.into())
}
