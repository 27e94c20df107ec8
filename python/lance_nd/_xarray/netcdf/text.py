"""From texts to the characters or strings that their file had."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from ..._convert.arrays import Array
from .numbers import FILLS


def cell_dims(dataset: xr.Dataset) -> set[Hashable]:
    """The dimensions along which a reader does not join characters into strings."""
    dims = set(dataset.variables)
    for variable in dataset.variables.values():
        may_be_flags = variable.dtype.kind in "SO" and "char_dim_name" not in variable.encoding
        dims.update(variable.dims[:-1] if may_be_flags else variable.dims)
    return dims


def stored_text(variable: xr.Variable, may_be_flags: bool) -> tuple[Array, str | None]:
    """Strings as objects, or characters; and the dimension that those have gained, if any."""
    encoding, texts = variable.encoding, np.asarray(variable.values)
    was_characters = "char_dim_name" in encoding or str(encoding.get("dtype")) in ("S1", "|S1")
    if texts.dtype.kind != "S":
        texts = texts.astype(object)
        fills = [
            fill for name in FILLS for fill in np.ravel(np.array(encoding.get(name, []), object))
        ]
        missing = np.asarray(pd.isna(texts))
        texts[missing] = next((fill for fill in fills if isinstance(fill, str | bytes)), "")
        if not was_characters and not any(isinstance(text, bytes) for text in texts.flat):
            return texts, None
        codec = encoding.get("_Encoding", "utf-8")
        encoded = [text.encode(codec) if isinstance(text, str) else text for text in texts.flat]
        texts = np.array(encoded, "S").reshape(texts.shape)
    width = max(texts.itemsize, 1)
    if "char_dim_name" not in encoding and width == 1 and may_be_flags:
        return texts, None
    name = encoding.get("char_dim_name", f"string{width}")
    if "char_dim_name" in encoding and encoding.get("original_shape"):
        longest = int(np.char.str_len(texts).max(initial=0))
        width = max(encoding["original_shape"][-1], longest)
    characters = texts.astype(f"S{max(width, 1)}").reshape(-1).view("S1")
    return characters.reshape(*texts.shape, max(width, 1))[..., :width], name
