"""The `mvp` command. Each subcommand imports what it needs only when it runs."""

import atexit
import io
import logging
import signal
import sys
from importlib import import_module
from typing import Any

import click

from mvplatform.errors import RunError, UserError
from mvplatform.registry import Written, installed, is_first_party
from mvplatform.startup import leave_quickly

_COMMANDS = {
    "run": "run",
    "check": "check",
    "list": "listing",
    "inspect": "inspect",
    "predict": "predict",
    "score": "score",
    "embed": "embed",
    "impute": "impute",
    "ui": "ui",
    "new-plugin": "new_plugin",
}


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Warning: {record.getMessage()}", err=True)


class _Main(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        added = installed().owners("commands")
        return [
            *_COMMANDS,
            *(
                n
                for n, by in added.items()
                if n not in _COMMANDS and sum(not is_first_party(x) for x in by) < 2
            ),
        ]

    def get_command(self, ctx: click.Context, name: str) -> click.Command:
        if name in _COMMANDS:
            module = import_module(f"mvplatform.cli.{_COMMANDS[name]}")
            commands = (
                value for value in vars(module).values() if isinstance(value, click.Command)
            )
            return next(command for command in commands if command.name == name)
        return installed().find("commands", Written(name), also=_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Wrap each command's first sentence, which click would cut short."""
        commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        with formatter.section("Commands"):
            formatter.write_dl(
                [(name, x.get_short_help_str(200)) for name, x in commands.items() if not x.hidden]
            )

    def invoke(self, ctx: click.Context) -> Any:
        logger = logging.getLogger("mvplatform")
        logger.addHandler(printer := _Warnings(logging.WARNING))
        ctx.call_on_close(lambda: logger.removeHandler(printer))
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            _exit("Interrupted. What had finished is kept, and the same command resumes.", 130)
        except UserError as error:
            _exit(f"Error: {error}", 2)
        except RunError as error:
            _exit(f"Error: {error}", 1)
        except BrokenPipeError:
            raise
        except OSError as error:
            _exit(f"Error: {error}", 2 if isinstance(error, _BAD_PATH) else 1)


_BAD_PATH = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)


def _exit(message: str, status: int) -> None:
    click.echo(message, err=True)
    sys.exit(status)


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mvplatform")
def cli() -> None:
    """Learn from multi-view data whose views are missing and whose labels are missing or wrong."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirection gets UTF-8, as the files of --out do, where Windows would choose cp1252.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    atexit.register(leave_quickly)
    cli(prog_name="mvp")
