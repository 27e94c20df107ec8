"""Attributes that are numbers in one file and something else in another."""

from itertools import permutations

import lance
import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import append, assert_same, create, read, save


def holding(value):
    return xr.Dataset({"v": ("x", [1.0], {"depth": value})}, attrs={"depth": value})


def shown(uri):
    query = f"SELECT __global_attrs__.depth AS a, v.attrs.depth AS b FROM nd_datasets('{uri}')"
    found = lance_nd.sql(query).to_arrow()
    assert found["a"].equals(found["b"])
    return found["a"].to_pylist()


CASES = [
    [("-33.4", -33.4), (9.0, 9.0), ("40", 40)],
    [("5", 5), (np.int16(7), 7), (" 12 ", 12)],
    [("1e3", 1000), (np.int8(-1), -1), (np.float32(0.5), 0.5)],
    [("9007199254740993", 2**53 + 1), (1, 1)],
    [(np.uint8(200), 200), (np.int8(-1), -1), (np.float32(0.5), 0.5)],
    [(np.array([1, 2], "i2"), [1, 2]), (0.5, [0.5]), ("3", [3])],
    [(np.array([1, 2], "i2"), [1, 2]), (np.array([0.5, 1], "f4"), [0.5, 1])],
    [(["1", "2.5"], [1, 2.5]), (np.array([3, 4]), [3, 4])],
    [(["1", "20"], [1, 20]), ("4", [4]), (3.5, [3.5])],
    [("007", "007"), (8, "8"), ("9", "9")],
    [("deep", "deep"), (8.5, "8.5"), ("1.50", None)],
    [("1", "1"), ("2.50", "2.50")],
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: ", ".join(repr(it[0]) for it in case))
@pytest.mark.parametrize("every", [1, 100], ids=["apart", "together"])
def test_the_order_of_files_does_not_matter(tmp_path, case, every):
    for number, order in enumerate(permutations(case)):
        uri, folder = str(tmp_path / f"{number}.lance"), tmp_path / str(number)
        files = [save(holding(it[0]), folder / f"{n}.nc") for n, it in enumerate(order)]
        report = lance_nd.ingest(folder, uri, commit_every=every)
        found = shown(uri)
        assert [b and a for a, (_, b) in zip(found, order, strict=True)] == [it[1] for it in order]
        has_numbers = any(not isinstance(it[0], str) for it in case)
        assert bool(report.notes) == (isinstance(found[0], str) and has_numbers)
        table = lance_nd.open(uri)
        table.compact()
        for file in files:
            assert_same(table.get(file), xr.load_dataset(file))


def test_units_are_text_although_they_spell_a_number(uri):
    datasets = [xr.Dataset({"v": ((), 1, {"units": units})}) for units in ["1", 1, "1e-3"]]
    create(uri, datasets, casting="lossless")
    found = lance_nd.sql(f"SELECT v.attrs.units FROM nd_datasets('{uri}')").to_arrow()[0]
    assert found.to_pylist() == ["1", "1", "1e-3"]


def test_text_whose_row_has_no_record_stays_text(uri):
    create(uri, holding("1.50"))
    table = append(uri, holding(2.0), casting="lossless")
    assert shown(uri) == ["1.50", "2.0"]
    assert [it.attrs["depth"] for it in read(table)] == ["1.50", 2.0]


def test_text_that_another_program_may_have_added_to_stays_text(uri):
    create(uri, holding("1.50"), casting="lossless")
    lance.dataset(uri).update_config({"by": "another"})
    append(uri, holding("2"), casting="lossless")
    append(uri, holding(3.5), casting="lossless")
    assert shown(uri) == ["1.50", "2", "3.5"]


@pytest.mark.parametrize(
    "values", [("1.50", "n/a", 2.0), ("1.50", 2.0, "n/a"), (2.0, "1.50", "n/a")]
)
def test_writers_that_commit_side_by_side(uri, values):
    create(uri, holding(values[0]), casting="lossless")
    writers = [lance_nd.append(uri, casting="lossless", merge_schema=True) for _ in values[1:]]
    for writer, value in zip(writers, values[1:], strict=True):
        writer.write(holding(value))
    table = [writer.finish() for writer in writers][-1]
    assert [it.attrs["depth"] for it in read(table)] == list(values)
    assert "n/a" in shown(uri)
