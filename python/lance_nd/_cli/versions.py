"""`lance-nd versions`"""

import click

from .._terminal import aligned
from .options import open_at, storage_option


@click.command("versions")
@click.argument("table")
@storage_option
def command(table: str, storage: dict[str, str]) -> None:
    """List the versions of TABLE, oldest first."""
    rows = [
        (str(number), time.isoformat(timespec="seconds"), operation, str(datasets))
        for number, time, operation, datasets in open_at(table, storage)._native.versions()
    ]
    click.echo("\n".join(aligned([("version", "time", "operation", "datasets"), *rows])))
