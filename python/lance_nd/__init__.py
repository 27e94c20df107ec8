"""xarray datasets in a versioned Lance table, queried with SQL."""

import os as _os
import warnings as _warnings

from . import _lance_nd
from ._ingest.plan import IngestReport
from ._ingest.run import ingest
from ._lance_nd import (
    CommitConflictError,
    InvalidTableError,
    LanceNdError,
    NdArray,
    NdColumn,
    NdFormatError,
    NdRecordBatch,
    Scanner,
    SchemaMismatchError,
    TableExistsError,
    TableNotFoundError,
    __version__,
    set_cache_size,
)
from ._query.datafusion import register
from ._query.points import Points
from ._query.result import SqlResult
from ._sql import sql
from ._table import Table, open
from ._types import ArrowData, Casting, ColumnOptions, Mode, OnDrop
from ._write.writer import Writer, append, create

__all__ = [
    "ArrowData",
    "Casting",
    "ColumnOptions",
    "CommitConflictError",
    "IngestReport",
    "InvalidTableError",
    "LanceNdError",
    "Mode",
    "NdArray",
    "NdColumn",
    "NdFormatError",
    "NdRecordBatch",
    "OnDrop",
    "Points",
    "Scanner",
    "SchemaMismatchError",
    "SqlResult",
    "Table",
    "TableExistsError",
    "TableNotFoundError",
    "Writer",
    "__version__",
    "append",
    "create",
    "ingest",
    "open",
    "register",
    "set_cache_size",
    "sql",
]

if _lance_nd.DEBUG_BUILD and not _os.environ.get("LANCE_ND_ALLOW_DEBUG"):
    _warnings.warn(
        "this is a debug build of lance_nd, many times slower than the one that "
        "`pip install ./python` makes; set LANCE_ND_ALLOW_DEBUG=1 to hide this warning",
        RuntimeWarning,
        stacklevel=2,
    )

# Lance keeps two cores away from encoding, which leaves a small machine with one encoder.
if not {"LANCE_CPU_THREADS", "LANCE_IO_CORE_RESERVATION"} & _os.environ.keys():
    _os.environ["LANCE_IO_CORE_RESERVATION"] = "0"
    _lance_nd.size_cpu_pool()
    del _os.environ["LANCE_IO_CORE_RESERVATION"]
