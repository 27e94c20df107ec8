//! Providers and plan nodes as bytes, for another machine.
//!
//! No storage option travels: the receiver opens the table with its own environment.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::Result as DataFusionResult;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::bytes::{Serializeable, physical_plan_from_bytes};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::computation::{Computation, schema_bytes};
use crate::sql::functions::table_session;
use crate::sql::physical_plan::{DatasetsExec, PointsAggregateExec, PointsExec};
use crate::sql::providers::{AttributesTable, DatasetsTable, PointsOptions, PointsTable};
use crate::table::scan::{Anchor, ColumnSource, RowRange, ScanDescription, ViewColumn};
use crate::table::{Location, Session, Table};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Version {
    uri: String,
    version: u64,
}

impl Version {
    pub(super) fn of(table: &Table) -> Result<Self> {
        let location = table.absolute_location();
        if location.to_string() != location.uri() {
            return Err(Error::InvalidArgument(format!(
                "the URI {location} holds a credential, which a plan must not carry; \
                 set it in the environment of each machine"
            )));
        }
        Ok(Self {
            uri: location.uri().into(),
            version: table.version(),
        })
    }

    async fn open(self, session: Session) -> Result<Table> {
        Table::open_version(Location::new(self.uri).with_session(&session), self.version).await
    }

    /// The same for one who decodes a plan of these `partitions`.
    pub(super) fn open_for(self, partitions: &[Vec<RowRange>], session: Session) -> Result<Table> {
        let table = session.runtime().block_on(self.open(session))?;
        let exists = |range: &RowRange| {
            let fragment = table.fragments().get(range.fragment);
            fragment.is_some_and(|fragment| range.rows.end <= fragment.rows)
        };
        match partitions.iter().flatten().all(exists) {
            true => Ok(table),
            false => Err(Error::Query(format!(
                "{} is not the table that the plan was made for",
                table.location()
            ))),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Provider {
    defining: Version,
    read: Version,
    view: View,
}

#[derive(Serialize, Deserialize)]
enum View {
    Datasets,
    Points(PointsOptions),
    Attributes,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    table: Version,
    partitions: Vec<Vec<RowRange>>,
    columns: WireColumns,
    filters: Vec<Vec<u8>>,
    filter_columns: WireColumns,
    anchor: Option<Anchor>,
    limit: Option<usize>,
    computation: Option<Computation>,
}

#[derive(Serialize, Deserialize)]
struct WireColumns {
    schema: Vec<u8>,
    sources: Vec<ColumnSource>,
}

impl WireColumns {
    fn of(columns: &[ViewColumn]) -> Result<Self> {
        Ok(Self {
            schema: schema_bytes(ViewColumn::schema(columns))?,
            sources: columns.iter().map(|column| column.source.clone()).collect(),
        })
    }

    fn decode(self, context: &TaskContext) -> Result<Vec<ViewColumn>> {
        let schema = physical_plan_from_bytes(&self.schema, context)?.schema();
        let columns = schema.fields().iter().cloned().zip(self.sources);
        Ok(columns
            .map(|(field, source)| ViewColumn { field, source })
            .collect())
    }
}

pub(super) fn to_json(message: Result<impl Serialize>) -> DataFusionResult<Vec<u8>> {
    Ok(serde_json::to_vec(&message?).map_err(|error| Error::Internal(error.to_string()))?)
}

pub(super) fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| {
        Error::Query(format!(
            "cannot decode a scan; do all machines run one release? {error}"
        ))
    })
}

/// `None` for a provider that is not ours. One that follows the latest version is pinned to it.
pub(crate) fn encode_provider(provider: &dyn TableProvider) -> Option<DataFusionResult<Vec<u8>>> {
    let (versions, view) = if let Some(view) = provider.downcast_ref::<PointsTable>() {
        (view.versions.clone(), View::Points(view.options().clone()))
    } else if let Some(AttributesTable(versions)) = provider.downcast_ref() {
        (versions.clone(), View::Attributes)
    } else {
        let view = provider.downcast_ref::<DatasetsTable>()?;
        (view.versions.clone(), View::Datasets)
    };
    Some(to_json(versions.defining.runtime().block_on(async move {
        Ok(Provider {
            defining: Version::of(&versions.defining)?,
            read: Version::of(versions.current().await?.as_ref())?,
            view,
        })
    })))
}

pub(crate) fn decode_provider(
    bytes: &[u8],
    context: &TaskContext,
) -> DataFusionResult<Arc<dyn TableProvider>> {
    let Provider {
        defining,
        read,
        view,
    } = from_json(bytes)?;
    let session = table_session(context.session_config());
    Ok(session.runtime().block_on(async move {
        let defining = defining.open(session.clone()).await?;
        let read = Some(Arc::new(read.open(session).await?));
        Ok(match view {
            View::Points(options) => {
                let mut view = PointsTable::new(defining, false, options).await?;
                view.versions.pinned = read;
                Arc::new(view) as Arc<dyn TableProvider>
            }
            View::Attributes => {
                let mut view = AttributesTable::new(defining, false);
                view.0.pinned = read;
                Arc::new(view)
            }
            View::Datasets => {
                let mut view = DatasetsTable::new(defining, false);
                view.versions.pinned = read;
                Arc::new(view)
            }
        })
    })?)
}

/// `None` for a node that is not ours.
pub(crate) fn encode_plan(
    node: &dyn ExecutionPlan,
    codec: &dyn PhysicalExtensionCodec,
) -> Option<DataFusionResult<Vec<u8>>> {
    let aggregate = node.downcast_ref::<PointsAggregateExec>();
    let aggregation = aggregate.map(|node| node.aggregation.as_ref());
    let points = aggregate.map(|node| &node.points).or(node.downcast_ref());
    let scan = match points {
        Some(points) => &points.scan,
        None => &node.downcast_ref::<DatasetsExec>()?.scan,
    };
    let computation = points.map(|points| Computation::of(points, aggregation, codec));
    let plan = computation
        .transpose()
        .and_then(|it| describe(&scan.description, it));
    Some(to_json(plan))
}

fn describe(scan: &ScanDescription, computation: Option<Computation>) -> Result<Plan> {
    let filters = scan
        .filters
        .iter()
        .map(|filter| Ok(filter.to_bytes()?.into()));
    Ok(Plan {
        table: Version::of(&scan.table)?,
        partitions: scan.partitions.clone(),
        columns: WireColumns::of(&scan.columns)?,
        filters: filters.collect::<Result<_>>()?,
        filter_columns: WireColumns::of(&scan.filter_columns)?,
        anchor: scan.anchor.clone(),
        limit: scan.limit,
        computation,
    })
}

pub(crate) fn decode_plan(
    bytes: &[u8],
    context: &TaskContext,
    codec: &dyn PhysicalExtensionCodec,
) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
    let plan: Plan = from_json(bytes)?;
    let session = table_session(context.session_config());
    let table = plan.table.open_for(&plan.partitions, session)?;
    let filters = plan
        .filters
        .iter()
        .map(|filter| Expr::from_bytes_with_ctx(filter, context));
    let scan = ScanDescription {
        table: Arc::new(table),
        partitions: plan.partitions,
        columns: plan.columns.decode(context)?,
        filters: filters.collect::<DataFusionResult<_>>()?,
        filter_columns: plan.filter_columns.decode(context)?,
        anchor: plan.anchor,
        limit: plan.limit,
    };
    let mut props = ExecutionProps::new();
    props.mark_start_execution(context.session_config().options().clone());
    Ok(match plan.computation {
        Some(computation) => computation.decode(PointsExec::new(scan, &props)?, context, codec)?,
        None => Arc::new(DatasetsExec::new(scan, &props)?),
    })
}
