"""The page of recipes runs, draws its plots, and agrees with plain xarray, NumPy and gsw.

Each test runs on made-up files, and on real ones where the corpus is there.
"""

import re
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace

import gsw
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import recipe_samples

PAGE = Path(__file__).parents[2] / "docs/recipes.md"
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def copy_corpus(corpus, root):
    shutil.copytree(corpus / "argo_core", root / "dac")
    shutil.copytree(corpus / "argo_bgc", root / "dac/bgc")
    shutil.copytree(corpus / "imos_moorings", root / "moorings")
    shutil.copytree(corpus / "cf_geometries", root / "casts")
    (root / "model").mkdir()
    for path in corpus.glob("cmip/*HadGEM2-ES*"):
        shutil.copy(path, root / "model")


def points_drawn(figure):
    axes = figure.axes[0]
    arrays = [line.get_xydata()[:, 1] for line in axes.lines]
    for drawn in axes.collections:
        colours = drawn.get_array()
        arrays.append(drawn.get_offsets()[:, 1] if colours is None else colours)
    return sum(np.ma.masked_invalid(array).count() for array in arrays)


@pytest.fixture(scope="module", params=["made-up", "real"])
def root(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    if request.param == "real":
        copy_corpus(request.getfixturevalue("corpus"), folder)
    else:
        recipe_samples.write_all(folder)
    return folder


@pytest.fixture(scope="module")
def page(root):
    """The page's variables, and as `plots` the number of points in each file that it saved."""
    matplotlib.use("agg")
    text, savefig = PAGE.read_text(), Figure.savefig
    namespace = {"__name__": "__main__", "plots": {}}

    def record(figure, name):
        namespace["plots"][name] = points_drawn(figure)
        savefig(figure, name)
        plt.close(figure)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setattr(Figure, "savefig", record)
        for block in BLOCK.finditer(text):
            # The padding makes tracebacks point into the page.
            padding = "\n" * text.count("\n", 0, block.start(1))
            exec(compile(padding + block[1], str(PAGE), "exec"), namespace)
    return namespace


def load(path, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return xr.load_dataset(path, **options)


def argo_files(root, prefix):
    """By the name without its prefix; a delayed-mode file overwrites a real-time one."""
    paths = [path for mode in "RD" for path in root.glob(f"dac/**/{prefix}{mode}*.nc")]
    return {path.name[len(prefix) + 1 :]: path for path in paths}


def good(dataset, name):
    if name not in dataset:
        return np.full(dataset.sizes["N_LEVELS"], np.nan)
    passed = [flag in (b"1", b"2") for flag in dataset[f"{name}_QC"].values]
    return np.where(passed, dataset[name].values.astype("f8"), np.nan)


def interp(levels, x, y):
    known = pd.DataFrame({"x": x, "y": y}).dropna().groupby("x")["y"].mean()
    if known.empty:
        return np.full(np.shape(levels), np.nan)[()]
    return np.interp(levels, known.index, known, left=np.nan, right=np.nan)


def assert_same(got, expected):
    """Compare two mappings to numbers, where a missing number is as good as no entry."""
    got, expected = (pd.Series(it, dtype="f8").dropna().sort_index() for it in (got, expected))
    assert len(expected) > 0
    assert list(got.index) == list(expected.index)
    np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-6)


@pytest.fixture(scope="module")
def profiles(root):
    """The good values of each ascending primary profile."""
    found = {}
    for key, path in argo_files(root, "").items():
        with xr.open_dataset(path) as file:
            first = file.isel(N_PROF=0)
            flags = {first["POSITION_QC"].item(), first["JULD_QC"].item()}
            if key.endswith("D.nc") or not flags <= {b"1", b"2", b"5", b"8"}:
                continue
            suffix = "" if first["DATA_MODE"].item() == b"R" else "_ADJUSTED"
            found[key] = SimpleNamespace(
                time=pd.Timestamp(first["JULD"].values),
                lat=first["LATITUDE"].item(),
                lon=first["LONGITUDE"].item(),
                **{name.lower(): good(first, name + suffix) for name in ["PRES", "TEMP", "PSAL"]},
            )
    return found


@pytest.fixture(scope="module")
def model(root):
    """The run as one array, with the later file's value for a month that two have."""
    times = xr.coders.CFDatetimeCoder(use_cftime=True)
    parts = [load(path, decode_times=times)["tas"] for path in sorted(root.glob("model/*.nc"))]
    return xr.concat(parts, "time").drop_duplicates("time", keep="last").astype("f8")


def test_every_plot_is_saved_and_shows_data(page, root):
    names = re.findall(r'savefig\("(.+)"\)', PAGE.read_text())
    assert len(names) == 9
    for name in names:
        assert page["plots"][name] > 1, name
        assert plt.imread(root / name).std() > 0, name


def test_best_values(page, profiles):
    counts = [
        [np.isfinite(it.pres + values).sum() for values in (0, it.temp, it.psal)]
        for it in profiles.values()
    ]
    pressures, temperatures, salinities = np.transpose(counts)
    expected = [np.count_nonzero(pressures), temperatures.sum(), salinities.sum()]
    assert page["totals"].iloc[0].tolist() == expected


def test_standard_levels(page, profiles):
    expected = {
        (level, key): interp(level, it.pres, it.temp)
        for key, it in profiles.items()
        for level in [10, 20, 50, 100, 200, 300, 500, 700, 1000]
    }
    assert_same(page["levels"]["temp"].to_series(), expected)


def test_mixed_layer(page, profiles):
    expected = {}
    for key, it in profiles.items():
        salinity = gsw.SA_from_SP(it.psal, it.pres, it.lon, it.lat)
        density = gsw.rho(salinity, gsw.CT_from_t(salinity, it.temp, it.pres), 0)
        below = it.pres[(it.pres > 10) & (density - interp(10, it.pres, density) > 0.03)]
        if below.size:
            expected[key] = -gsw.z_from_p(below.min(), it.lat)
    assert_same(page["mixed"].set_index("profile")["depth"], expected)


def test_climatology(page, profiles):
    boxes = {}
    for it in profiles.values():
        box = (it.time.month, it.lat // 5 * 5 + 2.5, it.lon // 5 * 5 + 2.5)
        boxes.setdefault(box, []).append(interp(100, it.pres, it.temp))
    expected = {box: pd.Series(values).mean() for box, values in boxes.items()}
    assert_same(page["climatology"]["temp"].to_series(), expected)


def test_region_across_the_dateline(page, profiles):
    expected = {
        key: it.lon
        for key, it in profiles.items()
        if -50 < it.lat < 0 and (it.lon > 160 or it.lon < -80)
    }
    assert_same(page["pacific"].set_index("profile")["lon"], expected)


def test_core_joined_with_bgc(page, profiles, root):
    expected = {}
    for key, path in argo_files(root, "B").items():
        if core := profiles.get(key):
            oxygen = good(load(path).isel(N_PROF=0), "DOXY_ADJUSTED")
            for sample in np.flatnonzero(np.isfinite(oxygen + core.pres + core.temp)):
                expected[key, sample] = (oxygen[sample], core.temp[sample])
    got = page["oxygen"].set_index(["profile", "sample"])
    for position, name in enumerate(["oxygen", "temp"]):
        assert_same(got[name], {cell: pair[position] for cell, pair in expected.items()})


def test_files_by_standard_name(page, root):
    expected = [
        [path.name, name, variable.attrs["units"]]
        for path in root.glob("moorings/*.nc")
        for name, variable in load(path).variables.items()
        if variable.attrs.get("standard_name") == "sea_water_temperature"
    ]
    assert expected
    assert page["thermometers"].to_numpy().tolist() == sorted(expected)


def test_daily_means(page, root):
    frames = [
        file[["TEMP", "TEMP_quality_control", "NOMINAL_DEPTH"]].to_dataframe().reset_index()
        for file in map(load, root.glob("moorings/*.nc"))
        if "TEMP" in file and file.site_code == "NRSROT" and "Level 1" in file.file_version
    ]
    rows = pd.concat(frames).query("TEMP_quality_control in (1, 2)").astype({"TEMP": "f8"})
    expected = rows.groupby(["NOMINAL_DEPTH", rows["TIME"].dt.floor("D")])["TEMP"].mean()
    assert_same(page["daily"]["temp"].to_series(), expected)


def test_ragged_casts(page, root):
    expected = {}
    for path in root.glob("casts/*.nc"):
        with xr.open_dataset(path, decode_times=False) as file:
            if not {"temperature", "latitude", "depth"} <= set(file.variables):
                continue
        file = load(path)
        if "parent" in file:
            cast = file["parent"].values
        else:
            cast = np.repeat(np.arange(file.sizes["profile"]), file["rowSize"])
        for number in range(file.sizes["profile"]):
            one = file.isel(profile=number, obs=cast == number)
            if gsw.distance([one.longitude, -119.8], [one.latitude, 34.3])[0] < 50_000:
                for depth in range(5, 105, 5):
                    value = interp(depth, one["depth"].values, one["temperature"].values)
                    expected[pd.Timestamp(one["time"].values), depth] = value
    assert_same(page["casts"].set_index(["time", "depth"])["temp"], expected)


def test_weighted_mean_and_anomaly(page, model):
    means = model.weighted(np.cos(np.deg2rad(model["lat"]))).mean(["lat", "lon"])
    np.testing.assert_allclose(page["means"]["tas"], means, rtol=1e-7)
    normal = means.sel(time=slice("2006", "2025")).groupby("time.month").mean()
    anomaly = means.groupby("time.month") - normal
    np.testing.assert_allclose(page["anomaly"]["anomaly"], anomaly, atol=1e-5)
    assert page["anomaly"]["year"].tolist() == means["time"].dt.year.values.tolist()


def test_match_up(page, profiles, model):
    months = {(time.year, time.month): index for index, time in enumerate(model["time"].values)}
    air = {}
    for key, it in profiles.items():
        if (index := months.get((it.time.year, it.time.month))) is not None:
            row = np.abs(model["lat"].values - it.lat).argmin()
            column = np.abs((model["lon"].values - it.lon + 180) % 360 - 180).argmin()
            air[key] = model.values[index, row, column] - 273.15
    got = page["pairs"].set_index("profile")
    assert_same(got["air"], air)
    assert_same(got["sea"], {key: interp(10, it.pres, it.temp) for key, it in profiles.items()})
