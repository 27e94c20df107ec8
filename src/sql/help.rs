//! The help text of a SQL function.

use datafusion::logical_expr::{DocSection, Documentation};

/// What the shell's `\h` and `information_schema.routines` say about a function.
#[derive(Debug)]
pub(crate) struct Help {
    pub(crate) name: &'static str,
    pub(crate) syntax: &'static str,
    pub(crate) description: &'static str,
    pub(crate) example: &'static str,
}

impl Help {
    pub(crate) fn documentation(&self) -> Documentation {
        let section = DocSection {
            include: true,
            label: "lance-nd functions",
            description: None,
        };
        Documentation::builder(section, self.description, self.syntax)
            .with_sql_example(self.example)
            .build()
    }
}
