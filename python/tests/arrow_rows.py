"""Arrow batches of one variable `v`, from rows of its values and of a list among its attributes.

Either is None in a dataset that lacks it.
"""

import numpy as np
import pyarrow as pa


def lists(parts, kind):
    sizes = [0 if part is None else len(part) for part in parts]
    items = pa.concat_arrays([pa.array([], kind), *(part for part in parts if part is not None)])
    return pa.ListArray.from_arrays(np.cumsum([0, *sizes]), items)


def as_batch(rows, kind):
    parts, attrs = zip(*rows, strict=True)
    no_attr = np.array([attr is None for attr in attrs])
    attr = lists(attrs, pa.int16()).take(pa.array(np.arange(len(rows)), mask=no_attr))
    shapes = [[] if part is None else [len(part)] for part in parts]
    children = {
        "values": lists(parts, kind),
        "dim_names": pa.array([["x"] * len(shape) for shape in shapes], pa.list_(pa.utf8())),
        "dim_sizes": pa.array(shapes, pa.list_(pa.uint32())),
        "attrs": pa.StructArray.from_arrays([attr], ["list"]),
    }
    absent = pa.array([part is None for part in parts])
    column = pa.StructArray.from_arrays(list(children.values()), list(children), mask=absent)
    metadata = {
        "ARROW:extension:name": "nd_arrow.array",
        "ARROW:extension:metadata": '{"version":1}',
    }
    return pa.record_batch([column], pa.schema([pa.field("v", column.type, metadata=metadata)]))
