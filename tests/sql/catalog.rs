//! The registered tables of our own sessions, which statements may share.

use std::sync::Arc;

use arrow::util::display::array_value_to_string;
use lance_nd::internal::engine::{Engine, Params};
use lance_nd::internal::runtime;
use lance_nd::{Error, Result};

async fn first_column(engine: &Engine, script: &str) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for batch in engine.run(script, &Params::new()).await?.collect().await? {
        for row in 0..batch.num_rows() {
            texts.push(array_value_to_string(batch.column(0), row)?);
        }
    }
    Ok(texts)
}

/// An engine with the table `t`, which has gained `b` since it was registered with `a`.
async fn grown(uri: &str) -> Result<Engine> {
    let engine = Engine::new()?;
    let script = format!(
        "SELECT * FROM nd_write('{uri}', 'SELECT nd_array(1, [], []) AS a');
         CREATE EXTERNAL TABLE t STORED AS LANCE_ND LOCATION '{uri}';
         SELECT * FROM nd_write('{uri}', 'SELECT nd_array(2, [], []) AS b', 'append')"
    );
    first_column(&engine, &script).await?;
    Ok(engine)
}

#[test]
fn statements_see_new_columns_and_leave_the_catalog_alone() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (uri, copy) = (folder.path().join("t"), folder.path().join("copy"));
    runtime::block_on(async move {
        let engine = grown(uri.to_str().unwrap()).await?;
        let registered = engine.context().table_provider("t").await?;
        let copy = format!(
            "SELECT * FROM nd_write('{0}', 'SELECT * FROM t'); SELECT name FROM nd_variables('{0}')",
            copy.display()
        );
        for (query, expected) in [
            (copy.as_str(), ["a", "b"].as_slice()),
            ("SELECT sum(nd_max(b)) FROM t", &["2"]),
            ("DESCRIBE t", &["a", "b"]),
            ("SHOW COLUMNS FROM t", &["datafusion"; 2]),
            (
                "SELECT column_name FROM information_schema.columns",
                &["a", "b"],
            ),
        ] {
            assert_eq!(first_column(&engine, query).await?, expected, "{query}");
        }
        assert!(Arc::ptr_eq(
            &registered,
            &engine.context().table_provider("t").await?
        ));
        Ok(())
    })
}

#[test]
fn a_table_that_has_vanished_can_be_listed_and_dropped() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    runtime::block_on(async move {
        let engine = grown(folder.path().to_str().unwrap()).await?;
        folder.close().unwrap();
        let read = first_column(&engine, "SELECT a FROM t").await;
        assert!(matches!(read, Err(Error::TableNotFound(_))), "{read:?}");
        let columns = "SELECT table_name FROM information_schema.columns";
        assert_eq!(first_column(&engine, columns).await?, ["t"]);
        first_column(&engine, "DROP TABLE t").await?;
        assert!(first_column(&engine, columns).await?.is_empty());
        Ok(())
    })
}
