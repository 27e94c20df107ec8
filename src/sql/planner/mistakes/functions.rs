//! A function that does not exist, or that is called in the wrong place.

use datafusion::execution::SessionState;

use super::outline::Outline;
use crate::error::{did_you_mean, nearest};

/// Calls that DataFusion plans without a function of that name.
const SYNTAX: [&str; 2] = ["unnest", "make_map"];

pub(super) fn unknown_table_function(state: &SessionState, outline: &Outline) -> Option<String> {
    let known = state.table_functions();
    let name = outline
        .table_functions
        .iter()
        .find(|it| !known.contains_key(*it))?;
    let advice = if function_names(state).any(|it| it.eq_ignore_ascii_case(name)) {
        format!("{name} works on columns, as in SELECT {name}(…) FROM nd_datasets(uri)")
    } else if let Some(meant) = nearest(name, known.keys().map(String::as_str)) {
        did_you_mean(name, meant, meant)
    } else {
        "nd_datasets(uri) and nd_points(uri, anchor) read a lance-nd table, and FROM \
         'file.parquet' or 'file.csv' reads a file"
            .into()
    };
    Some(format!("table function '{name}' not found; {advice}"))
}

pub(super) fn unknown_function(state: &SessionState, outline: &Outline) -> Option<String> {
    let mut names = outline.functions.iter().map(|name| match name.quote_style {
        Some(_) => name.value.clone(),
        None => name.value.to_lowercase(),
    });
    let name = names.find(|name| !function_names(state).chain(SYNTAX).any(|it| it == name))?;
    let aggregate = name.strip_prefix("nd_").and_then(|rest| {
        let known = state.aggregate_functions().keys().map(String::as_str);
        nearest(rest, known).filter(|meant| meant.starts_with(rest))
    });
    let advice = if state.table_functions().contains_key(&name) {
        format!("it gives a table, so write SELECT * FROM {name}(…)")
    } else if ["year", "month", "day", "hour", "minute"].contains(&name.as_str()) {
        format!("write date_part('{name}', time)")
    } else if aggregate == Some("avg") {
        "did you mean nd_mean?".into()
    } else if let Some(aggregate) = aggregate {
        format!("use {aggregate} on nd_points(uri, anchor), with GROUP BY _dataset")
    } else if let Some(meant) = nearest(&name, function_names(state)) {
        format!("did you mean {meant}?")
    } else {
        "SHOW FUNCTIONS lists them".into()
    };
    Some(format!("there is no function {name} for columns; {advice}"))
}

fn function_names(state: &SessionState) -> impl Iterator<Item = &str> {
    let scalar = state.scalar_functions().keys();
    let others = state
        .aggregate_functions()
        .keys()
        .chain(state.window_functions().keys());
    let all = scalar
        .chain(state.higher_order_functions().keys())
        .chain(others);
    all.map(String::as_str)
}
