"""`NdArray`, `NdColumn` and `NdRecordBatch`, against NumPy, pyarrow and the nd-arrow layout."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lance_nd
from identical import assert_same_value
from nd_arrow_array import NdArray, NdColumn, NdFormatError, NdRecordBatch, encode_batches

NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
TIMES = [f"{kind}8[{unit}]" for kind in "Mm" for unit in ("s", "ms", "us", "ns")]


def vector(*values, dim="x", **attrs):
    return NdArray.from_numpy(np.array(values), [dim], attrs)


def test_both_modules_export_the_same_classes():
    assert (lance_nd.NdArray, lance_nd.NdRecordBatch) == (NdArray, NdRecordBatch)
    assert issubclass(NdFormatError, ValueError)


@pytest.mark.parametrize("dtype", NUMBERS + TIMES + ["U2"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (2, 3, 4)])
def test_values_keep_their_type_and_order(dtype, shape):
    values = (np.arange(np.prod(shape, dtype=int)) + 10).astype(dtype).reshape(shape)
    array = NdArray.from_numpy(values, "abc"[: len(shape)].replace("", " ").split())
    expected = pa.array(values.ravel())
    assert array.values.equals(expected)
    assert (array.dtype, array.shape, array.ndim) == (str(expected.type), shape, len(shape))
    back = array.to_numpy()
    assert back.flags.writeable
    assert_same_value(
        back, values.astype("U1") if dtype == "U2" and not values.size else values, ""
    )


@pytest.mark.parametrize("dtype", [">f4", ">i8", ">U2", ">M8[s]", "f8"])
def test_memory_layout_does_not_matter(dtype):
    values = np.arange(24).reshape(4, 6).astype(dtype)
    for view in values, np.asfortranarray(values), values.T, values[::-1, 1::2]:
        np.testing.assert_array_equal(NdArray.from_numpy(view, ["y", "x"]).to_numpy(), view)


@pytest.mark.parametrize("size", [3, 100_000])
def test_values_are_copied_both_ways(size):
    values = np.ones(size)
    array = NdArray.from_numpy(values, ["x"])
    values[:] = 2
    array.to_numpy()[:] = 3
    assert array.to_numpy().sum() == size


def test_nan_is_a_value_but_nat_and_masks_are_null():
    assert vector(1.0, np.nan).values.null_count == 0
    times = NdArray.from_numpy(np.array(["2020", "NaT"], "M8[s]"), ["x"])
    assert times.values.is_null().to_pylist() == [False, True]
    masked = NdArray.from_numpy(np.ma.array([1, 2, 3], "i2", mask=[0, 1, 0]), ["x"])
    assert masked.values.to_pylist() == [1, None, 3]
    assert masked.to_numpy().tolist() == [1, None, 3]
    assert masked.to_numpy().dtype == "i2"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([1, None], pa.int8()), np.array([1, np.nan])),
        (pa.array([True, None]), np.array([1, np.nan])),
        (pa.array([1, None], pa.float32()), np.array([1, np.nan], "f4")),
        (pa.array([1, None], pa.duration("s")), np.array([1, "NaT"], "m8[s]")),
        (pa.array(["a", None]), np.array(["a", np.nan], object)),
        (pa.array(["x", "é", "abc"], pa.large_string())[1:], np.array(["é", "abc"])),
        (pa.array([False, True, False])[1:], np.array([True, False])),
        (pa.chunked_array([[1], [2]]), np.array([1, 2])),
    ],
)
def test_arrow_values_in_xarray(values, expected):
    assert_same_value(NdArray(values, {"x": 2}).to_xarray().values, expected, "")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            np.array([b"ab ", np.nan, "é".encode(), None, "c"], object),
            ["ab ", None, "é", None, "c"],
        ),
        (np.array([b"ab", b"", b"a\0b"]), ["ab", "", "a\0b"]),
        (np.array(["😀", "Ā", ""]), ["😀", "Ā", ""]),
        (np.array([np.nan, np.nan], object), [None, None]),
        (np.array(["a", pd.NA], object), ["a", None]),
        (np.ma.array(["a", "b"], object, mask=[1, 0]), [None, "b"]),
        (np.array(b"0-d", object), ["0-d"]),
        (np.array([], object), []),
    ],
)
def test_text_in_every_form(values, expected):
    array = NdArray.from_numpy(values, ["x"][: values.ndim])
    assert (array.dtype, array.values.to_pylist()) == ("string", expected)


@pytest.mark.parametrize(
    "values",
    [
        np.zeros(1, complex),
        np.zeros(1, "M8[D]"),
        np.zeros(1, [("a", "i4")]),
        np.array([1.5], object),
        np.array(["a", 1], object),
    ],
)
def test_values_without_an_arrow_form(values):
    with pytest.raises(TypeError):
        NdArray.from_numpy(values, ["x"])


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("s", "UTC"), pa.binary()])
def test_values_without_a_numpy_form(kind):
    array = NdArray(pa.nulls(1, kind), {})
    assert array.dtype == str(kind)
    with pytest.raises(TypeError, match="no dtype"):
        array.to_numpy()


@pytest.mark.parametrize(
    ("dims", "error", "message"),
    [
        ({"x": 3}, ValueError, "does not match"),
        ({}, ValueError, "does not match"),
        ([("x", 2), ("x", 2)], ValueError, "twice"),
        ({"": 4}, ValueError, "empty name"),
        ({"x": -4}, ValueError, "size of dimension 'x'"),
        ({1: 4}, TypeError, "must be str"),
        (["x"], TypeError, "pairs"),
    ],
)
def test_bad_dimensions(dims, error, message):
    with pytest.raises(error, match=message):
        NdArray(pa.array([1, 2, 3, 4]), dims)


@pytest.mark.parametrize(
    ("value", "kind", "back"),
    [
        (np.True_, pa.bool_(), True),
        (np.int64(3), pa.int64(), 3),
        (np.float64("nan"), pa.float64(), float("nan")),
        (np.str_("a"), pa.string(), "a"),
        (b"\xc3\xa9", pa.string(), "é"),
        (np.int16(3), pa.int16(), np.int16(3)),
        (np.float32(0.1), pa.float32(), np.float32(0.1)),
        (np.datetime64(5, "ms"), pa.timestamp("ms"), np.datetime64(5, "ms")),
        (np.array([1], "u1"), pa.list_(pa.uint8()), np.array([1], "u1")),
        (np.array([b"a", b"bc"]), pa.list_(pa.string()), np.array(["a", "bc"])),
        (["a", "bc"], pa.list_(pa.string()), np.array(["a", "bc"])),
        ((1, 2.5), pa.list_(pa.float64()), np.array([1, 2.5])),
        ([True], pa.list_(pa.bool_()), np.array([True])),
        (pa.scalar(7, pa.uint16()), pa.uint16(), np.uint16(7)),
        (pa.scalar(datetime.date(2020, 1, 2)), pa.date32(), datetime.date(2020, 1, 2)),
    ],
)
def test_attribute_types(value, kind, back):
    array = vector(1, key=value)
    assert pa.array(array).type["attrs"].type["key"].type == kind
    assert_same_value(array.attrs, {"key": back}, "")


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (None, TypeError),
        ({"a": 1}, TypeError),
        (pd.Timestamp("2020"), TypeError),
        ([1, "a"], TypeError),
        (np.array(["a"], object), TypeError),
        (2**63, TypeError),
        (np.datetime64("NaT", "s"), ValueError),
        (np.zeros((1, 1)), ValueError),
        (np.array(1), ValueError),
        (pa.scalar(None, pa.int8()), ValueError),
        (b"\xff", UnicodeDecodeError),
    ],
)
def test_a_bad_attribute_is_named(value, error):
    with pytest.raises(error, match="'culprit'"):
        vector(1, culprit=value)


def test_editing_an_array():
    array = vector(1, 2, 3, 4, a=1, b=2)
    array.attrs["a"] = 9
    assert array == vector(1, 2, 3, 4, b=2, a=1)
    array.set_attr("c", "x")
    array.del_attr("a")
    assert array.attrs == {"b": 2, "c": "x"}
    with pytest.raises(KeyError):
        array.del_attr("a")
    assert array.with_attrs({}) == vector(1, 2, 3, 4) != array
    square = array.reshape({"y": 2, "x": 2})
    assert (square.dims, square.sizes, square.attrs) == (("y", "x"), {"y": 2, "x": 2}, array.attrs)
    assert pickle.loads(pickle.dumps(square)) == square
    array.attrs = {"d": 1.5}
    assert array.to_xarray("v").attrs == {"d": 1.5}


def test_the_layout_of_a_batch():
    rows = [
        NdRecordBatch({"v": vector(1.0, 2.0, units="m"), "w": vector(1, 2)}, {"title": "a"}),
        NdRecordBatch({"v": vector(3.0, dim="y", scale=2), "w": vector(3)}),
    ]
    batch = encode_batches(rows)
    batch.validate(full=True)

    def required(name, kind):
        return pa.field(name, kind, nullable=False)

    assert batch.schema.names == ["v", "w", "__global_attrs__"]
    assert batch.schema.field("v").type == pa.struct(
        [
            required("values", pa.list_(pa.float64())),
            required("dim_names", pa.list_(required("item", pa.string()))),
            required("dim_sizes", pa.list_(required("item", pa.uint32()))),
            required("attrs", pa.struct([("units", pa.string()), ("scale", pa.int64())])),
        ]
    )
    assert batch.schema.field("w").type.num_fields == 3
    assert [field.nullable for field in batch.schema] == [True, True, False]
    for name, extension in ("v", b"array"), ("__global_attrs__", b"global_attributes"):
        assert batch.schema.field(name).metadata == {
            b"ARROW:extension:name": b"nd_arrow." + extension,
            b"ARROW:extension:metadata": b'{"version":1}',
        }
    assert batch["v"][1].as_py() == {
        "values": [3.0],
        "dim_names": ["y"],
        "dim_sizes": [1],
        "attrs": {"units": None, "scale": 2},
    }
    for source in batch, pa.Table.from_batches([batch.slice(0, 1), batch.slice(1)]):
        decoded = NdRecordBatch.from_arrow(source)
        assert [(row["v"], row.attrs) for row in decoded] == [(r["v"], r.attrs) for r in rows]
    assert pa.table(rows[0]).to_batches() == [rows[0].to_arrow()]
    assert pa.schema(rows[0]) == rows[0].to_arrow().schema


def test_batches_must_agree_to_be_encoded():
    a, b = vector(1), vector(1.0)
    for columns in {"w": a, "v": a}, {"v": a}, {"v": b, "w": a}:
        with pytest.raises(NdFormatError):
            encode_batches([NdRecordBatch({"v": a, "w": a}), NdRecordBatch(columns)])
    with pytest.raises(NdFormatError):
        encode_batches([])
    with pytest.raises(NdFormatError, match="reserved"):
        NdRecordBatch({"__global_attrs__": a}).to_arrow()


def test_the_grid():
    row = NdRecordBatch({"a": vector(1), "b": vector(1, 2, 3), "c": vector(1, 2, dim="y")})
    assert list(row.target.items()) == [("y", 2), ("x", 3)]
    assert (row.keys(), len(row)) == (["a", "b", "c"], 3)
    with pytest.raises(KeyError):
        row["d"]
    with pytest.raises(ValueError, match="dimension 'x'"):
        NdRecordBatch({"a": vector(1, 2), "b": vector(1, 2, 3)})
    with pytest.raises(ValueError, match="not in the target"):
        NdRecordBatch({"a": vector(1, 2)}, target={"y": 2})


def test_a_batch_pickles():
    row = NdRecordBatch({"a": vector("p", k=[1, 2])}, {"z": 1, "y": "t"}, {"x": 5, "y": 2})
    back = pickle.loads(pickle.dumps(row))
    assert (back["a"], back.target) == (row["a"], {"x": 5, "y": 2})
    assert list(back.attrs.items()) == [("z", 1), ("y", "t")]
    assert len(pickle.loads(pickle.dumps(NdRecordBatch({})))) == 0


def test_a_column():
    arrays = [vector(1, 2, k="a"), None, vector(3)]
    column = NdColumn.from_arrays(arrays)
    assert (len(column), column.null_count, column[-1]) == (3, 1, arrays[2])
    assert list(column) == list(NdColumn.from_arrow(column)) == arrays
    assert list(NdColumn.from_arrow(column.to_arrow()[1:])) == arrays[1:]
    for index in 3, -4:
        with pytest.raises(IndexError):
            column[index]
    for items in [None], [], [vector(1), vector(1.0)]:
        with pytest.raises(NdFormatError):
            NdColumn.from_arrays(items)

    batch = pa.record_batch([column.to_arrow()], schema=pa.schema([pa.field(column)]))
    missing = NdRecordBatch.from_arrow(batch)[1]["nd"]
    assert (missing.shape, missing.values.to_pylist()) == ((), [None])


def test_field_metadata_passes_through_and_the_version_is_checked():
    batch = NdRecordBatch({"v": vector(1)}).to_arrow()

    def decode(metadata):
        field = batch.schema[0].with_metadata({**batch.schema[0].metadata, **metadata})
        return NdRecordBatch.from_arrow(pa.record_batch(batch.columns, schema=pa.schema([field])))

    assert decode({b"owner": b"me"})[0].to_arrow().schema[0].metadata[b"owner"] == b"me"
    assert decode({b"ARROW:extension:metadata": b"{}"})[0]["v"] == vector(1)
    with pytest.raises(NdFormatError, match="version"):
        decode({b"ARROW:extension:metadata": b'{"version":2}'})


def test_malformed_arrow_data():
    field = NdRecordBatch({"v": vector(1)}).to_arrow().schema[0]
    wrong = pa.array([{"values": [1], "dim_names": ["x"], "dim_sizes": [2]}], field.type)
    with pytest.raises(NdFormatError, match="column 'v'"):
        NdRecordBatch.from_arrow(pa.record_batch([wrong], schema=pa.schema([field])))
    with pytest.raises(NdFormatError, match="'plain'"):
        NdRecordBatch.from_arrow(pa.record_batch({"plain": [1]}))
    with pytest.raises(NdFormatError):
        NdColumn.from_arrow(pa.array([1]))
