//! A sort or a join counts each batch as large as the buffers that it is a slice of. Scans,
//! groupings and Arrow tables hand out hundreds of slices of one buffer, so a sort would write a
//! file for every few batches, and a join would fail far below the limit.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MutableArrayData, RecordBatch, make_array};
use arrow::record_batch::RecordBatchOptions;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;

use super::fatal_refusals::SpillPool;
use super::wrapped_node::wrap;

/// Copies the slices that an operator is going to keep.
#[derive(Debug)]
pub(crate) struct CopyKeptSlices;

impl PhysicalOptimizerRule for CopyKeptSlices {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let rewritten = plan.transform_up(|plan| {
            let keeps_first_input = plan.is::<SortExec>()
                || plan.is::<HashJoinExec>()
                || plan.is::<NestedLoopJoinExec>()
                || plan.is::<CrossJoinExec>();
            if !keeps_first_input {
                return Ok(Transformed::no(plan));
            }
            let mut inputs: Vec<_> = plan.children().into_iter().cloned().collect();
            inputs[0] = match plan.is::<SortExec>() && plan.fetch().is_some() {
                true => wrap(Arc::clone(&inputs[0]), execute_for_top_rows),
                false => wrap(Arc::clone(&inputs[0]), execute),
            };
            Ok(Transformed::yes(plan.with_new_children(inputs)?))
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "nd_copy_kept_slices"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// A sort with a `LIMIT` keeps few batches, so copying all is worth it only where it could fail.
fn execute_for_top_rows(
    plan: &dyn ExecutionPlan,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    match context.memory_pool().downcast_ref::<SpillPool>() {
        Some(pool) if pool.is_strict => execute(plan, partition, context),
        _ => plan.execute(partition, context),
    }
}

fn execute(
    plan: &dyn ExecutionPlan,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let batches = plan.execute(partition, context)?;
    let schema = batches.schema();
    let batches = batches.map(|batch| without_slices(batch?));
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
}

/// `batch` in buffers that hold little else.
pub(crate) fn without_slices(batch: RecordBatch) -> Result<RecordBatch> {
    if !batch.columns().iter().any(is_small_slice) {
        return Ok(batch);
    }
    // Arrow measures a slice of lists with the items of all of them, so it never looks small.
    let columns = batch.columns().iter().map(|column| {
        match column.data_type().is_nested() || is_small_slice(column) {
            true => copy(column),
            false => Arc::clone(column),
        }
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    let copied = RecordBatch::try_new_with_options(batch.schema(), columns.collect(), &options);
    Ok(copied?)
}

fn is_small_slice(array: &ArrayRef) -> bool {
    /// Allows for the padding of small buffers.
    const SLACK: usize = 4096;
    let used = array.to_data().get_slice_memory_size();
    used.is_ok_and(|used| array.get_buffer_memory_size() > 2 * used + SLACK)
}

fn copy(array: &ArrayRef) -> ArrayRef {
    if let Some(views) = array.as_string_view_opt() {
        return Arc::new(views.gc());
    }
    let data = array.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.extend(0, 0, data.len());
    make_array(copy.freeze())
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;
    use datafusion::physical_plan::spill::get_record_batch_memory_size;

    use super::*;

    #[test]
    fn datafusion_counts_a_slice_as_its_whole_buffer() {
        let all: ArrayRef = Arc::new(Int64Array::from_iter_values(0..100_000));
        let slice = RecordBatch::try_from_iter([("n", all.slice(500, 100))]).unwrap();
        assert!(get_record_batch_memory_size(&slice) >= 800_000);
        let copied = without_slices(slice.clone()).unwrap();
        assert!(get_record_batch_memory_size(&copied) < 1000);
        assert_eq!(copied, slice);
    }
}
