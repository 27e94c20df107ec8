//! A host's own [`Session`]: its object store, its caches and its threads.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use futures::TryStreamExt;
use lance_nd::nd::VALUES;
use lance_nd::object_store::ObjectStore;
use lance_nd::object_store::memory::InMemory;
use lance_nd::sql::{PhysicalCodec, install_changers, install_readers};
use lance_nd::table::{Mode, WriteOptions, Writer, names};
use lance_nd::{Error, Location, Result, Session, Table};

const URI: &str = "archive://ocean/argo.lance";
const SUM: &str = "SELECT sum(v) FROM nd_points('archive://ocean/argo.lance', 'v') WHERE v >= 2000";
/// 2000 + 2001 + … + 2999
const EXPECTED: i64 = 2_499_500;

fn host(store: Arc<dyn ObjectStore>) -> Result<(Session, SessionContext)> {
    let session = Session::with_threads(NonZeroUsize::MIN);
    session.set_cache_size(64 << 20);
    session.register_object_store("archive://ocean", store)?;

    let config = SessionConfig::new().with_extension(Arc::new(session.clone()));
    let context = SessionContext::new_with_config(config);
    install_readers(&context);
    install_changers(&context);
    Ok((session, context))
}

/// A host with three datasets. Number `i` has the key `i` and the thousand values from `1000 * i`.
async fn filled(store: Arc<dyn ObjectStore>) -> Result<(Session, SessionContext)> {
    filled_with(store, "").await
}

/// The same with `more` columns.
async fn filled_with(store: Arc<dyn ObjectStore>, more: &str) -> Result<(Session, SessionContext)> {
    let (session, context) = host(store)?;
    let rows = format!(
        "SELECT nd_array(range(1000 * value, 1000 * value + 1000), [''z''], [1000]) AS v, \
                CAST(value AS VARCHAR) AS _key {more} FROM range(3)"
    );
    let write = format!("SELECT * FROM nd_write('{URI}', '{rows}', {{'stats': true}})");
    context.sql(&write).await?.collect().await?;
    Ok((session, context))
}

fn first(batches: &[RecordBatch]) -> i64 {
    batches[0].column(0).as_primitive::<Int64Type>().value(0)
}

/// Checks the answer to [`SUM`], and returns the bytes that it read.
async fn bytes_to_sum(context: &SessionContext) -> Result<usize> {
    let plan = context.sql(SUM).await?.create_physical_plan().await?;
    assert_eq!(
        first(&collect(plan.clone(), context.task_ctx()).await?),
        EXPECTED
    );
    let mut bytes = 0;
    plan.apply(|node| {
        let read = node.metrics().and_then(|all| all.sum_by_name("bytes_read"));
        bytes += read.map_or(0, |read| read.as_usize());
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(bytes)
}

#[tokio::test]
async fn every_change_goes_through_the_hosts_store() -> Result<()> {
    let store = Arc::new(InMemory::new());
    let (session, context) = filled(store.clone()).await?;
    for change in [
        format!("CREATE EXTERNAL TABLE t STORED AS LANCE_ND LOCATION '{URI}'"),
        "INSERT INTO t (v) SELECT v FROM t WHERE v.values < 1000".into(),
        "DELETE FROM t WHERE _key = '1'".into(),
        format!("SELECT * FROM nd_compact('{URI}')"),
        format!("SELECT * FROM nd_cleanup('{URI}', {{'older_than': '0 days'}})"),
    ] {
        context.sql(&change).await?.collect().await?;
    }
    bytes_to_sum(&context).await?;

    let table = Table::open(Location::new(URI).with_session(&session)).await?;
    assert_eq!(table.verify().await?.datasets, 3);
    let files: Vec<_> = store.list(None).try_collect().await?;
    let folder = |path: &str| path.rsplit_once('/').map(|(folder, _)| folder.to_owned());
    let folders: Vec<_> = files
        .iter()
        .filter_map(|it| folder(it.location.as_ref()))
        .collect();
    assert_eq!(folders, ["argo.lance/_versions", "argo.lance/data"]);
    Ok(())
}

#[tokio::test]
async fn sessions_do_not_share_their_stores() -> Result<()> {
    let _full = filled(Arc::new(InMemory::new())).await?;
    let (empty, _) = host(Arc::new(InMemory::new()))?;
    let in_other = Table::open(Location::new(URI).with_session(&empty)).await;
    assert!(matches!(in_other, Err(Error::TableNotFound(_))));
    assert!(matches!(
        Table::open(URI).await,
        Err(Error::InvalidArgument(_))
    ));
    for root in ["ocean", URI] {
        let outcome = empty.register_object_store(root, Arc::new(InMemory::new()));
        assert!(matches!(outcome, Err(Error::InvalidArgument(_))), "{root}");
    }
    Ok(())
}

#[tokio::test]
async fn the_caches_save_reads_unless_they_are_off() -> Result<()> {
    // A small file would be fetched whole each time.
    let noise =
        ", nd_array((SELECT array_agg(random()) FROM range(200000)), [''n''], [200000]) AS w";
    let (session, context) = filled_with(Arc::new(InMemory::new()), noise).await?;
    let (cold, warm) = (bytes_to_sum(&context).await?, bytes_to_sum(&context).await?);
    assert!(warm < cold, "{warm} of {cold}");
    session.set_cache_size(0);
    for _ in 0..2 {
        assert!(bytes_to_sum(&context).await? >= cold);
    }
    Ok(())
}

#[tokio::test]
async fn a_plan_is_decoded_into_the_receivers_session() -> Result<()> {
    let store = Arc::new(InMemory::new());
    let ((_, sender), (_, receiver)) = (filled(store.clone()).await?, host(store)?);
    let (codec, context) = (PhysicalCodec::default(), receiver.task_ctx());
    let plan = sender.sql(SUM).await?.create_physical_plan().await?;
    let bytes = physical_plan_to_bytes_with_extension_codec(plan, &codec)?;
    let plan = physical_plan_from_bytes_with_extension_codec(&bytes, &context, &codec)?;
    assert_eq!(first(&collect(plan, context).await?), EXPECTED);
    Ok(())
}

#[tokio::test]
async fn a_session_ends_with_its_last_user() -> Result<()> {
    let store = Arc::new(InMemory::new());
    let (session, context) = filled(store.clone()).await?;
    bytes_to_sum(&context).await?;
    let table = Table::open(Location::new(URI).with_session(&session)).await?;
    drop((session, context));
    assert_eq!(table.get("2").await?.len(), 1);

    drop(table);
    // Its threads may still be dropping finished tasks.
    for _ in 0..3000 {
        if Arc::strong_count(&store) == 1 {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("something holds the session");
}

#[tokio::test]
async fn a_host_replaces_a_dataset_by_its_key() -> Result<()> {
    let (session, _) = filled(Arc::new(InMemory::new())).await?;
    let table = Table::open(Location::new(URI).with_session(&session)).await?;
    assert!(table.schema().field_with_name(names::KEY).is_ok());
    let dataset = table.get("0").await?;

    let mut options = WriteOptions::default();
    options.mode = Mode::Append;
    let mut writer = Writer::new(table.location(), options).await?;
    writer.remove_keys(vec!["0".into()]);
    writer.write_annotated(dataset).await?;
    let table = writer.finish().await?;

    let keys: Vec<_> = table
        .sources()
        .await?
        .into_iter()
        .map(|(key, _)| key)
        .collect();
    assert_eq!(keys, ["1", "2", "0"]);
    let row = table.get("0").await?.remove(0);
    let values = row["v"].as_struct()[VALUES].as_list::<i32>().value(0);
    assert_eq!(
        values.as_primitive::<Int64Type>().values(),
        &Vec::from_iter(0..1000)
    );
    Ok(())
}
