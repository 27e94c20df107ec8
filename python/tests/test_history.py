"""Tags, `nd_changes` and `nd_sources`. The model test has the rest of `nd_changes`."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path

import lance
import pyarrow as pa
import pytest
from click.testing import CliRunner

import lance_nd
from casts import append, cast, create, names
from lance_nd._cli import main
from plans import rows


def put(uri, **offsets):
    writer = lance_nd.append(uri) if Path(uri).exists() else lance_nd.create(uri)
    with writer:
        for key, offset in offsets.items():
            writer.write(cast(key, offset=offset, dtype="float32"), key=key)
    return writer.table


def changes(uri, *versions):
    return dict(rows(f"SELECT * FROM nd_changes('{uri}', {', '.join(map(repr, versions))})"))


def test_tags_are_those_of_lance_and_outlast_a_clean_up(uri):
    create(uri, [cast("a")]).tag("paper-1.0")
    append(uri, [cast("b")])
    lance.dataset(uri).tags.create("theirs", 2)
    append(uri, [cast("c")])
    table = append(uri, [cast("d")])
    assert rows(f"SELECT * FROM nd_tag('{uri}', 'now')") == [(4,)]
    expected = {"now": 4, "paper-1.0": 1, "theirs": 2}
    assert table.tags() == dict(rows(f"SELECT * FROM nd_tags('{uri}')")) == expected
    assert lance.dataset(uri, version="paper-1.0").count_rows() == 1
    assert table.cleanup_old_versions(timedelta(0))["old_versions"] == 1
    assert names(table.checkout("theirs")) == ["a", "b"]
    for reader in "nd_datasets('{}', {})", "nd_points('{}', 'temp', {})":
        source = reader.format(uri, "{'tag': 'theirs'}")
        assert rows(f"SELECT count(DISTINCT __global_attrs__.name) FROM {source}") == [(2,)]
    declare = f"CREATE EXTERNAL TABLE t STORED AS LANCE_ND LOCATION '{uri}'"
    assert rows(f"{declare} OPTIONS ('nd.tag' 'theirs'); SELECT count(*) FROM t") == [(2,)]
    assert "version 2," in CliRunner().invoke(main, ["info", uri, "--tag", "theirs"]).output
    assert rows(f"SELECT * FROM nd_restore('{uri}', 'paper-1.0')") == [(1, 5)]
    table.untag("now")
    assert rows(f"SELECT * FROM nd_untag('{uri}', 'theirs')") == [(2,)]
    table.cleanup_old_versions(timedelta(0))
    assert [number for number, _ in table.versions()] == [1, 5]


def test_a_tag_never_moves_and_never_leaves_its_folder(uri):
    first = create(uri, [cast("a")])
    table = append(uri, [cast("b")])
    table.tag("a")
    table.tag("a")
    with pytest.raises(lance_nd.LanceNdError, match=r"version 2 .* has the tag 'a'"):
        first.tag("a")
    for name in "", "../x", "a b", "x" * 300, "a.lock":
        for call in table.tag, table.untag, table.checkout:
            with pytest.raises(lance_nd.LanceNdError, match="cannot be a tag"):
                call(name)
    with pytest.raises(lance_nd.LanceNdError, match="ASCII"):
        table.tag("révision")
    with pytest.raises(lance_nd.LanceNdError, match="has no tag 'b'; it has 'a'"):
        table.checkout("b")
    table.cleanup_old_versions(timedelta(0))
    with pytest.raises(lance_nd.LanceNdError, match="a clean-up has removed it"):
        first.tag("late")
    assert table.tags() == {"a": 2}


def test_a_tag_that_races_a_clean_up_holds_or_fails(uri):
    table = put(uri, a=0)
    with ThreadPoolExecutor() as pool:
        for number in range(30):
            old, table = table, put(uri, a=number + 1)
            cleaning = pool.submit(table.cleanup_old_versions, timedelta(0))
            for _ in range(number % 10):
                table.tags()
            try:
                old.tag("t")
            except lance_nd.LanceNdError as error:
                assert "a clean-up" in str(error) and table.tags() == {}
                cleaning.result()
            else:
                cleaning.result()
                assert table.checkout("t").verify()["datasets"] == 1
                table.untag("t")


def test_changes_need_no_version_between_the_two(uri):
    put(uri, a=0, b=0, c=0, d=0).tag("2")
    table = put(uri, b=0, e=0)
    table.delete("__global_attrs__.name = 'c'")
    table.set_attrs(None, {"seen": 1}, "_key = 'd'")
    table.widen("temp", pa.float64())
    table.compact(rewrite=True)
    table.cleanup_old_versions(timedelta(0))
    assert changes(uri, "2") == {"b": "replaced", "c": "deleted", "d": "replaced", "e": "added"}
    assert changes(uri, table.version, 1)["e"] == "deleted"
    table.restore("2")
    assert changes(uri, 1) == {}
    append(uri, [cast("keyless", dtype="float32")])
    with pytest.raises(lance_nd.LanceNdError, match="without a key"):
        changes(uri, 1)


def test_a_compaction_by_another_program_is_no_change(uri):
    put(uri, a=0, b=0)
    put(uri, c=0).set_attrs(None, {"seen": 1}, "_key = 'a'")
    put(uri, b=5).widen("temp", pa.float64())
    lance.dataset(uri).optimize.compact_files()
    assert changes(uri, 3) == {"b": "replaced"}
    lance_nd.open(uri).compact(rewrite=True)
    assert changes(uri, 2) == {"a": "replaced", "b": "replaced"}
    assert changes(uri, 4) == {}


def test_sources_are_the_files_as_they_were(tmp_path, uri):
    file = tmp_path / "a.nc"
    cast("a", dtype="float32").to_netcdf(file)
    state = file.stat()
    lance_nd.ingest(file, uri, chunks={"level": 1}, key=lambda path: "a")
    file.unlink()
    put(uri, b=0)
    epoch = datetime.fromtimestamp(0, timezone.utc)
    modified = epoch + timedelta(microseconds=state.st_mtime_ns // 1000)
    expected = [("a", str(file), state.st_size, modified), ("b", None, None, None)]
    assert rows(f"SELECT _key, path, size, modified FROM nd_sources('{uri}')") == expected
