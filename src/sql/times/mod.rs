//! Times outside the years 1677 to 2262, which climate models reach.
//!
//! A table holds them in microseconds, but DataFusion passes literals and some functions through
//! nanoseconds. Nothing here changes the answer of a query that stays inside those years.

mod rounding;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;

use crate::table::time_literals::TimeLiterals;

/// Extends the session's time literals, `date_trunc` and `date_bin`.
pub(super) fn install(builder: &mut SessionStateBuilder) {
    let analyzer = builder.analyzer().get_or_insert_default();
    analyzer.add_function_rewrite(Arc::new(TimeLiterals));
    for function in builder.scalar_functions().iter_mut().flatten() {
        rounding::extend(function);
    }
}
