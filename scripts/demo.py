"""Make a few NetCDF files, ingest them, query the table, and get a dataset back."""

import os
import tempfile

import numpy as np
import xarray as xr

import lance_nd

WARMEST = """
SELECT _key AS file, __global_attrs__.platform AS platform, round(nd_max(TEMP), 2) AS warmest
FROM nd_datasets('floats.lance')
WHERE TEMP.values > 27.5
ORDER BY file"""

BY_DEPTH = """
SELECT floor(PRES / 100) * 100 AS layer, count(TEMP) AS n, round(avg(TEMP), 2) AS mean
FROM nd_points('floats.lance', 'TEMP')
WHERE LATITUDE BETWEEN -20 AND 20
GROUP BY layer
ORDER BY layer"""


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


def main() -> None:
    uri = "floats.lance"

    def ingest() -> lance_nd.IngestReport:
        return lance_nd.ingest("*.nc", uri, key=lambda path: path.name)

    for platform in range(4):
        for cycle in range(6):
            profile(platform, cycle).to_netcdf(f"{platform}_{cycle:03}.nc")
    print("# Ingest 24 NetCDF files", ingest(), lance_nd.open(uri), sep="\n")

    for title, query in [("One row per dataset", WARMEST), ("One row per measurement", BY_DEPTH)]:
        result = lance_nd.sql(query)
        print(f"\n# {title}{query}\n", result.to_pandas().to_string(index=False), sep="\n")

    corrected = "0_000.nc"
    profile(0, 0).assign_attrs(mode="delayed").to_netcdf(corrected)
    print("\n# Correct one file, and ingest again", ingest(), sep="\n")

    dataset = lance_nd.open(uri).get(corrected)
    xr.testing.assert_identical(dataset, xr.load_dataset(corrected))
    print("\n# It comes back identical to its file", dataset, sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)
        main()
