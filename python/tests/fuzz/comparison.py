"""Whether two answers hold the same rows. Names and the widths of types do not count."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def difference(found, expected, ordered):
    """The first difference in words, or None."""
    if found.shape != expected.shape:
        return f"shape {found.shape}, expected {expected.shape}"
    found, expected = canonical(found, ordered), canonical(expected, ordered)
    for ours, theirs in zip(found.columns, expected.columns, strict=True):
        same = same_values(ours, theirs)
        if not same.all():
            at = int(np.argmin(same))
            rows = [table.slice(at, 1).to_pylist()[0] for table in (found, expected)]
            return f"row {at} of {len(found)}: {rows[0]}, expected {rows[1]}"
    return None


def canonical(table, ordered):
    columns = [without_views(column).cast(widest(column.type)) for column in table.columns]
    table = pa.table(columns, names=[f"c{n}" for n in range(len(columns))])
    return table if ordered else table.sort_by([(name, "ascending") for name in table.column_names])


def without_views(column):
    """pyarrow 16 cannot cast them."""
    is_view = pa.types.is_string_view(column.type)
    return pa.array(column.to_pylist(), pa.string()) if is_view else column


def widest(type):
    if pa.types.is_dictionary(type):
        return widest(type.value_type)
    if pa.types.is_floating(type):
        return pa.float64()
    if pa.types.is_integer(type):
        return pa.decimal128(38, 0)
    if pa.types.is_temporal(type):
        return pa.timestamp("us")
    if pa.types.is_string_view(type) or pa.types.is_large_string(type):
        return pa.string()
    return type


def same_values(x, y):
    same = pc.equal(x.is_null(), y.is_null()).to_numpy()
    if len(x) in (x.null_count, y.null_count):
        return same
    if pa.types.is_floating(x.type) or pa.types.is_floating(y.type):
        # The last digits of a sum depend on the order of its terms.
        x, y = (it.cast(pa.float64(), safe=False).fill_null(0).to_numpy() for it in (x, y))
        return same & np.isclose(x, y, rtol=1e-9, atol=1e-6, equal_nan=True)
    return same & pc.equal(x, y).fill_null(True).to_numpy()
