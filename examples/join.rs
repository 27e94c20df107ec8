//! Joins a lance-nd table with a Parquet file in a DataFusion session of our own.
//!
//! `cargo run --example join` makes both in a temporary folder.
//! `cargo run --example join -- TABLE PARQUET QUERY…` runs your queries on your files, which they
//! know as `profiles` and `stations`.

use datafusion::error::Result;
use datafusion::prelude::{ParquetReadOptions, SessionContext};

const JOIN: &str = r#"
    SELECT stations.name, nd_max(profiles."TEMP") AS warmest
    FROM profiles JOIN stations ON profiles.__global_attrs__.station = stations.id
    WHERE profiles."TEMP".values > 12
    ORDER BY stations.name"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [table, parquet, queries @ ..] = args.as_slice() {
        return run(table, parquet, queries).await;
    }
    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name).display().to_string();
    let (table, parquet) = (path("profiles.lance"), path("stations.parquet"));
    write_sample(&table, &parquet).await?;
    run(&table, &parquet, &[JOIN.into()]).await
}

async fn run(table: &str, parquet: &str, queries: &[String]) -> Result<()> {
    let context = SessionContext::new();
    lance_nd::sql::install_readers(&context);

    let create = "CREATE EXTERNAL TABLE profiles STORED AS LANCE_ND LOCATION";
    context.sql(&format!("{create} {}", quote(table))).await?;
    let options = ParquetReadOptions::default();
    context
        .register_parquet("stations", parquet, options)
        .await?;
    for query in queries {
        context.sql(query).await?.show().await?;
    }
    Ok(())
}

async fn write_sample(table: &str, parquet: &str) -> Result<()> {
    let context = SessionContext::new();
    lance_nd::sql::install_readers(&context);
    lance_nd::sql::install_changers(&context);

    let profiles = r#"
        SELECT nd_array(readings, ['depth'], [3]) AS "TEMP", {'station': id} AS __global_attrs__
        FROM (VALUES (1, [15.5, 12.0, 8.0]), (2, [9.0, 7.5, 6.0]), (3, [13.0, 12.5, 9.0]))
            AS casts (id, readings)"#;
    let stations = "
        SELECT * FROM (VALUES (1, 'Texel'), (2, 'Utsira'), (3, 'Dogger')) AS stations (id, name)";
    for statement in [
        format!(
            "SELECT * FROM nd_write({}, {})",
            quote(table),
            quote(profiles)
        ),
        format!("COPY ({stations}) TO {}", quote(parquet)),
    ] {
        context.sql(&statement).await?.collect().await?;
    }
    Ok(())
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
