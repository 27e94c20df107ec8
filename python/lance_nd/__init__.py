"""xarray datasets in a versioned Lance table, queried with SQL."""

import os as _os
import warnings as _warnings

from . import _lance_nd
from ._lance_nd import (
    CommitConflictError,
    InvalidTableError,
    LanceNdError,
    NdArray,
    NdColumn,
    NdFormatError,
    NdRecordBatch,
    SchemaMismatchError,
    TableExistsError,
    TableNotFoundError,
    __version__,
)
from ._types import ArrowData, Casting, ColumnOptions, Mode

__all__ = [
    "ArrowData",
    "Casting",
    "ColumnOptions",
    "CommitConflictError",
    "InvalidTableError",
    "LanceNdError",
    "Mode",
    "NdArray",
    "NdColumn",
    "NdFormatError",
    "NdRecordBatch",
    "SchemaMismatchError",
    "TableExistsError",
    "TableNotFoundError",
    "__version__",
]

if _lance_nd.DEBUG_BUILD and not _os.environ.get("LANCE_ND_ALLOW_DEBUG"):
    _warnings.warn(
        "this is a debug build of lance_nd, many times slower than the one that "
        "`pip install ./python` makes; set LANCE_ND_ALLOW_DEBUG=1 to hide this warning",
        RuntimeWarning,
        stacklevel=2,
    )
