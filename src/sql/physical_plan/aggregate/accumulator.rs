//! DataFusion's own accumulators, fed with our group numbers.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter;
use datafusion::common::{Result as DataFusionResult, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

use super::numbers::Numbers;
use super::reduce::Reducer;
use crate::Result;

/// The kind that the final phase will use too: the two may have different states.
pub(super) fn accumulator(
    function: &Arc<AggregateFunctionExpr>,
    has_keys: bool,
) -> Result<Box<dyn Reducer>> {
    if !has_keys {
        return Ok(Box::new(function.create_accumulator()?));
    } else if function.groups_accumulator_supported() {
        return Ok(Box::new(function.create_groups_accumulator()?));
    }
    let function = function.clone();
    let adapter = GroupsAccumulatorAdapter::new(move || function.create_accumulator());
    Ok(Box::new(Box::new(adapter) as Box<dyn GroupsAccumulator>))
}

impl Reducer for Box<dyn GroupsAccumulator> {
    fn update(
        &mut self,
        values: &[ArrayRef],
        taken: Option<&BooleanBuffer>,
        groups: &Numbers,
        count: usize,
    ) -> Result<()> {
        let groups = groups.expanded(|group| group as usize);
        let taken = taken.cloned().map(BooleanArray::from);
        Ok(self.update_batch(values, &groups, taken.as_ref(), count)?)
    }

    fn bytes(&self) -> usize {
        self.size()
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<ArrayRef>> {
        Ok(self.state(EmitTo::All)?)
    }
}

impl Reducer for Box<dyn Accumulator> {
    fn update(
        &mut self,
        values: &[ArrayRef],
        taken: Option<&BooleanBuffer>,
        _: &Numbers,
        _: usize,
    ) -> Result<()> {
        let Some(taken) = taken.cloned().map(BooleanArray::from) else {
            return Ok(self.update_batch(values)?);
        };
        let values = values.iter().map(|values| filter(values, &taken));
        Ok(self.update_batch(&values.collect::<Result<Vec<_>, _>>()?)?)
    }

    fn bytes(&self) -> usize {
        self.size()
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<ArrayRef>> {
        let state = self.state()?;
        let state = state.iter().map(ScalarValue::to_array);
        Ok(state.collect::<DataFusionResult<_>>()?)
    }
}
