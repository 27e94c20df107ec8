//! Skips what the operators above a scan would drop, by conditions that are known only as the query runs.
//!
//! A hint is never needed for the answer, so whatever cannot be made of it is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::expressions::{Column, DynamicFilterPhysicalExpr};
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};

use super::implied::{Allowed, allowed, constant, on_coarse, variable_of};
use crate::Result;
use crate::sql::physical_plan::formulas::{
    Computed, Expression, Formula, Formulas, Inputs, Loaded, columns_of, inlined, is_small,
};
use crate::sql::physical_plan::partition_run::PartitionRun;
use crate::table::scan::{Chunk, ColumnSource, Misfit, ViewColumn};

/// A test that has dropped next to nothing is left out for so many chunks, unless it is cheap.
const IDLE_CHUNKS: usize = 7;
const CHEAP_CELLS_PER_ELEMENT: usize = 64;

/// The filter of a join or of a sort with a limit.
#[derive(Clone, Debug)]
pub(crate) struct Hint {
    pub filter: Arc<DynamicFilterPhysicalExpr>,
    /// What each of the filter's columns is made of, in the columns of the scan.
    pub inputs: BTreeMap<usize, Expression>,
    pub ranking: Option<Ranking>,
}

/// The first key of a sort that keeps only some `rows`.
#[derive(Clone, Debug)]
pub(crate) struct Ranking {
    pub key: Expression,
    pub is_descending: bool,
    pub rows: usize,
}

impl Hint {
    fn in_scan(&self, expr: Expression) -> Option<Expression> {
        let mut is_known = true;
        let replaced = expr.transform_down(|part| {
            let Some(column) = part.downcast_ref::<Column>() else {
                return Ok(Transformed::no(part));
            };
            let input = self.inputs.get(&column.index()).cloned();
            is_known &= input.is_some();
            let input = input.unwrap_or(part);
            Ok(Transformed::new(input, true, TreeNodeRecursion::Jump))
        });
        inlined(&replaced.ok()?.data, None).filter(|_| is_known)
    }

    /// The variable among `columns` by which rows are ranked.
    pub(super) fn ranked(&self, columns: &[ViewColumn]) -> Option<(ViewColumn, Ranking)> {
        let ranking = self.ranking.clone()?;
        let variable = variable_of(&self.in_scan(ranking.key.clone())?, columns)?;
        Some((columns[variable].clone(), ranking))
    }
}

/// The hints of one partition.
pub(super) struct Hints {
    hints: Vec<Hint>,
    /// Conditions of the scan that stats know nothing of, as they may wait for a subquery.
    conditions: Vec<Expression>,
    /// The columns of the reader that cannot be NULL in a match.
    required: Vec<usize>,
    /// With the sum of the generations of the filters that it was made from.
    latest: Mutex<Option<(u64, Arc<Learned>)>>,
}

/// What the hints say at one time. Columns are numbered as the reader has them.
pub(super) struct Learned {
    is_hopeless: bool,
    sets: Vec<(usize, Allowed)>,
    formulas: Arc<Formulas>,
    /// Each with the number of chunks for which it is still left out.
    tests: Vec<(Formula, AtomicUsize)>,
}

impl Hints {
    pub(super) fn new(hints: &[Hint], conditions: &[Expression], required: Vec<usize>) -> Self {
        Self {
            hints: hints.to_vec(),
            conditions: conditions.to_vec(),
            required,
            latest: Mutex::default(),
        }
    }

    /// The columns of the scan that the hints may come to test.
    pub(super) fn columns(&self) -> BTreeSet<usize> {
        let inputs = self.hints.iter().flat_map(|hint| hint.inputs.values());
        inputs
            .chain(&self.conditions)
            .flat_map(columns_of)
            .collect()
    }

    /// `formulas` are the reader's, and `columns` the scan's.
    pub(super) fn now(&self, formulas: &Formulas, columns: &[ViewColumn]) -> Arc<Learned> {
        let generations = self.hints.iter().map(|it| it.filter.snapshot_generation());
        let generation = generations.sum();
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|(known, _)| *known != generation);
        let learn = || (generation, self.learn(formulas, columns).into());
        latest.get_or_insert_with(learn).1.clone()
    }

    fn learn(&self, formulas: &Formulas, columns: &[ViewColumn]) -> Learned {
        let filters = self.hints.iter();
        let filters = filters.filter_map(|hint| hint.in_scan(hint.filter.current().ok()?));
        let filters: Vec<_> = filters.collect();
        let mut formulas = formulas.with_same_columns();
        let (mut is_hopeless, mut sets, mut tests) = (false, Vec::new(), Vec::new());
        let all = filters.iter().chain(&self.conditions);
        for condition in all.filter(|it| is_small(it)) {
            is_hopeless |= constant(condition) == Some(false.into());
            for position in columns_of(condition) {
                if let Some(mut allowed) = allowed(condition, columns, position)
                    && matches!(columns[position].source, ColumnSource::Elements { .. })
                {
                    let column = formulas.column(&columns[position]);
                    allowed.or_null &= !self.required.contains(&column);
                    sets.push((column, allowed));
                }
            }
        }
        let conjuncts = filters.iter().flat_map(split_conjunction);
        for conjunct in conjuncts.filter(|it| is_small(it)) {
            let test =
                on_coarse(conjunct, columns).map(|test| formulas.add(&test, &Inputs::new(columns)));
            tests.extend(test.and_then(Result::ok).map(|test| (test, 0.into())));
        }
        Learned {
            is_hopeless,
            sets,
            formulas: formulas.into(),
            tests,
        }
    }
}

impl Learned {
    /// For each dataset of `chunk`, whether its stats leave it a chance. `None` if they have no say.
    pub(super) async fn possible(
        &self,
        run: &PartitionRun,
        chunk: &Chunk,
    ) -> Result<Option<BooleanBuffer>> {
        if self.is_hopeless {
            return Ok(Some(BooleanBuffer::new_unset(chunk.len())));
        }
        let (table, mut possible) = (&run.scan.table, None);
        let may_misfit = (run.scan.anchor.iter()).any(|anchor| anchor.misfit == Misfit::Null);
        for (column, Allowed { values, or_null }) in &self.sets {
            let column = &self.formulas.columns[*column];
            let field = &column.field;
            if *or_null {
                let counts = table.value_counts(chunk.fragment, field.name(), &run.counters.reads);
                if may_misfit
                    || column.is_linked()
                    || counts.await?.is_none_or(|counts| counts.missing > 0)
                {
                    continue;
                }
            }
            let Some(bounds) = chunk.bounds(table, field, &run.counters).await? else {
                continue;
            };
            let mut own = values.judge(bounds.column(0), bounds.column(1))?.possible;
            if let Some(present) = bounds.nulls() {
                own = match or_null {
                    true => &own | &!present.inner(),
                    false => &own & present.inner(),
                };
            }
            possible = Some(possible.map_or(own.clone(), |others| &others & &own));
        }
        Ok(possible)
    }

    /// Drops the cells that the hints on the variables of `stage` rule out.
    pub(super) fn test_values(&self, loaded: &mut Loaded, stage: &[usize]) -> Result<()> {
        for (column, Allowed { values, or_null }) in &self.sets {
            if stage.contains(column) && !loaded.runs.is_empty() {
                loaded.keep_values(*column, values, *or_null)?;
            }
        }
        Ok(())
    }

    /// The same for the other hints on coarse columns.
    pub(super) fn test_coarse(&self, loaded: &mut Loaded) {
        let mut computed = Computed::new(&self.formulas);
        for (test, idle) in &self.tests {
            if (idle.fetch_update(Relaxed, Relaxed, |chunks| chunks.checked_sub(1))).is_err()
                && let Some((cell_map, passes)) = computed.holds_ahead(loaded, *test, 0)
            {
                let (elements, cells) = (passes.len(), loaded.runs.iter().map(|run| run.len()));
                if elements * CHEAP_CELLS_PER_ELEMENT > cells.sum()
                    && 10 * passes.count_set_bits() > 9 * elements
                {
                    idle.store(IDLE_CHUNKS, Relaxed);
                } else {
                    loaded.keep(cell_map, passes, true);
                }
            }
        }
    }
}
