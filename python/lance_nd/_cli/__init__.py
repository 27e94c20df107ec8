"""The command `lance-nd`, with a file for each subcommand."""

from typing import Any

import click

from .._lance_nd import LanceNdError, __version__
from .._terminal import printable
from . import cleanup, compact, export, info, ingest, native, verify, versions


class Commands(click.Group):
    """Shows the errors that a user can act on without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (LanceNdError, OSError, OverflowError, ValueError) as error:
            lines = map(printable, str(error).splitlines())
            raise click.ClickException("\n".join(lines)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="lance-nd")
def main() -> None:
    """Keep NetCDF files in one versioned table, and query them with SQL."""


main.add_command(cleanup.command)
main.add_command(compact.command)
main.add_command(export.command)
main.add_command(info.command)
main.add_command(ingest.command)
main.add_command(verify.command)
main.add_command(versions.command)
for command in native.COMMANDS:
    main.add_command(command)
