"""Make a few NetCDF files, ingest them, query the table, plot an answer, and get a dataset back."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import lance_nd

WARMEST = """
SELECT _key AS file, __global_attrs__.platform AS platform, round(nd_max(TEMP), 2) AS warmest
FROM nd_datasets('floats.lance')
WHERE TEMP.values > 27.5
ORDER BY file"""

BY_DEPTH = """
SELECT floor(PRES / 100) * 100 + 50 AS pressure, floor(LATITUDE / 15) * 15 + 7.5 AS latitude,
       round(avg(TEMP), 1) AS temperature
FROM nd_points('floats.lance', 'TEMP')
GROUP BY pressure, latitude"""


def profile(platform: int, cycle: int) -> xr.Dataset:
    """What a drifting float might measure on one ascent."""
    rng = np.random.default_rng([platform, cycle])
    latitude = 15.0 * platform + cycle
    pressure = np.sort(rng.uniform(0, 500, rng.integers(40, 80)))
    temperature = 4 + (25 - latitude / 3) * np.exp(-pressure / 250)
    return xr.Dataset(
        {
            "PRES": ("level", pressure, {"units": "dbar"}),
            "TEMP": ("level", temperature, {"units": "degree_Celsius"}),
            "LATITUDE": latitude,
            "JULD": np.datetime64("2026-01-01", "ns") + np.timedelta64(10 * cycle, "D"),
        },
        attrs={"platform": f"float-{platform}"},
    )


def write_profiles(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for platform in range(4):
        for cycle in range(6):
            profile(platform, cycle).to_netcdf(folder / f"{platform}_{cycle:03}.nc")


def plot(temperature: xr.DataArray, path: Path) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    cells = axes.pcolormesh(temperature["latitude"], temperature["pressure"], temperature)
    axes.set(xlabel="Latitude (°N)", ylabel="Pressure (dbar)")
    axes.invert_yaxis()
    figure.colorbar(cells, label="Mean temperature (°C)")
    figure.savefig(path)


def main() -> None:
    uri, files = "floats.lance", Path("profiles")

    def ingest() -> lance_nd.IngestReport:
        return lance_nd.ingest(files, uri, key=lambda path: path.name)

    write_profiles(files)
    print("# Ingest 24 NetCDF files", ingest(), lance_nd.open(uri), sep="\n")

    warmest = lance_nd.sql(WARMEST).to_pandas()
    print(f"\n# Find files by their values{WARMEST}\n", warmest.to_string(index=False), sep="\n")

    section = lance_nd.sql(BY_DEPTH).to_xarray(["pressure", "latitude"])["temperature"]
    print(f"\n# Average over all measurements{BY_DEPTH}\n", section.to_pandas(), sep="\n")
    plot(section, picture := Path("section.png").resolve())

    corrected = files / "0_000.nc"
    profile(0, 0).assign_attrs(mode="delayed").to_netcdf(corrected)
    print("\n# Correct one file, and ingest again", ingest(), sep="\n")

    dataset = lance_nd.open(uri).get(corrected.name)
    xr.testing.assert_identical(dataset, xr.load_dataset(corrected))
    print("\n# It comes back identical to its file", dataset, sep="\n")

    print(f"\nThe plot of the averages is {picture}. The files and the table lie beside it.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("folder", nargs="?", help="where to work; by default a new temporary one")
    folder = parser.parse_args().folder or tempfile.mkdtemp(prefix="lance-nd-demo-")
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    main()
