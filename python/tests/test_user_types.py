"""Compound types and enums, on both paths."""

import random

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import assert_same
from effort import effort
from raw_files import add, assert_same_raw, cells, exported, ingest_both_ways

pytestmark = pytest.mark.filterwarnings("ignore")
NUMBERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.nc"


def test_a_compound_variable_has_a_column_for_each_field(file, uri):
    inner = np.dtype([("u", "f4"), ("v", "f4")], align=True)
    outer = np.dtype([("id", "i2"), ("wind", inner), ("bins", "i4", (3,))], align=True)
    with netCDF4.Dataset(file, "w") as root:
        root.createCompoundType(inner, "wind_t")
        kind = root.createCompoundType(outer, "obs_t")
        add(root, "obs.id", "i4", [0, 0])
        values = np.array([(1, (2, 3), [4, 5, 6]), (7, (8, 9), [1, 2, 3])], outer)
        root.createVariable("obs", kind, "n2")[:] = values
    assert lance_nd.ingest(file, uri).notes[str(file)][0].endswith("for each field: obs")
    uri = ingest_both_ways(file)
    assert (cells(uri, "obs.id"), cells(uri, "obs.id_")) == ([0, 0], [1, 7])
    assert (cells(uri, "obs.wind.v"), cells(uri, "obs.bins")) == ([3, 9], [4, 5, 6, 1, 2, 3])
    assert_same(lance_nd.open(uri).get(file), xr.load_dataset(file))
    assert_same_raw(exported(uri, file), file)


@pytest.mark.parametrize("attrs", [{"units": "days since 2000-01-01"}, {"scale_factor": 2.0}])
def test_no_attribute_is_applied_to_fields(file, attrs):
    with netCDF4.Dataset(file, "w") as root:
        root.createDimension("x", 1)
        kind = root.createCompoundType(np.dtype([("start", "f8"), ("end", "f8")]), "span_t")
        variable = root.createVariable("v", kind, "x")
        variable[:] = np.array([(1, 2)], kind.dtype)
        variable.setncatts(attrs)
    uri = ingest_both_ways(file)
    assert cells(uri, "v.end") == [2]
    assert_same_raw(exported(uri, file), file)


def test_unwritten_cells_of_an_enum_are_null(file):
    with netCDF4.Dataset(file, "w") as root:
        root.createDimension("x", 3)
        root.createVariable("v", root.createEnumType("i2", "sky_t", {"fog": 1}), "x")[:2] = [1, 1]
        expected = root["v"][:].tolist()
    uri = ingest_both_ways(file)
    assert cells(uri) == expected == [1, 1, None]
    assert_same_raw(exported(uri, file), file)


def compound_type(chance, group, depth=0):
    def field(name):
        is_nested = depth < 2 and chance.random() < 0.25
        if is_nested:
            return name, compound_type(chance, group, depth + 1).dtype
        return name, chance.choice([*NUMBERS, "S1"]), chance.choice([(), (), (3,), (2, 2)])

    fields = [field(f"f{depth}{n}") for n in range(chance.randint(1, 4))]
    return group.createCompoundType(np.dtype(fields, align=True), f"t{chance.getrandbits(32)}")


def fill(values, generator):
    for name in values.dtype.names:
        if values[name].dtype.names:
            fill(values[name], generator)
        else:
            values[name] = generator.integers(0, 10, values[name].shape)


@pytest.mark.parametrize("seed", range(effort(12, 600)))
def test_any_types_come_back(file, seed):
    chance, generator = random.Random(seed), np.random.default_rng(seed)
    with netCDF4.Dataset(file, "w") as root:
        root.createDimension("x", 3)
        root.createDimension("t", None)
        add(root, "t", "i4", [0, 1], ["t"])
        group = root.createGroup("g") if chance.random() < 0.3 else root
        for number in range(chance.randint(1, 6)):
            dims = chance.choice([(), ("x",), ("t", "x")])
            shape, zlib = [len(root.dimensions[dim]) for dim in dims], chance.random() < 0.5
            if chance.random() < 0.5:
                kind = compound_type(chance, group)
                fill(values := np.zeros(shape, kind.dtype), generator)
                variable = group.createVariable(f"v{number}", kind, dims, zlib=zlib)
            else:
                base = chance.choice(NUMBERS[:8])
                labels = {f"b{number}": 5, "a": np.iinfo(base).min, "z": 127}
                kind = root.createEnumType(base, f"e{number}", labels)
                values = generator.choice(np.array(list(labels.values()), base), shape)
                missing = chance.choice([None, 127])
                variable = group.createVariable(
                    f"v{number}", kind, dims, zlib=zlib, fill_value=missing
                )
            variable.set_auto_chartostring(False)
            variable[...] = values
    uri = ingest_both_ways(file, **chance.choice([{}, {"chunks": {"x": 2}}]))
    with xr.open_datatree(file) as expected:
        xr.testing.assert_identical(lance_nd.open(uri).get_tree(file), expected)
    assert_same_raw(exported(uri, file), file)


def test_fields_that_are_packed_or_big_endian(file):
    dtype = np.dtype([("a", "i1"), ("b", ">f8"), ("c", ">i2", (2,))])
    with h5py.File(file, "w", track_order=True) as root:
        root["own_t"] = dtype
        root.create_dataset("x", data=np.arange(2.0)).make_scale("x")
        values = np.array([(1, 2.5, [3, 4]), (5, 6.5, [7, -8])], dtype)
        root.create_dataset("v", data=values, dtype=root["own_t"]).dims[0].attach_scale(root["x"])
    query = f"SELECT failed FROM nd_ingest('{file}.lance', '{file}')"
    assert lance_nd.sql(query).to_arrow()[0].to_pylist() == [[]]
    found = [cells(f"{file}.lance", f"v.{name}") for name in "abc"]
    assert found == [values[name].ravel().tolist() for name in "abc"]
