"""The command `lance-nd`."""

import subprocess
import sys
from pathlib import Path

import lance
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import lance_nd
from casts import append, assert_same, cast, create, names, noise, save
from lance_nd._cli import main


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def ingest(*arguments, **options):
    return run("ingest", "--workers=1", *arguments, **options)


@pytest.fixture
def folder(tmp_path):
    for name in "ab":
        save(cast(name), tmp_path / "files" / f"R{name}.nc")
    return tmp_path / "files"


def test_ingest_counts_and_fails_on_a_bad_file(folder, uri):
    assert ingest(folder, uri) == "2 added, 0 replaced, 0 unchanged, 0 deleted, 0 failed\n"
    (folder / "Rb.nc").unlink()
    (folder / "bad\x1b.nc").write_text("not NetCDF")
    output = ingest(folder, uri, "--delete-missing", "--force", code=1)
    assert f"failed: {folder}/bad\\x1b.nc: " in output
    assert output.endswith("0 added, 1 replaced, 0 unchanged, 1 deleted, 1 failed\n")


@pytest.mark.parametrize(
    ("option", "key"),
    [
        ("--key-pattern=^.(.*)", "a.nc"),
        ("--key-pattern=[a-z]", "a"),
        (r"--key-pattern=\w+/R.", "files/Ra"),
        ("--key-attribute=name", "a"),
    ],
)
def test_keys_from_a_pattern_or_an_attribute(folder, uri, option, key):
    ingest(folder, uri, option)
    assert_same(lance_nd.open(uri).get(key), cast("a"))


def test_open_options_chunks_and_groups(folder, uri):
    save(cast("inner"), folder / "Ra.nc", group="inner", mode="a")
    output = ingest(folder, uri, "--open", 'drop_variables=["level"]', "--chunk", "level=3")
    assert f"note: variables in groups are called group/name (in {folder}/Ra.nc" in output
    table = lance_nd.open(uri)
    assert (table.variables(), names(table)) == (["temp", "inner/temp"], ["a", "a", "b", "b"])
    ingest(folder / "Ra.nc", uri, "--group=inner", "--force")
    assert names(lance_nd.open(uri)) == ["b", "b", "inner"]


def test_a_forgotten_table_argument_is_caught(folder):
    assert "last argument" in ingest(*folder.iterdir(), code=2)
    assert "last argument" in ingest(folder, folder, code=2)
    assert "a table is a folder" in run("info", folder / "Ra.nc", code=1)


@pytest.mark.parametrize(
    "option",
    [
        "--key-pattern=(",
        "--chunk=time",
        "--chunk=time=x",
        "--storage=secret",
        "--compression=gzip",
        "--column-option=compression=zstd",
    ],
)
def test_bad_options_are_usage_errors(folder, uri, option):
    output = ingest(folder, uri, option, code=2)
    assert option.split("=")[0] in output
    assert "secret" not in output


@pytest.mark.parametrize("command", ["info", "compact", "cleanup", "versions", "verify"])
def test_a_missing_table_is_one_line_without_a_traceback(uri, command):
    [line] = run(command, uri, code=1).splitlines()
    assert uri in line


def test_looking_and_maintenance(uri):
    create(uri, cast("a"))
    append(uri, cast("b"))
    shown = zip(run("info", uri).splitlines(), repr(lance_nd.open(uri)).splitlines(), strict=False)
    assert all(line.startswith(in_repr) for line, in_repr in shown)
    assert "version 1, 1 dataset," in run("info", uri, "--version=1")
    rows = [line.split() for line in run("versions", uri).splitlines()[1:]]
    assert [(row[0], *row[2:]) for row in rows] == [("1", "create", "1"), ("2", "append", "2")]
    assert run("compact", uri) == "fragments: 2 removed, 1 added; version 4\n"
    assert run("cleanup", uri).startswith("versions: 0 removed")
    assert run("cleanup", uri, "--older-than=0s").startswith("versions: 3 removed")
    assert "14d" in run("cleanup", uri, "--older-than=7", code=2)
    assert run("verify", uri) == "ok; files: 1, datasets: 2\n"
    assert run("compact", uri) == "fragments: 0 removed, 0 added; version 4\n"
    assert run("compact", uri, "--rewrite") == "fragments: 1 removed, 1 added; version 6\n"
    run("cleanup", uri, "--older-than=0s")

    [file] = Path(uri, "data").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert file.name in run("verify", uri, code=1)


def test_info_shows_the_bytes_of_each_variable(uri):
    create(uri, noise("a", 80_000).assign({"a.b": ("m", np.zeros(50_000))}), stats=True)
    append(uri, noise("b", 120_000))
    _, _, header, *rows, rest = run("info", uri).splitlines()
    sizes = {row.split()[0]: row.split()[-1] for row in rows}
    assert header.split()[-1] == "bytes"
    assert 195 < float(sizes["noise"].removesuffix("kB")) < 205
    assert int(sizes["a.b"].removesuffix("B")) < 1000
    assert "footers" in rest


def test_ingest_takes_the_options_of_columns(folder, uri):
    options = ["--compression=zstd", "--compression-level=9", "--byte-stream-split=on"]
    ingest(folder, uri, *options, "--column-option=temp.compression=lz4")
    schema = lance.dataset(uri).schema

    def stored(variable):
        metadata = schema.field(variable).type["values"].type.value_field.metadata
        return [metadata.get(b"lance-encoding:" + key) for key in keys]

    keys = b"compression", b"compression-level", b"bss"
    assert stored("level") == [b"zstd", b"9", b"on"]
    assert stored("temp") == [b"lz4", None, b"on"]


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--compression-level=3", "needs compression"), ("--column-option=v.speed=9", "'speed'")],
)
def test_ingest_names_a_wrong_option_of_columns(folder, uri, option, cause):
    assert cause in ingest(folder, uri, option, code=1)


def test_export_writes_each_dataset_once(folder, uri, tmp_path):
    ingest(folder, uri, "--chunk=level=3")
    append(uri, cast("by hand"))
    out = tmp_path / "out"
    assert run("export", uri, out) == "3 exported\n"
    for file, name in zip(sorted(out.iterdir()), ["by hand", "a", "b"], strict=True):
        assert_same(xr.load_dataset(file), cast(name))
    assert "--overwrite" in run("export", uri, out, code=1)
    assert (
        run("export", uri, out, "--overwrite", "--filter=array_has(temp.values, 3.0)")
        == "3 exported\n"
    )
    assert_same(xr.load_dataset(out / "Ra.nc"), cast("a"))


def test_export_of_one_dataset_to_a_file(folder, uri, tmp_path):
    ingest(folder, uri, "--key-attribute=name")
    out = tmp_path / "one.nc"
    assert "more than one" in run("export", uri, out, code=1)
    assert "'z'" in run("export", uri, out, "--key=z", code=1)
    run("export", uri, out, "--key=b")
    assert_same(xr.load_dataset(out), cast("b"))


def test_export_mends_what_it_can_and_goes_on_after_a_failure(tmp_path, uri):
    months = {"units": "months since 1960-01-01", "calendar": "360_day"}
    monthly = save(xr.Dataset(coords={"t": ("t", [0.5, 1.5], months)}), tmp_path / "in" / "c.nc")
    cast("a", **{"a/b": 1}).to_zarr(tmp_path / "in" / "a.zarr", consolidated=False)
    cast("b", ok=True, run={"n": 1}).to_zarr(tmp_path / "in" / "b.zarr", consolidated=False)
    ingest(tmp_path / "in", uri)
    output = run("export", uri, tmp_path / "out", code=1)
    assert f"failed: {tmp_path}/in/a.zarr: cannot write" in output
    assert output.endswith("2 exported\n")
    attrs = xr.load_dataset(tmp_path / "out" / "b.nc").attrs
    assert attrs == {"name": "b", "ok": 1, "run": '{"n": 1}'}
    assert_same(xr.load_dataset(tmp_path / "out" / "c.nc"), xr.load_dataset(monthly))


def test_keys_cannot_lead_out_of_the_folder_or_onto_each_other(tmp_path, uri):
    for number, key in enumerate(["../../up", "/x/UP.nc", "..", "a\\up"]):
        save(cast(key), tmp_path / "in" / f"{number}.nc")
    ingest(tmp_path / "in", uri, "--key-attribute=name")
    run("export", uri, tmp_path / "a" / "b" / "out")
    written = {file.name: file.parent.name for file in (tmp_path / "a").rglob("*.nc")}
    assert written == dict.fromkeys(["up.nc", "UP-2.nc", "dataset.nc", "up-3.nc"], "out")


def test_sql_gets_its_arguments(uri):
    create(uri, [cast("a"), cast("b")])
    query = f"SELECT count(*) AS n FROM nd_datasets('{uri}')"
    command = [sys.executable, "-m", "lance_nd", "sql", "--format", "csv", "-c", query]
    assert subprocess.check_output(command, text=True).split()[:2] == ["n", "2"]
