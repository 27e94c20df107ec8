"""A cluster answers as DuckDB does, however it splits a query, or fails at once."""

import pyarrow as pa
import pytest

import lance_nd
from cluster_samples import QUERIES, Sample
from cluster_servers import SPLIT

SETTINGS = {
    "one partition": SPLIT | {"target_partitions": 1},
    "four partitions": SPLIT,
    "hash joins": SPLIT | {"datafusion.optimizer.prefer_hash_join": True},
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("sample"))


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("name", QUERIES)
def test_the_answer_is_duckdbs(cluster, sample, name, settings):
    result = cluster.sql(sample.query(QUERIES[name]), settings=SETTINGS[settings])
    sample.assert_right(name, result.to_arrow())


@pytest.mark.parametrize("name", ["empty", "no match", "empty side"])
def test_a_result_keeps_its_columns(cluster, sample, name):
    schema = cluster.sql(sample.query(QUERIES[name])).to_arrow().schema
    assert (schema.names, schema.types) == (["id", "v"], [pa.int64(), pa.float64()])


def test_an_empty_side_may_have_nested_columns(cluster, casts):
    query = """SELECT b.TEMP FROM t a LEFT JOIN (SELECT * FROM t WHERE false) b
        ON a.__global_attrs__.station = b.__global_attrs__.station"""
    assert cluster.sql(query, tables={"t": casts}).to_arrow()["TEMP"].to_pylist() == [None] * 4


@pytest.mark.parametrize("prefix", ["EXPLAIN", "EXPLAIN ANALYZE"])
@pytest.mark.parametrize("name", ["empty", "empty side", "not in"])
def test_a_rewritten_query_can_be_explained(cluster, sample, prefix, name):
    plan = cluster.sql(f"{prefix} {sample.query(QUERIES[name])}").to_arrow()["plan"]
    assert "Exec" in "".join(plan.to_pylist())


def test_a_table_without_rows(cluster, casts):
    casts.delete("true")
    result = cluster.sql("SELECT TEMP FROM nd_points($1, 'TEMP') ORDER BY 1", params=[casts.uri])
    assert result.to_arrow().to_pydict() == {"TEMP": []}


def test_a_result_larger_than_the_client_holds_in_memory(cluster, sample):
    query = "SELECT id, repeat('x', 40000) || id AS text FROM {p} ORDER BY id"
    settings = SPLIT | {"batch_size": 100}
    result = cluster.sql(sample.query(query), settings=settings).to_arrow()
    assert result["id"].to_pylist() == list(range(3000))
    assert result["text"][-1].as_py() == "x" * 40000 + "2999"


def test_a_dictionary_arrives_as_one(cluster, sample):
    query = "SELECT arrow_cast(id::text, 'Dictionary(Int32, Utf8)') AS text FROM {p} ORDER BY id"
    column = cluster.sql(sample.query(query)).to_arrow()["text"]
    assert pa.types.is_dictionary(column.type)
    assert column.to_pylist() == list(map(str, range(3000)))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("(SELECT v FROM {p} WHERE id < 5)", "more than one row"),
        ("count(*) FILTER (WHERE k > 3) OVER (PARTITION BY k)", "count with FILTER"),
        ("lag(v) OVER (ORDER BY id) - lag(v) OVER (ORDER BY id DESC)", "the opposite way"),
        ("lag(v) IGNORE NULLS OVER (ORDER BY id)", "lag with IGNORE NULLS"),
    ],
)
def test_an_error_and_not_a_wrong_number(cluster, sample, value, message):
    with pytest.raises(lance_nd.LanceNdError, match=message):
        cluster.sql(sample.query(f"SELECT id, {value} AS w FROM {{small}}")).to_arrow()


def test_a_plan_that_cannot_be_sent_fails(cluster, sample):
    query = "SELECT count(*) FROM {p} a JOIN {p} b ON a.id < b.k"
    settings = SPLIT | {"datafusion.optimizer.enable_piecewise_merge_join": True}
    with pytest.raises(lance_nd.LanceNdError, match="PiecewiseMergeJoinExec that cannot be sent"):
        cluster.sql(sample.query(query), settings=settings).to_arrow()


def test_a_mistake_runs_once_and_costs_no_slot(cluster, sample):
    before = cluster.log("scheduler").count("Job queued")
    for _ in range(10):
        with pytest.raises(lance_nd.LanceNdError, match="Divide ?[bB]y ?[zZ]ero"):
            cluster.sql(sample.query("SELECT id / (k - k) FROM {p}")).to_arrow()
    assert cluster.log("scheduler").count("Job queued") == before + 10
    sample.assert_right("groups", cluster.sql(sample.query(QUERIES["groups"])).to_arrow())
