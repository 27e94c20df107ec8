"""What the NetCDF library tells of a file beyond what xarray passes on."""

from collections.abc import Iterator, Mapping
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from xarray.backends import NetCDF4DataStore

from .._convert import tagged_json
from .mending import PACKING


class Readable:
    """A group or a variable, without the attributes of a type that netCDF4 cannot read."""

    def __init__(self, node: Any) -> None:
        self._node, self.attrs, self.unread = node, {}, []
        for name in node.ncattrs():
            try:
                self.attrs[name] = node.getncattr(name)
            except (KeyError, AttributeError):
                self.unread.append(name)

    def ncattrs(self) -> list[str]:
        return list(self.attrs)

    def getncattr(self, name: str) -> Any:
        return self.attrs[name]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._node, name)


class Store(NetCDF4DataStore):
    """One group. After `load`, `readable` has each variable, and under "" the group."""

    #: Lazy reads cost a small file more than its values do.
    is_eager = False
    readable: dict[str, Readable]

    def of_group(self, path: str) -> "Store":
        """That of another group of the open file."""
        return Store(self._manager, path, "r")  # type: ignore[no-untyped-call]

    def load(self) -> Any:
        self.readable = {"": Readable(self.ds)}
        return super().load()  # type: ignore[no-untyped-call]

    def get_attrs(self) -> Any:
        return dict(self.readable[""].attrs)

    def open_store_variable(self, name: str, var: Any) -> xr.Variable:
        self.readable[name] = Readable(var)
        variable: xr.Variable = super().open_store_variable(name, self.readable[name])
        if (axes := _hidden_axes(var)) is not None:
            shape = tuple(size for _, size in axes)
            values = var._get([0] * var.ndim, list(shape), [1] * var.ndim).reshape(shape)
            encoding = variable.encoding | {"original_shape": shape}
            return xr.Variable([dim for dim, _ in axes], values, variable.attrs, encoding)
        if self.is_eager:
            var.set_auto_maskandscale(False)
            var.set_auto_chartostring(False)
            variable.data = np.asarray(var[...])
        return variable

    def ragged(self) -> list[str]:
        """The variables whose elements are arrays of any length."""
        variables = self.ds.variables.items()
        return [
            n
            for n, it in variables
            if isinstance(it.datatype, netCDF4.VLType) and it.dtype is not str
        ]

    def unread(self) -> Iterator[str]:
        """The attributes that are left out, each after the name of its variable."""
        for name, own in self.readable.items():
            yield from (f"{name}.{key}" if name else key for key in own.unread)

    def layout(self, dataset: xr.Dataset, names: Mapping[str, str]) -> dict[str, Any]:
        """As `docs/record.md` specifies it. `names` has the name in `dataset` of some variables."""
        dims = self.ds.dimensions.items()
        layout: dict[str, Any] = {
            "dims": [[name, len(dim), dim.isunlimited()] for name, dim in dims],
            "attrs": _taken(self.readable[""].attrs, dataset.attrs, {}),
            "variables": {},
        }
        ragged = self.ragged()
        for name, variable in self.ds.variables.items():
            decoded = dataset.variables.get(own := names.get(name, name))
            if decoded is not None and name not in ragged:
                layout["variables"][own] = _taken(
                    self.readable[name].attrs, decoded.attrs, decoded.encoding
                )
                if isinstance(variable.datatype, netCDF4.CompoundType):
                    layout.setdefault("types", {})[name] = variable.datatype.name
        return layout


def _hidden_axes(var: Any) -> list[tuple[str, int]] | None:
    """The names and sizes, if the variable has a dimension that a nearer one of its name hides.

    netCDF4 takes it for the nearer one. How far it can be read tells which it is, and that one is
    called by its path, as in `/group/name`.
    """
    scopes = [var.group()]
    while scopes[-1].parent is not None:
        scopes.append(scopes[-1].parent)
    if len(scopes) == 1:
        return None
    axes = []
    for axis, (name, size) in enumerate(zip(var.dimensions, var.shape, strict=True)):
        owners = {len(it.dimensions[name]): it for it in scopes[::-1] if name in it.dimensions}
        if len(owners) > 1 and var.size:
            readable = (own for own in owners if own and _has_cell(var, axis, own - 1))
            if (true := max(readable, default=size)) != size:
                name, size = f"{owners[true].path.rstrip('/')}/{name}", true
        axes.append((name, size))
    return axes if any(name.startswith("/") for name, _ in axes) else None


def _has_cell(var: Any, axis: int, index: int) -> bool:
    start = [index * (other == axis) for other in range(var.ndim)]
    try:
        var._get(start, [1] * var.ndim, [1] * var.ndim)
    except (IndexError, RuntimeError):
        return False
    return True


def _taken(
    stored: Mapping[str, Any], left: Mapping[Any, Any], encoding: Mapping[Any, Any]
) -> list[list[Any]]:
    taken = []
    for position, (name, value) in enumerate(stored.items()):
        is_encoded = name != "dtype" and name in encoding
        if name in PACKING:
            is_encoded &= type(encoding.get(name)) is type(value)
        if name not in left:
            taken.append([position, name] + ([] if is_encoded else [tagged_json.encode(value)]))
    return taken
