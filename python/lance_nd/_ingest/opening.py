"""Opening the groups of one file with xarray."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

import xarray as xr
from xarray.backends import AbstractDataStore
from xarray.coders import CFDatetimeCoder, CFTimedeltaCoder

from .._lance_nd import NETCDF_SUFFIXES
from .headers import Store
from .mending import Mender, rename_scalars, unveil

EAGER_BYTES = 4 << 20
# The options of `open_dataset` that do not depend on its backend.
DECODING = {
    *("decode_cf", "mask_and_scale", "decode_times", "decode_timedelta", "use_cftime"),
    *("concat_characters", "decode_coords", "drop_variables", "create_default_indexes"),
    *("chunks", "cache", "inline_array", "chunked_array_type", "from_array_kwargs"),
}


class Groups:
    """The lazily loaded groups of a file, parents first, by their path from the one to read.

    Attributes:
        dims: The size of each dimension that a group declares.
        layout: That of a NetCDF file.
        left_out: The groups and attributes that are not read.
        unfit: The variables that no row can hold, unless `preprocess` changes them.
    """

    def __init__(
        self, stack: contextlib.ExitStack, path: str, options: Mapping[str, Any], lossless: bool
    ) -> None:
        self.datasets: dict[str, xr.Dataset] = {}
        self.dims: dict[str, dict[Any, int]] = {}
        self.layout: dict[str, Any] | None = None
        self.left_out: list[str] = []
        self.unfit: list[str] = []
        self._stack, self._path, self._lossless = stack, path, lossless
        self._decoding = {key: value for key, value in options.items() if key in DECODING}
        self._backend = {key: options[key] for key in options.keys() - DECODING - {"group"}}
        self._root = str(options.get("group") or "").strip("/")
        format = _format(path)
        if format is None:
            # xarray may have a backend for it, as for GRIB.
            self.datasets[""] = stack.enter_context(xr.open_dataset(path, **options))
        elif format == "zarr":
            # Consolidated metadata may be missing, which gives a warning, or out of date.
            self._backend = {"engine": "zarr", "consolidated": False} | self._backend
            self._add_zarr("")
        else:
            self._backend = {"engine": "netcdf4"} | self._backend
            store = stack.enter_context(Store.open(path, group=self._root or None))  # type: ignore[no-untyped-call]
            store.is_eager = (
                format == "classic" and os.path.getsize(path) <= EAGER_BYTES and not options
            )
            self.layout = {"format": store.ds.data_model, "groups": {}}
            self._add_netcdf("", store, self.layout["groups"])

    def _children(self, group: str, names: list[str]) -> Iterator[str]:
        for name in names:
            if self._lossless:
                yield full_name(group, name)
            else:
                self.left_out.append(f"group /{full_name(self._root, name)}")

    def _add_zarr(self, group: str) -> None:
        import zarr

        dataset = self._decode(group, self._raw(group), [])[0]
        above = [
            own
            for path, own in self.dims.items()
            if f"/{group}".startswith(f"/{path}/") or not path
        ]
        self.dims[group] = {
            dim: size
            for dim, size in dataset.sizes.items()
            if all(own.get(dim) != size for own in above)
        }
        names = zarr.open_group(
            self._path, mode="r", path=full_name(self._root, group)
        ).group_keys()
        for child in self._children(group, sorted(names)):
            self._add_zarr(child)

    def _add_netcdf(self, group: str, store: Store, layouts: dict[str, Any]) -> None:
        variables, attrs = store.load()
        raw = _Raw(variables, attrs, store.get_encoding())  # type: ignore[no-untyped-call]
        if self._backend != {"engine": "netcdf4"}:
            raw = self._raw(group)
        dataset, originals = self._decode(group, raw, store.ragged())
        layouts[group] = store.layout(dataset, {old: new for new, old in originals.items()})
        self.dims[group] = {name: size for name, size, _ in layouts[group]["dims"]}
        self.left_out += [f"attribute {full_name(group, name)}" for name in store.unread()]
        for child in self._children(group, list(store.ds.groups)):
            self._add_netcdf(child, store.of_group(full_name(self._root, child)), layouts)

    def _raw(self, group: str) -> "_Raw":
        path = full_name(self._root, group)
        options: dict[str, Any] = self._backend | ({"group": path} if path else {})
        raw = self._stack.enter_context(
            xr.open_dataset(self._path, decode_cf=False, cache=False, **options)
        )
        variables = {name: own.to_base_variable() for name, own in raw.variables.items()}
        return _Raw(variables, raw.attrs, raw.encoding)

    def _decode(
        self, group: str, raw: "_Raw", ragged: list[str]
    ) -> tuple[xr.Dataset, dict[str, str]]:
        """Enters the dataset of a group. Also gives the old names of its renamed variables."""
        given = self._decoding.get("drop_variables")
        names = {given} if isinstance(given, str) else set(() if given is None else given)
        dropped = [
            name for name in raw.variables if name in names or full_name(group, name) in names
        ]
        originals: dict[str, str] = {}
        if self._lossless:
            raw.variables, originals = rename_scalars(raw.variables)
            dropped += [new for new, old in originals.items() if old in dropped]
            unfit = ragged + [name for name, own in raw.variables.items() if own.dtype.kind == "c"]
            self.unfit += [full_name(group, name) for name in unfit]
        mender = Mender(self._decoding, self._lossless)
        mender.mend(raw.variables, dropped + ragged)
        options: dict[str, Any] = self._decoding | {"drop_variables": dropped}
        if options.get("decode_timedelta") is None:
            options["decode_timedelta"] = {
                name: _durations(mender.option("decode_times", name)) for name in raw.variables
            }
        dataset = xr.open_dataset(raw, engine="store", **options)
        unveil(dataset)
        for name in originals.keys() & dataset.variables.keys():
            dataset.variables[name].encoding["original_name"] = originals[name]
        self.datasets[group] = dataset
        return dataset, originals


class _Raw(AbstractDataStore):
    """A group as xarray takes it to decode it."""

    def __init__(
        self,
        variables: Mapping[Any, xr.Variable],
        attrs: Mapping[Any, Any],
        encoding: Mapping[Any, Any],
    ) -> None:
        self.variables, self.attrs, self.encoding = dict(variables), dict(attrs), dict(encoding)

    def load(self) -> Any:
        return self.variables, self.attrs

    def get_encoding(self) -> Any:
        return self.encoding


def _durations(decode_times: bool | CFDatetimeCoder) -> bool | CFTimedeltaCoder:
    """xarray's default since 2026. Before, it took all with a unit such as days for a timedelta."""
    if isinstance(decode_times, CFDatetimeCoder):
        return CFTimedeltaCoder(decode_times.time_unit, decode_via_units=False)
    return CFTimedeltaCoder(decode_via_units=False) if decode_times else False


def full_name(group: str, name: str) -> str:
    return f"{group}/{name}".strip("/")


def _format(path: str) -> str | None:
    if os.path.isdir(path):
        return "zarr"
    with open(path, "rb") as file:
        magic = file.read(4)
    if magic.startswith(b"CDF"):
        return "classic"
    # HDF5 allows a block of other data before its magic number.
    return "hdf5" if magic == b"\x89HDF" or path.lower().endswith(NETCDF_SUFFIXES) else None
