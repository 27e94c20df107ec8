"""The rows of the points view, worked out with NumPy alone."""

import numpy as np
import pyarrow as pa

from .columns import DIMS


def flatten(datasets, anchor, pools, types):
    """`types` is the schema of the view, since a history may have widened a variable."""
    parts = [points_of(it, anchor, pools) for it in datasets if anchor in it.variables]
    columns = {}
    for name in parts[0]:
        whole = np.ma.concatenate([part[name] for part in parts])
        column = pa.array(whole.data, mask=np.ma.getmaskarray(whole))
        columns[name] = column.cast(types.field(name).type) if name in types.names else column
    keys = ["id", "kind", "ship"]
    columns["__global_attrs__"] = pa.StructArray.from_arrays([columns.pop(k) for k in keys], keys)
    return pa.table(columns)


def points_of(dataset, anchor, pools):
    dims, cells, _ = dataset.variables[anchor]
    sizes = dict(zip(dims, cells.shape, strict=True))

    def constant(value, blank):
        values = np.full(cells.size, blank if value is None else value)
        return np.ma.array(values, mask=value is None)

    columns = {}
    for name, pool in pools.items():
        values = broadcast(dataset.variables[name], sizes) if name in dataset.variables else None
        columns[name] = constant(None, pool[0]) if values is None else values
    indices = np.indices(cells.shape).reshape(len(dims), cells.size)
    for dim in DIMS:
        columns[f"_index_{dim}"] = indices[dims.index(dim)] if dim in dims else constant(None, 0)
    for key, blank in [("id", 0), ("kind", 0), ("ship", "")]:
        columns[key] = constant(dataset.attrs.get(key), blank)
    columns["d.units"] = constant(dataset.units if "d" in dataset.variables else None, "")
    return columns


def broadcast(variable, sizes):
    """The element at each cell of an anchor with these sizes, or None for a misfit."""
    values = variable.masked()
    own = {dim: size for dim, size in zip(variable.dims, values.shape, strict=True) if size != 1}
    if any(sizes.get(dim) != size for dim, size in own.items()):
        return None
    order = [list(own).index(dim) for dim in sizes if dim in own]
    shape = [own.get(dim, 1) for dim in sizes]

    def spread(array):
        aligned = array.reshape(list(own.values())).transpose(order).reshape(shape)
        return np.broadcast_to(aligned, list(sizes.values())).ravel()

    return np.ma.array(spread(values.data), mask=spread(np.ma.getmaskarray(values)))
