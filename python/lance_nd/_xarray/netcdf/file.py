"""Writing raw groups with the NetCDF library."""

from __future__ import annotations

import json
import os
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from .classic import in_classic_model
from .group import RawGroup, raw_group
from .variable import Raw

_GENERAL = "NETCDF4"
_COMPRESSIONS = ("zlib", "zstd", "bzip2", "szip", "blosc", "compression")


def write_netcdf(dataset: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a NetCDF-4 file that opens as `dataset`, which is not changed."""
    write_groups({"": dataset}, path, None)


def write_groups(
    datasets: Mapping[str, xr.Dataset],
    path: str | os.PathLike[str],
    layout: Mapping[str, Any] | None,
    format: str | None = None,
) -> None:
    """Write the dataset of each group, parents first, as the file with this `layout` had it."""
    known = {} if layout is None else layout["groups"]
    groups = {name: raw_group(dataset, known.get(name)) for name, dataset in datasets.items()}
    if format not in (None, _GENERAL):
        if len(groups) > 1:
            raise ValueError("that format has no groups")
        has_all_integers = format == "NETCDF3_64BIT_DATA"
        return _write({"": in_classic_model(groups[""], has_all_integers)}, path, format)
    if format is None and layout is not None and layout["format"] != _GENERAL:
        try:
            return _write(groups, path, layout["format"])
        except (RuntimeError, OSError, TypeError, ValueError, AttributeError):
            # `preprocess` or an edit has made something of it that the old format lacks.
            os.remove(path)
    return _write(groups, path, _GENERAL)


class _File(netCDF4.Dataset):
    """Stays in define mode until it is told otherwise.

    netCDF4 leaves it after each definition. In a classic file that moves all values so far, and
    in the classic model it rules out a `_FillValue` after another attribute.
    """

    def _enddef(self) -> None:
        pass

    def end_definitions(self) -> None:
        netCDF4.Dataset._enddef(self)  # type: ignore[attr-defined]


def _write(groups: Mapping[str, RawGroup], path: str | os.PathLike[str], format: Any) -> None:
    with _File(path, "w", format=format, keepweakref=True) as file:
        scopes: dict[str, ChainMap[str, int]] = {}
        defined = []
        for name, group in groups.items():
            node = file.createGroup(name) if name else file
            scopes[name] = scopes[name.rpartition("/")[0]].new_child() if name else ChainMap()
            defined += _define(node, group, scopes[name])
        file.end_definitions()
        for variable, values in defined:
            variable.set_auto_maskandscale(False)
            variable.set_auto_chartostring(False)
            if values.size and values.ndim:
                # An assignment refuses the fill of an enum, and mistakes a hidden dimension.
                variable._put(values, [0] * values.ndim, list(values.shape), [1] * values.ndim)
            elif values.size:
                variable[...] = values


def _define(node: Any, group: RawGroup, sizes: ChainMap[str, int]) -> list[tuple[Any, Any]]:
    """Returns each variable with its values. `sizes` has the dimensions that the group can see."""

    def declare(dim: str, size: int) -> Any:
        if dim.startswith("/"):
            path, _, dim = dim.rpartition("/")
            owner = node
            while owner.parent is not None and owner.path != path:
                owner = owner.parent
            if dim in owner.dimensions and len(owner.dimensions[dim]) == size:
                return owner.dimensions[dim]
        while sizes.maps[0].get(dim, size) != size:
            dim += "_"
        if dim not in sizes.maps[0]:
            node.createDimension(dim, None if dim in group.unlimited else size)
            sizes[dim] = size
        return dim

    for dim, size in group.dims.items():
        declare(dim, size)
    defined = []
    for name, raw in group.variables.items():
        if "/" in name:
            raise ValueError(f"the name of variable {name!r} has a slash")
        axes = zip(raw.dims, raw.values.shape, strict=True)
        dims = [dim if sizes.get(dim) == size else declare(dim, size) for dim, size in axes]
        datatype = _datatype(node, raw, group.types.get(name, f"{name}_type"))
        attrs, storage = dict(raw.attrs), _storage(node, raw, group.unlimited)
        if isinstance(datatype, netCDF4.EnumType):
            storage["fill_value"] = attrs.pop("_FillValue", None)
        variable = node.createVariable(name, datatype, dims, **storage)
        if "_FillValue" in attrs and raw.values.dtype.kind in "iuf":
            # The library takes no other type.
            with np.errstate(all="ignore"):
                attrs["_FillValue"] = np.asarray(attrs["_FillValue"]).astype(raw.values.dtype)
        _set_attributes(node, variable, attrs)
        defined.append((variable, raw.values))
    _set_attributes(node, node, group.attrs)
    return defined


def _datatype(node: Any, raw: Raw, name: str) -> Any:
    dtype, stored = raw.values.dtype, raw.encoding.get("dtype")
    if dtype.names:
        return _compound(node, dtype, name)
    enum = getattr(stored, "metadata", None) or {}
    if "enum" in enum and "enum_name" in enum:
        name = enum["enum_name"]
        return node.enumtypes.get(name) or node.createEnumType(dtype, name, enum["enum"])
    return (
        str if dtype.kind == "O" else dtype.newbyteorder(">" if _is_big_endian(node, raw) else "=")
    )


def _compound(node: Any, dtype: np.dtype[Any], name: str) -> Any:
    for field in dtype.names or ():
        if dtype[field].base.names:
            _compound(node, dtype[field].base, f"{name}_{field}")
    known = (own for own in node.cmptypes.values() if own.dtype == dtype)
    return next(known, None) or node.createCompoundType(dtype, name)


def _is_big_endian(node: Any, raw: Raw) -> bool:
    order = getattr(raw.encoding.get("dtype"), "byteorder", None)
    return order == ">" and node.data_model.startswith(_GENERAL)


def _storage(node: Any, raw: Raw, unlimited: set[str]) -> dict[str, Any]:
    """Every reader has deflate, so it stands for any compression."""
    encoding, shape = raw.encoding, raw.values.shape
    if raw.values.dtype.kind == "O" or not node.data_model.startswith(_GENERAL):
        return {}
    chunks = encoding.get("chunksizes") or ()
    limits = [
        np.inf if dim in unlimited or not size else size
        for dim, size in zip(raw.dims, shape, strict=True)
    ]
    return {
        "zlib": any(map(encoding.get, _COMPRESSIONS)),
        "complevel": min(max(encoding.get("complevel") or 4, 1), 9),
        "shuffle": bool(encoding.get("shuffle", True)),
        "fletcher32": bool(encoding.get("fletcher32")),
        "chunksizes": list(map(min, chunks, limits))
        if chunks and len(chunks) == len(shape)
        else None,
        "endian": "big" if _is_big_endian(node, raw) else "native",
    }


def _set_attributes(node: Any, owner: Any, attrs: Mapping[str, Any]) -> None:
    for name, value in attrs.items():
        # Zarr has kinds of attributes that NetCDF lacks.
        if isinstance(value, bool | np.bool_):
            value = np.int8(value)
        elif value is None or isinstance(value, dict):
            value = json.dumps(value, default=str)
        array = np.asarray(value)
        if array.dtype.names:
            _compound(node, array.dtype, f"{name}_type")
        is_narrow = node.data_model not in (_GENERAL, "NETCDF3_64BIT_DATA")
        if is_narrow and array.dtype == "i8" and (array != array.astype("i4")).any():
            raise ValueError(f"the attribute {name!r} needs 64 bits")
        if array.dtype.kind == "U" and (
            array.ndim or (name == "_FillValue" and getattr(owner, "dtype", None) is str)
        ):
            owner.setncattr_string(name, value if not array.ndim else array.tolist())
        else:
            # A str that is not ASCII would become a string, where most files have characters.
            owner.setncatts({name: value.encode() if isinstance(value, str) else value})
