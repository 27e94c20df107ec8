use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float32Array, Int64Array, ListArray, StringArray};
use arrow::datatypes::Int32Type;

use super::*;
use crate::nd::fields::GLOBAL_ATTRS;

fn dims(pairs: &[(&str, u32)]) -> Vec<Dimension> {
    let dims = pairs.iter().map(|&(name, size)| Dimension {
        name: name.into(),
        size,
    });
    dims.collect()
}

fn zeros(shape: &[(&str, u32)]) -> NdArray {
    let count = shape.iter().map(|&(_, size)| size as usize).product();
    let values = Arc::new(Float32Array::from(vec![0.0; count]));
    NdArray::try_new(values, dims(shape), Attributes::default()).unwrap()
}

fn dataset(variables: &[(&str, NdArray)]) -> crate::Result<NdRecordBatch> {
    let variables = variables
        .iter()
        .map(|(name, array)| (Arc::from(*name), array.clone()));
    NdRecordBatch::try_new(variables.collect(), Attributes::default(), None)
}

fn with_attribute(value: ArrayRef) -> NdRecordBatch {
    let mut row = dataset(&[("a", zeros(&[]))]).unwrap();
    row.attrs.set("id", value).unwrap();
    row
}

#[test]
fn the_grid_starts_from_the_last_variable_of_the_highest_rank() {
    let row = dataset(&[
        ("a", zeros(&[("z", 4)])),
        ("b", zeros(&[("x", 2), ("y", 3)])),
        ("c", zeros(&[("y", 1), ("x", 2)])),
    ]);
    assert_eq!(row.unwrap().grid(), dims(&[("y", 3), ("x", 2), ("z", 4)]));
}

#[test]
fn a_dimension_cannot_have_two_sizes() {
    let row = dataset(&[("a", zeros(&[("x", 2)])), ("b", zeros(&[("x", 3)]))]);
    assert!(row.unwrap_err().to_string().contains("dimension 'x'"));
}

#[test]
fn an_absent_variable_is_a_null_row_with_empty_lists() {
    let first = dataset(&[("a", zeros(&[("x", 2)]))]).unwrap();
    let second = dataset(&[("b", zeros(&[]))]).unwrap();
    let batches = encode_mixed(&[&first, &second]).unwrap();
    let [batch] = &batches[..] else {
        panic!("expected one batch")
    };
    let column = batch.column(0).as_struct();
    assert!(column.is_valid(0) && column.is_null(1));
    assert_eq!(column.column(0).as_list::<i32>().value_offsets(), [0, 2, 2]);
    assert_eq!(column.column(0).null_count(), 0);

    let rows = decode_batch(batch, NullRow::Absent).unwrap();
    assert_eq!(rows[0].get("a"), first.get("a"));
    assert_eq!(rows[1].get("a"), None);
    let bare = decode_batch(batch, NullRow::MissingScalar).unwrap();
    assert_eq!(bare[1].get("a").unwrap().values().null_count(), 1);
}

#[test]
fn a_change_of_type_starts_a_new_batch() {
    let number = with_attribute(Arc::new(Int64Array::from(vec![1])));
    let text = with_attribute(Arc::new(StringArray::from(vec!["1"])));
    let batches = encode_mixed(&[&number, &number, &text, &number]).unwrap();
    let rows: Vec<_> = batches.iter().map(|batch| batch.num_rows()).collect();
    assert_eq!(rows, [2, 1, 1]);
    let error = encode_uniform(&[&number, &text]).unwrap_err();
    assert!(error.to_string().contains("attribute 'id'"), "{error}");
}

#[test]
fn large_datasets_are_not_joined() {
    let large = dataset(&[("a", zeros(&[("x", 3 << 20)]))]).unwrap();
    let small = dataset(&[("a", zeros(&[("x", 3)]))]).unwrap();
    let batches = encode_mixed(&[&large, &small, &small, &large]).unwrap();
    let rows: Vec<_> = batches.iter().map(|batch| batch.num_rows()).collect();
    assert_eq!(rows, [1, 2, 1]);
}

#[test]
fn only_a_table_leaves_out_empty_array_attributes() {
    let empty = [Some(Vec::<Option<i32>>::new())];
    let empty = ListArray::from_iter_primitive::<Int32Type, _, _>(empty);
    let row = with_attribute(Arc::new(empty));
    let bare = encode_uniform(&[&row]).unwrap();
    assert!(bare.column_by_name(GLOBAL_ATTRS).is_some());
    let stored = encode_mixed(&[&row]).unwrap();
    assert!(stored[0].column_by_name(GLOBAL_ATTRS).is_none());
}

#[test]
fn a_decoded_row_is_encoded_without_its_neighbours() {
    let row = dataset(&[("a", zeros(&[("x", 1000)]))]).unwrap();
    let batch = encode_uniform(&[&row; 100]).unwrap();
    let rows = decode_batch(&batch, NullRow::Absent).unwrap();
    let alone = encode_mixed(&[&rows[7]]).unwrap();
    assert!(alone[0].get_array_memory_size() < 10_000);
}
