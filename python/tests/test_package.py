"""The package's exports, type hints and demo."""

import os
import subprocess
import sys
from pathlib import Path
from typing import get_args, is_typeddict

import lance_nd

PYTHON = Path(__file__).parents[1]


def test_the_documented_types():
    assert get_args(lance_nd.Mode) == ("create", "overwrite")
    assert get_args(lance_nd.OnDrop) == ("warn", "raise", "ignore")
    assert get_args(lance_nd.Casting) == ("no", "safe", "same_kind", "promote", "lossless")
    assert is_typeddict(lance_nd.ColumnOptions)
    assert not lance_nd.ColumnOptions.__required_keys__
    assert len(get_args(lance_nd.ArrowData)) == 2
    for name in ("py.typed", "_lance_nd.pyi"):
        assert Path(lance_nd.__file__).with_name(name).exists()


def test_all_public_names_are_listed():
    public = {name for name in vars(lance_nd) if not name.startswith("_")}
    assert public == set(lance_nd.__all__) - {"__version__"}


def test_a_debug_build_says_that_it_is_slow():
    environment = {**os.environ, "LANCE_ND_ALLOW_DEBUG": ""}
    command = [sys.executable, "-c", "import lance_nd"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert ("debug build" in run.stderr) == lance_nd._lance_nd.DEBUG_BUILD


def test_the_demo_runs(tmp_path):
    command = [sys.executable, PYTHON.parent / "scripts" / "demo.py", "out"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "added=24" in output
    assert "replaced=1, unchanged=23" in output
    assert "identical" in output
    assert (tmp_path / "out" / "section.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_protoc_says_what_to_install(tmp_path):
    code = "import build_backend; build_backend.build_wheel('unused')"
    environment = {**os.environ, "PROTOC": str(tmp_path / "protoc")}
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=PYTHON, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 1
    assert "apt-get install protobuf-compiler" in run.stderr
