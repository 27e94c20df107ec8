"""The rules of `create`, `append` and `Writer`."""

import gc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import append, cast, create, data_files, names, noise, read
from lance_nd import LanceNdError, SchemaMismatchError
from nd_arrow_array import NdRecordBatch, encode_batches


def arrow(*datasets):
    return encode_batches([NdRecordBatch.from_xarray(dataset) for dataset in datasets])


def test_all_kinds_of_input_go_into_one_version(uri):
    a, b, c, d, e, f, g, h = datasets = [
        cast(name, levels=n + 1) for n, name in enumerate("abcdefgh")
    ]
    writer = lance_nd.create(uri)
    assert writer.write(a) is None
    writer.write([b, NdRecordBatch.from_xarray(c)])
    writer.write(NdRecordBatch.from_xarray(d))
    writer.write(arrow(e))
    writer.write(pa.Table.from_batches([arrow(f), arrow(g)]))
    writer.write((h,))
    assert writer.table is None
    with pytest.raises(lance_nd.TableNotFoundError):
        lance_nd.open(uri)

    table = writer.finish()
    assert writer.table is table
    assert (table.uri, table.version, table.count_rows()) == (uri, 1, 8)
    assert table.variables() == ["temp", "level"]
    for found, expected in zip(read(table), datasets, strict=True):
        xr.testing.assert_identical(found, expected)


def test_objects_with_only_one_arrow_method_are_accepted(uri):
    class OnlyArray:
        __arrow_c_array__ = arrow(cast("a")).__arrow_c_array__

    class OnlyStream:
        __arrow_c_stream__ = arrow(cast("b")).__arrow_c_stream__

    create(uri, OnlyArray())
    assert names(append(uri, OnlyStream())) == ["a", "b"]


def test_sliced_arrow_input_gives_the_rows_of_the_slice(uri):
    datasets = [cast(str(n), levels=n + 1, offset=n) for n in range(9)]
    for n, dataset in enumerate(datasets):
        dataset.temp.attrs["n"] = n
    whole = arrow(*datasets)
    with lance_nd.create(uri) as writer:
        writer.write(whole.slice(1, 2))
        writer.write(pa.table(whole).slice(6, 2))
        writer.write(whole.to_struct_array().slice(3, 1))
        writer.write(whole.slice(4, 0))
    for found, n in zip(read(writer.table), [1, 2, 6, 7, 3], strict=True):
        xr.testing.assert_identical(found, datasets[n])


@pytest.mark.parametrize(
    "data",
    [cast("a").temp, iter([cast("a")]), "a.nc", b"", None, {}, [arrow(cast("a"))], [cast("a"), 1]],
    ids=lambda data: type(data).__name__,
)
def test_other_input_is_a_type_error(uri, data):
    with lance_nd.create(uri) as writer:
        with pytest.raises(TypeError, match="xarray.Dataset"):
            writer.write(data)
        writer.write(cast("b"))
    assert names(writer.table) == ["b"]


def test_arrow_input_must_hold_well_formed_nd_columns(uri):
    table = create(uri, cast("a"))
    good = arrow(cast("b"))
    temp = good.column("temp")
    parts = {field.name: temp.field(field.name) for field in temp.type}
    parts["dim_sizes"] = pa.array([[7]], parts["dim_sizes"].type)
    wrong_size = pa.StructArray.from_arrays(list(parts.values()), fields=list(temp.type))
    with lance_nd.append(uri) as writer:
        with pytest.raises(lance_nd.InvalidTableError, match="plain"):
            writer.write(pa.table({"plain": [1]}))
        with pytest.raises(LanceNdError, match="temp"):
            writer.write(good.set_column(0, good.schema.field("temp"), wrong_size))
        with pytest.raises(TypeError, match="record batches"):
            writer.write(pa.array([1]))
    assert writer.table.version == table.version


def test_a_stream_that_fails_midway_writes_nothing(uri):
    def batches():
        yield arrow(cast("lost"))
        raise OSError("the source broke")

    with lance_nd.create(uri) as writer:
        writer.write(cast("a"))
        with pytest.raises(LanceNdError, match="the source broke"):
            writer.write(pa.RecordBatchReader.from_batches(arrow(cast("x")).schema, batches()))
    assert names(writer.table) == ["a"]


def test_a_path_is_a_uri(tmp_path):
    path = tmp_path / "with space & é %41" / "t.lance"
    create(path, cast("a"))
    assert names(append(path, cast("b"))) == ["a", "b"]
    assert lance_nd.Table.open(path).uri == str(path)
    assert path.is_dir()


def test_a_relative_uri_keeps_its_meaning_when_the_directory_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = lance_nd.create("t.lance")
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    writer.write(cast("a"))
    assert writer.finish().uri == "t.lance"
    assert names(lance_nd.open(tmp_path / "t.lance")) == ["a"]


def test_create_refuses_an_existing_table_at_the_start_and_at_the_end(uri):
    late = lance_nd.create(uri)
    late.write(cast("late"))
    create(uri, cast("first"))
    with pytest.raises(lance_nd.TableExistsError, match="a table exists"):
        lance_nd.create(uri)
    with pytest.raises(lance_nd.TableExistsError):
        late.finish()
    assert names(lance_nd.open(uri)) == ["first"]


def test_overwrite_replaces_the_table_when_it_finishes(uri):
    create(uri, cast("old"), mode="overwrite", stats=True)
    with lance_nd.create(uri, "overwrite") as writer:
        writer.write(noise("new", 8))
        assert names(lance_nd.open(uri)) == ["old"]
    table = lance_nd.open(uri)
    assert (names(table), table.variables(), table.has_stats) == (["new"], ["noise"], False)


@pytest.mark.parametrize("entry", [lance_nd.open, lance_nd.append])
def test_missing_and_foreign_tables_are_refused(uri, entry):
    with pytest.raises(lance_nd.TableNotFoundError, match="table.lance"):
        entry(uri)
    lance.write_dataset(pa.table({"plain": [1]}), uri)
    with pytest.raises(lance_nd.InvalidTableError, match="table.lance"):
        entry(uri)


def test_the_error_classes_share_one_base():
    assert LanceNdError.__bases__ == (Exception,)
    for name in [
        "TableNotFound",
        "TableExists",
        "InvalidTable",
        "SchemaMismatch",
        "CommitConflict",
    ]:
        assert getattr(lance_nd, f"{name}Error").__bases__ == (LanceNdError,)


@pytest.mark.parametrize("option", [{"mode": "append"}, {"mode": "w"}, {"casting": "unsafe"}])
def test_unknown_modes_are_value_errors(uri, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        lance_nd.create(uri, **option)


@pytest.mark.parametrize("name", ["target_fragment_bytes", "write_parallelism"])
def test_limits_must_be_positive_integers(uri, name):
    for value in (0, -1):
        with pytest.raises((LanceNdError, ValueError), match=name):
            lance_nd.create(uri, **{name: value})
    with pytest.raises(TypeError, match=name):
        lance_nd.create(uri, **{name: "4"})


def test_abort_commits_nothing_and_removes_its_files(uri):
    create(uri, cast("a"))
    before = data_files(uri)
    writer = lance_nd.append(uri, target_fragment_bytes=10_000)
    for name in "bcdefg":
        writer.write(noise(name, 20_000))
    assert writer.abort() is None
    assert writer.table is None
    assert (lance_nd.open(uri).version, data_files(uri)) == (1, before)


def test_a_forgotten_writer_commits_nothing(uri):
    create(uri, cast("a"))
    lance_nd.append(uri).write(cast("b"))
    gc.collect()
    assert names(lance_nd.open(uri)) == ["a"]


def test_a_block_that_raises_aborts(uri):
    create(uri, cast("a"))
    with pytest.raises(ZeroDivisionError), lance_nd.append(uri) as writer:
        writer.write(cast("b"))
        raise ZeroDivisionError
    assert writer.table is None
    assert names(lance_nd.open(uri)) == ["a"]


@pytest.mark.parametrize(("close", "version"), [("finish", 2), ("abort", 1)])
def test_a_closed_writer_refuses_every_call_and_its_block_ends_quietly(uri, close, version):
    create(uri, cast("a"))
    with lance_nd.append(uri) as writer:
        writer.write(cast("b"))
        getattr(writer, close)()
    for call in (
        lambda: writer.write(cast("c")),
        lambda: writer.write([]),
        writer.finish,
        writer.abort,
    ):
        with pytest.raises(LanceNdError):
            call()
    assert lance_nd.open(uri).version == version


def test_finish_without_datasets(uri):
    writer = lance_nd.create(uri)
    with pytest.raises(LanceNdError) as caught:
        writer.finish()
    assert caught.type is LanceNdError
    with pytest.raises(LanceNdError):
        writer.write(cast("a"))

    create(uri, cast("a"))
    with pytest.raises(LanceNdError):
        lance_nd.create(uri, mode="overwrite").finish()
    table = append(uri, [])
    assert (table.version, names(table)) == (1, ["a"])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (cast("bad", dtype="float32"), "temp"),
        (cast("bad", depth="deep"), "depth"),
        (cast("bad").assign(temp=cast("bad").temp.assign_attrs(units=1)), "units"),
        (cast("bad").rename(temp="__global_attrs__"), "__global_attrs__"),
        (cast("bad").rename(temp="__stats__x"), "__stats__x"),
    ],
)
def test_a_refused_write_stores_none_of_its_datasets_and_the_writer_goes_on(uri, bad, cause):
    with lance_nd.create(uri) as writer:
        writer.write(cast("a", depth=1))
        with pytest.raises(SchemaMismatchError, match=cause):
            writer.write([noise("innocent", 80), bad])
        writer.write(cast("b"))
    assert names(writer.table) == ["a", "b"]
    assert writer.table.variables() == ["temp", "level"]


def test_a_refused_write_is_undone_even_after_it_filled_fragments(uri):
    with lance_nd.create(uri, target_fragment_bytes=1 << 20) as writer:
        writer.write(cast("a"))
        large = [noise(name, 5 << 20) for name in "bcde"]
        with pytest.raises(SchemaMismatchError):
            writer.write([*large, cast("bad", dtype="int8")])
    assert names(writer.table) == ["a"]
    assert sum(data_files(uri).values()) < 1 << 20


def test_a_failed_file_write_fails_the_writer(uri):
    create(uri, cast("a"))
    data, away = Path(uri, "data"), Path(uri, "away")
    writer = lance_nd.append(uri, target_fragment_bytes=1000, write_parallelism=1)
    data.rename(away)
    data.touch()
    with pytest.raises(LanceNdError):
        for name in "bcdefghi":
            writer.write(noise(name, 100_000))
    data.unlink()
    away.rename(data)
    with pytest.raises(LanceNdError):
        writer.finish()
    assert names(lance_nd.open(uri)) == ["a"]


def test_datasets_may_differ_and_the_schema_grows_in_one_version(uri):
    first = cast("a")
    second = noise("b", 16).assign_attrs(ship="Pelagia")
    third = cast("c").assign(temp=cast("c").temp.assign_attrs(valid_max=np.float32(40)))
    create(uri, first)
    table = append(uri, [second, third])
    assert (table.version, table.variables()) == (2, ["temp", "level", "noise"])
    for found, expected in zip(read(table), [first, second, third], strict=True):
        xr.testing.assert_identical(found, expected)


def test_of_two_writers_that_add_variables_the_later_one_fails(uri):
    create(uri, cast("a"))
    slow = lance_nd.append(uri)
    slow.write(cast("slow").rename(temp="oxygen"))
    plain = lance_nd.append(uri)
    plain.write(cast("plain"))
    append(uri, noise("fast", 16))
    with pytest.raises(lance_nd.CommitConflictError):
        slow.finish()
    assert names(plain.finish()) == ["a", "fast", "plain"]


def test_empty_attributes_and_encodings_are_not_stored(uri):
    dataset = cast("a", none=[], nothing=np.array([]), blank="")
    dataset.temp.encoding["zlib"] = True
    [found] = read(create(uri, dataset))
    assert found.attrs == {"name": "a", "blank": ""}
    assert found.temp.encoding == {}
    assert "none" in dataset.attrs


def test_dask_arrays_are_computed(uri):
    [found] = read(create(uri, cast("a").chunk(level=3)))
    xr.testing.assert_identical(found, cast("a"))


def test_changing_an_array_after_write_does_not_change_the_table(uri):
    dataset = cast("a")
    with lance_nd.create(uri) as writer:
        writer.write(dataset)
        dataset.temp.values[:] = -1
    xr.testing.assert_identical(read(writer.table)[0], cast("a"))


@pytest.mark.parametrize("parallelism", [1, None])
def test_fragments_are_near_the_target_size_and_in_order(uri, parallelism):
    expected = [str(n) for n in range(60)]
    target = 200_000
    with lance_nd.create(
        uri, target_fragment_bytes=target, write_parallelism=parallelism
    ) as writer:
        for name in expected:
            writer.write(noise(name, 20_000))
    assert names(writer.table) == expected
    assert 4 <= writer.table.num_fragments <= 9
    assert max(data_files(uri).values()) < 2 * target


def test_small_writes_share_a_fragment_by_default(uri):
    with lance_nd.create(uri) as writer:
        for name in "abcdefgh":
            writer.write(noise(name, 1 << 20))
    assert writer.table.num_fragments == 1


def test_threads_may_share_a_writer(uri):
    expected = [str(n) for n in range(40)]
    with lance_nd.create(uri) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: writer.write(cast(name)), expected))
    assert sorted(names(writer.table)) == sorted(expected)


def test_replace_swaps_datasets_in_one_version(uri):
    create(uri, [cast("a", run=1), cast("b", run=2), cast("c", run=1)])
    with lance_nd.append(uri, replace="__global_attrs__.run = 1") as writer:
        writer.write([cast("d", run=1), noise("e", 8)])
        assert names(lance_nd.open(uri)) == ["a", "b", "c"]
    assert (writer.table.version, names(writer.table)) == (2, ["b", "d", "e"])


def test_an_aborted_replace_removes_nothing(uri):
    create(uri, cast("a"))
    writer = lance_nd.append(uri, replace="true")
    writer.write(cast("b"))
    writer.abort()
    assert names(lance_nd.open(uri)) == ["a"]


@pytest.mark.parametrize("condition", ["", "nothing = 1", "true garbage", "\"name\" != 'a'"])
def test_a_bad_replace_condition_is_refused_at_once(uri, condition):
    create(uri, cast("a"))
    with pytest.raises(LanceNdError):
        lance_nd.append(uri, replace=condition)


def test_a_replace_without_datasets_removes_nothing(uri):
    create(uri, cast("a"))
    with lance_nd.append(uri, replace="true") as writer, pytest.raises(LanceNdError):
        writer.write(cast("b", dtype="int8"))
    assert (writer.table.version, names(writer.table)) == (1, ["a"])


@pytest.mark.parametrize("target", [1 << 20, None])
def test_a_long_refused_write_leaves_no_types_behind(uri, target):
    exact = cast("a", dtype="int64", offset=2**53 + 1)
    text = cast("bad").assign(temp=("level", list("abcd")))
    options = {"casting": "promote", "target_fragment_bytes": target}
    with lance_nd.create(uri, "overwrite", **options) as writer:
        writer.write(exact)
        with pytest.raises(lance_nd.SchemaMismatchError):
            writer.write([cast("b", levels=5000, run=1)] * 256 + [text])
        writer.write(cast("c", dtype="int64", run="first"))
    first, second = (row.to_xarray() for row in writer.table.scan())
    assert first.temp.values.tolist() == exact.temp.values.tolist()
    assert (second.run, second.temp.dtype) == ("first", "int64")


@pytest.mark.parametrize("as_arrow", [False, True])
def test_memory_under_arrow_input_may_be_reused(uri, as_arrow):
    values = np.zeros(1000)
    with lance_nd.create(uri) as writer:
        for number in range(3):
            values[:] = number
            row = lance_nd.NdRecordBatch({"v": lance_nd.NdArray(pa.array(values), {"x": 1000})})
            writer.write(row.to_arrow() if as_arrow else row)
    assert [row["v"].to_numpy().max() for row in writer.table.scan()] == [0, 1, 2]


def test_an_attribute_in_a_full_dictionary(uri):
    ship = pa.DictionaryArray.from_arrays(pa.array([127], "int8"), list(map(str, range(128))))
    batch, attrs = arrow(cast("a")), pa.StructArray.from_arrays([ship], ["ship"])
    field = batch.schema.field("__global_attrs__").with_type(attrs.type)
    table = create(uri, batch.set_column(batch.num_columns - 1, field, attrs))
    assert next(table.scan()).attrs == {"ship": "127"}


@pytest.mark.parametrize("casting", ["no", "lossless"])
@pytest.mark.parametrize("megabytes", [2, 260])
def test_a_large_array_may_be_changed_once_it_is_written(uri, casting, megabytes):
    """The larger one is a fragment of its own, which is written without a copy."""
    values = np.full(megabytes << 17, 1.5)
    with lance_nd.create(uri, casting=casting, target_fragment_bytes=64 << 20) as writer:
        writer.write(xr.Dataset({"v": ("x", values)}))
        values[:] = 0
    query = f"SELECT min(v), count(v) FROM nd_points('{uri}', 'v')"
    assert list(lance_nd.sql(query).to_pandas().iloc[0]) == [1.5, values.size]
