"""`casting="lossless"`: what SQL sees, and what comes back."""

import datetime
import json
import pickle
import zlib

import lance
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import lance_nd
from identical import assert_restored, assert_same_value
from lance_nd import LanceNdError, NdArray, NdRecordBatch
from lance_nd._write.to_row import to_row


def write(uri, *datasets):
    with lance_nd.create(uri, casting="lossless", stats=True) as writer:
        writer.write(datasets)
    return writer.table


def round_trip(uri, *datasets):
    rows = list(write(uri, *datasets).scan())
    for row, dataset in zip(rows, datasets, strict=True):
        assert_restored(row.to_xarray(), dataset)
    return rows


def holding(values, **encoding):
    dims = list("xyz")[: values.ndim]
    return xr.Dataset({"v": xr.Variable(dims, values, encoding=encoding, fastpath=True)})


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        (np.array([b"3902131 ", b"1       "], object), ["3902131", "1"]),
        (np.array([b" a ", b"b", b"c\0 ", b"  "]), [" a", "b", "c", ""]),
        (np.array([b"1", np.nan, None, "s ", b"2 "], object), ["1", None, None, "s ", "2"]),
        (np.array([np.nan, np.nan], object), [None, None]),
        (np.array([b"caf\xe9 ", "café".encode()]), ["café", "café"]),
        (np.array([["é ", "a "]], "U9"), ["é", "a"]),
        (np.array(["a "], ">U2"), ["a"]),
        (np.array(b"0-d ", object), ["0-d"]),
        (np.empty((0, 3), object), []),
    ],
)
def test_text_is_stored_without_padding(uri, values, stored):
    (row,) = round_trip(uri, holding(values))
    assert row["v"].values.to_pylist() == stored


def test_decoded_characters_are_padded_but_strings_are_not(uri):
    values = np.array(["a "], object)
    rows = round_trip(uri, holding(values, char_dim_name="n"), holding(values))
    assert [row["v"].values.to_pylist() for row in rows] == [["a"], ["a "]]


def test_string_dtypes_of_numpy_and_pandas(uri):
    round_trip(
        uri,
        holding(np.array(["a ", "b"], np.dtypes.StringDType())),
        holding(np.array(["a", None], np.dtypes.StringDType(na_object=None))),
        xr.Dataset({"v": ("x", pd.array(["a", "b"], dtype="string"))}, {"x": pd.Index(["p", "q"])}),
    )


def test_every_time_unit_shares_one_column(uri):
    times = [
        np.array(
            ["2020-12-31T23:59:59.999999999", "NaT", "1677-09-21T00:12:43.145224193"], "M8[ns]"
        ),
        np.array("2020-01-01T00:00:00.000000001", "M8[ns]"),
        np.array(["9999-01-01", "NaT"], "M8[s]"),
        np.array(["1500-01-01T00:00:00.001"], "M8[ms]"),
    ]
    rows = round_trip(uri, *map(holding, times))
    assert {row["v"].dtype for row in rows} == {"timestamp[us]"}
    assert rows[0]["v"].to_numpy()[0] == np.datetime64("2020-12-31T23:59:59.999999")


def test_durations(uri):
    rows = round_trip(uri, holding(np.array([-1, 1500], "m8[ns]")), holding(np.array(7, "m8[s]")))
    assert rows[0]["v"].values == pa.array([-1, 1], pa.duration("us"))


def test_a_time_beyond_microseconds_is_refused(uri):
    with pytest.raises(ValueError, match="variable 'v'.*range"):
        write(uri, holding(np.array([2**60], "M8[s]")))


def test_numbers_come_back_after_the_table_widens(uri):
    values = [np.array([1, 0], dtype) for dtype in ("?", "u1", "i2", ">f4")]
    rows = round_trip(uri, *map(holding, values), holding(np.array([0.1, np.nan])))
    assert {row["v"].dtype for row in rows} == {"double"}


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(2**60, "i8"), (2**60 + 1, "f8"), (-(2**63), "i8"), (2**63 - 1, "f8"), (2**64 - 1, "f8")],
)
def test_values_that_a_widening_rounded_do_not_pass_for_the_original(uri, value, dtype):
    table = write(uri, holding(np.array([value])))
    table.widen("v", pa.float64())
    (row,) = table.scan()
    assert_same_value(row.to_xarray()["v"].values, np.array([value], dtype), "v")


ATTRIBUTES = [
    np.int8(-3),
    2**53 + 1,
    np.float32(0.1),
    np.float64("nan"),
    -0.0,
    float("inf"),
    True,
    np.array([1.5, 2], "f4"),
    "text ",
    "",
    np.str_("numpy"),
    b"\xff",
    np.bytes_(b""),
    "lone \udc80",
    [],
    np.zeros(0, "i2"),
    ["a", "b"],
    (1, "mixed", None),
    {"nested": {"list": [1, 2.5]}},
    None,
    2**70,
    1j,
    np.zeros((2, 2), "u1"),
    np.array(3),
    np.datetime64("2020-01-01T00:00:00.000000001"),
    np.datetime64("2020-01-01"),
    datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.timezone.utc),
    datetime.timedelta(1, 2, 3),
    pd.Timestamp("2020-01-01"),
    np.array([(1, 2.5)], [("a", "i4"), ("b", "f8")])[0],
]


@pytest.mark.parametrize("order", [1, -1])
def test_one_key_takes_every_type(uri, order):
    values = ATTRIBUTES[::order]
    table = write(uri, *(xr.Dataset({"v": ((), 1, {"k": v})}, attrs={"k": v}) for v in values))
    for row, value in zip(table.scan(), values, strict=True):
        back = row.to_xarray()
        assert_same_value(back.attrs, {"k": value}, repr(value))
        assert_same_value(back["v"].attrs, {"k": value}, repr(value))


def test_attributes_without_an_arrow_type_are_json(uri):
    attrs = {"dict": {"a": [1, None]}, "matrix": np.eye(2, dtype=int), "none": None}
    (row,) = round_trip(uri, xr.Dataset({"v": 1}, attrs=attrs))
    stored = {key: json.loads(text) for key, text in row.attrs.items()}
    assert stored == {"dict": {"a": [1, None]}, "matrix": [[1, 0], [0, 1]]}


def test_order_and_coordinates_are_each_datasets_own(uri):
    first = xr.Dataset({"a": ("x", [1], {"p": 1, "q": "s"})}, {"x": [5], "b": 2}, {"m": 1, "n": 2})
    second = xr.Dataset(coords={"a": ("y", [1], {"q": "t", "p": 2})}, attrs={"n": 1, "m": 2})
    second = second.assign(x=("y", [4]), b=((), 3, {"coordinates": "kept as it is"}))
    ambiguous = xr.Dataset({"a b": 1}, {"a": 2, "b": 3}, {"coordinates": 7})
    round_trip(uri, first, second, second.set_xindex("a"), first.drop_indexes("x"), ambiguous)


@pytest.mark.parametrize("project", [[], ["lat"], ["v"], ["time", "v"], ["v", "lat"]])
def test_any_projection_is_restored(uri, tmp_path, project):
    path = tmp_path / "source.nc"
    coords = {"time": np.array(["2020"], "M8[ns]"), "lat": ("time", np.array([1], "f4"))}
    source = xr.Dataset({"v": ("time", [b"a "])}, coords, {"n": np.int8(1)})
    source.to_netcdf(path, unlimited_dims=["time"])
    source = xr.load_dataset(path)
    (row,) = write(uri, source).scan(project=project)
    expected = source.drop_vars(set(source.variables) - set(project))
    xr.testing.assert_identical(row.to_xarray(), expected)
    row.to_xarray().to_netcdf(path)
    assert set(xr.load_dataset(path).variables) == set(project)


def test_a_scanned_row_keeps_its_record(uri, tmp_path):
    dataset = xr.Dataset({"v": ("x", [b"a "])}, {"c": ("y", [1])}, {"n": np.int8(1), "t": "old"})
    (row,) = write(uri, dataset).scan()
    round_tripped = pickle.loads(pickle.dumps(row))
    (copy,) = write(tmp_path / "copy.lance", round_tripped).scan()
    assert_restored(copy.to_xarray(), dataset)

    row.attrs = {**row.attrs, "t": 2.5, "new": "x"}
    assert_restored(row.to_xarray(), dataset.assign_attrs(t=2.5, new="x"))


def test_a_converted_row_is_stored_as_its_dataset(uri):
    dataset = holding(np.array(["2020-01-01T00:00:00.000000001"], "M8[ns]"))
    with_nulls = NdRecordBatch({"n": NdArray(pa.array([2**60 + 1, None]), {"x": 2})})
    first, second = write(uri, NdRecordBatch.from_xarray(dataset), with_nulls).scan()
    assert_restored(first.to_xarray(), dataset)
    assert second["n"] == with_nulls["n"]


def test_the_record_has_the_documented_format(uri):
    text = xr.Variable("x", np.array([b"a "], object), {"units": "1", "n": np.int16(1)})
    write(uri, xr.Dataset({"v": text}, {"x": [1.0]}))
    record = lance.dataset(uri).to_table(["__stats__restore"])[0][0].as_py()
    assert record[0] == 1
    assert json.loads(zlib.decompress(record[1:])) == {
        "variables": {
            "v": {
                "dtype": "|O",
                "text": ["b", "", 2],
                "attrs": {"units": [], "n": ["scalar", "<i2", "AQA="]},
            },
            "x": {"dtype": "<f8", "coord": True, "index": True},
        },
        "attrs": {},
        "encoding": {},
    }


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (b"\x02", "upgrade"),
        (b"\x01junk", "damaged"),
        (b"\x01" + zlib.compress(b'{"variables": {}}'), "does not match"),
    ],
)
def test_an_unreadable_record_is_an_error(record, message):
    with pytest.raises(LanceNdError, match=message):
        NdRecordBatch({})._with_record(record).to_xarray()


SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)
TEXT = st.text(" \0aé😀", max_size=4)
PADDED = TEXT | TEXT.map(str.encode) | st.binary(max_size=3) | st.sampled_from([None, np.nan])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    arrays.arrays(arrays.byte_string_dtypes(max_len=4), SHAPES)
    | arrays.arrays("U4", SHAPES, elements=TEXT.map(lambda text: text.rstrip("\0")))
    | arrays.arrays(object, SHAPES, elements=PADDED)
    | arrays.arrays(st.sampled_from(["M8[ns]", "m8[ns]", "M8[us]", "f2", ">f8", "u8"]), SHAPES)
)
def test_any_array_is_restored(values):
    back = to_row(holding(values), lossless=True).to_xarray()
    assert_same_value(back.variables["v"].data, values, "v")
