use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use datafusion::logical_expr::{Expr, cast, ident, lit, not};

use super::*;
use crate::nd;
use crate::table::schema::names;

/// Variables `f`, `i`, `s` and `t` with stats, `b` without, and the global attribute `id`.
fn schema() -> Schema {
    let text = |name| Fields::from(vec![Field::new(name, DataType::Utf8, true)]);
    let mut fields = vec![nd::global_attrs_field(text("id"))];
    for (name, value_type) in [
        ("f", DataType::Float32),
        ("i", DataType::Int32),
        ("s", DataType::Utf8),
        ("t", DataType::Timestamp(TimeUnit::Microsecond, None)),
        ("b", DataType::Boolean),
    ] {
        if name != "b" {
            let bounds = ["min", "max"].map(|end| Field::new(end, value_type.clone(), true));
            fields.push(Field::new_struct(
                names::stats_column(name),
                bounds.to_vec(),
                true,
            ));
        }
        fields.push(nd::variable_field(name, value_type, text("units")));
    }
    Schema::new(fields)
}

/// The stats filter with each test reduced to its variable.
fn outline(filter: &StatsFilter) -> String {
    let all = |parts: &[StatsFilter], operator| {
        let parts: Vec<_> = parts.iter().map(outline).collect();
        format!("({})", parts.join(operator))
    };
    match filter {
        StatsFilter::Unknown => "?".into(),
        StatsFilter::Bounds { variable, .. } => variable.clone(),
        StatsFilter::Exact(_) => "exact".into(),
        StatsFilter::And(parts) => all(parts, " & "),
        StatsFilter::Or(parts) => all(parts, " | "),
    }
}

fn translate(meaning: Meaning, predicate: Expr) -> Translation {
    let translator = Translator {
        schema: &schema(),
        has_stats: true,
        meaning,
        functions: FunctionInfo::unknown,
    };
    translator.translate(&[predicate])
}

#[test]
fn prune_follows_the_documented_rules() {
    // Predicate, exact conjuncts, stats filter.
    let cases = [
        ("f.values > 1", 0, "f"),
        ("1 + 1 >= f.values", 0, "f"),
        ("i.values < 1.5", 0, "i"),
        ("f.values = -1", 0, "(f & f)"),
        ("f.values BETWEEN 1 AND 2", 0, "(f & f)"),
        ("s.values IN ('a', 'b')", 0, "((s & s) | (s & s))"),
        ("t.values > '2026-06-01'", 0, "t"),
        ("t.values > TIMESTAMP '2026-06-01 12:00:00'", 0, "t"),
        ("f.values != 1", 0, "?"),
        ("f.values NOT BETWEEN 1 AND 2", 0, "?"),
        ("f.values NOT IN (1)", 0, "?"),
        ("s.values LIKE 'a%'", 0, "?"),
        ("f.values IS NULL", 0, "?"),
        ("f.values + 1 > 2", 0, "?"),
        ("f.values > i.values", 0, "?"),
        ("b.values = true", 0, "?"),
        ("f.values > 'a'", 0, "?"),
        ("s.values > 1", 0, "?"),
        ("NOT f.values > 1", 0, "?"),
        ("f.values > 1 AND i.values != 1", 0, "(f & ?)"),
        ("f.values > 1 OR i.values != 1", 0, "?"),
        ("f.values > 1 OR f.attrs.units = 'K'", 0, "(f | exact)"),
        ("f.values > 1 AND NOT __global_attrs__.id = 'a'", 1, "f"),
        ("f IS NULL AND f.dim_sizes[1] > 2", 2, "?"),
    ];
    for (text, exact, stats) in cases {
        let found = translate(Meaning::Prune, parse_prune(text, &schema()).unwrap());
        assert_eq!(
            (found.exact.len(), outline(&found.stats).as_str()),
            (exact, stats),
            "{text}"
        );
        assert!(found.remainder.is_empty(), "{text}");
    }
}

#[test]
fn prune_refuses_unknown_and_hidden_columns() {
    for text in [
        "F.values > 1",
        "\"__stats__:f\".max > 1",
        "f.values > 1 garbage",
        "",
    ] {
        assert!(parse_prune(text, &schema()).is_err(), "{text}");
    }
}

#[test]
fn points_conditions_become_sets_of_values() {
    let (f, i) = (|| ident("f"), || ident("i"));
    let id = parse_prune("__global_attrs__.id = 'a'", &schema()).unwrap();
    // Predicate, variables with a set, remaining conjuncts, stats filter.
    let cases = [
        (cast(f(), DataType::Float64).gt(lit(20.5)), "f", 0, "f"),
        (f().gt(lit(1_f32)).and(f().lt(lit(2_f32))), "f", 0, "f"),
        (not(i().eq(lit(1)).or(i().eq(lit(2)))), "i", 0, "i"),
        (
            f().is_not_null().and(ident("b").eq(lit(true))),
            "fb",
            0,
            "(f & ?)",
        ),
        (f().gt(lit(1_f32)).or(i().eq(lit(1))), "", 1, "(f | i)"),
        (f().gt(lit(1_f32)).or(id.clone()), "", 1, "(f | exact)"),
        (f().gt(lit(1_f32)).or(f().is_null()), "", 1, "?"),
        (not(f().is_not_null()), "", 1, "?"),
        (cast(f(), DataType::Int64).eq(lit(1_i64)), "", 1, "?"),
        (cast(i(), DataType::Float32).eq(lit(1_f32)), "", 1, "?"),
        (
            not(i().in_list(vec![lit(1), Expr::default()], false)),
            "",
            1,
            "?",
        ),
        (ident("_dataset").eq(lit(1)), "", 1, "?"),
        (id, "", 0, "?"),
    ];
    for (predicate, variables, remainder, stats) in cases {
        let found = translate(Meaning::Points, predicate.clone());
        let tested: String = found
            .elements
            .iter()
            .map(|entry| entry.0.as_str())
            .collect();
        let found = (
            tested.as_str(),
            found.remainder.len(),
            outline(&found.stats),
        );
        assert_eq!(
            found,
            (variables, remainder, stats.to_string()),
            "{predicate}"
        );
    }
}
