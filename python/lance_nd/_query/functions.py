"""NumPy functions, as the native module calls them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from .._deferred import np, npt


def on_bytes(
    functions: Mapping[str, Callable[..., npt.ArrayLike]] | None,
) -> list[tuple[str, Callable[..., bytes]]]:
    """Each function by name, as one that takes and gives the bytes of float64 arrays."""
    if not isinstance(functions, Mapping | None):
        raise TypeError(f"functions must be a dict by name, not {type(functions).__name__}")
    for name, function in (functions or {}).items():
        if not isinstance(name, str) or not callable(function):
            raise TypeError(f"functions[{name!r}] must be a function, under a name that is a str")
    return [(name, partial(_call, function)) for name, function in (functions or {}).items()]


def _call(function: Callable[..., npt.ArrayLike], *columns: bytearray) -> bytes:
    arguments = [np.frombuffer(column, np.float64) for column in columns]
    # A ufunc would take a surplus argument as the place for its result.
    if isinstance(function, np.ufunc) and function.nin != len(arguments):
        raise TypeError(f"it takes {function.nin} arguments, not {len(arguments)}")
    shape, result = arguments[0].shape, np.asanyarray(function(*arguments))
    if result.dtype.kind not in "biuf":
        raise TypeError(f"it must return real numbers, but gave {result.dtype}")
    if result.shape != shape:
        raise ValueError(
            f"it must return one number for each row, but gave the shape {result.shape} for {shape}"
        )
    return np.ma.filled(result.astype(np.float64, copy=False), np.nan).tobytes()
