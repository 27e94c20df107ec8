"""`lance_nd.sql`"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

from ._deferred import npt
from ._lance_nd import NativeView, run_sql
from ._location import location
from ._query.functions import on_bytes
from ._query.params import arrow_params
from ._query.points import Points
from ._query.result import SqlResult
from ._table import Table
from ._types import ArrowData, PathLike, StorageOptions


def sql(
    query: str,
    tables: Mapping[str, Table | Points | ArrowData] | None = None,
    params: Mapping[str, object] | Sequence[object] | None = None,
    *,
    storage_options: StorageOptions | None = None,
    cluster: str | None = None,
    settings: Mapping[str, str | int | bool] | None = None,
    memory_limit: int | str | None = None,
    temp_directory: PathLike | None = None,
    functions: Mapping[str, Callable[..., npt.ArrayLike]] | None = None,
) -> SqlResult:
    """Run SQL in a fresh session that has all lance-nd functions and keeps the case of names.

    A statement that changes something runs at once. A query is planned here, and runs when its
    result is read.

    Args:
        query: One statement, or several separated by `;`. The result is that of the last.
        tables: Tables by name: a `Table` (its datasets), `Table.points(...)`, or Arrow data such
            as a DataFrame. A `Table` is read at its latest version unless it is a checkout.
        params: Values for `$name`, or a list of values for `$1`, `$2`, …. A value is never read as
            SQL. A list works after `IN`, and a dict as a struct of options.
        storage_options: Lance's storage options for the tables that `query` names by URI.
        cluster: The scheduler to run on, as `df://host:port`.
        settings: DataFusion settings, such as `{"target_partitions": 4}`. A name without a dot
            is short for `datafusion.execution.<name>`.
        memory_limit: The memory that the query may use, in bytes or as in `"500M"`. Sorts and
            groupings then spill to disk, and what cannot spill fails. Without it they spill at
            half of the machine's memory, and nothing fails for lack of it.
        temp_directory: The folder to spill to, if not the system's temporary folder.
        functions: Functions by name, such as `{"sigma0": gsw.sigma0}`. Each takes float64 arrays
            and returns one, element by element, with NaN for NULL. They do not run on a cluster.

    Raises:
        LanceNdError: The SQL is not valid, or a table cannot be read or changed.
    """
    if not isinstance(query, str):
        raise TypeError(f"query must be a str, not {type(query).__name__}")
    callables = on_bytes(functions)
    if callables and cluster is not None:
        raise ValueError("Python functions run only in this process, not on a cluster")
    views = {name: _view(name, table) for name, table in (tables or {}).items()}
    values = arrow_params(params)
    texts = [
        (name, str(value).lower() if isinstance(value, bool) else str(value))
        for name, value in (settings or {}).items()
    ]
    if memory_limit is not None:
        texts.append(("datafusion.runtime.memory_limit", str(memory_limit)))
    if temp_directory is not None:
        texts.append(("datafusion.runtime.temp_directory", os.fsdecode(temp_directory)))
    _, storage = location("", storage_options)
    return SqlResult(run_sql(query, views, values, storage, cluster, texts, callables))


def _view(name: str, table: object) -> NativeView:
    if isinstance(table, Table):
        return NativeView.datasets(table._native)
    if isinstance(table, Points):
        return table._native
    if hasattr(table, "__arrow_c_stream__") or hasattr(table, "__arrow_c_array__"):
        return NativeView.arrow(table)
    raise TypeError(
        f"tables[{name!r}] must be a Table, its points() or Arrow data, not {type(table).__name__}"
    )
