"""Install a wheel or an sdist in a new virtual environment, and run the demo and a query there."""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

# PyPI refuses a file of more than 100 MB.
LIMIT_MB = 80
DEMO = Path(__file__).resolve().with_name("demo.py")


def try_package(package: Path, folder: Path) -> None:
    # PYTHONPATH could put a checkout's package before the installed one.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command: str | Path) -> None:
        print("\n==>", *command, flush=True)
        if status := subprocess.run(command, cwd=folder, env=environment).returncode:
            sys.exit(f"error: {package.name} failed: the last command ended with status {status}")

    venv.create(folder / "venv", with_pip=True, symlinks=os.name != "nt")
    command = "venv/Scripts/{}.exe" if os.name == "nt" else "venv/bin/{}"
    python = folder / command.format("python")

    run(python, "-m", "pip", "install", package)
    run(folder / command.format("lance-nd"), "sql", "-c", "SELECT 1")
    run(python, "-c", "import nd_arrow_array, xarray; xarray.backends.list_engines()['lance_nd']")
    # Only now, so that matplotlib cannot supply a dependency that the package fails to declare.
    run(python, "-m", "pip", "install", "matplotlib")
    # On Windows, output to a pipe is not UTF-8 by default.
    run(python, "-X", "utf8", DEMO, "demo")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="a .whl or .tar.gz file")
    package: Path = parser.parse_args().package.resolve()
    if not package.is_file():
        parser.error(f"{package} is not a file")
    megabytes = package.stat().st_size / 1e6
    if megabytes >= LIMIT_MB:
        sys.exit(f"error: {package.name} has {megabytes:.1f} MB, and must be under {LIMIT_MB} MB")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try_package(package, Path(folder))
    print(f"\n{package.name} ({megabytes:.1f} MB) works.")


if __name__ == "__main__":
    main()
