"""The command `lance-nd`."""

import json
import re
import sys
import warnings
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args

import click

from . import _export, _summary
from ._ingest import ingest
from ._lance_nd import LanceNdError, __version__, run_command
from ._table import Table
from ._types import Casting

POSITIVE = click.IntRange(min=1)
UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Commands(click.Group):
    """Shows the errors that a user can act on without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (LanceNdError, OSError, OverflowError, ValueError) as error:
            lines = map(_summary.printable, str(error).splitlines())
            raise click.ClickException("\n".join(lines)) from error


def pairs(_context: click.Context, _option: click.Parameter, given: list[str]) -> dict[str, str]:
    """Parse a repeated NAME=VALUE option. The message shows no value: it may be a secret."""
    if not all("=" in entry for entry in given):
        raise click.BadParameter("expected NAME=VALUE")
    return {name: value for name, _, value in (entry.partition("=") for entry in given)}


def duration(_context: click.Context, _option: click.Parameter, given: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,8}(?:\.\d+)?)([smhdw])", "0s" if given == "0" else given)
    if not match:
        raise click.BadParameter("expected a number and s, m, h, d or w, such as 14d")
    return timedelta(**{UNITS[match[2]]: float(match[1])})


storage = click.option(
    "--storage",
    metavar="NAME=VALUE",
    multiple=True,
    callback=pairs,
    help="An option for the object store. Credentials are safer in the environment.",
)
version = click.option("--version", type=POSITIVE, help="Read this version, not the latest.")


def open_at(uri: str, storage: dict[str, str], version: int | None = None) -> Table:
    table = Table.open(uri, storage)
    return table if version is None else table.checkout(version)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="lance-nd")
def main() -> None:
    """Keep NetCDF files in one versioned table, and query them with SQL."""


@main.command("ingest")
@click.argument("files", nargs=-1, required=True)
@click.argument("table")
@click.option(
    "--key-pattern",
    metavar="REGEX",
    help="Take the key from the file's name: the first group, or else the whole match. "
    "A pattern with a / in it searches the whole path.",
)
@click.option("--key-attribute", metavar="NAME", help="Take the key from a global attribute.")
@click.option("--group", metavar="PATH", help="Read this group of each file.")
@click.option(
    "--chunk",
    "--chunks",
    "chunks",
    metavar="DIM=LENGTH",
    multiple=True,
    callback=pairs,
    help="Cut each dataset into rows of this length.",
)
@click.option(
    "--open",
    "open_options",
    metavar="NAME=VALUE",
    multiple=True,
    callback=pairs,
    help="An argument for xarray.open_dataset, as JSON or text: decode_times=false.",
)
@click.option("--casting", type=click.Choice(get_args(Casting)), default="lossless")
@click.option("--force", is_flag=True, help="Read unchanged files too.")
@click.option("--delete-missing", is_flag=True, help="Delete datasets whose file is gone.")
@click.option("--workers", type=POSITIVE, help="Processes that read files.  [default: all cores]")
@click.option("--commit-every", metavar="FILES", type=POSITIVE, help="[default: 10000]")
@click.option("--commit-seconds", type=click.FloatRange(min=0), help="[default: 60]")
@storage
def ingest_command(
    files: tuple[str, ...],
    table: str,
    key_pattern: str | None,
    chunks: dict[str, str],
    open_options: dict[str, str],
    storage: dict[str, str],
    **options: Any,
) -> None:
    """Create or update TABLE from files, folders and glob patterns."""
    if is_other_data(Path(table)):
        raise click.UsageError(f"the last argument is the table, but {table} holds other data")
    if key_pattern is not None and options["key_attribute"] is not None:
        raise click.UsageError("give --key-pattern or --key-attribute, not both")
    if not all(length.isdecimal() for length in chunks.values()):
        raise click.BadParameter("expected DIM=LENGTH, such as time=24", param_hint="--chunk")
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("ignore", "groups or variables were left out")
        report = ingest(
            files,
            table,
            key=None if key_pattern is None else key_function(key_pattern),
            chunks={dim: int(length) for dim, length in chunks.items()},
            open_options={name: json_or_text(value) for name, value in open_options.items()},
            storage_options=storage,
            **{name: value for name, value in options.items() if value is not None},
        )
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        click.echo(_summary.printable(f"warning: {message}"), err=True)
    for path, names in report.left_out.items():
        click.echo(_summary.printable(f"left out: {path}: {', '.join(names)}"), err=True)
    for path, reason in report.failed.items():
        click.echo(_summary.printable(f"failed: {path}: {reason}"), err=True)
    click.echo(
        f"{report.added} added, {report.replaced} replaced, {report.unchanged} unchanged, "
        f"{report.deleted} deleted, {len(report.failed)} failed"
    )
    sys.exit(1 if report.failed else 0)


def is_other_data(path: Path) -> bool:
    """Whether `path` is neither a table, nor empty, nor what a killed first run leaves."""
    if not path.is_dir():
        return path.exists()
    names = {entry.name for entry in path.iterdir()}
    return "_versions" not in names and not names <= {"data"}


def key_function(pattern: str) -> Callable[[Path], str]:
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise click.BadParameter(str(error), param_hint="--key-pattern") from error

    def key(path: Path) -> str:
        match = regex.search(path.as_posix() if "/" in pattern else path.name)
        if match is None:
            raise LanceNdError(f"the key pattern {pattern!r} does not match")
        return match[1 if regex.groups else 0]

    return key


def json_or_text(value: str) -> object:
    try:
        return json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return value


@main.command()
@click.argument("table")
@version
@storage
def info(table: str, version: int | None, storage: dict[str, str]) -> None:
    """Show the size of TABLE, and its variables with their types and dimensions."""
    click.echo(_summary.text(open_at(table, storage, version)._native, max_variables=None))


@main.command()
@click.argument("table")
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--key", "keys", multiple=True, help="Only the dataset with this key.")
@click.option("--filter", metavar="SQL", help="Only the datasets that match, in Lance SQL.")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@version
@storage
def export(
    table: str,
    output: Path,
    keys: tuple[str, ...],
    filter: str | None,
    overwrite: bool,
    version: int | None,
    storage: dict[str, str],
) -> None:
    """Write datasets of TABLE as NetCDF to the folder OUTPUT, or one to the file OUTPUT.nc."""
    if keys and filter is not None:
        raise click.UsageError("give --key or --filter, not both")
    datasets = _export.datasets(open_at(table, storage, version), keys, filter)
    written, failures = _export.export(datasets, output, overwrite)
    for failure in failures:
        click.echo(_summary.printable(f"failed: {failure}"), err=True)
    click.echo(f"{written} exported")
    sys.exit(1 if failures else 0)


@main.command()
@click.argument("table")
@click.option("--target-fragment-bytes", type=POSITIVE, help="[default: 128 MiB]")
@click.option("--deleted-fraction", type=click.FloatRange(0, 1), help="[default: 0.1]")
@storage
def compact(
    table: str,
    target_fragment_bytes: int | None,
    deleted_fraction: float | None,
    storage: dict[str, str],
) -> None:
    """Merge small fragments, split large ones and drop deleted rows."""
    opened = open_at(table, storage)
    done = opened.compact(target_fragment_bytes, deleted_fraction)
    click.echo(
        f"fragments: {done['fragments_removed']} removed, {done['fragments_added']} added; "
        f"version {opened.version}"
    )


@main.command()
@click.argument("table")
@click.option("--older-than", metavar="AGE", default="14d", show_default=True, callback=duration)
@storage
def cleanup(table: str, older_than: timedelta, storage: dict[str, str]) -> None:
    """Remove old versions, and the files that only they use."""
    done = open_at(table, storage).cleanup_old_versions(older_than)
    click.echo(
        f"versions: {done['old_versions']} removed; {_summary.size(done['bytes_removed'])} freed"
    )


@main.command()
@click.argument("table")
@storage
def versions(table: str, storage: dict[str, str]) -> None:
    """List the versions of TABLE, oldest first."""
    rows = [
        (str(number), time.isoformat(timespec="seconds"), operation, str(datasets))
        for number, time, operation, datasets in open_at(table, storage)._native.versions()
    ]
    click.echo("\n".join(_summary.columns([("version", "time", "operation", "datasets"), *rows])))


@main.command()
@click.argument("table")
@version
@storage
def verify(table: str, version: int | None, storage: dict[str, str]) -> None:
    """Read every file of TABLE, and fail if one is missing or damaged."""
    checked = open_at(table, storage, version).verify()
    click.echo(f"ok; files: {checked['files']}, datasets: {checked['datasets']}")


class NativeCommand(click.Command):
    """A command of the native module, which parses the arguments itself."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        sys.exit(run_command(str(self.name), ctx.args))


main.add_command(NativeCommand("sql", help="Run SQL from a prompt, from -c or from -f."))
main.add_command(NativeCommand("scheduler", help="Start the scheduler of a SQL cluster."))
main.add_command(NativeCommand("executor", help="Start an executor of a SQL cluster."))
