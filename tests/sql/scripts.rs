//! Runs the files of `sql-tests/`, in which `$DIR` stands for an empty folder.
//!
//! `SQL_TEST=delete cargo test --test sql` runs only the files with that text in their name.

use std::path::{Path, PathBuf};

use arrow::util::display::{ArrayFormatter, FormatOptions};
use lance_nd::sql::engine::{Engine, Params};
use lance_nd::table::runtime;
use lance_nd::{Error, Result};
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

const FOLDER: &str = "$DIR";

struct Session {
    engine: Engine,
    folder: String,
}

impl DB for Session {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>> {
        let (engine, sql) = (self.engine.clone(), sql.replace(FOLDER, &self.folder));
        let (schema, batches) = runtime::block_on(async move {
            let query = engine.run(&sql, &Params::new()).await?;
            Ok((query.schema(), query.collect().await?))
        })?;
        let options = FormatOptions::default().with_null("NULL");
        let mut rows = Vec::new();
        for batch in &batches {
            for row in 0..batch.num_rows() {
                let mut cells = Vec::new();
                for column in batch.columns() {
                    let cell = ArrayFormatter::try_new(column, &options)?;
                    cells.push(cell.value(row).to_string().replace(&self.folder, FOLDER));
                }
                rows.push(cells);
            }
        }
        let types = vec![DefaultColumnType::Any; schema.fields().len()];
        Ok(DBOutput::Rows { types, rows })
    }
}

fn files() -> Vec<PathBuf> {
    let wanted = std::env::var("SQL_TEST").unwrap_or_default();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("sql-tests");
    let names = std::fs::read_dir(&folder).unwrap();
    let mut names: Vec<_> = names
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| name.ends_with(".slt") && name.contains(&wanted))
        .collect();
    assert!(!names.is_empty(), "no file matches {wanted:?}");
    names.sort();
    names.iter().map(|name| folder.join(name)).collect()
}

fn run_file(file: &Path, leaf_pushdown: bool) -> Result<(), sqllogictest::TestError> {
    let folder = tempfile::tempdir().unwrap();
    let mut runner = Runner::new(|| async {
        let engine = Engine::new()?;
        let setting = "datafusion.optimizer.enable_leaf_expression_pushdown";
        engine.set(setting, &leaf_pushdown.to_string()).await?;
        // Plans must not depend on the machine.
        engine.set("target_partitions", "2").await?;
        let folder = folder.path().to_str().unwrap().to_owned();
        Ok(Session { engine, folder })
    });
    if leaf_pushdown {
        runner.add_label("leaf_pushdown");
    }
    runner.run_file(file)
}

fn run_all(leaf_pushdown: bool) {
    let failures = files().into_iter();
    let failures = failures.filter_map(|file| run_file(&file, leaf_pushdown).err());
    let failures: Vec<_> = failures.map(|error| error.to_string()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn with_leaf_expression_pushdown() {
    run_all(true);
}

#[test]
fn without_leaf_expression_pushdown() {
    run_all(false);
}
