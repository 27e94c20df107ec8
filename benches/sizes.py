"""Measures tables of packed files and of real Argo profiles, against what they would replace."""

import os
import shutil
from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import xarray as xr

import lance_nd
from race import Copies
from report import Result, megabytes
from workloads import Grid


def packed(folder: Path, scale: float) -> Result:
    """Monthly files of int16, each with its own scale, as a reanalysis has them."""
    months, files = max(1, round(6 * scale)), folder / "packed"
    grid, chance = Grid(30 * months), np.random.default_rng(3)
    files.mkdir(parents=True)
    for month in range(months):
        days = slice(30 * month, 30 * month + 30)
        sst = grid.sst[days] + chance.uniform(-0.005, 0.005, grid.sst[days].shape)
        low, high = np.nanmin(sst), np.nanmax(sst)
        packing = {"scale_factor": (high - low) / 65532, "add_offset": (high + low) / 2}
        coords = {"time": grid.time[days], "lat": grid.lat, "lon": grid.lon}
        encoding = {"sst": {"dtype": "i2", "_FillValue": -32767, **packing}}
        dataset = xr.Dataset({"sst": (tuple(coords), sst)}, coords)
        dataset.to_netcdf(files / f"{month}.nc", encoding=encoding)
    lance_nd.ingest(files, folder / "packed.lance")
    sizes = megabytes(folder / "packed.lance"), "its NetCDF files", megabytes(files)
    return Result("Size of a packed grid", *sizes, "MB", 1.2)


@cache
def argo_copies(workdir: Path) -> Copies | None:
    """Real core profiles. The export has the variables that fit TEMP, and no attributes."""
    if not (dac := os.environ.get("LANCE_ND_ARGO")):
        print("Skipping the Argo archive: set LANCE_ND_ARGO to a folder like a data centre's dac")
        return None
    uri, export = workdir / "argo.lance", workdir / "argo.parquet"
    shutil.rmtree(uri, ignore_errors=True)
    lance_nd.ingest(f"{dac}/*/*/profiles/[RD]*.nc", uri, key=lambda path: path.name)
    table = lance_nd.open(uri)
    table.compact()
    table.cleanup_old_versions(timedelta(0))
    query = "SELECT * FROM nd_points($1, 'TEMP', {'misfit': 'null'})"
    flat = lance_nd.sql(query, params=[str(uri)]).to_arrow()
    flat = flat.select([name for name in flat.column_names if not name.startswith("_")])
    pq.write_table(flat, export, compression="zstd", row_group_size=122_880)
    return Copies(uri, export)


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    folder = workdir / "sizes"
    shutil.rmtree(folder, ignore_errors=True)
    yield packed(folder, scale)
    shutil.rmtree(folder)
    if argo := argo_copies(workdir):
        work = f"Size of {lance_nd.open(argo.table).count_rows():,} Argo files"
        yield Result(work, megabytes(argo.table), "Parquet", megabytes(argo.parquet), "MB", 1.8)
