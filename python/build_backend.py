"""The package's build backend: maturin, with a protoc for Lance's build scripts."""

import contextlib
import importlib.util
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import maturin

MISSING_PROTOC = """\
Building lance-nd needs protoc, the Protocol Buffers compiler. Install one of:
  Debian, Ubuntu:  apt-get install protobuf-compiler libprotobuf-dev
  macOS:           brew install protobuf
  any system:      pip install grpcio-tools
or set PROTOC to its path."""

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def _has_protoc() -> bool:
    return shutil.which(os.environ.get("PROTOC", "protoc")) is not None


@contextlib.contextmanager
def _protoc() -> Iterator[None]:
    """Use the system's protoc, or else the one inside grpcio-tools."""
    if _has_protoc():
        yield
        return
    if "PROTOC" in os.environ or importlib.util.find_spec("grpc_tools") is None:
        sys.exit(MISSING_PROTOC)
    with tempfile.TemporaryDirectory() as folder:
        if os.name == "nt":
            shim = Path(folder, "protoc.bat")
            shim.write_text(f'@"{sys.executable}" -m grpc_tools.protoc %*\n')
        else:
            shim = Path(folder, "protoc")
            python = shlex.quote(sys.executable)
            shim.write_text(f'#!/bin/sh\nexec {python} -m grpc_tools.protoc "$@"\n')
            shim.chmod(0o755)
        os.environ["PROTOC"] = str(shim)
        try:
            yield
        finally:
            del os.environ["PROTOC"]


def _with_compiler(hook: Callable[..., list[str]]) -> Callable[..., list[str]]:
    def requirements(config_settings: dict[str, Any] | None = None) -> list[str]:
        return hook(config_settings) + ([] if _has_protoc() else ["grpcio-tools"])

    return requirements


get_requires_for_build_wheel = _with_compiler(maturin.get_requires_for_build_wheel)
get_requires_for_build_editable = _with_compiler(maturin.get_requires_for_build_editable)
get_requires_for_build_sdist = maturin.get_requires_for_build_sdist
prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel
build_wheel = _protoc()(maturin.build_wheel)
build_editable = _protoc()(maturin.build_editable)
build_sdist = maturin.build_sdist
