"""Times full scans against a copy of the same files whose blocks are not checked."""

import shutil
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import lance_nd
from race import write_table
from report import Result, medians
from scaling import scan
from workloads import Grid, Profiles


def copy_unchecked(table: Path, copy: Path) -> None:
    """A data file's name says whether it has checksums of blocks: see docs/format.md."""
    shutil.copytree(table, copy)
    (manifest,) = copy.glob("_versions/*")
    body = manifest.read_bytes()[8:]
    for file in list(copy.glob("data/*")):
        name = f"{file.name[:12]}4{file.name[13:]}"
        body = body.replace(file.name.encode(), name.encode())
        file.rename(file.with_name(name))
    manifest.write_bytes(b"ndCR" + zlib.crc32(body).to_bytes(4, "little") + body)


def average(anchor: str, table: Path) -> None:
    lance_nd.sql(f"SELECT avg({anchor}) FROM nd_points('{table}', '{anchor}')").to_arrow()


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    folder = workdir / "checksums"
    for kind, base in ((Profiles, 50_000), (Grid, 720)):
        shutil.rmtree(folder, ignore_errors=True)
        tables = {"checked": folder / "checked", "unchecked": folder / "unchecked"}
        write_table(tables["checked"], kind(round(base * scale)))
        copy_unchecked(*tables.values())
        reads: dict[str, Callable[[Path], None]] = {
            "`scan()`": scan,
            f"`avg({kind.anchor})`": partial(average, kind.anchor),
        }
        for name, read in reads.items():
            times = medians({key: partial(read, table) for key, table in tables.items()}, runs=31)
            work = f"{name} of all `{kind.__name__}`"
            yield Result(work, times["checked"], "unchecked", times["unchecked"], "ms", 1.1)
    shutil.rmtree(folder)
