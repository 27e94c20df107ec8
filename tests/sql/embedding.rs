//! lance-nd inside a host's session. `#[tokio::test]` runs each on a current-thread runtime.

use std::sync::Arc;

use arrow::util::display::array_value_to_string;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::{collect, displayable};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::bytes::{
    logical_plan_from_bytes_with_extension_codec, logical_plan_to_bytes_with_extension_codec,
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use lance_nd::sql::{
    DatasetsTable, LogicalCodec, PhysicalCodec, PointsOptions, PointsTable, install_changers,
    install_corrections, install_readers, with_changers, with_readers,
};
use tempfile::TempDir;

/// Ten datasets. In dataset `i`, `TEMP` holds the thousand numbers from `1000 * i`.
struct Fixture {
    uri: String,
    writer: SessionContext,
    _folder: TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let uri = folder.path().join("t.lance").to_str().unwrap().to_owned();
        let builder = with_changers(with_readers(
            SessionStateBuilder::new_with_default_features(),
        ));
        let writer = SessionContext::new_with_state(builder.build());
        let rows = r#"SELECT nd_array(range(1000 * value, 1000 * value + 1000), [''z''], [1000])
            AS "TEMP", {''id'': value} AS __global_attrs__ FROM range(10)"#;
        let write = format!("SELECT written FROM nd_write('{uri}', '{rows}', {{'stats': true}})");
        assert_eq!(value(&writer, &write).await.unwrap(), "10");
        let fixture = Self {
            uri,
            writer,
            _folder: folder,
        };
        fixture.declare(&fixture.writer).await;
        fixture
    }

    async fn declare(&self, host: &SessionContext) {
        let uri = &self.uri;
        let create = format!("CREATE EXTERNAL TABLE t STORED AS LANCE_ND LOCATION '{uri}'");
        host.sql(&create).await.unwrap();
    }

    async fn reader(&self) -> SessionContext {
        let host = SessionContext::new();
        install_readers(&host);
        self.declare(&host).await;
        host
    }

    async fn version(&self) -> u64 {
        let table = lance_nd::Table::open(self.uri.as_str()).await;
        table.unwrap().version()
    }
}

async fn value(host: &SessionContext, sql: &str) -> Result<String> {
    let batches = host.sql(sql).await?.collect().await?;
    let batch = batches.iter().find(|batch| batch.num_rows() > 0);
    batch.map_or(Ok(String::new()), |batch| {
        Ok(array_value_to_string(batch.column(0), 0)?)
    })
}

#[tokio::test]
async fn installing_keeps_the_hosts_tables_and_settings() {
    let fixture = Fixture::new().await;
    let host = SessionContext::new_with_config(SessionConfig::new().with_batch_size(77));
    host.sql("CREATE TABLE mine AS VALUES (7)").await.unwrap();
    let settings = |host: &SessionContext| format!("{:?}", host.state().config_options());
    let before = settings(&host);
    install_readers(&host);
    install_changers(&host);
    assert_eq!(settings(&host), before);
    fixture.declare(&host).await;

    let join = r#"SELECT nd_min("TEMP") FROM t JOIN mine ON __global_attrs__.id = column1
        WHERE "TEMP".values > 7500"#;
    assert_eq!(value(&host, join).await.unwrap(), "7000");
    assert!(value(&host, "SELECT nd_min(TEMP) FROM t").await.is_err());
}

#[tokio::test]
async fn a_host_with_only_the_readers_cannot_write() {
    let fixture = Fixture::new().await;
    let (host, uri) = (fixture.reader().await, &fixture.uri);
    for change in [
        "DELETE FROM t".to_owned(),
        "DELETE FROM t WHERE false".to_owned(),
        "TRUNCATE TABLE t".to_owned(),
        "INSERT INTO t SELECT * FROM t".to_owned(),
        "INSERT OVERWRITE t SELECT * FROM t".to_owned(),
        format!("SELECT * FROM nd_write('{uri}', 'SELECT * FROM t', 'append')"),
        format!("SELECT * FROM nd_delete('{uri}', 'true')"),
        format!("SELECT * FROM nd_compact('{uri}')"),
        format!("SELECT * FROM nd_ingest('{uri}', '{uri}')"),
        format!("SELECT * FROM nd_restore('{uri}', 1)"),
        format!("SELECT * FROM nd_cleanup('{uri}')"),
        format!("SELECT * FROM nd_copy('{uri}', '{uri}.copy')"),
        format!("SELECT * FROM nd_set_attrs('{uri}', NULL, {{'a': 1}})"),
        format!("SELECT * FROM nd_drop_variables('{uri}', 'TEMP')"),
        format!("SELECT * FROM nd_tag('{uri}', 'a')"),
        format!("SELECT * FROM nd_widen('{uri}', 'TEMP', 'float64')"),
    ] {
        assert!(value(&host, &change).await.is_err(), "{change}");
    }
    assert_eq!(fixture.version().await, 1);
    assert_eq!(value(&host, "SELECT count(*) FROM t").await.unwrap(), "10");
}

#[tokio::test]
async fn a_registered_table_follows_the_changes_of_others() {
    let fixture = Fixture::new().await;
    let host = fixture.reader().await;
    let delete = r#"DELETE FROM t WHERE "TEMP".values < 3000"#;
    assert_eq!(value(&fixture.writer, delete).await.unwrap(), "3");
    assert_eq!(value(&host, "SELECT count(*) FROM t").await.unwrap(), "7");
}

#[tokio::test]
async fn a_changing_function_acts_once_however_often_it_is_collected() {
    let fixture = Fixture::new().await;
    let uri = &fixture.uri;
    let append = format!("SELECT * FROM nd_write('{uri}', 'SELECT * FROM t', 'append')");
    let frame = fixture.writer.sql(&append).await.unwrap();
    assert_eq!(fixture.version().await, 1);
    let first = frame.clone().collect().await.unwrap();
    assert_eq!(frame.collect().await.unwrap(), first);
    assert_eq!(fixture.version().await, 2);
}

#[tokio::test]
async fn a_change_cannot_be_prepared() {
    let fixture = Fixture::new().await;
    let prepare = fixture.writer.sql("PREPARE p AS DELETE FROM t WHERE false");
    let error = prepare.await.unwrap_err().to_string();
    assert!(error.contains("cannot be prepared"), "{error}");
}

#[tokio::test]
async fn scans_draw_on_the_hosts_memory_pool() {
    let fixture = Fixture::new().await;
    let uri = &fixture.uri;
    for (limit, fits) in [(1 << 10, false), (1 << 26, true)] {
        let environment = RuntimeEnvBuilder::new().with_memory_limit(limit, 1.0);
        let environment = environment.build_arc().unwrap();
        let host = SessionContext::new_with_config_rt(SessionConfig::new(), environment.clone());
        install_readers(&host);
        for view in ["nd_datasets", "nd_points"] {
            match value(&host, &format!("SELECT * FROM {view}('{uri}')")).await {
                Ok(_) => assert!(fits, "{view} ignores the pool"),
                Err(error) => assert!(!fits && error.to_string().contains("exhausted"), "{error}"),
            }
        }
        if fits {
            assert_eq!(environment.memory_pool.reserved(), 0);
        }
    }
}

#[tokio::test]
async fn a_sort_of_points_spills_under_the_hosts_limit() -> Result<()> {
    let fixture = Fixture::new().await;
    let uri = format!("{}.long", fixture.uri);
    let datasets = "SELECT nd_array(range(0, 10000), [''z''], [10000]) AS v FROM range(40)";
    let write = format!("SELECT * FROM nd_write('{uri}', '{datasets}')");
    value(&fixture.writer, &write).await?;

    let environment = RuntimeEnvBuilder::new().with_memory_limit(6 << 20, 1.0);
    let config = SessionConfig::new()
        .with_target_partitions(1)
        .with_sort_spill_reservation_bytes(1 << 20);
    let host = SessionContext::new_with_config_rt(config, environment.build_arc()?);
    install_readers(&host);
    let query = format!("SELECT v FROM nd_points('{uri}') ORDER BY v");
    let batches = host.sql(&query).await?.collect().await?;
    let rows: usize = batches.iter().map(|batch| batch.num_rows()).sum();
    assert_eq!(rows, 400_000);
    Ok(())
}

#[tokio::test]
async fn codecs_carry_a_scan_of_one_version_without_its_storage_options() -> Result<()> {
    let fixture = Fixture::new().await;
    let (sender, receiver) = (fixture.reader().await, fixture.reader().await);
    let (uri, secret) = (&fixture.uri, "hunter2");
    let query = format!(
        r#"SELECT sum("TEMP") FROM nd_points('{uri}', 'TEMP',
            {{'storage': {{'aws_secret_access_key': '{secret}'}}}}) WHERE "TEMP" >= 9998"#
    );
    let frame = sender.sql(&query).await?;
    let (logical_codec, physical_codec) = (LogicalCodec::default(), PhysicalCodec::default());
    let logical = frame.clone().into_optimized_plan()?;
    let logical = logical_plan_to_bytes_with_extension_codec(&logical, &logical_codec)?;
    let physical = frame.create_physical_plan().await?;
    let shown = displayable(physical.as_ref()).indent(true).to_string();
    let physical = physical_plan_to_bytes_with_extension_codec(physical, &physical_codec)?;
    for sent in [&logical[..], &physical[..], shown.as_bytes()] {
        assert!(!String::from_utf8_lossy(sent).contains(secret));
    }
    assert_eq!(value(&fixture.writer, "DELETE FROM t").await?, "10");

    let context = receiver.task_ctx();
    let logical = logical_plan_from_bytes_with_extension_codec(&logical, &context, &logical_codec)?;
    for plan in [
        receiver.state().create_physical_plan(&logical).await?,
        physical_plan_from_bytes_with_extension_codec(&physical, &context, &physical_codec)?,
    ] {
        let batches = collect(plan, Arc::clone(&context)).await?;
        assert_eq!(array_value_to_string(batches[0].column(0), 0)?, "19997");
    }
    Ok(())
}

#[tokio::test]
async fn a_host_registers_the_providers_itself() {
    let (fixture, host) = (Fixture::new().await, SessionContext::new());
    let table = lance_nd::Table::open(fixture.uri.as_str()).await.unwrap();
    let points = PointsTable::new(table.clone(), true, PointsOptions::default());
    host.register_table("cells", Arc::new(points.await.unwrap()))
        .unwrap();
    host.register_table("runs", Arc::new(DatasetsTable::new(table, true)))
        .unwrap();
    let query = r#"SELECT count(*) + (SELECT count(*) FROM runs) FROM cells WHERE "TEMP" < 1500"#;
    assert_eq!(value(&host, query).await.unwrap(), "1510");
}

#[tokio::test]
async fn a_host_computes_as_datafusion_does_until_it_asks_for_the_corrections() {
    let fixture = Fixture::new().await;
    let host = fixture.reader().await;
    let zeros = r#"SELECT count(*) FROM t WHERE round(nd_min("TEMP") - 0.4) = 0"#;
    let overflow = "SELECT 9223372036854775807 + 1";
    assert_eq!(value(&host, zeros).await.unwrap(), "0");
    assert_eq!(value(&host, overflow).await.unwrap(), i64::MIN.to_string());

    install_corrections(&host);
    assert_eq!(value(&host, zeros).await.unwrap(), "1");
    let error = value(&host, overflow).await.unwrap_err().to_string();
    assert!(error.contains("integer overflow"), "{error}");
    let refused = "SELECT DISTINCT (__global_attrs__.id < 50) IS TRUE FROM t";
    assert_eq!(value(&host, refused).await.unwrap(), "true");
}

/// The test's runtime has one thread, on which the host also waits for the sampled cells.
#[tokio::test]
async fn a_host_samples_a_grid_at_the_rows_of_its_own_table() {
    let fixture = Fixture::new().await;
    let (host, grid) = (fixture.reader().await, format!("{}.grid", fixture.uri));
    let write = format!(
        "SELECT written FROM nd_write('{grid}', $$ SELECT nd_array([1, 3], ['lon'], [2]) AS v,
            nd_array([0, 180], ['lon'], [2]) AS lon $$)"
    );
    value(&fixture.writer, &write).await.unwrap();
    let own = "CREATE TABLE mine (lon INT) AS VALUES (350), (-170), (90)";
    host.sql(own).await.unwrap();
    let query = format!(
        "SELECT nd_interp(v, lon, [90])[1]['value'] FROM nd_sample('{grid}', 'v', 'SELECT * FROM mine')
        WHERE nd_distance(0, lon, 0, 0) > 0
            AND NOT nd_within(0, lon, 'POLYGON((80 -1, 100 -1, 90 1, 80 -1))')"
    );
    assert_eq!(value(&host, &query).await.unwrap(), "2.0");
}
