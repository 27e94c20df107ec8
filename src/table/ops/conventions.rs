//! Variables whose datasets disagree on units or on the range of longitudes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::nd::geography::Angle::Longitude;
use crate::nd::{self, ATTRS};
use crate::table::handle::Table;
use crate::table::reader::Reads;
use crate::table::schema::{Leaves, MergedSchema, stats};

const UNITS: &str = "units";
const MOST_UNITS: usize = 8;

/// What some datasets say of their numbers, by variable.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conventions(BTreeMap<String, Usage>);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Usage {
    units: BTreeSet<String>,
    /// Whether some dataset has longitudes from −180 to 180, and some from 0 to 360.
    is_signed: bool,
    is_unsigned: bool,
}

impl Usage {
    fn add_units(&mut self, units: &str) {
        if !units.is_empty() && self.units.len() < MOST_UNITS && !self.units.contains(units) {
            self.units.insert(units.into());
        }
    }

    fn add_column(&mut self, variable: &ArrayRef) {
        let attrs = variable.as_struct().column_by_name(ATTRS);
        let units = attrs.and_then(|attrs| attrs.as_struct().column_by_name(UNITS));
        let units = units.filter(|units| !units.data_type().is_nested());
        let units = units.and_then(|units| cast(units, &DataType::Utf8).ok());
        let units = units.as_ref().map(|units| units.as_string::<i32>());
        for (row, units) in units.into_iter().flatten().enumerate() {
            let units = units.filter(|_| variable.is_valid(row));
            self.add_units(units.unwrap_or_default().trim());
        }
    }

    fn is_longitude(&self, variable: &str) -> bool {
        Longitude.is_named(variable) || self.units.iter().any(|units| Longitude.has_units(units))
    }

    /// `bounds` are stats. An ocean model's grid may go past the end, and a fill lies far past it.
    fn add_longitudes(&mut self, bounds: &ArrayRef, is_live: impl Fn(usize) -> bool) -> Result<()> {
        let bound = |index| cast(bounds.as_struct().column(index), &DataType::Float64);
        let (min, max) = (bound(0)?, bound(1)?);
        let pairs = min
            .as_primitive::<Float64Type>()
            .iter()
            .zip(max.as_primitive::<Float64Type>());
        for (row, pair) in pairs.enumerate() {
            if let (Some(min @ -360.0..), Some(max @ ..720.0)) = pair
                && bounds.is_valid(row)
                && is_live(row)
            {
                let (west, east) = (-min, max - 180.0);
                self.is_signed |= west > east.max(0.0);
                self.is_unsigned |= east > west.max(0.0);
            }
        }
        Ok(())
    }

    fn is_mixed(&self) -> bool {
        self.units.len() > 1 || (self.is_signed && self.is_unsigned)
    }
}

fn has_numbers(column: &Field) -> bool {
    nd::is_variable(column) && nd::value_type(column.data_type()).is_some_and(DataType::is_numeric)
}

impl Conventions {
    /// Adds the datasets of a batch that is on its way into a table.
    #[cfg(feature = "netcdf")]
    pub fn add(&mut self, batch: &arrow::array::RecordBatch) -> Result<()> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        for (field, column) in columns.filter(|(field, _)| has_numbers(field)) {
            let usage = self.0.entry(field.name().clone()).or_default();
            usage.add_column(column);
            if usage.is_longitude(field.name())
                && let Some(bounds) = stats::compute(field, column)?
            {
                usage.add_longitudes(&bounds, |_| true)?;
            }
        }
        Ok(())
    }

    /// Adds the datasets of `other`.
    pub fn extend(&mut self, other: Self) {
        for (variable, more) in other.0 {
            let usage = self.0.entry(variable).or_default();
            more.units.iter().for_each(|units| usage.add_units(units));
            usage.is_signed |= more.is_signed;
            usage.is_unsigned |= more.is_unsigned;
        }
    }

    #[cfg(feature = "netcdf")]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it knows anything of `variable`.
    #[cfg(feature = "netcdf")]
    pub fn has(&self, variable: &str) -> bool {
        self.0
            .get(variable)
            .is_some_and(|it| !it.units.is_empty() || it.is_signed || it.is_unsigned)
    }

    /// Its variables that are mixed, if the datasets of `beside` count too.
    #[cfg(feature = "netcdf")]
    pub fn mixed(mut self, mut beside: Self) -> BTreeSet<String> {
        beside.0.retain(|variable, _| self.0.contains_key(variable));
        self.extend(beside);
        self.0.retain(|_, usage| usage.is_mixed());
        self.0.into_keys().collect()
    }

    /// A sentence for each mixture.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, usage) in self.0.iter().filter(|(_, usage)| usage.is_mixed()) {
            if usage.units.len() > 1 {
                let units: Vec<_> = usage.units.iter().map(|it| format!("'{it}'")).collect();
                let more = if units.len() < MOST_UNITS {
                    ""
                } else {
                    ", and perhaps more"
                };
                warnings.push(format!(
                    "'{name}' has several units: {}{more}",
                    units.join(", ")
                ));
            }
            if usage.is_signed && usage.is_unsigned {
                warnings.push(format!(
                    "'{name}' has longitudes from -180 to 180 in some datasets, and from 0 to 360 \
                     in others"
                ));
            }
        }
        warnings
    }
}

impl Table {
    /// Those of the `wanted` variables, each in the `last` so many fragments that have it.
    pub(crate) async fn conventions(
        &self,
        last: usize,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Conventions> {
        let (mut counts, mut chosen) = (HashMap::new(), vec![Vec::new(); self.num_fragments()]);
        for (fragment, variables) in chosen.iter_mut().enumerate().rev() {
            *variables = self.fragment_variables(fragment);
            variables.retain(|name| {
                let count = counts.entry(name.clone()).or_insert(0);
                *count += 1;
                *count <= last && wanted(name)
            });
        }
        let chosen = &chosen;
        let of_fragment = |fragment: usize| self.conventions_in(fragment, &chosen[fragment]);
        let mut all = Conventions::default();
        for found in self.for_each_fragment(2, of_fragment).await? {
            all.extend(found);
        }
        Ok(all)
    }

    async fn conventions_in(&self, fragment: usize, variables: &[String]) -> Result<Conventions> {
        let (schema, mut leaves) = (self.table_schema(), Leaves::default());
        let mut found = Conventions::default();
        let fields = variables
            .iter()
            .filter_map(|name| schema.field(name).filter(|it| has_numbers(it)));
        let fields: Vec<_> = fields.collect();
        (fields.iter()).for_each(|field| leaves.add(&[field.name(), ATTRS, UNITS]));
        let narrowed = leaves.schema(&schema.arrow);
        if !narrowed.fields().is_empty() {
            let mut batches = self.read_live(fragment, narrowed).await?;
            while let Some(batch) = batches.try_next().await? {
                for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                    found
                        .0
                        .entry(field.name().clone())
                        .or_default()
                        .add_column(column);
                }
            }
        }
        for field in fields {
            let (name, reads) = (field.name(), Reads::default());
            let usage = found.0.entry(name.clone()).or_default();
            if let Some(stats) = stats::field(field).filter(|_| usage.is_longitude(name)) {
                let bounds = self.bounds(fragment, name, &stats.into(), &reads).await?;
                let live = self.live_rows(fragment).await?;
                usage.add_longitudes(&bounds, |row| live.value(row))?;
            }
        }
        Ok(found)
    }

    /// What may mislead a query: siblings, mixed units, and mixed ranges of longitudes.
    pub(crate) async fn cautions(&self) -> Result<Vec<String>> {
        let columns = MergedSchema::of(self.table_schema());
        let siblings = self.variables().into_iter().filter_map(|column| {
            let variable = columns.marks().get(&column)?.sibling_of.as_ref()?;
            Some(format!(
                "'{variable}' is of another kind in some datasets, which have it as '{column}'"
            ))
        });
        let siblings: Vec<_> = siblings.collect();
        Ok([
            siblings,
            self.conventions(usize::MAX, |_| true).await?.warnings(),
        ]
        .concat())
    }
}
