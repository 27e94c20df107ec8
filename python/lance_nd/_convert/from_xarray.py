"""xarray objects as nd arrays, by the plain rules of the nd-arrow encoding."""

from __future__ import annotations

import math

import xarray as xr

from .._lance_nd import NdArray, NdRecordBatch
from .errors import raise_about

_MOST_VALUES = 2**31 - 1


def contents(dataset: xr.Dataset) -> tuple[dict[str, xr.Variable], dict[str, None]]:
    """The variables with dask's work done, and the names of the coordinates, both in order."""
    if math.prod(size or 1 for size in dataset.sizes.values()) > _MOST_VALUES:
        for name, variable in dataset.variables.items():
            _check_size(f"variable {name!r}", variable.size)
    # `Variable.chunks` makes a protocol check that costs more than converting a small variable.
    if any(hasattr(variable._data, "dask") for variable in dataset.variables.values()):
        dataset = dataset.compute()
    variables = {}
    for name, variable in dataset.variables.items():
        if not isinstance(name, str):
            raise TypeError(f"variable names must be str, but got {name!r}")
        is_index = isinstance(variable, xr.IndexVariable)
        variables[name] = _with_true_dtype(variable) if is_index else variable
    return variables, dict.fromkeys(map(str, dataset.coords))


def _check_size(subject: str, size: int) -> None:
    """Refuse an array before it is computed or copied."""
    if size > _MOST_VALUES:
        raise ValueError(
            f"{subject} has {size} values, but one row holds at most {_MOST_VALUES}; "
            "write the dataset with chunks="
        )


def _with_true_dtype(variable: xr.Variable) -> xr.Variable:
    """xarray guesses the dtype of lazy times from the first and the last one.

    If another is out of range for `datetime64`, the index holds cftime dates, and `values` would
    wrap them around without an error.
    """
    if variable.dtype.kind != "M" or (index := variable.to_index()).dtype != object:
        return variable
    return xr.Variable(variable.dims, index.values, variable.attrs, variable.encoding, True)


def array_from_xarray(array: object) -> NdArray:
    """`NdArray.from_xarray`."""
    if not isinstance(array, (xr.DataArray, xr.Variable)):
        raise TypeError(f"expected an xarray.DataArray, but got {type(array).__name__}")
    _check_size("the array", array.size)
    return NdArray.from_numpy(array.values, array.dims, array.attrs)


def row_from_xarray(data: object, *, copy: bool = True) -> NdRecordBatch:
    """`NdRecordBatch.from_xarray`. Without `copy`, large arrays share their memory with `data`."""
    convert = NdArray.from_numpy if copy else NdArray._view_numpy
    if isinstance(data, xr.DataArray):
        data = _as_dataset(data)
    if not isinstance(data, xr.Dataset):
        raise TypeError(f"expected an xarray.Dataset or DataArray, but got {type(data).__name__}")
    variables, coords = contents(data)
    arrays = {}
    for name, variable in variables.items():
        try:
            arrays[name] = convert(variable.values, variable.dims, variable.attrs)
        except (TypeError, ValueError) as error:
            raise_about(f"variable {name!r}", error)
    return NdRecordBatch._plain(arrays, data.attrs, [name in coords for name in arrays])


def _as_dataset(array: xr.DataArray) -> xr.Dataset:
    name = "data" if array.name is None else array.name
    if name in array.coords and array.equals(array.coords[name]):
        return array.coords.to_dataset()
    return array.to_dataset(name=name)
