//! Adds the corrections that change how a session treats all its tables. A host must ask for them.

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::optimizer::OptimizerRule;
use datafusion::optimizer::push_down_filter::PushDownFilter;

use super::guarded_filters::GuardedFilters;
use super::hidden_function::KEPT;
use super::unique_columns::{ForgetDependencies, MendDependencies, TRUSTING_RULES};
use super::{
    aggregate_inputs, captured_columns, cast_names, correlated_keys, distinct_aggregates,
    float_order, grouped_extremes, in_subquery, integer_overflow, merged_lists,
    projection_pushdown, redundant_keys, reversed_aggregates, top_groups, unwrapped_casts,
};

pub(crate) fn add_optional(builder: &mut SessionStateBuilder) {
    let scalars = builder.scalar_functions().get_or_insert_default();
    scalars.extend([cast_names::function(), float_order::function(), KEPT.udf()]);
    scalars.extend(integer_overflow::functions());
    let aggregates = builder.aggregate_functions().get_or_insert_default();
    aggregates.extend(grouped_extremes::functions());
    let planners = builder.relation_planners().get_or_insert_default();
    planners.push(Arc::new(MendDependencies));

    let analyzer = builder.analyzer().get_or_insert_default();
    for rule in [
        correlated_keys::RULE,
        reversed_aggregates::RULE,
        unwrapped_casts::RULE,
        integer_overflow::RULE,
        float_order::RULE,
        merged_lists::RULE,
        grouped_extremes::RULE,
        captured_columns::RULE,
    ] {
        analyzer.rules.push(Arc::new(rule));
    }

    let optimizer = builder.optimizer().get_or_insert_default();
    redundant_keys::remove_rule(optimizer);
    distinct_aggregates::let_rule_fail(optimizer);
    in_subquery::join_in_subqueries(optimizer);
    for rule in std::mem::take(&mut optimizer.rules) {
        if TRUSTING_RULES.contains(&rule.name()) {
            optimizer.rules.push(Arc::new(ForgetDependencies));
        }
        let moves_filters = rule.name() == PushDownFilter::new().name();
        optimizer.rules.push(rule);
        if moves_filters {
            optimizer
                .rules
                .push(Arc::new(float_order::PlainScanFilters));
        }
    }

    let optimizer = builder.physical_optimizers().get_or_insert_default();
    top_groups::remove_rule(optimizer);
    projection_pushdown::let_rule_fail(optimizer);
    optimizer.rules.push(Arc::new(GuardedFilters));
    aggregate_inputs::skip_input_check(builder.config().get_or_insert_default().options_mut());
}
