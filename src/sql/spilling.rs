//! What makes the queries of our own sessions spill, unless their user sets otherwise.

use std::sync::{Arc, LazyLock};

use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;

use super::corrections::{CopyKeptSlices, SpareLargeGroups, SpillPool};
use crate::machine::memory_bytes;

/// Spilling stops only at a full disk.
pub(super) const NO_DISK_LIMIT: u64 = u64::MAX;

/// The pool of all sessions without a limit of their own, so that concurrent queries share it.
pub(super) fn default_pool() -> SpillPool {
    // The other half is for results, caches, and the buffers that operators do not count.
    static POOL: LazyLock<SpillPool> =
        LazyLock::new(|| SpillPool::lenient(memory_bytes().map_or(usize::MAX, |all| all / 2)));
    POOL.clone()
}

/// Gives a session `environment` with the default limits. Its rules must be the last physical ones.
pub(super) fn with_spilling(
    mut builder: SessionStateBuilder,
    environment: RuntimeEnvBuilder,
    pool: SpillPool,
) -> crate::Result<SessionStateBuilder> {
    // Our pool lets every merge through, so a sort need not set memory aside for its own.
    let options = builder.config().get_or_insert_default().options_mut();
    options.execution.sort_spill_reservation_bytes = 0;
    let environment = environment
        .with_memory_pool(Arc::new(pool))
        .with_max_temp_directory_size(NO_DISK_LIMIT);
    Ok(builder
        .with_runtime_env(environment.build_arc()?)
        .with_physical_optimizer_rule(Arc::new(SpareLargeGroups))
        .with_physical_optimizer_rule(Arc::new(CopyKeptSlices)))
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;
    use arrow::datatypes::Int64Type;
    use datafusion::prelude::{SessionConfig, SessionContext};

    use super::*;

    /// The default limit of a real machine is too large for a test.
    #[tokio::test]
    async fn a_default_limit_fails_no_query() {
        let builder = SessionStateBuilder::new_with_default_features()
            .with_config(SessionConfig::new().with_target_partitions(2));
        let pool = SpillPool::lenient(1 << 20);
        let builder = with_spilling(builder, RuntimeEnvBuilder::new(), pool).unwrap();
        let context = SessionContext::new_with_state(builder.build());
        for (query, expected) in [
            ("SELECT count(*) FROM t JOIN t AS u USING (n)", 400_001),
            ("SELECT median(n)::BIGINT FROM t GROUP BY n % 1", 200_000),
            ("SELECT count(*) FROM (SELECT DISTINCT n FROM t)", 400_001),
            ("SELECT n FROM t ORDER BY n DESC", 400_000),
        ] {
            let numbers = "SELECT value * 10 % 400001 AS n FROM generate_series(0, 400000)";
            let frame = context.sql(&format!("WITH t AS ({numbers}) {query}")).await;
            let batches = frame.unwrap().collect().await.unwrap();
            let first = batches[0].column(0).as_primitive::<Int64Type>().value(0);
            assert_eq!(first, expected, "{query}");
        }
        assert!(
            !context
                .runtime_env()
                .disk_manager
                .temp_dir_paths()
                .is_empty()
        );
    }
}
