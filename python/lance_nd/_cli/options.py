"""The options that several commands take."""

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
version_option = click.option("--version", type=POSITIVE, help="Read this version, not the latest.")


def open_at(uri: str, storage: dict[str, str], version: int | None = None) -> Table:
    table = Table.open(uri, storage)
    return table if version is None else table.checkout(version)
