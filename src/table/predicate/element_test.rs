//! The tests that SQL can apply to single elements.

use arrow::array::Array;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator};

use crate::nd::any::{Comparison, Literal, Order, ValueSet};
use crate::{Error, Result};

/// A comparison, `BETWEEN` or `IN`, without its operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ElementTest {
    Compare(Comparison),
    Between { negated: bool },
    In { negated: bool },
}

/// How users spell each test. The first of each test is the usual one.
const NAMES: [(&str, ElementTest); 12] = [
    ("=", ElementTest::Compare(Comparison::Eq)),
    ("==", ElementTest::Compare(Comparison::Eq)),
    ("!=", ElementTest::Compare(Comparison::NotEq)),
    ("<>", ElementTest::Compare(Comparison::NotEq)),
    ("<", ElementTest::Compare(Comparison::Lt)),
    ("<=", ElementTest::Compare(Comparison::LtEq)),
    (">", ElementTest::Compare(Comparison::Gt)),
    (">=", ElementTest::Compare(Comparison::GtEq)),
    ("between", ElementTest::Between { negated: false }),
    ("not between", ElementTest::Between { negated: true }),
    ("in", ElementTest::In { negated: false }),
    ("not in", ElementTest::In { negated: true }),
];

impl ElementTest {
    /// The test that is spelled `name`, checked against its number of operands.
    pub(crate) fn from_name(name: &str, operands: usize) -> Result<Self> {
        let mut names = NAMES.iter();
        let Some(&(_, test)) = names.find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            let known = NAMES.map(|(known, _)| format!("'{known}'")).join(", ");
            return Err(Error::InvalidArgument(format!(
                "unknown test '{name}'; use one of {known}"
            )));
        };
        let (fits, wanted) = match test {
            Self::Compare(_) => (operands == 1, "one value"),
            Self::Between { .. } => (operands == 2, "two values"),
            Self::In { .. } => (operands >= 1, "a list of values"),
        };
        let refusal = || Error::InvalidArgument(format!("'{name}' takes {wanted}, not {operands}"));
        fits.then_some(test).ok_or_else(refusal)
    }

    pub(crate) fn name(self) -> &'static str {
        let mut names = NAMES.iter();
        names
            .find(|(_, test)| *test == self)
            .map_or("", |entry| entry.0)
    }

    /// The comparison of an element, on the left of `operator`, with an operand.
    pub(crate) fn of_operator(operator: Operator) -> Option<Self> {
        Some(Self::Compare(match operator {
            Operator::Eq => Comparison::Eq,
            Operator::NotEq => Comparison::NotEq,
            Operator::Lt => Comparison::Lt,
            Operator::LtEq => Comparison::LtEq,
            Operator::Gt => Comparison::Gt,
            Operator::GtEq => Comparison::GtEq,
            _ => return None,
        }))
    }

    /// Reads `expr` as a test of something that `subject` accepts: the subject, the test and its
    /// operands. The subject of a comparison may be on either side.
    pub(crate) fn find<'a, S>(
        expr: &'a Expr,
        subject: impl Fn(&'a Expr) -> Option<S>,
    ) -> Option<(S, Self, Vec<&'a Expr>)> {
        match expr {
            Expr::BinaryExpr(binary) => {
                let (subject, operator, operand) = match subject(&binary.left) {
                    Some(left) => (left, binary.op, &*binary.right),
                    None => (subject(&binary.right)?, binary.op.swap()?, &*binary.left),
                };
                Some((subject, Self::of_operator(operator)?, vec![operand]))
            }
            Expr::Between(between) => {
                let test = Self::Between {
                    negated: between.negated,
                };
                Some((
                    subject(&between.expr)?,
                    test,
                    vec![&between.low, &between.high],
                ))
            }
            Expr::InList(list) => {
                let test = Self::In {
                    negated: list.negated,
                };
                Some((subject(&list.expr)?, test, list.list.iter().collect()))
            }
            _ => None,
        }
    }

    /// The values of `data_type` that pass, or `None` if a NULL operand makes the outcome NULL.
    ///
    /// `IN` takes its members as operands or in lists. A NULL member equals nothing.
    pub(crate) fn passing(
        self,
        data_type: &DataType,
        operands: &[ScalarValue],
        order: Order,
    ) -> Result<Option<ValueSet>> {
        let mut literals = Vec::new();
        for operand in operands {
            match (self, operand) {
                (Self::In { .. }, ScalarValue::List(list)) if list.is_valid(0) => {
                    let members = list.value(0);
                    for index in 0..members.len() {
                        literals.push(literal(&ScalarValue::try_from_array(&members, index)?)?);
                    }
                }
                _ => literals.push(literal(operand)?),
            }
        }
        let compare =
            |comparison, literal| ValueSet::compare(data_type, comparison, literal, order);
        let (set, negated) = match (self, literals.as_slice()) {
            (Self::Compare(comparison), [Some(literal)]) => (compare(comparison, literal)?, false),
            (Self::Between { negated }, [Some(low), Some(high)]) => {
                let from_low = compare(Comparison::GtEq, low)?;
                (
                    from_low.intersection(&compare(Comparison::LtEq, high)?),
                    negated,
                )
            }
            (Self::In { negated }, members) if !(negated && members.contains(&None)) => {
                let members: Vec<_> = members.iter().flatten().cloned().collect();
                (ValueSet::members(data_type, &members, order)?, negated)
            }
            _ => return Ok(None),
        };
        Ok(Some(if negated { set.complement() } else { set }))
    }
}

/// `None` for NULL.
fn literal(value: &ScalarValue) -> Result<Option<Literal>> {
    const NANOS_PER_DAY: i128 = 86_400_000_000_000;
    if value.is_null() {
        return Ok(None);
    }
    if let Some(Some(text)) = value.try_as_str() {
        return Ok(Some(Literal::Text(text.to_string())));
    }
    let data_type = value.data_type();
    let literal = match value {
        ScalarValue::Boolean(value) => value.map(Literal::Bool),
        ScalarValue::UInt64(value) => value.map(|value| Literal::Integer(value.into())),
        ScalarValue::Decimal128(value, _, 0) => value.map(Literal::Integer),
        ScalarValue::IntervalMonthDayNano(Some(span)) if span.months == 0 => Some(
            Literal::Duration(i128::from(span.days) * NANOS_PER_DAY + i128::from(span.nanoseconds)),
        ),
        _ if data_type.is_numeric() && !data_type.is_integer() => {
            match value.cast_to(&DataType::Float64)? {
                ScalarValue::Float64(value) => value.map(Literal::Float),
                _ => None,
            }
        }
        _ => match value.cast_to(&DataType::Int64) {
            Ok(ScalarValue::Int64(Some(n))) if data_type.is_integer() => {
                Some(Literal::Integer(n.into()))
            }
            Ok(ScalarValue::Int64(Some(ticks))) => Literal::temporal(&data_type, ticks),
            _ => None,
        },
    };
    let refusal =
        || Error::InvalidArgument(format!("elements cannot be compared with {data_type}"));
    literal.map(Some).ok_or_else(refusal)
}
