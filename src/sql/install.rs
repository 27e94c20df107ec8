//! Adds lance-nd to a host's session.

use std::sync::Arc;

use datafusion::catalog::TableFunction;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::ScalarUDF;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use datafusion::prelude::SessionContext;

use super::functions::{CHANGERS, Definition, READERS};
use super::statements::{Changes, FORMAT, Factory, NoPreparedChanges, RewritePrepared};
use super::{scalar, times, views};

/// Adds what reads tables: the scalar functions, `nd_datasets`, `nd_points`, `nd_variables`,
/// `nd_versions`, `nd_fragments`, `STORED AS LANCE_ND` and the rules that plan them.
///
/// None of these can change a table, and the session's settings are left alone.
pub fn with_readers(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    let scalars = builder.scalar_functions().get_or_insert_default();
    scalars.extend(scalar_functions());
    add_table_functions(&mut builder, &READERS);
    times::install(&mut builder);
    let planners = builder.expr_planners().get_or_insert_default();
    planners.extend(views::expr_planners());
    let analyzer = builder.analyzer().get_or_insert_default();
    analyzer
        .function_rewrites
        .extend(views::function_rewrites());
    let rules = builder.physical_optimizer_rules().get_or_insert_default();
    rules.extend(views::physical_rules());
    let rewrites = &builder.analyzer().get_or_insert_default().function_rewrites;
    let prepared = RewritePrepared(ApplyFunctionRewrites::new(rewrites.clone()));
    let optimizer = builder.optimizer().get_or_insert_default();
    optimizer.rules.insert(0, Arc::new(prepared));
    builder.with_table_factory(FORMAT.into(), Arc::new(Factory))
}

/// Adds what changes tables: `nd_write`, `nd_delete`, `nd_compact`, `nd_restore`, `nd_cleanup`,
/// `nd_widen`, `INSERT` and `DELETE`. It needs [`with_readers`] too.
///
/// The functions are called from `SELECT`, so DataFusion's `SQLOptions` do not hold them back.
pub fn with_changers(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    add_table_functions(&mut builder, &CHANGERS);
    // Before type coercion, which casts the branches of a UNION to one type.
    let analyzer = builder.analyzer().get_or_insert_default();
    analyzer.rules.insert(0, Arc::new(Changes));
    builder.with_optimizer_rule(Arc::new(NoPreparedChanges))
}

/// [`with_readers`] for a session that exists. It forgets its prepared statements.
pub fn install_readers(context: &SessionContext) {
    rebuild(context, with_readers);
}

/// [`with_changers`] for a session that exists. It forgets its prepared statements.
pub fn install_changers(context: &SessionContext) {
    rebuild(context, with_changers);
}

/// A live session has no way to take a physical optimizer rule.
fn rebuild(context: &SessionContext, add: fn(SessionStateBuilder) -> SessionStateBuilder) {
    let shared = context.state_ref();
    let mut state = shared.write();
    let builder = SessionStateBuilder::new_from_existing(state.clone());
    let mut rebuilt = add(builder.with_session_id(state.session_id().into())).build();
    *rebuilt.config_mut() = state.config().clone();
    *state = rebuilt;
}

/// All scalar functions, for a host that takes them one by one.
pub fn scalar_functions() -> Vec<Arc<ScalarUDF>> {
    scalar::functions().chain(views::functions()).collect()
}

fn add_table_functions(builder: &mut SessionStateBuilder, definitions: &'static [Definition]) {
    let functions = definitions.iter().map(|definition| {
        let name = definition.help.name.to_owned();
        let function = TableFunction::new(name.clone(), Arc::new(definition));
        (name, Arc::new(function))
    });
    let installed = builder.table_functions().get_or_insert_default();
    installed.extend(functions);
}
