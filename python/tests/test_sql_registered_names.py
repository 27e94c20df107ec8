"""A reading table function takes the name of a registered table."""

import pyarrow as pa
import pytest

import lance_nd
from sql_samples import cast, value, write_casts

# `write_casts` writes four datasets of three levels, with three variables, as one version.
ROWS = {
    "nd_datasets('t')": 4,
    "nd_points('t', 'TEMP')": 12,
    "nd_variables('t')": 3,
    "nd_fragments('t')": 1,
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def count(source, table):
    return value(f"SELECT count(*) FROM {source}", tables={"t": table})


def append_one(table):
    with lance_nd.append(table.uri) as writer:
        writer.write(cast(9))


@pytest.mark.parametrize("source", ROWS)
def test_each_reader_takes_a_name(casts, source):
    assert count(source, casts) == count(source, casts.points("LAT")) == ROWS[source]


def test_a_name_follows_the_latest_version_unless_it_is_pinned(casts):
    first = casts.checkout(casts.version)
    append_one(casts)
    assert count("nd_datasets('t')", casts) == 5
    assert count("nd_datasets('t')", first) == 4
    assert count("nd_versions('t')", casts) == count("nd_versions('t')", first) + 1
    assert count(f"nd_datasets('t', {{'version': {first.version}}})", casts) == 4
    assert count(f"nd_datasets('t', {{'version': {first.version + 1}}})", first) == 5


def test_an_external_table_has_a_name_too(casts):
    create = f"CREATE EXTERNAL TABLE t STORED AS LANCE_ND LOCATION '{casts.uri}'"
    assert value(f"{create}; SELECT count(*) FROM nd_points('t', 'TEMP')") == 12


def test_a_name_brings_its_storage_options(s3):
    assert count("nd_points('t', 'TEMP')", write_casts(s3.uri, s3.options)) == 12


def test_a_table_at_the_path_comes_first(casts):
    with lance_nd.create("t") as writer:
        writer.write(cast(0))
    assert count("nd_datasets('t')", casts) == 1


@pytest.mark.parametrize("file", ["t", "t/profile.nc"])
def test_other_things_at_the_path_do_not_hide_the_name(casts, tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("no table")
    assert count("nd_datasets('t')", casts) == 4


@pytest.mark.parametrize(
    "call",
    [
        "nd_delete('t', 'true')",
        "nd_compact('t')",
        "nd_restore('t', 1)",
        "nd_datasets('t', {'storage': {'timeout': '5s'}})",
    ],
)
def test_some_calls_take_only_a_path(casts, call):
    with pytest.raises(lance_nd.TableNotFoundError):
        count(call, casts)
    assert count("t", casts) == 4


def test_other_tables_are_not_taken():
    with pytest.raises(lance_nd.TableNotFoundError, match="not a lance-nd table"):
        count("nd_datasets('t')", pa.table({"x": [1]}))
