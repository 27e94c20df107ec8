"""Opening one file with xarray, and finding what xarray leaves out of it."""

import contextlib
import os
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import NetCDF4DataStore

from .._lance_nd import NETCDF_SUFFIXES

ENGINES = {"zarr": "zarr", "classic": "netcdf4", "hdf5": "netcdf4", None: None}
EAGER_BYTES = 4 << 20
UNSUPPORTED = r"WARNING: (variable '(.*)' has )?unsupported"

# Neither the NetCDF library nor Python's warning filters are safe in threads, which a Dask
# worker has.
_ONE_AT_A_TIME = threading.RLock()


@contextlib.contextmanager
def opened(path: str, options: Mapping[str, Any]) -> Iterator[tuple[xr.Dataset, list[str]]]:
    """The lazily loaded dataset, and the groups and variables of the file that it lacks."""
    format = _format(path)
    defaults: dict[str, Any] = {"engine": ENGINES[format]}
    if format == "zarr":
        # Consolidated metadata may be missing, which gives a warning, or out of date.
        defaults["consolidated"] = False
    with _ONE_AT_A_TIME, warnings.catch_warnings():
        warnings.filterwarnings("ignore", UNSUPPORTED)
        warnings.simplefilter("ignore", xr.SerializationWarning)
        is_small = format == "classic" and os.path.getsize(path) <= EAGER_BYTES
        with (
            _open_eagerly(path)
            if is_small and not options
            else xr.open_dataset(path, **{**defaults, **options})
        ) as dataset:
            group = options.get("group") or "/"
            if format == "zarr":
                left_out = _zarr_groups(path, group)
            elif format == "hdf5":
                left_out = _netcdf4_extras(path, group, dataset)
            else:
                left_out = []
            yield dataset, left_out


class _EagerStore(NetCDF4DataStore):
    def open_store_variable(self, name: str, var: Any) -> xr.Variable:
        variable: xr.Variable = super().open_store_variable(name, var)
        var.set_auto_maskandscale(False)
        var.set_auto_chartostring(False)
        variable.data = np.asarray(var[...])
        return variable


@contextlib.contextmanager
def _open_eagerly(path: str) -> Iterator[xr.Dataset]:
    """As `xr.open_dataset`, whose lazy reads cost a small file more than its values do."""
    import netCDF4

    with netCDF4.Dataset(path) as file:
        store = _EagerStore(file)  # type: ignore[no-untyped-call]
        dataset = xr.open_dataset(store, engine="store")
        dataset.encoding["source"] = path
        yield dataset


def _format(path: str) -> str | None:
    """A key of `ENGINES`. xarray may have a backend for an unknown format, such as GRIB."""
    if os.path.isdir(path):
        return "zarr"
    with open(path, "rb") as file:
        magic = file.read(4)
    if magic.startswith(b"CDF"):
        return "classic"
    # HDF5 allows a block of other data before its magic number.
    return "hdf5" if magic == b"\x89HDF" or path.lower().endswith(NETCDF_SUFFIXES) else None


def _zarr_groups(path: str, group: str) -> list[str]:
    import zarr

    inside = group.strip("/")
    prefix = f"/{inside}/" if inside else "/"
    names = zarr.open_group(path, mode="r", path=inside).group_keys()
    return [f"group {prefix}{name}" for name in sorted(names)]


def _netcdf4_extras(path: str, group: str, dataset: xr.Dataset) -> list[str]:
    import netCDF4

    # netCDF4 tells of the variables that it cannot read only by warnings.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with netCDF4.Dataset(path) as root:
            node: Any = root[group] if group.strip("/") else root
            groups = [f"group {child.path}" for child in node.groups.values()]
    matches = (re.match(UNSUPPORTED, str(warning.message)) for warning in caught)
    names = dict.fromkeys(match[2] for match in matches if match and match[2])
    return groups + [f"variable {name}" for name in names if name not in dataset.variables]
