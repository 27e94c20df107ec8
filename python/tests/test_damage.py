"""Damaged files give an error that names them, and never end the process."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import lance
import pyarrow as pa
import pytest

import lance_nd
from casts import append, cast, create, names, read
from effort import effort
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


@pytest.mark.parametrize(
    ("column", "change", "cause"),
    [
        ("temp", {"dim_sizes": [299]}, "do not match the 300 values"),
        ("__stats__:temp", {"max": 1.0}, "stats of 'temp' are wrong"),
    ],
)
def test_bad_rows_from_another_writer_are_found(table, column, change, cause):
    before = files(table, "data")
    stored = lance.dataset(table.uri).to_table(limit=1)
    (row,) = stored.to_pylist()
    row[column] |= change
    lance.write_dataset(pa.Table.from_pylist([row], stored.schema), table.uri, mode="append")
    (file,) = set(files(table, "data")) - set(before)
    with pytest.raises(lance_nd.LanceNdError, match=f"{file.name}.*{cause}"):
        lance_nd.open(table.uri).verify()


def read_after_damage(original, folder, rounds):
    """The number of reads that failed. Each must either work or raise our error."""
    chance, failed = random.Random(folder), 0
    for number in range(rounds):
        # A new place each time, as the footers of files are cached.
        uri = shutil.copytree(original, f"{original}-{number}")
        file = min(Path(uri, folder).iterdir(), key=lambda file: file.stat().st_size)
        file = min(Path(uri, folder).iterdir()) if folder == "_versions" else file
        for _ in range(chance.choice([1, 1, 4])):
            flip(file, chance.randrange(file.stat().st_size), chance.randrange(8))
        for call in (
            lambda uri=uri: read(lance_nd.open(uri)),
            lambda uri=uri: lance_nd.sql(f"SELECT * FROM nd_points('{uri}', 'temp')").to_arrow(),
        ):
            try:
                call()
            except (lance_nd.LanceNdError, ValueError):
                failed += 1
        shutil.rmtree(uri)
    return failed


@pytest.mark.parametrize("folder", ["data", "_deletions", "_versions"])
def test_reading_flipped_bits_never_ends_the_process(table, folder):
    assert in_process(read_after_damage, table.uri, folder, effort(40, 2000)) > 0


def test_an_unknown_type_in_a_manifest_is_named(table):
    latest = files(table, "_versions")[0]
    latest.write_bytes(latest.read_bytes().replace(b"double", b"douBle"))
    with pytest.raises(lance_nd.InvalidTableError, match=f"douBle.*{latest.name}"):
        lance_nd.open(table.uri)


def test_a_clean_up_names_a_damaged_old_manifest(table):
    oldest = files(table, "_versions")[-1]
    oldest.write_bytes(b"")
    with pytest.raises(lance_nd.LanceNdError, match=oldest.name):
        table.cleanup_old_versions()
