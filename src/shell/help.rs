//! `\h`: the help text of functions.

use datafusion::execution::SessionState;
use datafusion::logical_expr::Documentation;

use crate::sql::functions::{CHANGERS, READERS};
use crate::sql::{interp, scalar_functions};

fn table_functions() -> impl Iterator<Item = (&'static str, Documentation)> {
    let all = READERS.iter().chain(CHANGERS);
    all.map(|function| (function.help.name, function.help.documentation()))
}

/// The syntax of each of our functions.
pub(super) fn overview() -> String {
    let scalars = scalar_functions();
    let scalars = scalars
        .iter()
        .filter_map(|udf| udf.documentation().cloned());
    let all = table_functions().map(|(_, help)| help).chain(scalars);
    let all = all.chain([interp::HELP.documentation()]);
    let lines: Vec<_> = all.map(|help| help.syntax_example).collect();
    format!(
        "{}\n\n\\h NAME describes one of these, or one of DataFusion's.",
        lines.join("\n")
    )
}

/// The help on any function of the session.
pub(super) fn describe(name: &str, state: &SessionState) -> Option<String> {
    let name = name.to_lowercase();
    let table = table_functions().find(|(other, _)| *other == name);
    let help = table
        .as_ref()
        .map(|(_, help)| help)
        .or_else(|| state.scalar_functions().get(&name)?.documentation())
        .or_else(|| state.aggregate_functions().get(&name)?.documentation())
        .or_else(|| state.window_functions().get(&name)?.documentation())?;
    let example = help.sql_example.as_deref().unwrap_or_default();
    let text = format!(
        "{}\n\n{}\n\n{example}",
        help.syntax_example, help.description
    );
    Some(text.trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::engine::Engine;

    #[test]
    fn every_function_has_help_with_an_example() {
        let state = Engine::new().unwrap().context().state();
        let scalars = state.scalar_functions().keys();
        let names = scalars.chain(state.aggregate_functions().keys());
        let names = names.chain(state.table_functions().keys());
        let ours: Vec<_> = names.filter(|name| name.starts_with("nd_")).collect();
        assert!(ours.len() >= 28, "{ours:?}");
        for name in ours {
            assert!(describe(name, &state).unwrap().contains("SELECT"), "{name}");
            assert!(overview().contains(&format!("{name}(")), "{name}");
        }
    }
}
