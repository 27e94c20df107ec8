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
use crate::table::reader::keep_common;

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
    let count = plan.schema().fields().len();
    let own = |index| {
        origins(plan, index, |_| None)
            .into_iter()
            .flatten()
            .map(move |it| (index, it))
    };
    let mut all: Vec<(usize, Origin)> = (0..count).flat_map(own).collect();
    all.sort_by_key(|it| std::ptr::from_ref(it.1.scan).addr());
    let mut columns: Vec<Option<Attributes>> = vec![None; count];
    for of_scan in all.chunk_by(|a, b| std::ptr::eq(a.1.scan, b.1.scan)) {
        let variables: Vec<_> = of_scan.iter().map(|it| it.1.variable.as_str()).collect();
        let table = of_scan[0].1.view.versions.current().await?;
        for ((index, _), attrs) in of_scan.iter().zip(table.shared_attrs(&variables).await?) {
            keep_common(columns[*index].get_or_insert_with(|| attrs.clone()), &attrs);
        }
    }
    let mut columns = Vec::from_iter(columns.into_iter().map(Option::unwrap_or_default));
    for attrs in &mut columns {
        // They speak of the arrays in a dataset.
        for key in LinkKind::ALL
            .map(LinkKind::attribute)
            .into_iter()
            .chain([COORDINATES])
        {
            attrs.remove(key);
        }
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
