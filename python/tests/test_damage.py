"""Damaged files give an error that names them: never a wrong answer, or the end of the process."""

import json
import random
import shutil
import subprocess
import sys
import uuid
import zlib
from collections import Counter
from datetime import timedelta
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import append, cast, create, names, noise, read, save
from effort import effort
from plans import metric
from processes import in_process


@pytest.fixture
def table(uri):
    rows = [cast(name, 300).assign(flag=("level", list("124") * 100)) for name in "abcdef"]
    create(uri, rows[:3], stats=True)
    table = append(uri, rows[3:])
    table.delete("__global_attrs__.name = 'b'")
    return table


def files(table, folder):
    return sorted(Path(table.uri, folder).iterdir())


def flip(file, position, bit=0):
    content = bytearray(file.read_bytes())
    content[position] ^= 1 << bit
    file.write_bytes(content)


def test_a_whole_table_passes(table):
    assert table.verify() == {"files": 2, "datasets": 5}


@pytest.mark.parametrize("folder", ["data", "_deletions"])
def test_any_flipped_bit_in_a_file_is_found(table, folder):
    chance = random.Random(1)
    for _ in range(20):
        file = chance.choice(files(table, folder))
        place = chance.randrange(file.stat().st_size), chance.randrange(8)
        flip(file, *place)
        with pytest.raises(lance_nd.LanceNdError, match=f"{file.name}.*checksum"):
            table.verify()
        flip(file, *place)


def test_the_command_names_every_damaged_file(table):
    for file in files(table, "data"):
        flip(file, 100)
    command = [sys.executable, "-m", "lance_nd", "verify", table.uri]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert all(file.name in result.stderr for file in files(table, "data"))


@pytest.mark.parametrize("folder", ["data", "_deletions"])
@pytest.mark.parametrize("left", [None, 0, 0.5, 0.999])
def test_a_missing_or_truncated_file_is_named_with_the_way_out(table, folder, left):
    file = files(table, folder)[0]
    if left is None:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[: int(file.stat().st_size * left)])
    query = f"SELECT nd_mean(temp) FROM nd_datasets('{table.uri}')"
    for call in (table.verify, lambda: read(table), lambda: lance_nd.sql(query).to_arrow()):
        with pytest.raises(lance_nd.LanceNdError, match=f"{file.name}.*backup"):
            call()


@pytest.mark.parametrize("left", [0, 5, 200])
def test_a_cut_off_latest_manifest_is_named_and_can_be_removed(table, left):
    # Newer manifests have names that sort first.
    latest = files(table, "_versions")[0]
    latest.write_bytes(latest.read_bytes()[:left])
    for call in (lance_nd.open, lance_nd.append, lance_nd.create):
        with pytest.raises(lance_nd.LanceNdError, match=f"{latest.name}.*remove it"):
            call(table.uri)
    latest.unlink()
    assert names(lance_nd.open(table.uri)) == list("abcdef")


def first_row_with(table, column, **change):
    stored = lance.dataset(table.uri).to_table(limit=1)
    (row,) = stored.to_pylist()
    row[column] |= change
    return pa.Table.from_pylist([row], stored.schema)


def test_a_bad_row_from_another_writer_is_found(table):
    before = files(table, "data")
    lance.write_dataset(first_row_with(table, "temp", dim_sizes=[299]), table.uri, mode="append")
    (file,) = set(files(table, "data")) - set(before)
    with pytest.raises(lance_nd.LanceNdError, match=f"{file.name}.*do not match the 300 values"):
        lance_nd.open(table.uri).verify()


def test_wrong_stats_that_filters_would_trust_are_found(table):
    row = first_row_with(table, "__stats__:temp", max=1.0)
    (fragment,) = lance.fragment.write_fragments(row, table.uri)
    # Stats count only in a file that has a checksum in its name, as ours have.
    file = Path(table.uri, "data", fragment.files[0].path)
    name = f"{uuid.uuid4().hex}-crc{zlib.crc32(file.read_bytes()):08x}.lance"
    file.rename(file.with_name(name))
    renamed = json.dumps(fragment.to_json()).replace(file.name, name)
    operation = lance.LanceOperation.Append([lance.FragmentMetadata.from_json(renamed)])
    lance.LanceDataset.commit(table.uri, operation, read_version=table.version)
    with pytest.raises(lance_nd.LanceNdError, match=f"{name}.*stats of 'temp' are wrong"):
        lance_nd.open(table.uri).verify()


@pytest.fixture
def varied(tmp_path, uri):
    """Keys, records, text, a row that is read in parts, a widening and a deletion."""
    chance = np.random.default_rng(0)
    for name, levels in [("a", 50), ("b", 300), ("c", 17_000), ("d", 7)]:
        dataset = cast(name, levels).assign(flag=("level", chance.choice(list("124"), levels)))
        dataset["temp"].values = chance.integers(0, 1000, levels).astype("int16")
        dataset["level"] = dataset["level"].astype("int16")
        save(dataset, tmp_path / "in" / f"{name}.nc")
    lance_nd.ingest(tmp_path / "in", uri, key=lambda path: path.stem, workers=1, commit_every=2)
    table = lance_nd.open(uri)
    table.widen("temp", pa.int32())
    table.delete("__global_attrs__.name = 'a'")
    table.cleanup_old_versions(timedelta(0))
    return table


def query(text):
    return lambda uri: lance_nd.sql(text, params=[uri]).to_arrow()


READS = [
    lambda uri: [row.to_xarray() for row in lance_nd.open(uri).scan(prune="temp.values > 5")],
    lambda uri: [lance_nd.open(uri).get(key) for key in "bc"],
    query("SELECT * FROM nd_datasets($1) ORDER BY _key"),
    query("SELECT _key, flag, sum(temp) FROM nd_points($1, 'temp') GROUP BY 1, 2 ORDER BY 1, 2"),
    query("SELECT temp FROM nd_points($1, 'temp') WHERE _index_level > 16000 AND temp > 5"),
]


def is_same(found, expected):
    if isinstance(expected, pa.Table):
        return found.equals(expected)
    return len(found) == len(expected) and all(map(xr.Dataset.identical, found, expected))


def read_after_damage(original, part, rounds):
    """How often a read was right, and how often it named the file."""
    chance, outcomes = random.Random(part), Counter()
    expected = [read(original) for read in READS]
    for number in range(rounds):
        # A new place each time, as the footers of files are cached.
        uri = shutil.copytree(original, f"{original}-{number}")
        file = chance.choice(sorted(Path(uri, part.replace("footer", "data")).iterdir()))
        size = file.stat().st_size
        footer = int(file.name[16:24], 16) if file.suffix == ".lance" else 0
        start, end = (size - footer, size) if part == "footer" else (0, size - footer)
        flip(file, chance.randrange(start, end), chance.randrange(8))
        for read_table, right in zip(READS, expected, strict=True):
            try:
                assert is_same(read_table(uri), right), (part, number)
                outcomes["right"] += 1
            except lance_nd.LanceNdError as error:
                assert file.name in str(error) and error.kind == "damaged", error
                outcomes["named"] += 1
        shutil.rmtree(uri)
    return outcomes


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("part", ["data", "footer", "_deletions", "_versions"])
def test_a_flipped_bit_is_harmless_or_names_its_file(varied, part):
    outcomes = in_process(read_after_damage, varied.uri, part, effort(12, 500))
    print(outcomes)
    assert outcomes["named"] > 0


def test_a_partial_read_stays_partial_and_is_not_stopped_by_damage_elsewhere(uri):
    table = create(uri, noise("a", 4 << 20))
    (file,) = files(table, "data")
    flip(file, 3 << 20)
    start = f"SELECT noise FROM nd_points('{uri}', 'noise') WHERE _index_n < 20000"
    expected = noise("a", 4 << 20).noise.values[:20000]
    np.testing.assert_equal(lance_nd.sql(start).to_arrow()[0].to_numpy(), expected)
    assert metric(start, "bytes_read") < 1.3 * expected.nbytes
    with pytest.raises(lance_nd.LanceNdError, match=f"{file.name}.*block at byte {3 << 20}"):
        read(table)


def test_a_manifest_whose_start_is_overwritten_does_not_pass_for_a_foreign_one(table):
    latest = files(table, "_versions")[0]
    latest.write_bytes(bytes(16) + latest.read_bytes()[16:])
    with pytest.raises(lance_nd.LanceNdError, match=f"{latest.name}.*checksum"):
        lance_nd.open(table.uri)


def test_an_unknown_type_in_a_foreign_manifest_is_named(table):
    lance.dataset(table.uri).delete("__global_attrs__.name = 'c'")
    latest = files(table, "_versions")[0]
    latest.write_bytes(latest.read_bytes().replace(b"double", b"douBle"))
    with pytest.raises(lance_nd.InvalidTableError, match=f"douBle.*{latest.name}"):
        lance_nd.open(table.uri)


def test_a_missing_file_is_not_called_damaged_and_stops_a_clean_up(table):
    gone, other = files(table, "data")
    gone.unlink()
    for call in (lambda: read(table), lambda: table.cleanup_old_versions(timedelta(0))):
        with pytest.raises(lance_nd.LanceNdError, match=f"{gone.name} is missing") as raised:
            call()
        assert raised.value.storage_cause == "not_found"
        assert "damaged" not in str(raised.value).replace(table.uri, "")
    assert other.exists() and len(table.versions()) == 3


def test_a_clean_up_names_a_damaged_old_manifest(table):
    oldest = files(table, "_versions")[-1]
    oldest.write_bytes(b"")
    with pytest.raises(lance_nd.LanceNdError, match=oldest.name):
        table.cleanup_old_versions()
