"""nd arrays as xarray objects, by the plain rules of the nd-arrow encoding."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import xarray as xr
from xarray.indexes import PandasIndex

from .._lance_nd import NdArray, NdRecordBatch
from .arrays import filled
from .errors import raise_about


def array_to_xarray(array: NdArray, name: Hashable | None) -> xr.DataArray:
    """`NdArray.to_xarray`."""
    variable = xr.Variable(array.dims, filled(array), fastpath=True)
    return xr.DataArray(variable, name=name, attrs=array.attrs)


def row_to_xarray(row: NdRecordBatch) -> xr.Dataset:
    """The dataset of a row that has no record of its original form."""
    row, listed, indexed = row._unmarked()
    variables = {}
    for name, array in row._arrays().items():
        try:
            variables[name] = xr.Variable(array.dims, filled(array), array.attrs, fastpath=True)
        except (TypeError, ValueError) as error:
            raise_about(f"variable {name!r}", error)
    return assemble(variables, listed, indexed, row.attrs, {})


def assemble(
    variables: dict[Any, xr.Variable],
    coords: Iterable[Hashable],
    indexed: Iterable[Hashable],
    attrs: dict[Any, Any],
    encoding: dict[Any, Any],
) -> xr.Dataset:
    """A dataset that owns `variables`, in their order, with an index on each of `indexed`.

    The public constructor aligns and merges its arguments. That takes longer than reading the
    row, and would move the coordinates to the end.
    """
    indexes: dict[Any, Any] = {}
    for name in indexed:
        own = {name: variables[name]}
        indexes[name] = PandasIndex.from_variables(own, options={})
        variables.update(indexes[name].create_variables(own))
    return xr.Dataset._construct_direct(
        variables, {*coords, *indexes}, attrs=attrs, indexes=indexes, encoding=encoding
    )
