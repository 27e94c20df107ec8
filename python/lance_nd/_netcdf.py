"""Writing a dataset as NetCDF, where `to_netcdf` refuses or alters what xarray itself read."""

from __future__ import annotations

import os

import numpy as np
import pandas as pd
import xarray as xr


def write_netcdf(dataset: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a NetCDF-4 file that opens as `dataset`, which is not changed."""
    dataset = dataset.copy()
    for name, variable in dataset.variables.items():
        _mend_fill_values(variable)
        if variable.dtype == object and name not in dataset.xindexes:
            _mend_characters(variable)
    dataset.to_netcdf(path, engine="netcdf4")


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
