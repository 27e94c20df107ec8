//! DataFusion's two planners disagree on whether `x IS TRUE` and its like can be NULL, and a check
//! of the input of an aggregation then refuses the query. A setting turns the check off.

use datafusion::config::ConfigOptions;

pub(crate) fn skip_input_check(options: &mut ConfigOptions) {
    options.execution.skip_physical_aggregate_schema_check = true;
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_refuses_to_group_by_is_true() {
        let create = "CREATE TABLE t (i INT) AS VALUES (1), (NULL)";
        let query = "SELECT DISTINCT (i < 5) IS TRUE FROM t";
        assert!(answer(&[create, query]).await.is_err());
    }
}
