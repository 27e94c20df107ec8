//! Adds lance-nd to a DataFusion session: a host's, or one of our own.

use std::sync::{Arc, LazyLock};

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, TableFunction, TableFunctionArgs, TableFunctionImpl, TableProvider,
};
use datafusion::common::Result as DataFusionResult;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::prelude::{SessionConfig, SessionContext};

use super::corrections::{
    RewritePrepared, TIME_UNITS, TimeLiterals, YearFilters, add_optional, extend_to_far_times,
    instant_function, skip_input_check,
};
use super::functions::{CHANGERS, Definition, READERS, SAMPLE};
use super::interp;
use super::planner::allow_paths_as_tables;
use super::providers::enclosed;
use super::rules::{
    AggregateInScan, ComputeInScan, EstimateJoinInputs, HintScans, LowerValueTests, SampleInBulk,
    WindowByStretches,
};
use super::scalar::scalar_functions;
use super::spilling::{default_pool, with_spilling};
use super::statements::{Changes, FORMAT, Factory, NoPreparedChanges};
use crate::Result;

/// Adds what reads tables: the scalar and aggregate functions, table functions such as
/// `nd_datasets`, `nd_points` and `nd_sample`, `STORED AS LANCE_ND` and the rules that plan them.
///
/// None of these can change a table, and the session's settings are left alone. Its `date_trunc`
/// and `date_bin` are replaced by wrappers that handle times outside the years 1678 to 2261.
pub fn with_readers(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    let scalars = builder.scalar_functions().get_or_insert_default();
    scalars.extend(scalar_functions());
    scalars.push(instant_function());
    for function in scalars {
        extend_to_far_times(function);
    }
    let aggregates = builder.aggregate_functions().get_or_insert_default();
    aggregates.push(interp::function());
    add_table_functions(&mut builder, READERS, |it| Arc::new(Reader(it)));

    let planners = builder.expr_planners().get_or_insert_default();
    planners.push(Arc::new(LowerValueTests));
    let analyzer = builder.analyzer().get_or_insert_default();
    analyzer.add_function_rewrite(Arc::new(TimeLiterals));
    let coercion = TypeCoercion::new();
    let position = analyzer
        .rules
        .iter()
        .position(|rule| rule.name() == coercion.name());
    analyzer
        .rules
        .insert(position.unwrap_or(0), Arc::new(TIME_UNITS));
    analyzer.add_function_rewrite(Arc::new(YearFilters));
    analyzer.add_function_rewrite(Arc::new(LowerValueTests));
    let physical = builder.physical_optimizers().get_or_insert_default();
    physical.rules.insert(0, Arc::new(EstimateJoinInputs));
    // These run after DataFusion's own.
    let rules = builder.physical_optimizer_rules().get_or_insert_default();
    rules.push(Arc::new(HintScans));
    rules.push(Arc::new(AggregateInScan));
    rules.push(Arc::new(WindowByStretches));
    rules.push(Arc::new(ComputeInScan));
    rules.push(Arc::new(SampleInBulk));
    let rewrites = &builder.analyzer().get_or_insert_default().function_rewrites;
    let prepared = RewritePrepared(ApplyFunctionRewrites::new(rewrites.clone()));
    let optimizer = builder.optimizer().get_or_insert_default();
    optimizer.rules.insert(0, Arc::new(prepared));
    builder.with_table_factory(FORMAT.into(), Arc::new(Factory))
}

/// Adds what changes tables: `INSERT`, `DELETE`, and functions such as `nd_write` and `nd_compact`.
/// It needs [`with_readers`] too.
///
/// The functions are called from `SELECT`, so DataFusion's `SQLOptions` do not hold them back.
pub fn with_changers(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    add_table_functions(&mut builder, CHANGERS, |it| Arc::new(Changer(it)));
    // Before type coercion, which casts the branches of a UNION to one type.
    let analyzer = builder.analyzer().get_or_insert_default();
    analyzer.rules.insert(0, Arc::new(Changes));
    builder.with_optimizer_rule(Arc::new(NoPreparedChanges))
}

/// Makes the session compute as the shell and `lance_nd.sql` do, on all its tables: −0.0 equals 0.0,
/// NaN equals itself and is above all numbers, and integer overflow is an error. It also avoids
/// the known faults of DataFusion's planner, for which it leaves out two optimizer rules and sets
/// `skip_physical_aggregate_schema_check`.
///
/// Call it once the builder has its configuration and DataFusion's default features.
pub fn with_corrections(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    add_optional(&mut builder);
    builder
}

/// [`with_readers`] for a session that exists. It forgets its prepared statements.
pub fn install_readers(context: &SessionContext) {
    rebuild(context, with_readers);
}

/// [`with_changers`] for a session that exists. It forgets its prepared statements.
pub fn install_changers(context: &SessionContext) {
    rebuild(context, with_changers);
}

/// [`with_corrections`] for a session that exists. It forgets its prepared statements.
pub fn install_corrections(context: &SessionContext) {
    rebuild(context, with_corrections);
    skip_input_check(context.state_ref().write().config_mut().options_mut());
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

fn add_table_functions(
    builder: &mut SessionStateBuilder,
    definitions: &'static [Definition],
    wrap: fn(&'static Definition) -> Arc<dyn TableFunctionImpl>,
) {
    let functions = definitions.iter().map(|definition| {
        let name = definition.help.name.to_owned();
        let function = TableFunction::new(name.clone(), wrap(definition));
        (name, Arc::new(function))
    });
    let installed = builder.table_functions().get_or_insert_default();
    installed.extend(functions);
}

#[derive(Debug)]
struct Reader(&'static Definition);

impl TableFunctionImpl for Reader {
    fn call_with_args(&self, args: TableFunctionArgs) -> DataFusionResult<Arc<dyn TableProvider>> {
        if self.0.help.name != SAMPLE || args.session().as_any().is::<SessionState>() {
            return Ok(self.0.plan(args.exprs(), args.session())?);
        }
        // It plans a query, and through the FFI the host's session is out of reach for that.
        let state = own_context()?.state();
        let view = self.0.plan(args.exprs(), &state)?;
        match view.get_logical_plan() {
            Some(plan) => enclosed(state, plan.into_owned()),
            None => Ok(view.clone()),
        }
    }
}

/// A change may plan a query of its own. Through the FFI the host's session is out of reach for
/// that, and a fresh one of ours stands in.
#[derive(Debug)]
struct Changer(&'static Definition);

impl TableFunctionImpl for Changer {
    fn call_with_args(&self, args: TableFunctionArgs) -> DataFusionResult<Arc<dyn TableProvider>> {
        Ok(match args.session().as_any().is::<SessionState>() {
            true => self.0.plan(args.exprs(), args.session())?,
            false => self.0.plan(args.exprs(), &own_context()?.state())?,
        })
    }
}

/// Building the functions and rules takes longer than a small query, so it is done once.
static TEMPLATE: LazyLock<Result<SessionState>> = LazyLock::new(|| {
    let mut config = SessionConfig::new()
        .with_information_schema(true)
        .with_create_default_catalog_and_schema(false);
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    // pyarrow and pandas can do little with string views.
    options.sql_parser.map_string_types_to_utf8view = false;
    options.execution.parquet.schema_force_view_types = false;
    // All sessions share this environment, and a cached listing would hide new files from them.
    let environment = RuntimeEnvBuilder::new().with_object_list_cache_limit(0);
    let builder = SessionStateBuilder::new_with_default_features().with_config(config);
    let builder = with_corrections(with_changers(with_readers(builder)));
    Ok(with_spilling(builder, environment, default_pool())?.build())
});

/// A session of our own, with all functions and without tables.
pub(super) fn own_context() -> Result<SessionContext> {
    let mut state = TEMPLATE.clone()?;
    let names = &state.config_options().catalog;
    let catalog = MemoryCatalogProvider::new();
    catalog.register_schema(&names.default_schema, Arc::new(MemorySchemaProvider::new()))?;
    let catalogs = MemoryCatalogProviderList::new();
    catalogs.register_catalog(names.default_catalog.clone(), Arc::new(catalog));
    state.register_catalog_list(Arc::new(catalogs));
    let context = SessionContext::new_with_state(state);
    allow_paths_as_tables(&context);
    Ok(context)
}
