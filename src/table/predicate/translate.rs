//! Splits the conjuncts of a predicate by what can decide them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, Operator, TryCast};

use super::element_test::ElementTest;
use super::functions::{Functions, StatsUse};
use super::paths::{field_path, references};
use super::stats_filter::StatsFilter;
use crate::nd::any::{Comparison, Order, ValueSet};
use crate::nd::{self, ATTRS, GLOBAL_ATTRS, VALUES};
use crate::table::schema::names;

/// What a predicate says about values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning {
    /// `Table::scan`'s `prune`: a test of `v.values` only skips datasets, by fixed rules.
    Prune,
    /// The datasets view: a test of `v.values` holds if some element passes.
    Datasets,
    /// The points view: the column `v` is one element.
    Points,
}

/// A predicate in parts. It holds where `exact`, `elements` and `remainder` all do.
#[derive(Debug, Default)]
pub(crate) struct Translation {
    /// Conjuncts that read no values.
    pub exact: Vec<Expr>,
    /// Implied by `elements` and `remainder`.
    pub stats: StatsFilter,
    /// In the points view, the values that each of these variables must have.
    pub elements: Vec<(String, ValueSet)>,
    /// Conjuncts to evaluate on the values.
    pub remainder: Vec<Expr>,
    /// Conjuncts of `remainder` that read no values. They are tried early, and may fail there.
    pub tentative: Vec<Expr>,
}

impl Translation {
    /// Makes exact conjuncts tentative if they may fail on a dataset that the values rule out.
    /// Stats skip such a dataset, so without stats it must be no error either.
    pub(crate) fn set_aside(&mut self, may_fail: impl Fn(&Expr) -> bool) {
        if !self.remainder.is_empty() || !self.elements.is_empty() {
            self.tentative = self.exact.extract_if(.., |it| may_fail(it)).collect();
            self.remainder.extend(self.tentative.iter().cloned());
        }
    }
}

/// Translates predicates over the stored columns of a table.
pub(crate) struct Translator<'a> {
    /// The stored columns.
    pub schema: &'a Schema,
    pub has_stats: bool,
    pub meaning: Meaning,
    pub functions: Functions,
}

impl Translator<'_> {
    pub(crate) fn translate(&self, predicates: &[Expr]) -> Translation {
        let mut translation = Translation::default();
        let mut elements: Vec<(&str, ValueSet, Expr)> = Vec::new();
        let mut stats = Vec::new();
        for conjunct in predicates.iter().flat_map(split_conjunction) {
            if self.is_exact(conjunct) {
                translation.exact.push(conjunct.clone());
            } else if let Some((variable, set)) = self.point_test(conjunct) {
                match elements.iter_mut().find(|entry| entry.0 == variable) {
                    Some((_, known, source)) => {
                        *known = known.intersection(&set);
                        *source = source.clone().and(conjunct.clone());
                    }
                    None => elements.push((variable, set, conjunct.clone())),
                }
            } else {
                stats.push(self.stats(conjunct));
                if self.meaning != Meaning::Prune {
                    translation.remainder.push(conjunct.clone());
                }
            }
        }
        for (variable, set, source) in elements {
            stats.push(self.bounds(variable, set.clone(), false, source));
            translation.elements.push((variable.to_string(), set));
        }
        translation.stats = StatsFilter::and(stats);
        translation
    }

    pub(super) fn value_type(&self, column: &str) -> Option<&DataType> {
        let (_, field) = self.schema.fields().find(column)?;
        nd::is_variable(field).then(|| nd::value_type(field.data_type()))?
    }

    fn is_exact(&self, expr: &Expr) -> bool {
        let points = self.meaning == Meaning::Points;
        let is_struct = |column: &str| !points && self.value_type(column).is_some();
        let paths = references(expr, &is_struct, self.functions);
        paths.iter().all(|path| match path[..] {
            [GLOBAL_ATTRS | names::KEY, ..] | [_, ATTRS, ..] => true,
            [_, child, ..] => !points && child != VALUES,
            _ => false,
        })
    }

    fn stats(&self, expr: &Expr) -> StatsFilter {
        if self.is_exact(expr) {
            return StatsFilter::Exact(expr.clone());
        }
        if let Some((variable, set)) = self.point_test(expr) {
            return self.bounds(variable, set, false, expr.clone());
        }
        if let Some(filter) = self.region_test(expr) {
            return filter;
        }
        let parts = |op| {
            split_binary(expr, op)
                .into_iter()
                .map(|part| self.stats(part))
                .collect()
        };
        match (expr, self.meaning) {
            (Expr::BinaryExpr(binary), _) if binary.op == Operator::And => {
                StatsFilter::and(parts(Operator::And))
            }
            (Expr::BinaryExpr(binary), _) if binary.op == Operator::Or => {
                StatsFilter::or(parts(Operator::Or))
            }
            (_, Meaning::Prune) => self.prune_test(expr).unwrap_or_default(),
            (_, Meaning::Datasets) => {
                let test = self
                    .any_test(expr)
                    .or_else(|| self.element_result_test(expr));
                test.unwrap_or_default()
            }
            (_, Meaning::Points) => StatsFilter::Unknown,
        }
    }

    pub(super) fn bounds(
        &self,
        variable: &str,
        set: ValueSet,
        sufficient: bool,
        source: impl Into<Arc<Expr>>,
    ) -> StatsFilter {
        if !self.has_stats || !self.value_type(variable).is_some_and(nd::has_bounds) {
            return StatsFilter::Unknown;
        }
        StatsFilter::Bounds {
            variable: variable.to_string(),
            set,
            sufficient,
            source: source.into(),
        }
    }

    fn passing(
        &self,
        variable: &str,
        test: ElementTest,
        operands: &[&Expr],
        order: Order,
    ) -> Option<ValueSet> {
        let operands = operands.iter().map(|operand| operand.as_literal().cloned());
        let operands: Vec<ScalarValue> = operands.collect::<Option<_>>()?;
        if order == Order::Total && operands.iter().any(ScalarValue::is_null) {
            return None;
        }
        test.passing(self.value_type(variable)?, &operands, order)
            .ok()?
    }

    /// Each end of a range is judged alone, so `int_variable = 1.5` keeps a range from 1 to 2.
    fn prune_test(&self, expr: &Expr) -> Option<StatsFilter> {
        let (variable, test, operands) = ElementTest::find(expr, values_of)?;
        let source = Arc::new(expr.clone());
        let side = |comparison, operand: &Expr| {
            let test = ElementTest::Compare(comparison);
            let set = self.passing(variable, test, &[operand], Order::Ieee)?;
            Some(self.bounds(variable, set, false, Arc::clone(&source)))
        };
        let range = |low, high| {
            let sides = vec![side(Comparison::GtEq, low)?, side(Comparison::LtEq, high)?];
            Some(StatsFilter::and(sides))
        };
        match test {
            ElementTest::Compare(Comparison::NotEq)
            | ElementTest::Between { negated: true }
            | ElementTest::In { negated: true } => None,
            ElementTest::Compare(Comparison::Eq) | ElementTest::In { .. } => {
                let members = operands.iter().map(|member| range(member, member));
                Some(StatsFilter::or(members.collect::<Option<_>>()?))
            }
            ElementTest::Compare(comparison) => side(comparison, operands[0]),
            ElementTest::Between { .. } => range(operands[0], operands[1]),
        }
    }

    /// The arguments of `expr`, if it calls a function of this kind.
    pub(super) fn arguments<'e>(&self, expr: &'e Expr, kind: StatsUse) -> Option<&'e [Expr]> {
        match expr {
            Expr::ScalarFunction(call) if (self.functions)(call.name()).stats == kind => {
                Some(&call.args)
            }
            _ => None,
        }
    }

    /// A call that asks whether some element passes a test.
    fn any_test(&self, expr: &Expr) -> Option<StatsFilter> {
        let [subject, name, operands @ ..] = self.arguments(expr, StatsUse::TestsElements)? else {
            return None;
        };
        let variable = values_of(subject).or(column_name(subject))?;
        let test =
            ElementTest::from_name(name.as_literal()?.try_as_str()??, operands.len()).ok()?;
        let operands: Vec<&Expr> = operands.iter().collect();
        let set = self.passing(variable, test, &operands, Order::Ieee)?;
        Some(self.bounds(variable, set, true, expr.clone()))
    }

    /// A test of a function that gives one of the elements, such as the least.
    fn element_result_test(&self, expr: &Expr) -> Option<StatsFilter> {
        let (variable, test, operands) = ElementTest::find(expr, |side| self.element_of(side))?;
        let set = self.passing(variable, test, &operands, Order::Total)?;
        Some(self.bounds(variable, set, false, expr.clone()))
    }

    /// The variable of which `expr` is an element.
    pub(super) fn element_of<'e>(&self, expr: &'e Expr) -> Option<&'e str> {
        self.under_cast(expr, |inner| match self.meaning {
            Meaning::Points => column_name(inner),
            _ => column_name(self.arguments(inner, StatsUse::GivesElement)?.first()?),
        })
    }

    /// In the points view: the values of one variable for which `expr` is true, if that is all.
    fn point_test<'e>(&self, expr: &'e Expr) -> Option<(&'e str, ValueSet)> {
        match (self.meaning, expr) {
            (Meaning::Points, Expr::IsNotNull(inner)) => {
                let variable = column_name(inner)?;
                Some((variable, ValueSet::all(self.value_type(variable)?).ok()?))
            }
            (Meaning::Points, _) => self.strict_point_test(expr),
            _ => None,
        }
    }

    /// Accepts only what is NULL exactly for a missing element, so that NOT is the complement.
    fn strict_point_test<'e>(&self, expr: &'e Expr) -> Option<(&'e str, ValueSet)> {
        match expr {
            Expr::Not(inner) => {
                let (variable, set) = self.strict_point_test(inner)?;
                Some((variable, set.complement()))
            }
            Expr::BinaryExpr(BinaryExpr { op, .. }) if op.is_logic_operator() => {
                let mut parts = split_binary(expr, *op).into_iter();
                let (variable, mut set) = self.strict_point_test(parts.next()?)?;
                for part in parts {
                    let (_, other) = self.strict_point_test(part).filter(|p| p.0 == variable)?;
                    set = match op {
                        Operator::And => set.intersection(&other),
                        _ => set.union(&other),
                    };
                }
                Some((variable, set))
            }
            _ => {
                let (variable, test, operands) =
                    ElementTest::find(expr, |side| self.element_of(side))?;
                Some((
                    variable,
                    self.passing(variable, test, &operands, Order::Total)?,
                ))
            }
        }
    }

    /// The variable whose element `expr` is, perhaps under a cast that changes no comparison.
    fn under_cast<'e>(
        &self,
        expr: &'e Expr,
        element_of: impl Fn(&'e Expr) -> Option<&'e str>,
    ) -> Option<&'e str> {
        match expr {
            Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) => {
                let variable = element_of(expr)?;
                compares_alike(self.value_type(variable)?, field.data_type()).then_some(variable)
            }
            _ => element_of(expr),
        }
    }
}

/// Whether a value of `from` compares with a literal of `to` as it would after a cast to `to`.
pub(crate) fn compares_alike(from: &DataType, to: &DataType) -> bool {
    use DataType::{Duration, Float16, Float32, Float64, Timestamp};
    let wider = from.primitive_width() < to.primitive_width();
    let no_coarser = |from: &TimeUnit, to: &TimeUnit| from <= to;
    match (from, to) {
        (_, Float64) => from.is_integer() || from.is_floating(),
        (_, Float32) => wider && (from.is_integer() || *from == Float16),
        (Timestamp(from, None), Timestamp(to, None)) | (Duration(from), Duration(to)) => {
            no_coarser(from, to)
        }
        _ if from.is_integer() => wider && to.is_signed_integer(),
        _ => from.is_string() && to.is_string(),
    }
}

fn column_name(expr: &Expr) -> Option<&str> {
    Some(&expr.try_as_col()?.name)
}

fn values_of(expr: &Expr) -> Option<&str> {
    match field_path(expr)?[..] {
        [variable, VALUES] => Some(variable),
        _ => None,
    }
}
