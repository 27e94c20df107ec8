"""A random table on disk, with a random history, and the same datasets in memory."""

import itertools
from random import Random

import numpy as np
import pyarrow as pa

import lance_nd
from lance_nd import NdArray, NdRecordBatch

from .columns import ID
from .datasets import DatasetMaker
from .flatten import flatten

ENCODINGS = [
    *[{}] * 3,
    {"compression": "zstd"},
    {"compression": "none"},
    {"compression": "lz4", "byte_stream_split": "on"},
    {"compression": "zstd", "byte_stream_split": "on"},
    {"rle_threshold": 1.0},
    {"structural_encoding": "fullzip"},
]
PROMOTIONS = [("f", "f8"), ("i", "i4"), ("q", "i2")]
POINTS_OPTIONS = {"misfit": "null", "attrs": ["d.units"]}


class RandomTable:
    def __init__(self, seed, folder):
        self.seed, self.random = seed, Random(seed)
        self.uri = f"{folder}/{seed}.lance"
        self.maker = DatasetMaker(self.random)
        self.wild, self.pools, self.anchor = self.maker.wild, self.maker.pools, self.maker.anchor
        self.encoding = self.random.choice(ENCODINGS)
        self.stats = self.random.random() < 0.75
        self.history = []
        # Those that the table holds now.
        self.datasets = []
        self.points_sql = f"nd_points('{self.uri}', '{self.anchor}', {POINTS_OPTIONS})"
        self.datasets_sql = f"nd_datasets('{self.uri}')"

    def __str__(self):
        return (
            f"table {self.seed} ({self.maker.shape}, wild={self.wild}, {self.pools['tm'].dtype}, "
            f"stats={self.stats}, {self.encoding}, {self.history})"
        )

    def build(self):
        """Writes the table in a few appends, with a change after each, and flattens it."""
        random, datasets, promoted = self.random, self.maker.datasets(), {}
        cuts = {random.randint(1, len(datasets)) for _ in range(random.randint(0, 5))}
        for start, end in itertools.pairwise(sorted({0, len(datasets), *cuts})):
            if start == 0:
                options = {"stats": self.stats, "column_defaults": self.encoding}
                writer = lance_nd.create(self.uri, casting="promote", **options)
            else:
                writer = lance_nd.append(self.uri, casting="promote")
                if random.random() < 0.3:
                    promoted.update([random.choice(PROMOTIONS)])
            with writer:
                writer.write([as_row(dataset, promoted) for dataset in datasets[start:end]])
            self.table = writer.table
            self.datasets += datasets[start:end]
            self.change()
        self.table.verify()
        types = lance_nd.sql(f"SELECT * FROM {self.points_sql}").schema
        self.points = flatten(self.datasets, self.anchor, self.pools, types)

    def change(self):
        change = self.random.choice(["delete", "delete", "widen", "compact", "undo", None])
        self.history.append(change)
        modulus = self.random.randint(2, 7)
        if change == "delete":
            self.table.delete(f"{ID} % {modulus} = 1")
            self.datasets = [it for it in self.datasets if it.attrs["id"] % modulus != 1]
        elif change == "widen":
            self.table.widen("a", pa.float64())
        elif change == "compact":
            self.table.compact()
        elif change == "undo":
            version = self.table.version
            self.table.delete(f"{ID} % {modulus} = 1")
            self.table.compact()
            self.table.restore(version)

    def points_view(self):
        return self.table.points(self.anchor, **POINTS_OPTIONS)


def as_row(dataset, promoted):
    columns = {}
    for name, (dims, values, mask) in dataset.variables.items():
        values = values.astype(promoted.get(name, values.dtype))
        values = np.ma.array(values, mask=mask) if mask.any() else values
        attrs = {"units": dataset.units} if name == "d" and dataset.units else None
        columns[name] = NdArray.from_numpy(values, dims, attrs)
    return NdRecordBatch(columns, dataset.attrs)
