"""NumPy arrays that need a step in Python before or after the native conversion."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._lance_nd import NdArray
from . import calendars

Array = NDArray[Any]


def readable(array: Array) -> tuple[Array, Array | None]:
    """A plain array in the machine's byte order, and a mask of the elements to make null."""
    mask = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    data = np.asarray(array)
    if data.dtype.kind == "T":
        data = data.astype(object)
    if data.dtype.kind != "O":
        return data.astype(data.dtype.newbyteorder("="), copy=False), mask

    missing = np.asarray(pd.isna(data))
    data = np.where(missing if mask is None else missing | mask, np.array(None), data)
    if calendars.holds_dates(data):
        return calendars.from_objects(data, lossless=False).timestamps(data.shape)
    check_text(data)
    return data, None


def check_text(objects: Array) -> None:
    """Refuse an object array that holds anything but text and missing values."""
    flat = objects.ravel()
    kinds = set(map(type, flat[~pd.isna(flat)]))
    others = sorted(kind.__name__ for kind in kinds if not issubclass(kind, (str, bytes)))
    if others:
        advice = "; for a MultiIndex, call reset_index first" if "tuple" in others else ""
        raise TypeError(
            f"an object array must hold text or cftime dates, but has {', '.join(others)}{advice}"
        )


def attribute_array(value: object) -> object:
    """An attribute that is no plain scalar, as a 1-D NumPy array or a pyarrow array of one."""
    if isinstance(value, np.ndarray):
        if value.ndim != 1:
            raise ValueError(f"an array must have one dimension, but has {value.ndim}")
        if value.dtype.kind == "O" and value.size:
            raise TypeError("an array of objects is not supported")
        return value
    if isinstance(value, (list, tuple)):
        for kinds in (int, float, np.number, np.bool_), str, bytes:
            if all(isinstance(item, kinds) for item in value):
                return attribute_array(np.array(value))
        raise TypeError("a list must hold only text or only numbers")
    if type(value).__module__.partition(".")[0] == "pyarrow":
        import pyarrow as pa

        if isinstance(value, pa.Scalar):
            return pa.repeat(value, 1)
    raise TypeError(f"a value of type {type(value).__name__} is not supported")


def masked(data: Array, mask: Array) -> Array:
    """The array that `to_numpy` gives when elements are missing."""
    if data.dtype.kind in "Mm":
        data[mask] = "NaT"
    return np.ma.MaskedArray(data, mask)


def filled(array: NdArray) -> Array:
    """The values with xarray's marks for missing elements: NaN, or NaT for times."""
    data, mask = array._data_and_mask()
    if mask is None:
        return data
    kind = data.dtype.kind
    if kind in "biuU":
        data = data.astype(object if kind == "U" else np.float64)
    data[mask] = "NaT" if kind in "Mm" else np.nan
    return data
