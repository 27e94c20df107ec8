"""Which files a run takes: `include`, `exclude`, `on_duplicate`, and the manual's daily recipe."""

import glob
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import lance_nd
from casts import cast, names, save
from lance_nd import IngestReport
from lance_nd._cli import main

DAC = [
    "aoml/1/1_meta.nc",
    "aoml/1/profiles/BD1_001.nc",
    "aoml/1/profiles/D1_001.nc",
    "aoml/1/profiles/R1_001.nc",
    "aoml/1/profiles/R1_002.nc",
    "csio/2/2_prof.nc",
    "csio/2/profiles/R2_001.nc",
]


@pytest.fixture
def dac(tmp_path):
    for path in DAC:
        save(cast(Path(path).stem, id=Path(path).stem[1:]), tmp_path / "dac" / path)
    return tmp_path / "dac"


def stored(uri):
    return sorted(names(lance_nd.open(uri)))


@pytest.mark.parametrize(
    ("options", "taken"),
    [
        ({"include": "[RD]*.nc"}, "D1_001 R1_001 R1_002 R2_001"),
        ({"include": ["D*", "*_prof.nc"]}, "2_prof D1_001"),
        ({"include": "profiles/*.nc", "exclude": "R*"}, "BD1_001 D1_001"),
        ({"include": "**/csio/**/R*.nc"}, "R2_001"),
        ({"exclude": "profiles"}, "1_meta 2_prof"),
        ({"exclude": "*/aoml/*"}, "2_prof R2_001"),
        ({"exclude": "dac/aoml/**"}, "2_prof R2_001"),
        ({"exclude": ["dac", "t*", "*_00?.nc"]}, "1_meta 2_prof"),
    ],
    ids=str,
)
def test_patterns_choose_files(dac, uri, options, taken):
    taken = taken.split()
    report = lance_nd.ingest(dac, uri, **options)
    assert (report, stored(uri)) == (IngestReport(len(taken), skipped=7 - len(taken)), taken)


@pytest.mark.parametrize("pattern", ["{}", "{}/**", "**/{}/**", "{}/**/*.nc"])
def test_a_folder_above_the_inputs_is_none_to_exclude(dac, uri, pattern):
    assert lance_nd.ingest(dac, uri, exclude=pattern.format(dac.parent.name)).added == 7


@pytest.mark.parametrize("pattern", ["aoml", "aoml/**", "../aoml"])
def test_inputs_that_a_shell_has_expanded_can_be_excluded(dac, uri, monkeypatch, pattern):
    monkeypatch.chdir(dac / "csio")
    assert lance_nd.ingest(dac.iterdir(), uri, exclude=pattern) == IngestReport(2, skipped=5)


def test_a_choice_that_leaves_nothing_is_named(dac, uri):
    with pytest.warns(UserWarning, match="none of the files"):
        assert lance_nd.ingest(dac, uri, include="*.{nc,nc4}") == IngestReport(skipped=7)


@pytest.mark.parametrize(
    ("path", "options", "keys"),
    [
        ("", {}, "latest v1"),
        ("*/a.nc", {}, "latest v1 v2"),
        ("", {"exclude": "latest"}, "v1 v2"),
        ("", {"include": "v2/*.nc"}, "v2"),
    ],
    ids=str,
)
def test_a_link_does_not_hide_its_folder_from_a_pattern(tmp_path, uri, path, options, keys):
    for name in ("v1", "v2"):
        save(cast(name), tmp_path / "in" / name / "a.nc")
    (tmp_path / "in/latest").symlink_to("v2")
    (tmp_path / "in/v1/circle").symlink_to("..")
    lance_nd.ingest(tmp_path / "in" / path, uri, key=lambda it: it.parent.name, **options)
    found = lance_nd.sql(f"SELECT _key FROM nd_datasets('{uri}')").to_arrow()["_key"]
    assert found.to_pylist() == keys.split()


def test_an_excluded_folder_need_not_be_readable(dac, uri, monkeypatch):
    # Even root cannot list a folder whose path is this long.
    monkeypatch.chdir(dac)
    for name in ["lost+found", *["x" * 250] * 17]:
        os.mkdir(name)
        os.chdir(name)
    os.chdir(dac)
    assert ["cannot list" in it for it in lance_nd.ingest(dac, uri).failed.values()] == [True]
    (dac / DAC[0]).unlink()
    report = lance_nd.ingest(dac, uri, exclude="lost+found", delete_missing=True)
    assert report == IngestReport(unchanged=6, deleted=1)


def test_an_empty_path_matches_nothing(uri):
    assert len(lance_nd.ingest("", uri).failed) == 1


@pytest.mark.parametrize(
    "pattern",
    [
        *["*/*/*.nc", "**/R?_00[!2].nc", "**/profiles", "a**/1/**", "*/[", "csio/../*/?/*_meta.nc"],
        *["*/?/*/", "*/?/*/.", "*/?/profiles/../*.nc"],
    ],
)
def test_a_path_with_wildcards_means_what_it_does_to_python(dac, uri, pattern):
    for odd in ("aoml/1/.hidden.nc", "aoml/.1/R9_001.nc", "csio/["):
        save(cast(Path(odd).name), dac / odd)
    matches = [Path(it) for it in glob.glob(f"{dac}/{pattern}", recursive=True)]
    below = [file for it in matches for file in (it.glob("[!.]*.nc") if it.is_dir() else [it])]
    assert lance_nd.ingest(f"{dac}/{pattern}", uri).failed == {}
    keys = lance_nd.sql(f"SELECT _key FROM nd_datasets('{uri}')").to_arrow()["_key"]
    assert keys.to_pylist() == sorted({str(file.resolve()) for file in below})


def test_a_skipped_file_keeps_its_rows_while_it_exists(dac, uri):
    lance_nd.ingest(dac, uri, key=lambda path: path.name)
    (dac / DAC[0]).unlink()
    options = {"key": lambda path: path.name if path.name[0] == "R" else None, "exclude": "csio"}
    report = lance_nd.ingest(dac, uri, delete_missing=True, **options)
    assert report == IngestReport(unchanged=2, deleted=1, skipped=4)
    assert len(stored(uri)) == 6


@pytest.mark.parametrize("by_attribute", [False, True])
def test_the_first_or_the_newest_of_two_files_is_stored(dac, uri, by_attribute):
    delayed, real_time = dac / DAC[2], dac / DAC[3]
    keys = {"key_attribute": "id"} if by_attribute else {"key": lambda path: path.stem[1:]}

    def run(on_duplicate):
        report = lance_nd.ingest(dac, uri, include="[RD]*", on_duplicate=on_duplicate, **keys)
        assert (report.skipped, report.failed) == (4, {})
        return lance_nd.open(uri).get("1_001").name, report.added + report.replaced

    os.utime(delayed, (5, 5))
    assert [run("newest"), run("newest")] == [("R1_001", 3), ("R1_001", 0)]
    assert [run("first"), run("first")] == [("D1_001", 1), ("D1_001", 0)]
    os.utime(real_time, (5, 5))
    assert run("newest") == ("D1_001", 0)
    os.utime(real_time, (6, 6))
    assert run("newest") == ("R1_001", 1)
    assert lance_nd.open(uri).version == 3


def test_many_files_with_one_key_in_an_attribute(tmp_path, uri):
    files = [save(cast(str(n), id=n % 3), tmp_path / "in" / f"{n:02}.nc") for n in range(40)]
    report = lance_nd.ingest(files, uri, key_attribute="id", on_duplicate="first")
    assert (report, stored(uri)) == (IngestReport(added=3, skipped=37), ["0", "1", "2"])


def test_the_command_counts_skipped_files(dac, uri):
    options = ["--include=[RD]*", "--exclude=csio", "--on-duplicate=first"]
    result = CliRunner().invoke(main, ["ingest", str(dac), uri, "--key-pattern=_(.*)", *options])
    assert result.output == "2 added, 0 replaced, 0 unchanged, 0 deleted, 0 failed, 5 skipped\n"


@pytest.mark.parametrize("options", [{"on_duplicate": "last"}, {"include": ""}], ids=str)
def test_a_bad_choice_is_an_error(dac, uri, options):
    with pytest.raises(ValueError, match=r"on_duplicate|pattern"):
        lance_nd.ingest(dac, uri, **options)


def test_the_daily_recipe_succeeds_and_then_does_nothing(dac, tmp_path):
    page = (Path(__file__).parents[2] / "docs/ingest.md").read_text()
    [recipe] = re.findall(r"^```sh\n(#!/bin/sh.*?)^```$", page, re.DOTALL | re.MULTILINE)
    script = recipe.replace("/data/dac", str(dac)).replace(
        "lance-nd", f"{sys.executable} -m lance_nd"
    )
    for _ in range(2):
        done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        table = lance_nd.open(tmp_path / "argo.lance")
        assert (table.version, names(table)) == (1, ["D1_001", "R1_002", "R2_001"])
