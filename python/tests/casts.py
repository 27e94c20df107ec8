"""Small datasets, shaped like the casts of a CTD probe, and ways to look at tables of them."""

from pathlib import Path

import numpy as np
import xarray as xr

import lance_nd


def cast(name, levels=4, dtype="float64", offset=0, **attrs):
    return xr.Dataset(
        {"temp": ("level", (np.arange(levels) + offset).astype(dtype), {"units": "degC"})},
        coords={"level": np.arange(levels) * 5.0},
        attrs={"name": name, **attrs},
    )


def noise(name, size):
    """A dataset of `size` bytes that do not compress."""
    values = np.random.default_rng(list(name.encode())).integers(0, 2**63, size // 8)
    return xr.Dataset({"noise": ("n", values)}, attrs={"name": name})


def create(uri, datasets, **options):
    with lance_nd.create(uri, **options) as writer:
        writer.write(datasets)
    return writer.table


def append(uri, datasets, **options):
    with lance_nd.append(uri, **options) as writer:
        writer.write(datasets)
    return writer.table


def read(table, **options):
    return [row.to_xarray() for row in table.scan(**options)]


def names(table, **options):
    return [row.attrs["name"] for row in table.scan(project=[], **options)]


def data_files(uri):
    """The size of each data file, by name."""
    return {file.name: file.stat().st_size for file in Path(uri).glob("data/*")}


def assert_same(found, expected):
    """Identical, and with the same types, which `assert_identical` does not compare."""
    xr.testing.assert_identical(found, expected)

    def types(attrs):
        return {key: (type(value), np.asarray(value).dtype) for key, value in attrs.items()}

    assert types(found.attrs) == types(expected.attrs)
    for name, variable in expected.variables.items():
        assert found[name].dtype == variable.dtype, name
        assert types(found[name].attrs) == types(variable.attrs), name


def save(dataset, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.to_netcdf(path, **options)
    return path
