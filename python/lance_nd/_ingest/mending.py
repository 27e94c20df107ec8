"""Changes to a group's raw variables, without which xarray would fail or lose a value.

The native reader does the same in `src/netcdf/cf/numeric.rs`. What SQL then sees is decided once,
for both.
"""

import contextlib
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from netCDF4 import default_fillvals
from xarray.conventions import decode_cf_variable

from .._convert.calendars import with_signed_zone

FILLS = ("missing_value", "_FillValue")
PACKING = ("scale_factor", "add_offset")
DURATIONS = {"days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"}
# Before the name of an attribute that xarray is not to decode. No file has it in a name.
VEIL = "\0"
# Keeps the spelling of `_Unsigned` while it is decoded.
CAPITAL = "\0\0_Unsigned"
# A larger variable is not loaded to be looked at.
MOST_VALUES = 1 << 27
LAST_YEAR = 250_000
DECODING_ERRORS = (ValueError, OverflowError, TypeError, LookupError, AttributeError)


class Mender:
    """It follows the user's decoding `options`. Without `lossless`, it only mends wrong values."""

    def __init__(self, options: Mapping[str, Any], lossless: bool) -> None:
        self._options, self._lossless = options, lossless
        self._cell_dims: set[Any] = set()

    def option(self, key: str, name: str, default: Any = True) -> Any:
        """An option of `open_dataset` as it holds for one variable."""
        value = self._options.get(key)
        value = value.get(name) if isinstance(value, Mapping) else value
        if self._options.get("decode_cf") is False and default is True:
            return False
        return default if value is None else value

    def mend(self, variables: dict[str, xr.Variable], skipped: Iterable[str]) -> None:
        """Replaces some of the `variables`. Call `unveil` with the dataset that they give."""
        inherited = _inherited_by_bounds(variables)
        # Along any other dimension, characters are joined.
        uses = (raw.dims[:-1] if raw.dtype.kind == "S" else raw.dims for raw in variables.values())
        self._cell_dims = set(variables).union(*uses)
        for name in variables.keys() - set(skipped):
            raw = variables[name]
            if str(raw.attrs.get("_Unsigned")) == "True":
                # netCDF4 understands the capital, and xarray does not.
                respelled = {"_Unsigned": "true", CAPITAL: "True"}
                raw = variables[name] = _with_attrs(raw, raw.attrs | respelled)
            if raw.size > MOST_VALUES:
                continue
            timed = _with_attrs(raw, raw.attrs | inherited[name]) if name in inherited else raw
            if _is_time(timed) and raw.dtype.kind in "iuf" and self.option("decode_times", name):
                times = self._times(name, timed)
                if times is not None or not self._lossless:
                    variables[name] = timed if times is None else times
                else:
                    variables[name] = self._decodable(name, _veiled(raw, ["units"]))
            elif self._lossless and _is_timedelta(raw):
                variables[name] = self._timedeltas(name, raw)
            elif self._lossless:
                variables[name] = self._decodable(name, raw)
            if self._lossless and not isinstance(raw.attrs.get("coordinates", ""), str):
                variables[name] = _veiled(variables[name], ["coordinates"])

    def _decode(self, name: str, raw: xr.Variable, times: bool = True) -> xr.Variable:
        respelled = {"units": with_signed_zone(raw.attrs["units"])} if _is_time(raw) else {}
        decoded = decode_cf_variable(
            name,
            _with_attrs(raw, raw.attrs | respelled),
            concat_characters=self.option("concat_characters", name),
            stack_char_dim=self._cell_dims.isdisjoint(raw.dims[-1:]),
            mask_and_scale=self.option("mask_and_scale", name),
            decode_times=times and self.option("decode_times", name),
            use_cftime=self.option("use_cftime", name, None) if times else None,
            decode_timedelta=False,
        ).load()
        for key in respelled:
            (decoded.attrs if key in decoded.attrs else decoded.encoding)[key] = raw.attrs[key]
        return decoded

    def _timedeltas(self, name: str, raw: xr.Variable) -> xr.Variable:
        """`raw` with its unwritten cells missing, or as numbers if no timedelta holds them."""
        stored, filled = np.asarray(raw.values), raw
        if _has_default_fill(raw, stored):
            filled = _with_attrs(raw, raw.attrs | {"_FillValue": _default_fill(stored)})
        try:
            decode_cf_variable(name, filled).load()
        except DECODING_ERRORS:
            return self._decodable(name, _veiled(raw, ["dtype"]))
        return filled

    def _times(self, name: str, raw: xr.Variable) -> xr.Variable | None:
        """The decoded variable, unless its numbers are no dates."""
        stored, attrs = np.asarray(raw.values), dict(raw.attrs)
        if (
            self._lossless
            and self.option("mask_and_scale", name)
            and _has_default_fill(raw, stored)
        ):
            attrs["_FillValue"] = _default_fill(stored)
        try:
            numbers = self._decode(name, _with_values(raw, stored, attrs), times=False)
            gaps = ~np.isfinite(numbers.values) | (stored.dtype == "i8") & (
                stored == np.iinfo("i8").min
            )
            if gaps.all():
                scale = {
                    key: numbers.attrs.pop(key) for key in ("units", "calendar") if key in attrs
                }
                self._decode(name, xr.Variable((), 0.0, scale))
                numbers.encoding.update(scale)
                return _with_values(numbers, np.full(raw.shape, "NaT", "M8[ns]"), numbers.attrs)
            # Beside a gap xarray checks no range, and cftime makes a gap the reference date.
            whole = (
                np.where(gaps, stored[~gaps][0], stored).astype(stored.dtype)
                if gaps.any()
                else stored
            )
            times = self._decode(name, _with_values(raw, whole, attrs))
        except DECODING_ERRORS:
            return None
        values = np.array(times.values)
        if values.dtype == object and max(abs(date.year) for date in values.flat) > LAST_YEAR:
            return None
        values[gaps] = None if values.dtype == object else "NaT"
        return _with_values(times, values, times.attrs)

    def _decodable(self, name: str, raw: xr.Variable) -> xr.Variable:
        """`raw` with a veil over the attributes that xarray cannot apply without loss."""
        all_keys = ["_Encoding", "_Unsigned", *FILLS, *PACKING, "units"]
        if raw.dtype.names:
            return _veiled(raw, [*all_keys, "dtype"])
        if self.option("mask_and_scale", name) and _would_round(raw):
            return _veiled(raw, FILLS)
        if not _is_odd(raw):
            return raw
        if raw.dtype.kind in "iuf" and (floats := _with_float_packing(raw)) is not None:
            with contextlib.suppress(*DECODING_ERRORS):
                if self._decode(name, raw).equals(self._decode(name, floats)):  # type: ignore[no-untyped-call]
                    return raw
            raw = floats
        cause = None
        for keys in [], ["_Encoding"], ["_Encoding", *PACKING, "units"], all_keys:
            try:
                self._decode(name, _veiled(raw, keys))
                break
            except DECODING_ERRORS as error:
                cause = error
        if cause is not None:
            names = ", ".join(key for key in keys if key in raw.attrs)
            warnings.warn(f"variable {name!r} is stored without applying its {names}", stacklevel=1)
        return _veiled(raw, keys)


def rename_scalars(
    variables: dict[str, xr.Variable],
) -> tuple[dict[str, xr.Variable], dict[str, str]]:
    """xarray cannot hold a scalar beside a dimension of its name. Also gives the old names."""
    dims = {dim for variable in variables.values() for dim in variable.dims}
    renamed, originals = {}, {}
    for name, variable in variables.items():
        free = name
        while not variable.dims and (free in dims or (free != name and free in variables)):
            free += "_"
        renamed[free] = variable
        if free != name:
            originals[free] = name
    return renamed, originals


def unveil(dataset: xr.Dataset) -> None:
    for variable in dataset.variables.values():
        if spelling := variable.attrs.pop(CAPITAL, None):
            for own in variable.attrs, variable.encoding:
                own.update(dict.fromkeys(own.keys() & {"_Unsigned", VEIL + "_Unsigned"}, spelling))
        if any(str(key).startswith(VEIL) for key in variable.attrs):
            variable.attrs = {
                key.removeprefix(VEIL): value for key, value in variable.attrs.items()
            }


def _veiled(raw: xr.Variable, keys: Iterable[str]) -> xr.Variable:
    return _with_attrs(
        raw, {VEIL + key if key in keys else key: it for key, it in raw.attrs.items()}
    )


def _with_attrs(raw: xr.Variable, attrs: dict[Any, Any]) -> xr.Variable:
    return _with_values(raw, raw._data, attrs)


def _with_values(raw: xr.Variable, values: Any, attrs: dict[Any, Any]) -> xr.Variable:
    return xr.Variable(raw.dims, values, attrs, raw.encoding, fastpath=True)


def _is_time(raw: xr.Variable) -> bool:
    return isinstance(raw.attrs.get("units"), str) and "since" in raw.attrs["units"]


def _is_timedelta(raw: xr.Variable) -> bool:
    is_marked = str(raw.attrs.get("dtype")).startswith("timedelta64")
    return is_marked and raw.dtype.kind in "iuf" and str(raw.attrs.get("units")) in DURATIONS


def _inherited_by_bounds(variables: Mapping[str, xr.Variable]) -> dict[str, dict[str, Any]]:
    inherited: dict[str, dict[str, Any]] = {}
    for time in filter(_is_time, variables.values()):
        if isinstance(name := time.attrs.get("bounds"), str) and name in variables:
            for key in ("units", "calendar"):
                if key in time.attrs and key not in variables[name].attrs:
                    inherited.setdefault(name, {}).setdefault(key, time.attrs[key])
    return inherited


def _other_sign(raw: xr.Variable) -> str | None:
    signs = {("i", "true"): "u", ("u", "false"): "i"}
    return signs.get((raw.dtype.kind, str(raw.attrs.get("_Unsigned"))))


def _has_default_fill(raw: xr.Variable, stored: Any) -> bool:
    is_netcdf = "original_shape" in raw.encoding and stored.dtype.str[1:] in default_fillvals
    if not is_netcdf or "_FillValue" in raw.attrs or stored.itemsize == 1 or _other_sign(raw):
        return False
    return bool((stored == _default_fill(stored)).any())


def _default_fill(stored: Any) -> Any:
    return stored.dtype.type(default_fillvals[stored.dtype.str[1:]])


def _would_round(raw: xr.Variable) -> bool:
    """Whether masking would make floats of integers that float64 does not hold."""
    attrs = raw.attrs
    if raw.dtype.str[1:] not in ("i8", "u8") or attrs.keys().isdisjoint(FILLS):
        return False
    if not attrs.keys().isdisjoint(PACKING) or str(attrs.get("units")) in DURATIONS:
        return False
    present = np.asarray(raw.values).astype(raw.dtype.str[1:]).ravel()
    for fill in (fill for key in FILLS for fill in np.ravel(attrs.get(key, [])).tolist()):
        if isinstance(fill, int) or (isinstance(fill, float) and fill.is_integer()):
            present = present[present != int(fill)]
    present = present.view(f"{_other_sign(raw) or raw.dtype.kind}8")
    floats = present.astype("f8")
    if (floats >= float(np.iinfo(present.dtype).max)).any():
        return True
    return bool((floats.astype(present.dtype) != present).any())


def _with_float_packing(raw: xr.Variable) -> xr.Variable | None:
    """xarray fails on a scale that is a numeral, and unpacks to the type of an integer one."""
    try:
        floats = {
            key: np.float64(raw.attrs[key])
            for key in PACKING
            if np.asarray(raw.attrs.get(key)).dtype.kind in "iuU"
        }
    except ValueError:
        return None
    return _with_attrs(raw, raw.attrs | floats) if floats else None


def _is_odd(raw: xr.Variable) -> bool:
    """Whether decoding may fail."""
    packing = [raw.attrs[key] for key in PACKING if key in raw.attrs]
    if raw.dtype.kind not in "iuf":
        return bool(packing) or _is_time(raw) or "_Encoding" in raw.attrs
    fill_type = np.asarray(raw.attrs.get("_FillValue", np.zeros((), raw.dtype))).dtype
    is_odd_fill = "_Unsigned" in raw.attrs and fill_type.str[1:] != raw.dtype.str[1:]
    is_odd_packing = not all(isinstance(number, float | np.floating) for number in packing)
    return "_Encoding" in raw.attrs or is_odd_fill or is_odd_packing
