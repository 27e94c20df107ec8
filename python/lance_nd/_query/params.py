"""The parameters of a query, as Arrow values."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from .._deferred import np, pa


def arrow_params(params: Mapping[str, object] | Sequence[object] | None) -> dict[str, pa.Array]:
    """Each value under the name that follows its `$`."""
    return {name: _array(name, value) for name, value in _by_name(params).items()}


def _by_name(params: Mapping[str, object] | Sequence[object] | None) -> Mapping[str, object]:
    if params is None or isinstance(params, Mapping):
        return params or {}
    if isinstance(params, str | bytes):
        raise TypeError("params must be a dict or a list of values")
    return {str(position): value for position, value in enumerate(params, start=1)}


def _array(name: str, value: object) -> pa.Array:
    """The value as an array of one element."""
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    try:
        if isinstance(value, np.datetime64) and np.datetime_data(value.dtype)[0] in "YMWDhm":
            value = value.astype("datetime64[s]")
        elif hasattr(value, "to_datetime64") and getattr(value, "tzinfo", None) is None:
            # Arrow would cut the nanoseconds off a pandas.Timestamp.
            value = value.to_datetime64()
        elif isinstance(value, np.ndarray) and value.ndim == 0:
            return _array(name, value[()])
        return pa.array([value])
    except (pa.ArrowException, OverflowError) as error:
        kind = type(value).__name__
        raise TypeError(f"the parameter {name!r} ({kind}) has no SQL type") from error
