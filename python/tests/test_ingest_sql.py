"""`nd_ingest`, which has no xarray to fall back on."""

import json

import pytest
import xarray as xr

import lance_nd
from casts import assert_same, cast, names, save
from test_shell import built, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["Da", "Ra", "Rb", "meta"]:
        save(cast(name), tmp_path / "in" / f"{name}.nc")
    return tmp_path / "in"


def ingest(arguments):
    [row] = lance_nd.sql(f"SELECT * FROM nd_ingest('t.lance', {arguments})").to_arrow().to_pylist()
    return row


def test_a_run_reports_its_counts_and_its_version(folder):
    arguments = """'in/**/*.nc', {'key_pattern': '^[RD](.*)', 'on_duplicate': 'first',
        'exclude': 'meta*', 'delete_missing': true}"""
    nothing = {"added": 0, "replaced": 0, "unchanged": 0, "deleted": 0, "skipped": 2}
    nothing |= {"failed": [], "notes": [], "version": 1}
    assert list(ingest(arguments).items()) == list((nothing | {"added": 2}).items())
    assert ingest(arguments) == nothing | {"unchanged": 2}
    (folder / "Da.nc").unlink()
    (folder / "Rb.nc").unlink()
    assert ingest(arguments) == nothing | {"replaced": 1, "deleted": 1, "skipped": 1, "version": 2}
    assert_same(lance_nd.open("t.lance").get("a.nc"), cast("Ra"))


def test_sql_and_python_share_their_books(folder):
    save(cast("é"), folder / "é.nc")
    assert ingest("['in/Da.nc', 'in/é.nc'], {'chunks': {'level': 3}}")["added"] == 2
    assert lance_nd.open("t.lance").count_rows() == 4
    assert lance_nd.ingest("in", "t.lance") == lance_nd.IngestReport(added=3, unchanged=2)


def test_a_declined_file_is_reported_and_python_stores_it_in_its_place(folder):
    odd = save(cast("odd").assign(wait=((), 5, {"units": "days since 1970"})), folder / "Rab.nc")
    cast("zarr").to_zarr(folder / "z.zarr", consolidated=False)
    failed = {it["path"]: it["reason"] for it in ingest("'in'")["failed"]}
    assert list(failed) == [str(odd), str(folder / "z.zarr")]
    assert "variable 'wait': the time units" in failed[str(odd)]
    assert all("lance-nd ingest" in reason for reason in failed.values())

    assert lance_nd.ingest("in", "all.lance", workers=1).added == 6
    assert names(lance_nd.open("all.lance")) == ["Da", "Ra", "odd", "Rb", "meta", "zarr"]
    assert_same(lance_nd.open("all.lance").get(odd), xr.load_dataset(odd))


def test_notes_tell_what_was_left_out(folder):
    save(cast("inner"), folder / "Da.nc", group="inner", mode="a")
    warning, note = ingest("'in', {'chunks': {'levle': 2}, 'casting': 'no'}")["notes"]
    assert (warning["path"], "'levle'" in warning["note"]) == (None, True)
    assert note == {"path": str(folder / "Da.nc"), "note": "left out: group /inner"}


def test_nothing_to_store_makes_no_table():
    row = ingest("'nowhere'")
    assert (len(row["failed"]), row["version"]) == (1, None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("7", "paths must be text"),
        ("'in', {'key_pattern': '('}", "regular expression"),
        ("'in', {'key_pattern': 'a', 'key_attribute': 'b'}", "not both"),
        ("'in', {'on_duplicate': 'last'}", "'newest'"),
        ("'in', {'chunks': {'level': 0}}", "at least 1"),
        ("'in', {'chunks': 4}", "struct"),
        ("'in', {'workers': 0}", "at least 1"),
        ("'in', {'commit_seconds': -1}", "commit_seconds"),
        ("'in', {'preprocess': 'f'}", "unknown option"),
        ("'ftp://127.0.0.1/a.nc'", "download or mount"),
    ],
)
def test_a_bad_argument_is_named(arguments, cause):
    with pytest.raises((lance_nd.LanceNdError, ValueError), match=cause):
        ingest(arguments)


def test_the_shell_without_python_ingests_and_answers():
    script = """SELECT added FROM nd_ingest('t.lance', 'in');
        SELECT sum(temp) AS total FROM nd_points('t.lance', 'temp')"""
    output = run("-q", "--format", "nd-json", "-c", script, program=built("lance-nd-sql"))
    assert list(map(json.loads, output.splitlines())) == [{"added": 4}, {"total": 24.0}]
