use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type};

use super::domain::Literal::{Float, Integer, Text};
use super::set::Comparison::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
use super::*;

fn passing(
    values: &dyn Array,
    comparison: Comparison,
    literal: Literal,
    order: Order,
) -> Vec<usize> {
    let set = ValueSet::compare(values.data_type(), comparison, &literal, order).unwrap();
    set.mask(values).unwrap().set_indices().collect()
}

fn holds<T: PartialOrd>(value: T, comparison: Comparison, literal: T) -> bool {
    match comparison {
        Eq => value == literal,
        NotEq => value != literal,
        Lt => value < literal,
        LtEq => value <= literal,
        Gt => value > literal,
        GtEq => value >= literal,
    }
}

const COMPARISONS: [Comparison; 6] = [Eq, NotEq, Lt, LtEq, Gt, GtEq];

#[test]
fn numbers_compare_as_float64() {
    let inf = f64::INFINITY;
    let numbers = [
        -inf,
        -300.0,
        -1.5,
        -0.0,
        0.0,
        0.1,
        1.0,
        127.0,
        255.0,
        1e30,
        inf,
        f64::NAN,
    ];
    // More than 64 values, to reach the vector loop and its tail.
    let source = Float64Array::from(numbers.repeat(7));
    let types = [
        DataType::Float16,
        DataType::Float32,
        DataType::Float64,
        DataType::Int8,
        DataType::UInt8,
        DataType::Int64,
        DataType::UInt64,
    ];
    for data_type in types {
        let values = cast(&source, &data_type).unwrap().slice(1, 80);
        let widened = cast(&values, &DataType::Float64).unwrap();
        let widened: &Float64Array = widened.as_primitive();
        for (comparison, literal) in COMPARISONS.iter().flat_map(|c| numbers.map(|n| (*c, n))) {
            let passes = |v: f64| !v.is_nan() && holds(v, comparison, literal);
            let rows = widened.iter().enumerate();
            let expected: Vec<_> = rows
                .filter(|(_, v)| v.is_some_and(passes))
                .map(|r| r.0)
                .collect();
            let found = passing(&values, comparison, Float(literal), Order::Ieee);
            assert_eq!(found, expected, "{data_type} {comparison:?} {literal}");
        }
    }
}

#[test]
fn the_total_order_tells_zeros_apart() {
    let values = Float32Array::from(vec![-0.0, 0.0, f32::NAN]);
    assert_eq!(passing(&values, Lt, Float(0.0), Order::Total), [0]);
    assert_eq!(passing(&values, Eq, Float(0.0), Order::Total), [1]);
    assert_eq!(passing(&values, Lt, Float(f64::NAN), Order::Total), [0, 1]);
}

#[test]
fn integers_compare_exactly() {
    let values = Int64Array::from(vec![i64::MAX - 1, i64::MAX]);
    assert_eq!(
        passing(&values, Eq, Integer(i64::MAX.into()), Order::Ieee),
        [1]
    );
    assert_eq!(
        passing(&values, Lt, Integer(u64::MAX.into()), Order::Ieee),
        [0, 1]
    );
}

#[test]
fn text_compares_by_bytes_in_every_encoding() {
    for words in [vec!["1", "2", "4", " "], vec!["", "1", "10", "2", "é"]] {
        let plain: ArrayRef = Arc::new(StringArray::from(words.clone()));
        for (comparison, literal) in COMPARISONS
            .iter()
            .flat_map(|c| ["", "1", "15", "é"].map(|t| (*c, t)))
        {
            let rows = 0..words.len();
            let expected: Vec<_> = rows
                .filter(|i| holds(words[*i], comparison, literal))
                .collect();
            let literal = Text(literal.into());
            let set =
                ValueSet::compare(&DataType::Utf8, comparison, &literal, Order::Ieee).unwrap();
            let dictionary = |key| DataType::Dictionary(Box::new(key), Box::new(DataType::Utf8));
            for encoding in [
                DataType::Utf8,
                dictionary(DataType::UInt8),
                dictionary(DataType::Int32),
            ] {
                let mask = set.mask(&cast(&plain, &encoding).unwrap()).unwrap();
                assert_eq!(
                    mask.set_indices().collect::<Vec<_>>(),
                    expected,
                    "{comparison:?} {literal}"
                );
            }
        }
    }
}

#[test]
fn timestamps_compare_with_text_beyond_the_nanosecond_range() {
    let values = TimestampSecondArray::from(vec![0, 32_503_680_000]);
    assert_eq!(
        passing(&values, Eq, Text("3000-01-01".into()), Order::Ieee),
        [1]
    );
    assert_eq!(passing(&values, Lt, Literal::Instant(1), Order::Ieee), [0]);
}

#[test]
fn a_long_list_of_members_is_searched() {
    let members: Vec<_> = (0..50).map(|n| Integer(3 * n)).collect();
    let set = ValueSet::members(&DataType::Int32, &members, Order::Ieee).unwrap();
    let values = Int32Array::from_iter_values(0..200);
    let expected: Vec<usize> = (0..150).step_by(3).collect();
    assert_eq!(
        set.mask(&values).unwrap().set_indices().collect::<Vec<_>>(),
        expected
    );
    assert_eq!(
        set.complement().mask(&values).unwrap().count_set_bits(),
        150
    );
}

#[test]
fn any_looks_at_each_list_alone() {
    let lists = ListArray::from_iter_primitive::<Float32Type, _, _>([
        Some(vec![Some(9.0)]),
        Some(vec![Some(1.0), Some(9.0)]),
        Some(vec![None, Some(f32::NAN)]),
        Some(vec![]),
        None,
    ]);
    let set = ValueSet::compare(&DataType::Float32, Gt, &Integer(5), Order::Ieee).unwrap();
    let expected = BooleanArray::from(vec![Some(true), Some(false), Some(false), None]);
    assert_eq!(set.any(&lists.slice(1, 4)).unwrap(), expected);
}

#[test]
fn bounds_rule_datasets_in_and_out() {
    let set = ValueSet::compare(&DataType::Int32, Eq, &Integer(5), Order::Ieee).unwrap();
    let min = Int32Array::from(vec![Some(0), Some(0), Some(5), Some(6), None]);
    let max = Int32Array::from(vec![Some(4), Some(9), Some(9), Some(9), None]);
    let verdict = set.judge(&min, &max).unwrap();
    assert_eq!(
        verdict.possible.set_indices().collect::<Vec<_>>(),
        [1, 2, 4]
    );
    assert_eq!(verdict.certain.set_indices().collect::<Vec<_>>(), [2]);
}

#[test]
fn a_literal_of_another_kind_is_refused() {
    let error = ValueSet::compare(&DataType::Int32, Eq, &Text("a".into()), Order::Ieee);
    assert!(error.unwrap_err().to_string().contains("the text 'a'"));
}

#[test]
fn text_of_any_length_is_compared_by_its_bytes() {
    let words = [
        "",
        "\0",
        "a",
        "a\0",
        "abcdefg",
        "abcdefg\0",
        "abcdefgh",
        "abcdefghi",
        "abcdefgz",
        "b",
        "é",
    ];
    let values = arrow::array::StringArray::from(words.to_vec());
    for edge in words {
        let literal = Literal::Text(edge.into());
        for (comparison, expected) in [
            (Comparison::Lt, words.map(|word| word < edge)),
            (Comparison::Eq, words.map(|word| word == edge)),
        ] {
            let set = ValueSet::compare(&DataType::Utf8, comparison, &literal, Order::Total);
            let found: Vec<_> = set.unwrap().mask(&values).unwrap().iter().collect();
            assert_eq!(found, expected, "{comparison:?} {edge:?}");
        }
    }
}
