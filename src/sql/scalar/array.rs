//! `nd_array`

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{filter, nullif};
use arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::{Result, exec_err, internal_err, plan_err};

use super::definition::Definition;
use super::operands::{cast, expect_integer, expect_text, span};
use crate::nd;
use crate::sql::help::Help;
use crate::sql::stored_types::{stored_fields, stored_type};
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_array",
        syntax: "nd_array(values, dims, sizes[, attrs])",
        description: "Builds an nd value from a flat list in C order, the names and sizes of its \
                      dimensions, and an optional struct of attributes. A scalar is \
                      nd_array(value, [], []). NULL if values is NULL.",
        example: "SELECT nd_array([10.5, 9.0], ['depth'], [2], {'units': 'degree_Celsius'})",
    },
    arity: 3..=4,
    reads: None,
    stats: StatsUse::Nothing,
    fallible: true,
    returns: |types| Ok(field(types)?.data_type().clone()),
    invoke,
};

fn list_item(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

fn field(types: &[DataType]) -> Result<Field> {
    let values = list_item(&types[0]).unwrap_or(&types[0]);
    if values.is_null() {
        return plan_err!("the values have no type; cast them, as in CAST([] AS DOUBLE[])");
    }
    if values.is_nested() {
        return plan_err!("values must be a flat list, not {}", types[0]);
    }
    let (Some(name), Some(size)) = (list_item(&types[1]), list_item(&types[2])) else {
        return plan_err!("dims and sizes must be lists");
    };
    expect_text(name, "a dimension's name")?;
    expect_integer(size, "a size")?;
    let attrs = match types.get(3) {
        None => Fields::empty(),
        Some(DataType::Struct(attrs)) => stored_fields(attrs),
        Some(other) => return plan_err!("attrs must be a struct, not {other}"),
    };
    Ok(nd::variable_field("nd_array", stored_type(values), attrs))
}

fn invoke(args: &[ArrayRef]) -> Result<ArrayRef> {
    let types: Vec<_> = args.iter().map(|arg| arg.data_type().clone()).collect();
    let field = field(&types)?;
    let DataType::Struct(children) = field.data_type() else {
        return internal_err!("an nd value is a struct");
    };
    let values = match list_item(&types[0]) {
        Some(_) => Arc::clone(&args[0]),
        None => Arc::new(ListArray::try_new(
            Arc::new(Field::new_list_field(types[0].clone(), true)),
            OffsetBuffer::from_repeated_length(1, args[0].len()),
            Arc::clone(&args[0]),
            args[0].logical_nulls(),
        )?),
    };
    let present = values.logical_nulls();

    let mut columns = Vec::with_capacity(children.len());
    for (child, list) in children.iter().zip([&values, &args[1], &args[2]]) {
        columns.push(child_list(child, list, present.as_ref())?);
    }
    if let Some(attrs) = args.get(3).filter(|_| children.len() > 3) {
        let absent = arrow::compute::or(
            &arrow::compute::is_null(&values)?,
            &arrow::compute::is_null(attrs)?,
        )?;
        let keys = nd::attr_fields(field.data_type());
        let attrs = keys.iter().zip(attrs.as_struct().columns());
        let attrs = attrs.map(|(key, attr)| Ok(nullif(&cast(attr, key.data_type())?, &absent)?));
        let attrs = StructArray::try_new(keys.clone(), attrs.collect::<Result<_>>()?, None)?;
        columns.push(Arc::new(attrs));
    }
    let variable = StructArray::try_new(children.clone(), columns, present)?;
    nd::validate_column(&field, &variable)?;
    Ok(Arc::new(variable))
}

/// `list` as a child of the result: null and empty where the variable is absent.
fn child_list(child: &Field, list: &dyn Array, present: Option<&NullBuffer>) -> Result<ArrayRef> {
    let DataType::List(item) = child.data_type() else {
        return internal_err!("{} is a list", child.name());
    };
    let given_item = list_item(list.data_type()).unwrap_or(&DataType::Null);
    let list = cast(list, &DataType::new_list(given_item.clone(), true))?;
    let list = list.as_list::<i32>();
    let is_present = |row| present.is_none_or(|present| present.is_valid(row));

    let mut wanted = vec![false; list.values().len()];
    let mut lengths = vec![0; list.len()];
    for row in (0..list.len()).filter(|&row| is_present(row)) {
        if list.is_null(row) {
            return exec_err!("nd_array: dims and sizes must not be NULL");
        }
        lengths[row] = span(list, row).len();
        wanted[span(list, row)].fill(true);
    }
    let items = filter(list.values(), &BooleanArray::from(wanted))?;
    let items = cast(&items, item.data_type())
        .map_err(|error| error.context(format!("nd_array: invalid {}", child.name())))?;
    if !item.is_nullable() && items.null_count() > 0 {
        return exec_err!("nd_array: dims and sizes must not hold NULL");
    }
    Ok(Arc::new(ListArray::try_new(
        Arc::clone(item),
        OffsetBuffer::from_lengths(lengths),
        items,
        present.cloned(),
    )?))
}
