"""`lance-nd ingest`"""

import json
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from .._ingest.notes import by_kind
from .._ingest.run import ingest
from .._lance_nd import LanceNdError
from .._terminal import printable
from .._types import Casting, OnDuplicate
from .encoding import encoding_options, take_defaults
from .options import POSITIVE, pairs, storage_option


@click.command("ingest")
@click.argument("files", nargs=-1, required=True)
@click.argument("table")
@click.option(
    "--key-pattern",
    metavar="REGEX",
    help="Take the key from the file's name: the first group, or else the whole match. "
    "A pattern with a / in it searches the whole path.",
)
@click.option("--key-attribute", metavar="NAME", help="Take the key from a global attribute.")
@click.option(
    "--include",
    metavar="GLOB",
    multiple=True,
    help="Take only files whose path ends as one of these does: '[RD]*.nc', 'profiles/*.nc'.",
)
@click.option("--exclude", metavar="GLOB", multiple=True, help="Skip files whose path ends so.")
@click.option(
    "--on-duplicate",
    type=click.Choice(get_args(OnDuplicate)),
    help="Of two files with one key, store the first by path and fail or skip the other, or "
    "store the newest.  [default: fail]",
)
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
@click.option(
    "--valid-range", is_flag=True, help="Make values outside their valid range NULL in SQL."
)
@click.option("--force", is_flag=True, help="Read unchanged files too.")
@click.option("--delete-missing", is_flag=True, help="Delete datasets whose file is gone.")
@click.option("--workers", type=POSITIVE, help="Files that are read at once.  [default: all cores]")
@click.option("--commit-every", metavar="FILES", type=POSITIVE, help="[default: 10000]")
@click.option("--commit-seconds", type=click.FloatRange(min=0), help="[default: 60]")
@encoding_options
@storage_option
@click.option(
    "--source-option",
    "--source-options",
    "source_options",
    metavar="NAME=VALUE",
    multiple=True,
    callback=pairs,
    help="An option for the object store of FILES, if it is not that of TABLE.",
)
def command(
    files: tuple[str, ...],
    table: str,
    key_pattern: str | None,
    chunks: dict[str, str],
    open_options: dict[str, str],
    storage: dict[str, str],
    **options: Any,
) -> None:
    """Create or update TABLE from files, folders and glob patterns, also in an object store."""
    if is_other_data(Path(table)):
        raise click.UsageError(f"the last argument is the table, but {table} holds other data")
    if key_pattern is not None and options["key_attribute"] is not None:
        raise click.UsageError("give --key-pattern or --key-attribute, not both")
    if not all(length.isdecimal() for length in chunks.values()):
        raise click.BadParameter("expected DIM=LENGTH, such as time=24", param_hint="--chunk")
    options["column_defaults"] = take_defaults(options)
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
        click.echo(printable(f"warning: {message}"), err=True)
    for line in by_kind(report.notes):
        click.echo(printable(f"note: {line}"), err=True)
    for path, names in report.left_out.items():
        click.echo(printable(f"left out: {path}: {', '.join(names)}"), err=True)
    for path, reason in report.failed.items():
        click.echo(printable(f"failed: {path}: {reason}"), err=True)
    click.echo(
        f"{report.added} added, {report.replaced} replaced, {report.unchanged} unchanged, "
        f"{report.deleted} deleted, {len(report.failed)} failed"
        + (f", {report.skipped} skipped" if report.skipped else "")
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
