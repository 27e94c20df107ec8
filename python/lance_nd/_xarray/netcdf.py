"""Writing a dataset as NetCDF, where `to_netcdf` refuses or alters what xarray itself read."""

from __future__ import annotations

import json
import os
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends import NetCDF4DataStore


def write_netcdf(dataset: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a NetCDF-4 file that opens as `dataset`, which is not changed."""
    dataset = dataset.compute()
    _mend_attributes(dataset.attrs)
    for name, variable in dataset.variables.items():
        _mend_attributes(variable.attrs)
        _mend_time_units(variable)
        _mend_fill_values(variable)
        if variable.dtype == object and name not in dataset.xindexes:
            _mend_characters(variable)
    unlimited = set(dataset.encoding.get("unlimited_dims", ())).intersection(dataset.dims)
    with _Store.open(os.fspath(path), mode="w") as store:  # type: ignore[no-untyped-call]
        store.cell_dims = _cell_dims(dataset)
        dataset.dump_to_store(store, unlimited_dims=unlimited)


def _cell_dims(dataset: xr.Dataset) -> set[Hashable]:
    """The dimensions along which a reader does not join characters into strings."""
    dims = set(dataset.variables)
    for variable in dataset.variables.values():
        may_be_flags = variable.dtype.kind in "SO" and "char_dim_name" not in variable.encoding
        dims.update(variable.dims[:-1] if may_be_flags else variable.dims)
    return dims


class _Store(NetCDF4DataStore):
    """Writes one character per cell, such as a quality flag, in the shape that it was read in.

    xarray adds a last dimension of size 1, which programs made for the source do not expect.
    """

    cell_dims: set[Hashable]

    def encode_variable(self, *args: Any, **kwargs: Any) -> Any:
        variable = args[0]
        encoded = super().encode_variable(*args, **kwargs)  # type: ignore[no-untyped-call]
        is_flags = (
            encoded.shape == (*variable.shape, 1)
            and "char_dim_name" not in variable.encoding
            and self.cell_dims.issuperset(variable.dims[-1:])
        )
        return encoded[..., 0] if is_flags else encoded


def _mend_attributes(attrs: dict[Any, Any]) -> None:
    """Zarr has kinds of attributes that NetCDF lacks."""
    for key, value in attrs.items():
        if isinstance(value, bool | np.bool_):
            attrs[key] = np.int8(value)
        elif value is None or isinstance(value, dict):
            attrs[key] = json.dumps(value, default=str)


def _mend_time_units(variable: xr.Variable) -> None:
    """xarray reads times in months and years but cannot write them, so it gets to pick a unit."""
    if str(variable.encoding.get("units")).lower().startswith(("month", "common_year")):
        del variable.encoding["units"]
        variable.encoding["dtype"] = np.dtype("float64")


def _mend_fill_values(variable: xr.Variable) -> None:
    encoding = variable.encoding
    fill, missing = encoding.get("_FillValue"), encoding.get("missing_value")
    if fill is not None and missing is not None:
        # xarray masks both on reading, but will not encode with two that differ.
        variable.attrs["missing_value"] = encoding.pop("missing_value")
    elif missing is not None and np.size(missing) > 1:
        variable.attrs["missing_value"] = encoding.pop("missing_value")
        encoding["_FillValue"] = np.ravel(missing)[0]
    elif fill is None and "dtype" in encoding and "_FillValue" not in variable.attrs:
        # The source had none, and xarray would give every float variable one.
        encoding["_FillValue"] = None


def _mend_characters(variable: xr.Variable) -> None:
    """Give character data its width back. Without a value to look at, xarray takes it for float."""
    encoding = variable.encoding
    fill = encoding.get("_FillValue")
    if not isinstance(fill, bytes) or "_Encoding" in encoding:
        return
    objects = variable.values
    characters = np.where(pd.isna(objects), np.array(fill, dtype=object), objects).astype("S")
    if "char_dim_name" in encoding and encoding.get("original_shape"):
        width = max(encoding["original_shape"][-1], characters.itemsize)
        characters = characters.astype(f"S{width}")
    variable.values = characters
