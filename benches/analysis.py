"""Regions, samples of a grid, and ragged arrays, each against what a user would do without them."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import shapely.affinity
import xarray as xr

import lance_nd
from race import AMOUNTS, bytes_read, generated, ours, peers
from report import Result, medians, megabytes
from workloads import Grid, Profiles


def polygon(workdir: Path, scale: float) -> Iterator[Result]:
    """A slanted octagon, grown until it holds 1% of the profiles."""
    table = generated(workdir, Profiles, scale).table
    profiles = Profiles(round(AMOUNTS[Profiles] * scale))
    lat, lon = (profiles.per_profile[name] for name in ("LATITUDE", "LONGITUDE"))
    for radius in np.arange(1, 90, 0.1):
        region = shapely.affinity.rotate(shapely.Point(-40, 25).buffer(radius, quad_segs=2), 10)
        inside = shapely.intersects_xy(region, lon, lat)
        if inside.mean() >= 0.01:
            break
    query = f"""SELECT count(*), avg("TEMP"), avg("PSAL"), max("PRES"), min("JULD")
        FROM nd_points('{table}', 'TEMP')
        WHERE nd_within("LATITUDE", "LONGITUDE", '{region.wkt}')"""
    assert lance_nd.sql(query).to_arrow()[0][0].as_py() == profiles.levels[inside].sum()
    work = f"Read for a polygon around {inside.mean():.1%} of `Profiles`"
    yield Result(work, bytes_read(query), "the table", megabytes(table), "MB", 0.1)


def samples(workdir: Path, scale: float) -> Iterator[Result]:
    table, grid = generated(workdir, Grid, scale).table, Grid(round(AMOUNTS[Grid] * scale))
    folder = workdir / "grid-files"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number, dataset in enumerate(grid.datasets()):
        dataset.to_netcdf(folder / f"{number:04}.nc")
    files = sorted(folder.iterdir())

    def by_sql(points: pd.DataFrame) -> np.ndarray:
        query = f"SELECT sst FROM nd_sample('{table}', 'sst', 'SELECT * FROM p') ORDER BY number"
        return lance_nd.sql(query, {"p": points}).to_arrow()[0].to_numpy()

    def by_sel(dataset: xr.Dataset, points: pd.DataFrame) -> np.ndarray:
        wanted = {name: xr.DataArray(points[name].values, dims="p") for name in dataset["sst"].dims}
        return dataset["sst"].sel(wanted, method="nearest").values

    def with_opening(points: pd.DataFrame) -> np.ndarray:
        with xr.open_mfdataset(files) as dataset:
            return by_sel(dataset, points)

    rng = np.random.default_rng(3)
    for count, at_most in [(1000, 1), (1_000_000, None)]:
        seconds = rng.integers(0, 86_400 * len(grid.time), count).astype("m8[s]")
        columns = {"lat": rng.uniform(-90, 90, count), "lon": rng.uniform(0, 360, count)}
        points = pd.DataFrame(
            columns | {"time": grid.time[0] + seconds, "number": np.arange(count)}
        )
        with xr.open_mfdataset(files) as opened:
            np.testing.assert_array_equal(by_sql(points), by_sel(opened, points))
            works = {"ours": partial(by_sql, points), "`sel`": partial(by_sel, opened, points)}
            times = medians(works, 3)
        times |= medians({"`open_mfdataset` and `sel`": partial(with_opening, points)}, 3)
        work, own = f"`nd_sample` of {count:,} points", times.pop("ours")
        yield from (Result(work, own, name, time, "ms", at_most) for name, time in times.items())
    shutil.rmtree(folder)


def ragged(workdir: Path, scale: float) -> Iterator[Result]:
    """`Profiles` as contiguous ragged arrays of 5,000 casts each, under the race's queries."""
    table, profiles = workdir / "ragged.lance", Profiles(round(AMOUNTS[Profiles] * scale))
    shutil.rmtree(table, ignore_errors=True)
    with lance_nd.create(table, stats=True) as writer:
        for start in range(0, profiles.count, 5000):
            end = min(start + 5000, profiles.count)
            casts, cells = slice(start, end), slice(*profiles.starts[[start, end]])
            variables = {name: ("cast", it[casts]) for name, it in profiles.per_profile.items()}
            variables |= {name: ("obs", it[cells]) for name, it in profiles.per_level.items()}
            counts = "cast", profiles.levels[casts], {"sample_dimension": "obs"}
            writer.write(xr.Dataset(variables | {"size": counts}))
    engines = {"ours": ours(table, "TEMP"), **peers(generated(workdir, Profiles, scale).parquet)}
    for name in ["box", "month", "per_float"]:
        query = Profiles.queries[name]
        assert len({engine(query).num_rows for engine in engines.values()}) == 1
        times = medians({label: partial(engine, query) for label, engine in engines.items()})
        own, peer = times.pop("ours"), min(times, key=times.__getitem__)
        yield Result(f"`{name}` on ragged arrays", own, peer, times[peer], "ms")
    shutil.rmtree(table)


def measure(workdir: Path, scale: float) -> Iterator[Result]:
    for part in (polygon, samples, ragged):
        yield from part(workdir, scale)
