"""The fields of compound types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..arrays import Array


def leaves(values: Array) -> Iterator[tuple[str, Array]]:
    """A view of each field that has none of its own, with dots between the names of nested ones."""
    for name in values.dtype.names or ():
        field = values[name]
        if field.dtype.names is None:
            yield name, field
        else:
            yield from ((f"{name}.{inner}", leaf) for inner, leaf in leaves(field))


def count_leaves(dtype: np.dtype[Any]) -> int:
    return sum(1 for _ in leaves(np.empty(0, dtype)))


def from_leaves(dtype: np.dtype[Any], fields: Sequence[Array]) -> Array:
    """The array that has these `leaves`."""
    own_rank = next(leaves(np.empty((), dtype)))[1].ndim
    values = np.zeros(fields[0].shape[: fields[0].ndim - own_rank], dtype)
    for (_, view), field in zip(leaves(values), fields, strict=True):
        view[...] = field
    return values
