"""The slow libraries load only when they are needed, and then from any thread."""

import inspect
import subprocess
import sys
from typing import get_args, get_type_hints

import pyarrow as pa
import pytest
import xarray as xr

import lance_nd

SLOW = {"cftime", "dask", "loky", "netCDF4", "numpy", "pandas", "pyarrow", "tqdm", "xarray"}
FOR_DATASETS = {"cftime", "dask", "netCDF4", "pandas", "xarray"}
REPORT = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    xr.Dataset({"v": ("x", [1.0, 2.0])}).to_netcdf(folder / "a.nc")
    lance_nd.ingest(folder / "a.nc", folder / "t.lance", key=lambda path: path.name)
    return folder


def loaded_by(code, folder):
    output = subprocess.check_output([sys.executable, "-c", REPORT + code], cwd=folder, text=True)
    modules = set(output.splitlines()[-1].split())
    assert "lance_nd._lance_nd" in modules
    return modules


def command(*arguments):
    return f"from lance_nd._cli import main; main({list(arguments)})"


@pytest.mark.parametrize(
    "code",
    [
        "import lance_nd",
        "from lance_nd import *; from nd_arrow_array import *",
        "import lance_nd; assert 'a.nc' in lance_nd.open('t.lance')",
        "import lance_nd; assert '42' in repr(lance_nd.sql('SELECT 6 * 7'))",
        command("--help"),
        command("export", "--help"),
        command("sql", "-c", "SELECT sum(v) FROM nd_points('t.lance')"),
        command("verify", "t.lance"),
    ],
)
def test_it_loads_no_slow_library(code, folder):
    assert loaded_by(code, folder) & SLOW == set()


@pytest.mark.parametrize(
    "code",
    [
        "import lance_nd; lance_nd.sql(\"SELECT v FROM nd_points('t.lance')\").to_arrow()",
        command("info", "t.lance"),
        command("ingest", "a.nc", "new.lance"),
    ],
)
def test_what_makes_no_dataset_loads_neither_xarray_nor_pandas(code, folder):
    assert loaded_by(code, folder) & FOR_DATASETS == set()


def test_threads_may_all_be_the_first_to_need_them(folder):
    code = """
import lance_nd
from concurrent.futures import ThreadPoolExecutor
from typing import get_type_hints

table, query = lance_nd.open("t.lance"), "SELECT v * $1 AS v FROM nd_points('t.lance')"
works = [
    lambda: get_type_hints(lance_nd.sql) and table.get("a.nc"),
    lambda: table.get("a.nc"),
    lambda: table.to_xarray(),
    lambda: next(table.select())[1],
    lambda: next(table.scan()).to_xarray(),
    lambda: lance_nd.sql(query, params=[1]).to_xarray(),
    lambda: lance_nd.sql(query, params=[1]).to_pandas(),
]
with ThreadPoolExecutor(len(works)) as pool:
    assert list(pool.map(lambda work: work()["v"].values.tolist(), works)) == [[1, 2]] * len(works)
"""
    assert "xarray" in loaded_by(code, folder)


def test_annotations_still_name_their_classes():
    assert get_type_hints(lance_nd.Table.get)["return"] is xr.Dataset
    assert get_type_hints(lance_nd.SqlResult.to_arrow)["return"] is pa.Table
    data = get_type_hints(lance_nd.Writer.write, localns={"Client": object})["data"]
    assert xr.Dataset in get_args(data)
    assert get_type_hints(lance_nd.sql).keys() > inspect.signature(lance_nd.sql).parameters.keys()
