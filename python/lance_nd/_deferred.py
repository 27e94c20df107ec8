"""The libraries that take most of a second to load, each loaded when it is first used.

The modules that `import lance_nd` loads take them from here, and import those of our own modules
that need them inside a function. Code that runs for each variable imports them as usual.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["np", "npt", "pa", "pd", "xr"]


class _Deferred:
    """Stands for a module. Unlike a name under `TYPE_CHECKING`, it lets annotations resolve."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        # Tools such as doctest probe each global for special names.
        if name.startswith("_"):
            raise AttributeError(name)
        # The package first: starting at a submodule can fail another thread's import of it.
        importlib.import_module(self._module.partition(".")[0])
        return getattr(importlib.import_module(self._module), name)


if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt
    import pandas as pd
    import pyarrow as pa
    import xarray as xr
else:
    np, npt, pa, pd, xr = map(_Deferred, ["numpy", "numpy.typing", "pyarrow", "pandas", "xarray"])
