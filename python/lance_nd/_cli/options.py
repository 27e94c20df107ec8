"""The options that several commands take."""

from collections.abc import Callable
from typing import TypeVar

import click

from .._table import Table

POSITIVE = click.IntRange(min=1)


def pairs(_context: click.Context, _option: click.Parameter, given: list[str]) -> dict[str, str]:
    """Parse a repeated NAME=VALUE option. The message shows no value: it may be a secret."""
    if not all("=" in entry for entry in given):
        raise click.BadParameter("expected NAME=VALUE")
    return {name: value for name, _, value in (entry.partition("=") for entry in given)}


storage_option = click.option(
    "--storage",
    metavar="NAME=VALUE",
    multiple=True,
    callback=pairs,
    help="An option for the object store. Credentials are safer in the environment.",
)

_Command = TypeVar("_Command", bound=Callable[..., None])


def version_options(command: _Command) -> _Command:
    """Add `--version` and `--tag`."""
    tag = click.option("--tag", help="Read the version with this tag.")
    version = click.option("--version", type=POSITIVE, help="Read this version, not the latest.")
    return version(tag(command))


def open_at(
    uri: str, storage: dict[str, str], version: int | None = None, tag: str | None = None
) -> Table:
    if version is not None and tag is not None:
        raise click.UsageError("give --version or --tag, not both")
    table, chosen = Table.open(uri, storage), version or tag
    return table if chosen is None else table.checkout(chosen)
