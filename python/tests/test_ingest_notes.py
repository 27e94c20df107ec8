"""Ingest and `info` say what will mislead, and say it once."""

import pickle
import warnings

import pytest
import xarray as xr
from click.testing import CliRunner

import lance_nd
from casts import save
from lance_nd._cli import main
from raw_files import one_variable

UNITS = "'tas' has several units: 'K', 'degC'"
LONGITUDES = "'x' has longitudes from -180 to 180 in some datasets, and from 0 to 360 in others"


def grid(path, units, longitudes):
    x = ("x", longitudes, {"units": "degrees_east"})
    return save(xr.Dataset({"tas": ("x", [1.0, 2.0], {"units": units})}, {"x": x}), path)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments))).output


@pytest.mark.parametrize("runs", [1, 2])
def test_mixed_units_and_longitudes_are_named(tmp_path, uri, runs):
    files = [
        grid(tmp_path / "a.nc", "K", [-125.0, 10]),
        grid(tmp_path / "z.nc", "degC", [10, 235.0]),
    ]
    if runs == 2:
        assert lance_nd.ingest(files[0], uri).notes == {}
        others = [save(xr.Dataset({"other": n}), tmp_path / f"other{n}.nc") for n in range(9)]
        assert lance_nd.ingest(others, uri, commit_every=1).notes == {}
    assert lance_nd.ingest(files, uri).notes == {uri: [UNITS, LONGITUDES]}
    assert run("info", uri).splitlines()[-2:] == [f"note: {UNITS}", f"note: {LONGITUDES}"]
    said = run("ingest", *files, uri, "--force")
    assert all(text in said for text in ["'K', 'degC'", "0 to 360"])

    grid(files[1], "K", [-10.0, 100])
    assert lance_nd.ingest(files, uri).notes == {}
    assert "note" not in run("info", uri)


@pytest.mark.parametrize(
    "longitudes", [([-0.5, 359.5], [10, 200.0]), ([-179.0, 180.5], [-10, 20.0])]
)
def test_an_edge_just_past_the_end_is_no_other_convention(tmp_path, uri, longitudes):
    files = [grid(tmp_path / f"{n}.nc", "K", own) for n, own in enumerate(longitudes)]
    assert lance_nd.ingest(files, uri).notes == {}


def test_units_that_are_numbers_and_a_grid_that_goes_past_the_end(tmp_path, uri):
    files = [grid(tmp_path / "a.nc", 1.0, [-99.0, 9]), grid(tmp_path / "b.nc", 0.5, [20, 380.0])]
    units = "'tas' has several units: '0.5', '1.0'"
    assert lance_nd.ingest(files, uri).notes == {uri: [units, LONGITUDES]}


def test_the_command_prints_a_line_for_each_kind(tmp_path, uri):
    files = [one_variable(tmp_path / f"{n}.nc", "f4", [1, None]) for n in range(3)]
    note = "cells that were never written are NULL in SQL"
    assert run("ingest", *files, uri).splitlines()[:-1] == [
        f"note: {note} (3 files, such as {files[0]}: v)"
    ]
    query = f"SELECT notes FROM nd_ingest('{uri}', '{files[0]}', {{'force': true}})"
    assert lance_nd.sql(query).to_arrow()[0][0].as_py() == [
        {"path": str(files[0]), "note": f"{note}: v"}
    ]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_warning_names_its_file_and_repeats_are_counted(tmp_path, uri, workers):
    def preprocess(dataset):
        warnings.warn("odd" if dataset["v"] else "zero", stacklevel=1)
        return dataset

    files = [save(xr.Dataset({"v": n}), tmp_path / f"{n}.nc") for n in range(4)]
    with pytest.warns(UserWarning) as caught:
        report = lance_nd.ingest(files, uri, preprocess=preprocess, workers=workers)
    assert [str(it.message) for it in caught] == [
        f"zero (in {files[0]})",
        f"odd (3 files, such as {files[1]})",
    ]
    assert report.notes[str(files[3])] == ["warning: odd"]


def test_a_report_that_was_pickled_without_notes_has_none():
    report = lance_nd.IngestReport(added=1)
    del report.notes
    assert pickle.loads(pickle.dumps(report)).notes == {}
