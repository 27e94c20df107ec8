//! The attributes of a result's columns, and their form as field metadata.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use arrow::util::display::array_value_to_string;
use datafusion::logical_expr::expr::FieldMetadata;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

use super::origins::{Origin, origins};
use crate::Result;
use crate::nd::convert::COORDINATES;
use crate::nd::links::LinkKind;
use crate::nd::row::Attributes;
use crate::sql::engine::query::Query;
use crate::table::reader::common_attrs;

/// For each column that is a variable as it is stored, the attributes on which its datasets agree.
pub async fn attributes(query: &Query) -> Result<Vec<Attributes>> {
    attributes_in(&query.logical).await
}

/// The schema of the result, with those as the metadata of its fields.
pub async fn described_schema(query: &Query) -> Result<SchemaRef> {
    let schema = query.schema();
    let mut fields = schema.fields().to_vec();
    for (field, attrs) in fields.iter_mut().zip(attributes(query).await?) {
        (Arc::make_mut(field).metadata_mut()).extend(as_metadata(&attrs)?);
    }
    Ok(Schema::new_with_metadata(fields, schema.metadata().clone()).into())
}

async fn attributes_in(plan: &LogicalPlan) -> Result<Vec<Attributes>> {
    let mut columns = Vec::new();
    for index in 0..plan.schema().fields().len() {
        let mut shared = None;
        for Origin { view, variable, .. } in origins(plan, index, |_| None).unwrap_or_default() {
            let own = view
                .versions
                .current()
                .await?
                .shared_attrs(&variable)
                .await?;
            shared = common_attrs(shared, Some(own));
        }
        let mut attrs = shared.unwrap_or_default();
        // They speak of the arrays in a dataset.
        for key in LinkKind::ALL
            .map(LinkKind::attribute)
            .into_iter()
            .chain([COORDINATES])
        {
            attrs.remove(key);
        }
        columns.push(attrs);
    }
    Ok(columns)
}

/// Attributes as the metadata of a field, less those that Arrow or Parquet would act on.
fn as_metadata(attrs: &Attributes) -> Result<HashMap<String, String>> {
    let is_plain = |key: &str| !key.starts_with("ARROW:") && !key.starts_with("PARQUET:");
    let plain = attrs.iter().filter(|(key, _)| is_plain(key));
    (plain.map(|(key, value)| Ok((key.into(), array_value_to_string(value, 0)?)))).collect()
}

/// A `COPY` to a format that has field metadata, with the attributes as that.
pub(crate) async fn with_attributes_in_file(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut copy = match plan {
        LogicalPlan::Copy(copy) if ["parquet", "arrow"].contains(&&*copy.file_type.get_ext()) => {
            copy
        }
        other => return Ok(other),
    };
    let (attributes, schema) = (
        attributes_in(&copy.input).await?,
        copy.input.schema().clone(),
    );
    if attributes.iter().any(|it| it.iter().next().is_some()) {
        let columns = schema
            .columns()
            .into_iter()
            .zip(&attributes)
            .map(|(column, attrs)| {
                let (relation, name) = (column.relation.clone(), column.name.clone());
                let metadata = Some(FieldMetadata::from(as_metadata(attrs)?));
                Ok(Expr::from(column).alias_qualified_with_metadata(relation, name, metadata))
            });
        let described = Projection::try_new(columns.collect::<Result<_>>()?, copy.input)?;
        copy.input = Arc::new(LogicalPlan::Projection(described));
    }
    Ok(LogicalPlan::Copy(copy))
}
