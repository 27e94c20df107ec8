"""Fixtures for all tests, and an environment in which no test can reach a real cloud."""

import os
import signal
from pathlib import Path

import pytest

from object_stores import (  # noqa: F401
    azure,
    azure_server,
    gcs,
    isolate_from_clouds,
    s3,
    s3_server,
)

os.environ["LANCE_ND_ALLOW_DEBUG"] = "1"
isolate_from_clouds()
# A job in a shell's background ignores Ctrl-C, and so would the tests' child processes.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Some import lance_nd, so they are loaded after the lines above.
pytest_plugins = ["cluster_servers", "old_libraries", "sql_samples"]


@pytest.fixture(scope="session")
def corpus() -> Path:
    """The folder of real NetCDF files, which the repository does not hold."""
    folder = os.environ.get("LANCE_ND_CORPUS")
    if not folder:
        pytest.skip("needs real NetCDF files: set LANCE_ND_CORPUS to their folder")
    assert Path(folder).is_dir(), f"LANCE_ND_CORPUS is {folder}, which is not a folder"
    return Path(folder).resolve()


@pytest.fixture
def uri(tmp_path: Path) -> str:
    """A place for a new table."""
    return str(tmp_path / "table.lance")
