"""Small made-up files in the layouts that the page of recipes expects, with their traps."""

from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr

LEVELS = 40


def write_all(root: Path) -> None:
    rng = np.random.default_rng(7)
    write_argo(root / "dac", rng)
    write_moorings(root / "moorings", rng)
    write_casts(root / "casts", rng)
    write_model(root / "model", rng)


def save(dataset: xr.Dataset, path: Path, **options) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.to_netcdf(path, **options)


def save_argo(dataset: xr.Dataset, path: Path) -> None:
    """As in Argo's files, a flag is one character, without a dimension for its length."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        for name, size in dataset.sizes.items():
            file.createDimension(name, size)
        for name, variable in dataset.variables.items():
            is_text = variable.dtype.kind == "U"
            values = variable.values.astype("S1") if is_text else variable.values
            stored = file.createVariable(
                name, values.dtype, variable.dims, fill_value=b" " if is_text else 99999
            )
            stored.setncatts(variable.attrs)
            stored[:] = values if is_text else np.ma.masked_invalid(values)


def parameter(rng, name, values, bias, modes):
    """The raw and the adjusted values, each with flags of its own."""
    cells = ("N_PROF", "N_LEVELS")
    adjusted = np.where(np.array(modes)[:, None] == "R", np.nan, values + bias)
    variables = {}
    for label, data in [(name, values), (f"{name}_ADJUSTED", adjusted)]:
        flags = rng.choice(list("1234"), data.shape, p=[0.85, 0.07, 0.04, 0.04])
        variables[label] = (cells, (data + 5 * (flags > "2")).astype("f4"))
        variables[f"{label}_QC"] = (cells, np.where(np.isnan(data), " ", flags))
    return variables


def write_cycle(rng, folder, cycle, lat, lon, mode, *, salinity=True, oxygen="", **header):
    """A primary profile, and a short one near the surface that reads too warm."""
    pres = np.full((2, LEVELS), np.nan)
    pres[0] = np.geomspace(2, rng.uniform(600, 1500), LEVELS)
    pres[1, :3] = [0.5, 1, 12]
    below = np.maximum(pres - rng.uniform(20, 90), 0)
    temp = 4 + rng.uniform(15, 24) * np.exp(-below / 300) + [[0], [3]]
    modes = [mode, "R"]
    header = {"DIRECTION": "A", "POSITION_QC": "1", "JULD_QC": "1"} | header
    common = {name: ("N_PROF", [flag] * 2) for name, flag in header.items()} | {
        "DATA_MODE": ("N_PROF", modes),
        # Cycle 1 is late on 31 January 2025, nearer to the middle of February.
        "JULD": ("N_PROF", [27414.9 + 10 * cycle] * 2, {"units": "days since 1950-01-01"}),
        "LATITUDE": ("N_PROF", [lat] * 2),
        "LONGITUDE": ("N_PROF", [lon] * 2),
    }
    core = parameter(rng, "PRES", pres, -0.4, modes) | parameter(rng, "TEMP", temp, 0.1, modes)
    if salinity:
        core |= parameter(rng, "PSAL", 34.5 + below / 2000, 0.05, modes)
    name = f"{folder.name}_{cycle:03}{'D' if header['DIRECTION'] == 'D' else ''}.nc"
    letter = "D" if mode == "D" else "R"
    save_argo(xr.Dataset(common | core), folder / "profiles" / f"{letter}{name}")
    for letter in oxygen:
        doxy = parameter(rng, "DOXY", 100 + 5 * temp, 12, [letter] * 2)
        bgc = common | doxy | {"PRES": core["PRES"]}
        save_argo(xr.Dataset(bgc), folder / "profiles" / f"B{letter}{name}")
        save_argo(xr.Dataset(bgc | core), folder / "profiles" / f"S{letter}{name}")
    save_argo(xr.Dataset(common | core), folder / f"{folder.name}_prof.nc")


def write_argo(root, rng):
    pacific, atlantic = root / "east/5900001", root / "west/3900002"
    for cycle, mode in enumerate("DDDARR"):
        write_cycle(rng, pacific, cycle, -21.0, (357.1 + 1.3 * cycle) % 360 - 180, mode)
    write_cycle(rng, pacific, 1, -21.0, 178.4, "R")
    write_cycle(rng, pacific, 1, -21.0, 178.4, "D", DIRECTION="D")
    write_cycle(rng, pacific, 6, -21.0, -170.0, "R", POSITION_QC="4")
    write_cycle(rng, pacific, 7, -21.0, -170.0, "R", JULD_QC="4")
    write_cycle(rng, pacific, 8, -21.0, -170.0, "A", POSITION_QC="8")
    # The last cycle is after the end of the model run.
    for cycle, oxygen in [(0, "DR"), (1, "D"), (2, "R"), (150, "")]:
        write_cycle(rng, atlantic, cycle, -8.0, -4.0, "D", oxygen=oxygen)
    write_cycle(rng, root / "west/13003", 0, 12.0, -31.0, "R", salinity=False)


def write_moorings(root, rng):
    def instrument(name, start, depth, site="NRSROT", level="1 - Quality Controlled Data"):
        flags = rng.choice([1, 2, 4], 96, p=[0.8, 0.1, 0.1]).astype("i1")
        values = (rng.normal(22 - depth / 20, 0.3, 96) + 9 * (flags == 4)).astype("f4")
        attrs = {"standard_name": "sea_water_temperature", "units": "degrees_Celsius"}
        flag_attrs = {"standard_name": "sea_water_temperature status_flag"}
        return xr.Dataset(
            {
                name: ("TIME", values, attrs),
                f"{name}_quality_control": ("TIME", flags, flag_attrs),
                "NOMINAL_DEPTH": np.float32(depth),
            },
            {"TIME": xr.date_range(start, periods=96, freq="h")},
            {"site_code": site, "file_version": f"Level {level}"},
        )

    files = {
        "upper-1": instrument("TEMP", "2019-01-01T08", 23),
        "upper-2": instrument("TEMP", "2019-01-09T08", 23),
        "lower": instrument("TEMP", "2019-01-01T08", 55),
        "raw": instrument("TEMP", "2019-01-01T08", 55, level="0 - Raw Data"),
        "elsewhere": instrument("TEMP", "2019-01-01T08", 23, site="PH100"),
        "other-name": instrument("TEMP_2", "2019-01-01T08", 40),
    }
    files["currents"] = files["lower"].drop_vars(["TEMP", "TEMP_quality_control"])
    for name, dataset in files.items():
        save(dataset, root / f"{name}.nc")


def write_casts(root, rng):
    """One contiguous and one indexed file. The last cast of each is far from the station."""
    counts = [30, 12, 45, 20]
    for day, layout in enumerate(["contiguous", "indexed"], 1):
        cast = np.repeat(np.arange(4), counts)
        depth = rng.uniform(0, 120, cast.size)
        dataset = xr.Dataset(
            {
                "time": ("profile", xr.date_range(f"2014-11-0{day}", periods=4, freq="3h")),
                "latitude": ("profile", [34.3, 34.4, 34.6, 35.2]),
                "longitude": ("profile", [-119.8, -119.9, -120.0, -120.1]),
                "depth": ("obs", depth),
                "temperature": ("obs", 17 - depth / 20 + cast + rng.normal(0, 0.1, cast.size)),
            }
        )
        if layout == "contiguous":
            dataset["rowSize"] = ("profile", counts, {"sample_dimension": "obs"})
        else:
            dataset["parent"] = ("obs", cast, {"instance_dimension": "profile"})
            dataset = dataset.isel(obs=rng.permutation(cast.size))
        save(dataset, root / f"{layout}.nc")


def write_model(root, rng):
    """Two files in a calendar of 360 days. Both have December 2024, with different values."""
    lat, lon = np.arange(-75.0, 90, 30), np.arange(0.0, 360, 45)
    for name, first, count in [("202301-202412", 0, 24), ("202412-202712", 23, 37)]:
        months = first + np.arange(count)
        course = months / 50 + np.sin(months * np.pi / 6)
        tas = 300 - np.abs(lat)[:, None] / 2 + course[:, None, None]
        tas = (tas + rng.normal(0, 1, (count, lat.size, lon.size))).astype("f4")
        time = {"units": "days since 2023-01-01", "calendar": "360_day"}
        dataset = xr.Dataset(
            {"tas": (("time", "lat", "lon"), tas, {"units": "K"})},
            {
                "time": ("time", months * 30.0 + 15, time),
                "lat": ("lat", lat, {"units": "degrees_north"}),
                "lon": ("lon", lon, {"units": "degrees_east"}),
            },
        )
        save(dataset, root / f"tas_Amon_Toy_rcp85_r1i1p1_{name}.nc")
