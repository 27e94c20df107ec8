//! Runs the steps of formulas on loaded cells.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Int64Type};

use super::choice::choose;
use super::domain::Domain;
use super::extent::Extent;
use super::inspect::Expression;
use super::kernels::widened;
use super::loaded::Loaded;
use super::steps::{Action, Formula, Formulas};
use crate::nd::batch_of;
use crate::nd::broadcast::{CellMap, Run, Slabs, cell_count, nan_to_null};
use crate::table::predicate::is_true;
use crate::{Error, Result};

/// The most elements that a step is run on at once.
const BLOCK: usize = 1 << 15;

/// Computing ahead pays if there are so many cells for each combination of elements, or each entry.
const CELLS_PER_ELEMENT: usize = 2;
const CELLS_PER_ENTRY: usize = 4;

/// Some cells, and the results of the steps that have been run on them.
pub(crate) struct Cells {
    pub runs: Vec<Run>,
    pub len: usize,
    results: Vec<Option<ArrayRef>>,
    /// Floats in which NaN stands for NULL, by column.
    with_nan: Vec<(usize, ArrayRef)>,
    /// What they are examples of, and how many of those there are, if they stand for other cells.
    standing_for: Option<(Extent, usize)>,
}

/// Where the result of a step is computed.
enum Place {
    Undecided,
    InEachCell,
    Ahead(Domain, ArrayRef),
}

/// What has been computed for all cells of one [`Loaded`].
pub(crate) struct Computed {
    formulas: Arc<Formulas>,
    places: Vec<Place>,
    /// By step: taking it apart has led to an error.
    has_failed: Vec<bool>,
}

impl Computed {
    pub(crate) fn new(formulas: &Arc<Formulas>) -> Self {
        Self {
            places: formulas.steps.iter().map(|_| Place::Undecided).collect(),
            has_failed: vec![false; formulas.steps.len()],
            formulas: formulas.clone(),
        }
    }

    pub(crate) fn cells(&self, runs: Vec<Run>) -> Cells {
        Cells {
            len: cell_count(&runs),
            runs,
            results: vec![None; self.formulas.steps.len()],
            with_nan: Vec::new(),
            standing_for: None,
        }
    }

    /// The value of `formula` in each of `cells`.
    pub(crate) fn value(
        &mut self,
        loaded: &Loaded,
        cells: &mut Cells,
        formula: Formula,
    ) -> Result<ArrayRef> {
        match self.attempt(loaded, cells, formula) {
            Some(values) => Ok(values),
            None => self.run(loaded, cells, formula.whole),
        }
    }

    /// The same, or `None` if it has to be computed as it was written.
    pub(crate) fn attempt(
        &mut self,
        loaded: &Loaded,
        cells: &mut Cells,
        formula: Formula,
    ) -> Option<ArrayRef> {
        if self.has_failed[formula.step] {
            return None;
        }
        let values = tried(|| self.result(loaded, cells, formula.step));
        self.has_failed[formula.step] = values.is_none();
        values
    }

    /// The expression as it was written, and its columns in `cells`.
    pub(crate) fn as_written(
        &mut self,
        loaded: &Loaded,
        cells: &mut Cells,
        formula: Formula,
    ) -> Result<(Expression, RecordBatch)> {
        let formulas = self.formulas.clone();
        let step = &formulas.steps[formula.whole];
        let Action::Call(expr, schema) = &step.action else {
            return Err(Error::Internal("a formula has no expression".into()));
        };
        let columns = self.results(loaded, cells, &step.arguments)?;
        Ok((expr.clone(), batch_of(schema.clone(), columns, cells.len)?))
    }

    /// A variable in `cells`, in which both NaN and NULL are missing.
    pub(crate) fn floats(loaded: &Loaded, cells: &mut Cells, column: usize) -> Result<ArrayRef> {
        if let Some((_, known)) = cells.with_nan.iter().find(|it| it.0 == column) {
            return Ok(known.clone());
        }
        let values = loaded.column(column, &cells.runs)?;
        cells.with_nan.push((column, values.clone()));
        Ok(values)
    }

    /// The values of `formulas` at their common shape, if that pays and nothing fails.
    pub(crate) fn ahead(
        &mut self,
        loaded: &Loaded,
        formulas: &[Formula],
    ) -> Option<(Domain, Vec<ArrayRef>)> {
        let steps: Vec<_> = formulas.iter().map(|formula| formula.step).collect();
        let cells = cell_count(&loaded.runs);
        self.at_own_shape(loaded, &steps, cells)
    }

    /// Where a condition on coarse columns holds. `None` if it fails somewhere, or if its columns
    /// have more combinations than `enough` and hardly fewer than there are cells.
    pub(crate) fn holds_ahead(
        &mut self,
        loaded: &Loaded,
        condition: Formula,
        enough: usize,
    ) -> Option<(Arc<CellMap>, BooleanBuffer)> {
        let cells = cell_count(&loaded.runs).max(enough * CELLS_PER_ELEMENT);
        let (domain, values) = self.at_own_shape(loaded, &[condition.step], cells)?;
        let passes = is_true(values[0].clone().into(), values[0].len()).ok()?;
        Some((domain.cell_map, passes))
    }

    fn results(
        &mut self,
        loaded: &Loaded,
        cells: &mut Cells,
        steps: &[usize],
    ) -> Result<Vec<ArrayRef>> {
        let results = steps.iter().map(|step| self.result(loaded, cells, *step));
        results.collect()
    }

    fn result(&mut self, loaded: &Loaded, cells: &mut Cells, step: usize) -> Result<ArrayRef> {
        if let Some(known) = &cells.results[step] {
            return Ok(known.clone());
        }
        let own = &self.formulas.steps[step];
        // These cost no more than looking their results up, and share their input with others.
        let may_be_ahead = !matches!(own.action, Action::Read(_) | Action::Widen)
            && (cells.standing_for.as_ref()).is_none_or(|it| own.extent.is_narrower(&it.0));
        if may_be_ahead && matches!(self.places[step], Place::Undecided) {
            let all = cells.standing_for.as_ref();
            let all = all.map_or_else(|| cell_count(&loaded.runs), |it| it.1);
            self.places[step] = match self.at_own_shape(loaded, &[step], all) {
                Some((domain, mut values)) => Place::Ahead(domain, values.remove(0)),
                None => Place::InEachCell,
            };
        }
        let values = match &self.places[step] {
            Place::Ahead(domain, values) if may_be_ahead => {
                domain.spread(values, &domain.cell_map.segments(&loaded.grid, &cells.runs))?
            }
            _ => self.run(loaded, cells, step)?,
        };
        cells.results[step] = Some(values.clone());
        Ok(values)
    }

    /// Runs a step in each of `cells`.
    fn run(&mut self, loaded: &Loaded, cells: &mut Cells, step: usize) -> Result<ArrayRef> {
        let formulas = self.formulas.clone();
        let step = &formulas.steps[step];
        let arguments = self.results(loaded, cells, &step.arguments)?;
        match &step.action {
            Action::Read(column) if loaded.may_have_nan(*column) => {
                Ok(nan_to_null(Self::floats(loaded, cells, *column)?))
            }
            Action::Read(column) => loaded.column(*column, &cells.runs),
            Action::Widen => Ok(widened(arguments[0].as_primitive())),
            Action::Call(expr, schema) => {
                let batch = batch_of(schema.clone(), arguments, cells.len)?;
                Ok(expr.evaluate(&batch)?.into_array(cells.len)?)
            }
            Action::Choose => {
                let (branches, otherwise) = arguments.as_chunks::<2>();
                let mut chosen = otherwise.first().cloned();
                for [when, then] in branches.iter().rev() {
                    let when = is_true(when.clone().into(), cells.len)?;
                    chosen = Some(choose(&when, then, chosen.as_deref())?);
                }
                chosen.ok_or_else(|| Error::Internal("a CASE has no branch".into()))
            }
        }
    }

    /// The results of `steps` for far fewer elements than the `cells` that need them, if they have
    /// such a shape and do not fail.
    fn at_own_shape(
        &mut self,
        loaded: &Loaded,
        steps: &[usize],
        cells: usize,
    ) -> Option<(Domain, Vec<ArrayRef>)> {
        let extent = Extent::union(steps.iter().map(|it| &self.formulas.steps[*it].extent));
        tried(|| match extent.columns.first() {
            Some(_) if extent.is_coarse => self.on_combinations(loaded, steps, extent, cells),
            Some(&only) if extent.columns.len() == 1 => self.on_entries(loaded, steps, only, cells),
            _ => Ok(None),
        })?
    }

    fn on_combinations(
        &mut self,
        loaded: &Loaded,
        steps: &[usize],
        extent: Extent,
        cells: usize,
    ) -> Result<Option<(Domain, Vec<ArrayRef>)>> {
        let (grid, datasets) = (&loaded.grid, loaded.datasets());
        let own = extent.columns.iter().map(|it| &**loaded.cell_map(*it));
        let (cell_map, count) = CellMap::spanning(grid, &datasets, &own.collect::<Vec<_>>());
        if count == 0 || count * CELLS_PER_ELEMENT > cells {
            return Ok(None);
        }
        let mut examples = Slabs::new(cell_map.examples(grid, &datasets));
        let mut blocks = Vec::new();
        while let Some(runs) = examples.next(grid, &[], BLOCK) {
            let mut block = self.cells(runs);
            block.standing_for = Some((extent.clone(), count));
            blocks.push(self.results(loaded, &mut block, steps)?);
        }
        let joined = (0..steps.len()).map(|step| {
            let parts: Vec<_> = blocks.iter().map(|it| it[step].as_ref()).collect();
            concat(&parts)
        });
        let domain = Domain {
            cell_map: cell_map.into(),
            codes: None,
        };
        Ok(Some((domain, joined.collect::<Result<_, _>>()?)))
    }

    fn on_entries(
        &mut self,
        loaded: &Loaded,
        steps: &[usize],
        column: usize,
        cells: usize,
    ) -> Result<Option<(Domain, Vec<ArrayRef>)>> {
        let dictionary = loaded.dictionary(column);
        let Some(coded) = dictionary.filter(|it| it.values().len() * CELLS_PER_ENTRY <= cells)
        else {
            return Ok(None);
        };
        // NaT is the entry behind missing times, and functions of times panic on it.
        if coded.values().data_type().is_temporal() {
            let ticks = cast(coded.values(), &DataType::Int64)?;
            if ticks
                .as_primitive::<Int64Type>()
                .values()
                .contains(&i64::MIN)
            {
                return Ok(None);
            }
        }
        let missing = new_null_array(coded.values().data_type(), 1);
        let entries = nan_to_null(concat(&[coded.values(), &missing])?);
        let mut block = self.cells(Vec::new());
        block.len = entries.len();
        for (step, result) in self.formulas.steps.iter().zip(&mut block.results) {
            if matches!(step.action, Action::Read(read) if read == column) {
                *result = Some(entries.clone());
                block.standing_for = Some((step.extent.clone(), entries.len()));
            }
        }
        let domain = Domain {
            cell_map: loaded.cell_map(column).clone(),
            codes: Some(make_array(coded.keys().to_data())),
        };
        Ok(Some((domain, self.results(loaded, &mut block, steps)?)))
    }
}

/// The result of `work`, which also computes on values that do not count. Some of DataFusion's
/// functions panic where they should fail.
fn tried<T>(work: impl FnOnce() -> Result<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()?.ok()
}
