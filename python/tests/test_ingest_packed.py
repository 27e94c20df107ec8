"""Files as archives hand them out: compressed, zipped and misnamed."""

import bz2
import gzip
import io
import lzma
import tarfile
import tempfile
import zipfile

import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import assert_same
from raw_files import cells

WAYS = pytest.mark.parametrize(
    "way", [{}, {"preprocess": lambda it: it, "workers": 1}], ids=["native", "xarray"]
)


def netcdf(value, format="NETCDF3_CLASSIC", **attrs):
    with tempfile.NamedTemporaryFile(suffix=".nc") as file:
        xr.Dataset({"v": ("x", np.ravel(value))}, attrs=attrs).to_netcdf(file.name, format=format)
        return file.read()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "in").mkdir()
    return folder


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def keys(uri):
    return sorted(lance_nd.sql(f"SELECT _key FROM nd_datasets('{uri}')").to_arrow()[0].to_pylist())


def by_name(folder, uri, **options):
    return lance_nd.ingest(folder, uri, key=lambda path: path.name, **options)


@WAYS
def test_a_folder_gives_netcdf_under_any_name_and_packing(folder, uri, way):
    halves = netcdf(4)[:20], netcdf(4)[20:]
    files = {
        "a.nc.gz": gzip.compress(netcdf(1)),
        "b.NC.BZ2": bz2.compress(netcdf(2, "NETCDF4")),
        "c.nc": gzip.compress(netcdf(3)),
        "d.nc.gz": b"".join(map(gzip.compress, halves)),
        "e.nc.gz": netcdf(5),
        "f.dat": netcdf(6, "NETCDF4"),
        "g": netcdf(7),
        "h.gz": gzip.compress(netcdf(8)),
    }
    put(folder, files | {"README": b"words", "index.txt.gz": gzip.compress(b"words")})
    assert by_name(folder, uri, **way) == lance_nd.IngestReport(added=8)
    assert (keys(uri), cells(uri)) == (list(files), list(range(1, 9)))
    assert by_name(folder, uri, **way) == lance_nd.IngestReport(unchanged=8)


@WAYS
@pytest.mark.parametrize("name", ["a.zip", "a.ZIP", "a.nc", "download"])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_an_archive_gives_a_dataset_for_each_member(folder, uri, name, method, way):
    members = {
        "b.nc": netcdf(1),
        "in/c.nc.gz": gzip.compress(netcdf(2)),
        "in/d": netcdf(3, "NETCDF4"),
    }
    put(folder, {name: zipped(members | {"README.md": b"words", "__MACOSX/._b.nc": b"x"}, method)})
    report = by_name(folder, uri, **way)
    assert (report, report.notes) == (lance_nd.IngestReport(added=3), {})
    assert (keys(uri), cells(uri)) == ([f"{name}/{member}" for member in members], [1, 2, 3])
    assert by_name(folder, uri, delete_missing=True, **way) == lance_nd.IngestReport(unchanged=3)
    assert lance_nd.open(uri).version == 1


def test_a_member_is_found_by_its_path_or_by_an_attribute(folder, uri, monkeypatch):
    put(folder, {"a.zip": zipped({"b.nc": netcdf(1, id="one"), "c.nc": netcdf(2, id="two")})})
    monkeypatch.chdir(folder)
    lance_nd.ingest("a.zip", uri)
    assert lance_nd.open(uri).get("a.zip/c.nc")["v"].item() == 2
    assert lance_nd.ingest("a.zip", f"{uri}2", key_attribute="id").added == 2
    assert lance_nd.ingest("a.zip", f"{uri}2", key_attribute="id").unchanged == 2
    assert keys(f"{uri}2") == ["one", "two"]


def test_delete_missing_follows_what_a_file_holds(folder, uri):
    states = [
        (zipped({"b.nc": netcdf(1), "c.nc": netcdf(2)}), ["a.nc/b.nc", "a.nc/c.nc"]),
        (zipped({"c.nc": netcdf(3)}), ["a.nc/c.nc"]),
        (zipped({"c.nc": netcdf(3)})[:-30], ["a.nc/c.nc"]),
        (netcdf(4), ["a.nc"]),
        (zipped({"d.nc": netcdf(5)}), ["a.nc/d.nc"]),
    ]
    for content, expected in states:
        put(folder, {"a.nc": content})
        by_name(folder, uri, delete_missing=True)
        assert keys(uri) == expected
    (folder / "a.nc").unlink()
    put(folder, {"z.nc": netcdf(6)})
    assert by_name(folder, uri, delete_missing=True) == lance_nd.IngestReport(added=1, deleted=1)


def test_what_is_there_unpacked_too_is_skipped(folder, uri):
    one, other = netcdf(1), netcdf([2, 3, 4])
    put(folder, {"a.nc": one, "a.nc.gz": gzip.compress(one), "a.nc.1": one, "all/b.nc": one})
    put(
        folder,
        {"all.zip": zipped({"a.nc": one, "b.nc": one}), "other.zip": zipped({"a.nc": other})},
    )
    report = by_name(folder, uri)
    assert (report, keys(uri)) == (
        lance_nd.IngestReport(added=3, skipped=4),
        ["a.nc", "b.nc", "other.zip/a.nc"],
    )
    twins = {
        "a.nc.1": "a.nc",
        "a.nc.gz": "a.nc",
        "all.zip/a.nc": "a.nc",
        "all.zip/b.nc": "all/b.nc",
    }
    note = "skipped, since it is also there unpacked"
    assert report.notes == {
        f"{folder}/{it}": [f"{note}: {folder}/{twin}"] for it, twin in twins.items()
    }


def test_a_member_of_the_same_name_and_size_is_no_twin(folder, uri):
    archives = {f"{year}.zip": zipped({"data.nc": netcdf(year)}) for year in (2020, 2021, 2022)}
    put(folder, archives | {"data.nc": netcdf(2021)})
    assert by_name(folder, uri) == lance_nd.IngestReport(added=3, skipped=1)
    assert sorted(cells(uri)) == [2020, 2021, 2022]


@pytest.mark.parametrize(
    "packed", [{"a.nc.gz": gzip.compress(netcdf(1))}, {"b.zip": zipped({"a.nc": netcdf(1)})}]
)
def test_a_stored_file_that_has_been_unpacked_since_is_named(folder, uri, packed):
    put(folder, packed)
    by_name(folder, uri)
    put(folder, {"a.nc": netcdf(1)})
    with pytest.warns(UserWarning, match=f"twice, packed and unpacked, such as '{min(packed)}"):
        by_name(folder, uri)


def test_nothing_that_looks_like_data_is_skipped_without_a_word(folder, uri):
    with tarfile.open(folder / "b.tar.gz", "w:gz"):
        pass
    others = {
        "c": b"GRIB....",
        "d.hdf": b"\x0e\x03\x13\x01",
        "e.nc.part": netcdf(2),
        "f.zip": zipped({"a": b""}),
        "h.nc.gz.gz": gzip.compress(gzip.compress(netcdf(2))),
        "i.nc.lzma": lzma.compress(netcdf(2), lzma.FORMAT_ALONE),
        "j.dat": bytes(1024) + netcdf(2, "NETCDF4"),
        "k": gzip.compress(tarfile.TarInfo("a.nc").tobuf()),
    }
    put(
        folder,
        others
        | {"a.zip": zipped({"a.nc": netcdf(1), "b.grib": b""}), "g.xlsx": zipped({"a": b""})},
    )
    report = by_name(folder, uri)
    assert report == lance_nd.IngestReport(added=1, skipped=10)
    assert list(report.notes) == [
        f"{folder}/{name}" for name in ["a.zip/b.grib", "b.tar.gz", *others]
    ]
    assert "without a NetCDF file" in by_name(folder / "f.zip", uri).failed[f"{folder}/f.zip"]


def test_a_guess_that_gets_no_key_does_not_fail_the_run(folder, uri):
    put(folder, {"R1.nc": netcdf(1), "manual.zip": zipped({"a.pdf": b""})})
    call = f"nd_ingest('{uri}', '{folder}', {{'key_pattern': '^R(.*)'}})"
    query = f"SELECT added, skipped, failed FROM {call}"
    assert lance_nd.sql(query).to_arrow().to_pylist() == [{"added": 1, "skipped": 1, "failed": []}]


def test_damage_fails_just_its_file(folder, uri):
    content = netcdf(np.arange(999.0))
    flipped = bytearray(zipped({"a.nc": content, "b.nc": netcdf(1)}, zipfile.ZIP_STORED))
    flipped[500] ^= 1
    put(
        folder,
        {
            "a.zip": flipped,
            "b.nc.gz": gzip.compress(content)[:-9],
            "c.nc.bz2": bz2.compress(content)[:99],
        },
    )
    put(folder, {"d.zip": zipped({"a.nc": content})[:99], "e.nc.gz": gzip.compress(b"<html>")})
    put(folder, {"f.zip": zipped({"a.nc": content}, zipfile.ZIP_LZMA)})
    report = by_name(folder, uri)
    causes = {
        "a.zip/a.nc": "checksum",
        "b.nc.gz": "truncated",
        "c.nc.bz2": "truncated",
        "d.zip": "truncated",
    }
    causes |= {"e.nc.gz": "no NetCDF file", "f.zip/a.nc": "unzip it"}
    assert (report.added, list(report.failed)) == (1, [f"{folder}/{name}" for name in causes])
    assert all(cause in report.failed[f"{folder}/{name}"] for name, cause in causes.items())


def test_unpacking_has_a_limit(folder, uri):
    bomb = bytearray(zipped({"a.nc": netcdf(1)}))
    entry = bomb.index(b"PK\x01\x02")
    bomb[entry + 24 : entry + 28] = (2**30 + 1).to_bytes(4, "little")
    put(
        folder,
        {"a.zip": bomb, "b.nc.gz": gzip.compress(netcdf(1)) + gzip.compress(bytes(2**24)) * 65},
    )
    report = by_name(folder, uri)
    assert ["too large to unpack" in reason for reason in report.failed.values()] == [True, True]


@WAYS
def test_a_large_file_is_unpacked_to_a_copy_that_goes_again(
    folder, uri, way, monkeypatch, tmp_path
):
    values = np.arange(6e6) % 1000
    put(folder, {"a.nc.gz": gzip.compress(netcdf(values), 1)})
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    assert by_name(folder, uri, chunks={"x": 1_000_000}, **way).added == 1
    assert_same(lance_nd.open(uri).get("a.nc.gz"), xr.Dataset({"v": ("x", values)}))
    assert list(scratch.iterdir()) == []


def test_preprocess_sees_the_name_of_a_packed_file(folder, uri):
    put(folder, {"a.zip": zipped({"b.nc": netcdf(1)})})
    by_name(folder, uri, workers=1, preprocess=lambda it: it.assign_attrs(at=it.encoding["source"]))
    assert lance_nd.open(uri).get("a.zip/b.nc").attrs["at"] == f"{folder}/a.zip/b.nc"
