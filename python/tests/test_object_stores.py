"""A table's whole life on S3, Azure and Google Cloud Storage servers."""

import pickle
from datetime import timedelta

import pyarrow as pa
import pytest
import xarray as xr
from click.testing import CliRunner

import lance_nd
from casts import append, assert_same, cast, create, names, noise, read, save
from lance_nd._cli import main


@pytest.fixture(params=["s3", "azure", "gcs"])
def remote(request):
    return request.getfixturevalue(request.param)


def test_life_cycle(remote):
    uri, storage = remote.uri, {"storage_options": remote.options}
    with pytest.raises(lance_nd.TableNotFoundError):
        lance_nd.open(uri, **storage)
    create(uri, [cast(name, dtype="int16") for name in "abc"], stats=True, **storage)
    with pytest.raises(lance_nd.TableExistsError):
        lance_nd.create(uri, **storage)
    append(uri, noise("d", 80), **storage)
    replace = "__global_attrs__.name = 'a'"
    append(uri, cast("e", dtype="int16", offset=50), replace=replace, **storage)
    abandoned = lance_nd.append(uri, target_fragment_bytes=1, **storage)
    abandoned.write([noise(name, 800) for name in "xyz"])
    abandoned.abort()

    table = lance_nd.open(uri, **storage)
    assert table.delete("__global_attrs__.name = 'b'") == 1
    table.widen("temp", pa.float64())
    assert table.compact()["fragments_added"] == 1
    assert names(table) == ["c", "d", "e"]
    assert_same(*read(table, prune="temp.values > 10"), cast("e", offset=50))
    query = f"SELECT max(temp) AS hottest FROM nd_points('{uri}', 'temp')"
    assert lance_nd.sql(query, **storage).to_arrow().to_pylist() == [{"hottest": 53.0}]

    assert names(table.checkout(1)) == ["a", "b", "c"]
    table.restore(2)
    earlier = len(table.versions()) - 1
    assert table.cleanup_old_versions(timedelta(0))["old_versions"] == earlier
    assert table.verify()["datasets"] == 4
    assert names(lance_nd.open(uri, **storage)) == ["a", "b", "c", "d"]
    assert names(create(uri, cast("f"), mode="overwrite", **storage)) == ["f"]


def test_edits_tags_and_the_lazy_view(remote, tmp_path):
    uri, storage = remote.uri, {"storage_options": remote.options}
    with lance_nd.create(uri, casting="lossless", **storage) as writer:
        writer.write(cast("a").assign(junk=1), key="a")
    table = writer.table
    table.tag("v.1")
    table.set_attrs("temp", {"seen": 1})
    table.drop_variables("junk")
    assert table.cleanup_old_versions(timedelta(0))["old_versions"] == 1
    assert table.tags() == {"v.1": 1}
    changes = lance_nd.sql(f"SELECT * FROM nd_changes('{uri}', 'v.1')", **storage)
    assert changes.to_arrow().to_pylist() == [{"_key": "a", "change": "replaced"}]
    expected = cast("a")
    expected["temp"].attrs["seen"] = 1
    for copy in table.copy(f"{uri}.copy"), table.copy(tmp_path / "here"):
        assert pickle.loads(pickle.dumps(copy.to_xarray())).identical(expected)
    assert "junk" in xr.open_dataset(uri, engine="lance_nd", tag="v.1", **storage)
    table.untag("v.1")
    assert table.tags() == {}


@pytest.mark.parametrize("remote", ["s3", "azure"], indirect=True)
def test_overlapping_writers_both_commit(remote):
    create(remote.uri, cast("a"), storage_options=remote.options)
    slow = lance_nd.append(remote.uri, storage_options=remote.options)
    slow.write(cast("slow"))
    append(remote.uri, cast("fast"), storage_options=remote.options)
    assert names(slow.finish()) == ["a", "fast", "slow"]


def test_ingest_and_the_commands(s3, tmp_path):
    file = save(cast("a"), tmp_path / "a.nc")
    assert lance_nd.ingest(file, s3.uri, workers=1, storage_options=s3.options).added == 1
    assert_same(lance_nd.open(s3.uri, s3.options).get(file), cast("a"))
    options = [f"--storage={name}={value}" for name, value in s3.options.items()]
    for command, said in [(["ingest", str(file)], "1 unchanged"), (["info"], "1 dataset")]:
        assert said in CliRunner().invoke(main, [*command, s3.uri, *options]).output


def test_credentials_stay_out_of_reprs_and_errors(s3):
    secret = s3.options["aws_secret_access_key"]
    with pytest.raises(lance_nd.LanceNdError) as no_bucket:
        create("s3://no-such-bucket/t.lance", cast("a"), storage_options=s3.options)
    with pytest.raises(TypeError) as wrong_type:
        lance_nd.open(s3.uri, {**s3.options, "aws_secret_access_key": secret.encode()})
    with lance_nd.create(s3.uri, storage_options=s3.options) as writer:
        writer.write(cast("a"))
    shown = [no_bucket.value, wrong_type.value, writer, writer.table, writer.table._repr_html_()]
    assert secret not in repr(shown)
    assert "no-such-bucket" in str(no_bucket.value)
