"""The command line. Each command is the `command` of a module of its name, and imports its library when it runs."""

import os
import sys
from importlib import import_module
from typing import Any

import click

from lakb.cli.logs import log_to_stderr, verbose
from lakb.cli.output import note
from lakb.errors import LakbError, nearest

COMMANDS = (
    "demo",
    "build",
    "inspect",
    "init",
    "query",
    "profile",
    "diff",
    "record",
    "forget",
    "validate",
    "evaluate",
    "effect",
    "export",
    "report",
    "serve",
    "users",
    "audit",
    "publish",
)
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}.{nearest(cmd_name, COMMANDS)}")
        command = import_module(f"lakb.cli.{cmd_name}").command
        return command if any(param.name == "verbose" for param in command.params) else verbose(command)

    def main(self, *arguments: Any, **options: Any) -> Any:
        with log_to_stderr():
            return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain when it flushes on leaving.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return None
        except KeyboardInterrupt:
            note("Interrupted.")
            ctx.exit(INTERRUPTED)
        except (LakbError, OSError) as error:
            named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}."
            note(*f"Error: {named or error}".split("\n"))
            ctx.exit(getattr(error, "exit_status", LakbError.exit_status))


@click.group("lakb", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@verbose
@click.version_option(package_name="lakb")
def main() -> None:
    """A learning-analytics knowledge base: which students need what this week, and why."""
    for stream in (sys.stdout, sys.stderr):
        # A console that cannot show a name must not stop the command.
        getattr(stream, "reconfigure", lambda errors: None)(errors="backslashreplace")
