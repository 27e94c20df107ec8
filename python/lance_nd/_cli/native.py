"""`lance-nd sql`, `scheduler` and `executor`, which are written in Rust."""

import sys

import click

from .._lance_nd import run_command


class NativeCommand(click.Command):
    """A command of the native module, which parses the arguments itself."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        sys.exit(run_command(str(self.name), ctx.args))


COMMANDS = [
    NativeCommand("sql", help="Run SQL from a prompt, from -c or from -f."),
    NativeCommand("scheduler", help="Start the scheduler of a SQL cluster."),
    NativeCommand("executor", help="Start an executor of a SQL cluster."),
]
