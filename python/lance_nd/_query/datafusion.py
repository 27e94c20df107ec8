"""lance-nd in datafusion-python, which is an optional dependency."""

import importlib
import sys
from typing import Any

from .._lance_nd import (
    DATAFUSION_MAJOR_VERSION,
    NativeTable,
    NativeTableFactory,
    NativeView,
    aggregate_functions,
    scalar_functions,
    table_functions,
)

_FORMAT = "LANCE_ND"
_INSTALL = f"pip install 'datafusion>={DATAFUSION_MAJOR_VERSION},<{DATAFUSION_MAJOR_VERSION + 1}'"


def register(ctx: Any, writes: bool = False) -> None:
    """Add lance-nd's SQL functions and `STORED AS LANCE_ND` to a `datafusion.SessionContext`.

    Planner rules cannot be added there, so write `nd_any("TEMP", '>', 28)` for `TEMP.values > 28`,
    and change tables with the functions rather than with `INSERT` and `DELETE`.

    Args:
        ctx: The session. Keep it alive for as long as its DataFrames.
        writes: Also add the functions that change tables, such as `nd_write` and `nd_delete`.

    Raises:
        ImportError: datafusion is missing, or has another major version than this build needs.
    """
    try:
        datafusion = importlib.import_module("datafusion")
    except ImportError as error:
        raise ImportError(f"lance_nd.register needs datafusion: {_INSTALL}") from error
    _check_version()
    if not isinstance(ctx, datafusion.SessionContext):
        raise TypeError(f"ctx must be a datafusion.SessionContext, not {type(ctx).__name__}")
    for scalar in scalar_functions():
        ctx.register_udf(datafusion.udf(scalar))
    for aggregate in aggregate_functions():
        ctx.register_udaf(datafusion.udaf(aggregate))
    for name, function in table_functions(writes):
        # Without `ctx` it would decode filters in the global session, which lacks our functions.
        ctx.register_udtf(datafusion.user_defined.TableFunction(name, function, ctx))
    ctx.register_table_factory(_FORMAT, NativeTableFactory(_FORMAT))


def table_provider(table: NativeTable | NativeView, session: object) -> object:
    """The capsule that `SessionContext.register_table` takes."""
    _check_version()
    view = table if isinstance(table, NativeView) else NativeView.datasets(table)
    return view.__datafusion_table_provider__(session)


def _check_version() -> None:
    """The structs behind the capsules differ between major versions."""
    version = getattr(sys.modules.get("datafusion"), "__version__", None)
    if version is not None and version.split(".")[0] != str(DATAFUSION_MAJOR_VERSION):
        raise ImportError(
            f"lance_nd works with datafusion {DATAFUSION_MAJOR_VERSION}, not {version}: {_INSTALL}"
        )
