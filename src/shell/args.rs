//! The command line of the shell.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion_cli::object_storage::instrumented::InstrumentedObjectStoreRegistry;
use datafusion_cli::print_format::PrintFormat;
use datafusion_cli::print_options::{MaxRows, PrintOptions};

use crate::{Error, Result};

/// Run SQL on lance-nd tables: datafusion-cli with lance-nd's functions built in.
///
/// Without -c or -f, statements are read from the terminal or from standard input.
#[derive(clap::Parser)]
#[command(version)]
pub(super) struct Args {
    /// Tables to register: data.lance becomes `data`, and obs=data.lance becomes `obs`
    #[arg(value_name = "[NAME=]URI")]
    table: Vec<String>,
    /// Run these statements and exit; may be repeated
    #[arg(short, long, value_name = "SQL")]
    pub(super) command: Vec<String>,
    /// Run the statements of this file, before those of -c, and exit; may be repeated
    #[arg(short, long)]
    pub(super) file: Vec<PathBuf>,
    /// How to print results. Only a table summarizes nd values
    #[arg(long, value_enum, default_value = "table")]
    format: PrintFormat,
    /// The most rows that a table shows, or `inf`. Other formats print all
    #[arg(long, default_value = "40")]
    maxrows: MaxRows,
    /// Leave out the greeting, row counts and times
    #[arg(short, long)]
    quiet: bool,
    /// A storage option for lance-nd tables, such as aws_region=eu-west-1; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    storage: Vec<String>,
    /// The memory that queries may use, such as 500M or 8G. Without it they spill to disk at half
    /// of the machine's memory, and never fail for lack of it
    #[arg(short, long, value_name = "SIZE")]
    pub(super) memory_limit: Option<String>,
    /// The folder that queries spill to [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER")]
    pub(super) temp_directory: Option<String>,
    /// Run queries on the cluster whose scheduler is at df://host:port
    #[arg(long, value_name = "ADDRESS")]
    pub(super) cluster: Option<String>,
}

impl Args {
    /// The name and the URI of each table.
    pub(super) fn tables(&self) -> impl Iterator<Item = (String, &str)> {
        self.table.iter().map(|table| name_and_uri(table))
    }

    /// Split here, because an error from clap would show the value.
    pub(super) fn storage_options(&self) -> Result<HashMap<String, String>> {
        let pair = |option: &String| {
            let (key, value) = option.split_once('=')?;
            Some((key.to_owned(), value.to_owned()))
        };
        let options: Option<_> = self.storage.iter().map(pair).collect();
        options.ok_or_else(|| Error::InvalidOption("--storage takes KEY=VALUE".into()))
    }

    pub(super) fn print_options(&self) -> PrintOptions {
        PrintOptions {
            format: self.format,
            quiet: self.quiet,
            maxrows: self.maxrows,
            color: std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none(),
            instrumented_registry: Arc::new(InstrumentedObjectStoreRegistry::new()),
        }
    }
}

fn name_and_uri(table: &str) -> (String, &str) {
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    match table.split_once('=') {
        Some((name, uri)) if !name.is_empty() && name.chars().all(in_name) => (name.into(), uri),
        _ => {
            let path = table.split('?').next().unwrap_or(table);
            let file = path.rsplit(['/', '\\']).find(|part| !part.is_empty());
            let file = file.unwrap_or(path);
            let stem = file.strip_suffix(".lance").unwrap_or(file);
            (stem.replace(|c| !in_name(c), "_"), table)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_named_after_its_folder() {
        for (given, name, uri) in [
            ("data.lance", "data", "data.lance"),
            ("/a/Argo-2020.lance/", "Argo_2020", "/a/Argo-2020.lance/"),
            ("obs=s3://b/t.lance", "obs", "s3://b/t.lance"),
            ("./year=2020/t.lance", "t", "./year=2020/t.lance"),
        ] {
            assert_eq!(name_and_uri(given), (name.to_owned(), uri));
        }
    }
}
