"""The casting modes and `Table.widen`, against NumPy's rules."""

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import append, cast, create, data_files, names, noise, read
from lance_nd import LanceNdError, SchemaMismatchError

NUMBERS = [np.dtype(code) for code in "?BHIQbhiqefd"]


@pytest.mark.parametrize("casting", ["no", "safe", "same_kind", "promote"])
def test_every_pair_of_number_types_follows_numpy(uri, casting):
    """One variable per pair, so that one table holds all the cases."""
    pairs = {f"{old}_{new}": (old, new) for old in NUMBERS for new in NUMBERS}
    values = np.array([0, 1, 100])
    stored = xr.Dataset({name: ("n", values.astype(old)) for name, (old, _) in pairs.items()})
    incoming = xr.Dataset({name: ("n", values.astype(new)) for name, (_, new) in pairs.items()})
    create(uri, stored)
    accepted = [
        name
        for name, (old, new) in pairs.items()
        if casting == "promote" or np.can_cast(new, old, casting)
    ]
    with lance_nd.append(uri, casting=casting) as writer:
        for name in pairs.keys() - accepted:
            with pytest.raises(SchemaMismatchError, match=f"(?s){name}.*casting"):
                writer.write(incoming[[name]])
        writer.write(incoming[accepted])

    first, second = read(writer.table)
    for name in accepted:
        old, new = pairs[name]
        expected = np.result_type(old, new) if casting == "promote" else old
        for found, source in [(first, stored), (second, incoming)]:
            np.testing.assert_array_equal(
                found[name].values, source[name].values.astype(expected), name, strict=True
            )


def test_the_default_casts_nothing(uri):
    create(uri, cast("a"))
    with pytest.raises(SchemaMismatchError, match="casting"):
        append(uri, cast("b", dtype="float32"))


def test_the_first_dataset_of_a_new_table_sets_the_type(uri):
    table = create(
        uri, [cast("a"), cast("b", dtype="float32"), cast("c", dtype="int16")], casting="safe"
    )
    assert [dataset.temp.dtype for dataset in read(table)] == [np.float64] * 3


def test_an_integer_that_does_not_fit_is_an_error(uri):
    create(uri, cast("a", dtype="int8"))
    with lance_nd.append(uri, casting="same_kind") as writer:
        with pytest.raises(LanceNdError, match="temp") as caught:
            writer.write(cast("b", dtype="int64", offset=126))
        assert caught.type is LanceNdError
        writer.write(cast("c", dtype="int64", offset=124))
    assert read(writer.table)[1].temp.values.tolist() == [124, 125, 126, 127]


def with_attribute(value):
    dataset = cast("a", limit=value)
    dataset.temp.attrs["limit"] = value
    return dataset


@pytest.mark.parametrize(
    ("casting", "old", "new", "accepted"),
    [
        ("no", 1.0, np.float32(2), False),
        ("safe", 1.0, np.float32(2), True),
        ("safe", np.array([1.0]), np.array([2, 3], "int16"), True),
        ("safe", np.float32(1), 2.0, False),
        ("same_kind", np.float32(1), 2.0, True),
        ("promote", 1.0, np.int8(2), True),
        ("promote", np.float32(1), 2.0, False),
        ("same_kind", 1.0, "2", False),
        ("same_kind", 1.0, np.array([2.0]), False),
    ],
)
def test_attributes_are_cast_but_never_widened(uri, casting, old, new, accepted):
    create(uri, with_attribute(old))
    if not accepted:
        with pytest.raises(SchemaMismatchError, match="limit"):
            append(uri, with_attribute(new), casting=casting)
        return
    found = read(append(uri, with_attribute(new), casting=casting))[1]
    for value in (found.attrs["limit"], found.temp.attrs["limit"]):
        expected = np.asarray(new).astype(np.asarray(old).dtype)
        np.testing.assert_array_equal(np.asarray(value), expected, strict=True)


@pytest.mark.parametrize("casting", ["safe", "same_kind", "promote"])
@pytest.mark.parametrize(("old", "new"), [("M8[ns]", "M8[s]"), ("int64", "U2"), ("U2", "int64")])
def test_time_units_and_text_are_never_cast(uri, casting, old, new):
    create(uri, cast("a", dtype=old))
    with pytest.raises(SchemaMismatchError, match="temp"):
        append(uri, cast("b", dtype=new), casting=casting)


def test_promote_commits_what_came_before_the_widening(uri):
    writer = lance_nd.create(uri, casting="promote")
    writer.write(cast("a", dtype="int32"))
    writer.write(cast("b", dtype="float32"))
    assert names(lance_nd.open(uri)) == ["a"]
    writer.abort()
    assert names(lance_nd.open(uri)) == ["a"]


@pytest.mark.parametrize("replacing", [True, False])
def test_promote_makes_one_version_when_it_replaces_or_overwrites(uri, replacing):
    create(uri, cast("old", dtype="int32"))
    if replacing:
        writer = lance_nd.append(uri, casting="promote", replace="true")
    else:
        writer = lance_nd.create(uri, "overwrite", casting="promote")
    with writer:
        writer.write(cast("a", dtype="int32"))
        writer.write(cast("b", dtype="float32", offset=0.5))
        assert lance_nd.open(uri).version == 1
    assert writer.table.version == 2
    for found, expected in zip(read(writer.table), [cast("a"), cast("b", offset=0.5)], strict=True):
        xr.testing.assert_identical(found, expected)
        assert found.temp.dtype == np.float64


def test_widen_rewrites_only_the_variable_and_its_stats(uri):
    big = cast("a", dtype="int32").merge(noise("a", 500_000))
    create(uri, [big, cast("gone", dtype="int32")], stats=True).delete("noise IS NULL")
    append(uri, noise("b", 8))
    table = append(uri, cast("c", dtype="int32", offset=10))
    before, version = data_files(uri), table.version

    assert table.widen("temp", pa.float64()) is None
    assert table.version == version + 1
    assert sum(size for name, size in data_files(uri).items() if name not in before) < 50_000
    assert table.variables() == ["temp", "level", "noise"]
    a, b, c = read(table)
    xr.testing.assert_identical(a, big)
    assert (a.temp.dtype, c.temp.dtype, "temp" in b) == (np.float64, np.float64, False)
    assert names(append(uri, cast("d", offset=0.5)), prune="temp.values > 3.25") == ["c", "d"]


def test_widen_to_the_same_type_commits_nothing(uri):
    table = create(uri, cast("a"))
    table.widen("temp", pa.float64())
    assert lance_nd.open(uri).version == 1


def test_an_emptied_table_can_be_widened(uri):
    table = create(uri, cast("a", dtype="int8"))
    table.delete("true")
    table.widen("temp", pa.float32())
    assert names(append(uri, cast("b", dtype="float32"))) == ["b"]


@pytest.mark.parametrize(
    ("variable", "to", "cause"),
    [
        ("temp", pa.float32(), "could change"),
        ("temp", pa.utf8(), "temp"),
        ("salt", pa.float64(), "salt"),
    ],
)
def test_widen_refuses_what_is_not_a_safe_cast(uri, variable, to, cause):
    table = create(uri, cast("a"))
    with pytest.raises(LanceNdError, match=cause) as caught:
        table.widen(variable, to)
    assert caught.type is LanceNdError
    with pytest.raises(TypeError, match="Arrow type"):
        table.widen("temp", "float64")
    assert lance_nd.open(uri).version == 1
