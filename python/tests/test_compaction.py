"""What `Table.compact` rewrites, and what it keeps."""

from datetime import timedelta

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from arrow_rows import as_batch
from casts import append, cast, create, data_files, names, noise, read

NOTHING = {"fragments_removed": 0, "fragments_added": 0, "files_removed": 0, "files_added": 0}


def delete(table, *gone):
    listed = ", ".join(f"'{name}'" for name in gone)
    assert table.delete(f"__global_attrs__.name IN ({listed})") == len(gone)


def test_the_documented_scenario(uri):
    def stations(cruise, *levels):
        return [cast(f"{cruise}{n + 1}", size, cruise=cruise) for n, size in enumerate(levels)]

    a, b, c = stations("A", 50, 80, 120), stations("B", 60, 70, 90), stations("C", 40, 40, 40)
    create(uri, a + b, mode="overwrite", stats=True)
    for station in c:
        append(uri, station)
    table = lance_nd.open(uri)
    table.delete("__global_attrs__.cruise = 'A'")
    assert (table.num_fragments, table.count_rows(), table.version) == (4, 6, 5)

    result = table.compact()
    assert result.keys() == NOTHING.keys()
    assert (result["fragments_removed"], result["fragments_added"]) == (4, 1)
    assert (table.num_fragments, table.count_rows(), table.version) == (1, 6, 7)
    assert names(table) == ["B1", "B2", "B3", "C1", "C2", "C3"]

    assert table.compact(target_fragment_bytes=512 << 20, deleted_fraction=0.05) == NOTHING
    assert table.version == 7
    assert table.cleanup_old_versions(older_than=timedelta(0))["old_versions"] == 6
    for found, expected in zip(read(lance_nd.open(uri)), b + c, strict=True):
        xr.testing.assert_identical(found, expected)
    assert names(table, prune="temp.values > 65") == ["B2", "B3"]


def test_order_survives_around_an_untouched_fragment_with_deletions(uri):
    middle = [f"m{n}" for n in range(20)]
    create(uri, noise("a", 800))
    append(uri, noise("b", 800))
    append(uri, [noise(name, 8000) for name in middle])
    append(uri, noise("y", 800))
    table = append(uri, noise("z", 800))
    delete(table, middle.pop(7))
    largest = max(data_files(uri), key=data_files(uri).get)

    result = table.compact(target_fragment_bytes=160_000)
    assert (result["fragments_removed"], result["fragments_added"]) == (4, 2)
    table.cleanup_old_versions(timedelta(0))
    assert largest in data_files(uri)
    assert names(lance_nd.open(uri)) == ["a", "b", *middle, "y", "z"]


def test_an_oversized_fragment_splits_into_parts_near_the_target(uri):
    expected = [str(n) for n in range(100)]
    table = create(uri, [noise(name, 10_000) for name in expected])
    assert table.compact(target_fragment_bytes=600_000) == NOTHING

    result = table.compact(target_fragment_bytes=200_000)
    table.cleanup_old_versions(timedelta(0))
    assert (result["fragments_removed"], result["fragments_added"]) == (1, table.num_fragments)
    assert all(150_000 < size < 250_000 for size in data_files(uri).values())
    assert names(table) == expected


def test_only_fragments_under_half_the_target_are_merged(uri):
    create(uri, noise("a", 60_000))
    table = append(uri, noise("b", 60_000))
    assert table.compact(target_fragment_bytes=100_000) == NOTHING
    assert table.compact(target_fragment_bytes=140_000)["fragments_added"] == 1


def test_a_tenth_of_deleted_rows_causes_a_rewrite_by_default(uri):
    table = create(uri, [cast(str(n)) for n in range(20)])
    delete(table, "3")
    assert table.compact() == NOTHING
    delete(table, "4")
    assert table.compact(deleted_fraction=1.0) == NOTHING
    assert table.compact()["fragments_removed"] == 1
    assert table.count_rows() == 18


def test_a_rewrite_takes_every_fragment_and_keeps_the_order(uri):
    create(uri, [noise(str(number), 40_000) for number in range(12)], target_fragment_bytes=120_000)
    table = lance_nd.open(uri)
    assert table.compact(120_000)["fragments_removed"] == 0
    delete(table, "4")
    expected, fragments = read(table), table.num_fragments
    assert table.compact(120_000, 1.0, rewrite=True)["fragments_removed"] == fragments
    assert table.num_fragments == 4
    for found, dataset in zip(read(table), expected, strict=True):
        xr.testing.assert_identical(found, dataset)


def test_a_rewrite_aims_at_the_size_that_the_rows_will_have(uri):
    """Pylance stores these flags in 32 bits each, and we need 2."""
    flags = np.random.default_rng(0).choice(np.array([-1.5, 0, 1, 2], "float32"), (64, 8192))
    batch = as_batch([(pa.array(row), None) for row in flags], pa.float32())
    table = pa.table(batch).replace_schema_metadata({"lance_nd:format": "1"})
    lance.write_dataset(table, uri, data_storage_version="2.2", max_rows_per_file=4)
    done = lance_nd.sql(
        "SELECT * FROM nd_compact($1, {'rewrite': true, 'target_fragment_bytes': 150000})",
        params=[uri],
    ).to_pandas()
    assert (done.fragments_removed[0], done.fragments_added[0]) == (16, 2)
    np.testing.assert_array_equal([row.v for row in read(lance_nd.open(uri))], flags)


@pytest.mark.parametrize("rewrite", [False, True])
def test_a_fragment_in_which_only_empty_datasets_are_left_is_compacted(uri, rewrite):
    table = create(uri, [cast("a"), xr.Dataset()], stats=True)
    delete(table, "a")
    assert table.compact(rewrite=rewrite)["fragments_added"] == 1
    first, second = read(append(uri, cast("b").assign(new=1)))
    xr.testing.assert_identical(first, xr.Dataset())
    xr.testing.assert_identical(second, cast("b").assign(new=1))
    assert lance.dataset(uri).to_table().num_rows == 2


def test_a_rewrite_of_no_rows_makes_no_version(uri):
    table = create(uri, cast("a"))
    delete(table, "a")
    assert (table.compact(rewrite=True)["fragments_removed"], table.version) == (0, 2)


def test_a_reader_keeps_its_version_through_a_compaction(uri):
    create(uri, cast("a"))
    reader = append(uri, noise("b", 80))
    lance_nd.open(uri).compact()
    assert (reader.num_fragments, names(reader)) == (2, ["a", "b"])


@pytest.mark.parametrize(
    "option", [{"target_fragment_bytes": 0}, {"deleted_fraction": -0.1}, {"deleted_fraction": 2}]
)
def test_bad_limits_are_refused(uri, option):
    with pytest.raises((lance_nd.LanceNdError, ValueError), match=next(iter(option))):
        create(uri, cast("a")).compact(**option)
