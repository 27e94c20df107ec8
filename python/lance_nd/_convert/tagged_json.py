"""Python and NumPy values as JSON that keeps their types.

None, bool, int, str and finite float are themselves. Any other value is a list whose first item
names its kind. Reading never imports or runs anything that the data names.
"""

from __future__ import annotations

import datetime
import json
import math
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

Tagged = None | bool | int | float | str | list[Any]
to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode


def dumps(value: Any) -> str:
    """The JSON of a value's tagged form."""
    return to_json(encode(value))


def loads(text: str) -> Any:
    """The value that `dumps` took."""
    return decode(json.loads(text))


def _base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


def encode_dtype(dtype: np.dtype[Any]) -> Tagged:
    """A dtype as its type string, or as a tagged list if that string says too little."""
    if dtype.kind == "T":
        missing = [dtype.na_object] if hasattr(dtype, "na_object") else []
        return ["strings", *map(encode, missing)]
    if dtype.names is not None:
        return ["compound", encode(dtype_to_descr(dtype))]
    if dtype.metadata:
        return ["annotated", dtype.str, encode(dict(dtype.metadata))]
    return dtype.str


def decode_dtype(tagged: Tagged) -> np.dtype[Any]:
    """The dtype that `encode_dtype` took."""
    dtype: np.dtype[Any] = np.dtype(tagged) if isinstance(tagged, str) else decode(tagged)
    return dtype


def encode(value: Any) -> Tagged:
    """Raises TypeError for a value that has no tagged form."""
    kind = type(value)
    if kind is str or kind is bool or kind is int or value is None:
        return value  # type: ignore[no-any-return]
    if kind is float:
        return value if math.isfinite(value) else ["float", repr(value)]
    if kind in (list, tuple, set):
        return [kind.__name__, *map(encode, sorted(value, key=repr) if kind is set else value)]
    if isinstance(value, np.dtype):
        return ["dtype", encode_dtype(value)]
    if kind is bytes or kind is np.bytes_:
        return [kind.__name__, _base64(bytes(value))]
    if kind is np.str_:
        return ["str_", str(value)]
    if isinstance(value, np.generic) and not value.dtype.hasobject:
        return ["scalar", encode_dtype(value.dtype), _base64(value.tobytes())]
    if kind is np.ndarray:
        dtype, shape = encode_dtype(value.dtype), list(value.shape)
        if value.dtype.hasobject:
            return ["objects", dtype, shape, *map(encode, value.ravel().tolist())]
        return ["array", dtype, shape, _base64(value.tobytes())]
    if isinstance(value, dict):
        return ["dict", *([encode(key), encode(item)] for key, item in value.items())]
    if kind in (datetime.datetime, datetime.date, pd.Timestamp):
        return [kind.__name__, value.isoformat()]
    if kind is datetime.timedelta:
        return ["timedelta", value.days, value.seconds, value.microseconds]
    if kind is complex:
        return ["complex", repr(value)]
    if value is str:
        return ["str"]
    raise TypeError(f"a value of type {kind.__name__} is not supported")


def _array(dtype: Tagged, shape: list[int], data: str) -> NDArray[Any]:
    return np.frombuffer(bytearray(a2b_base64(data)), decode_dtype(dtype)).reshape(shape)


def _objects(dtype: Tagged, shape: list[int], *items: Tagged) -> NDArray[Any]:
    objects = np.fromiter(map(decode, items), object, len(items))
    return objects.astype(decode_dtype(dtype)).reshape(shape)


def _strings(*missing: Tagged) -> object:
    if missing:
        return np.dtypes.StringDType(na_object=decode(missing[0]))
    return np.dtypes.StringDType()


_DECODERS: dict[str, Callable[..., Any]] = {
    "float": float,
    "complex": complex,
    "list": lambda *items: list(map(decode, items)),
    "tuple": lambda *items: tuple(map(decode, items)),
    "set": lambda *items: set(map(decode, items)),
    "dict": lambda *pairs: {decode(key): decode(item) for key, item in pairs},
    "bytes": a2b_base64,
    "bytes_": lambda data: np.bytes_(a2b_base64(data)),
    "str_": np.str_,
    "scalar": lambda dtype, data: np.frombuffer(a2b_base64(data), decode_dtype(dtype))[0],
    "array": _array,
    "objects": _objects,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "Timestamp": pd.Timestamp,
    "timedelta": datetime.timedelta,
    "str": lambda: str,
    "dtype": decode_dtype,
    "strings": _strings,
    "compound": lambda fields: descr_to_dtype(decode(fields)),
    "annotated": lambda dtype, metadata: np.dtype(dtype, metadata=decode(metadata)),
}


def decode(tagged: Tagged) -> Any:
    """The value that `encode` took."""
    if type(tagged) is list:
        return _DECODERS[tagged[0]](*tagged[1:])
    return tagged
