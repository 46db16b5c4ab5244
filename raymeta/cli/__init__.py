"""The `raymeta` command. Each subcommand is the function `command` of the module with its name."""

import atexit
import gc
import io
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated

import typer

import raymeta
from raymeta.errors import UserError, command_line

COMMANDS = ("demo", "inspect", "fit", "predict", "explain", "tune", "compare", "report", "status", "list")


def _show_version(asked: bool) -> None:
    if asked:
        print(raymeta.__version__)
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Search for features, hyperparameters and network weights with population optimizers, on Ray."""


def _new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _run(app: typer.Typer, arguments: Sequence[str] | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may be in any script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    gc.set_threshold(5_000)  # by default, a tenth of a short command goes to collections during imports
    atexit.register(gc.freeze)  # or the collector would walk the libraries' objects once more
    with command_line():
        try:
            app(arguments)
        except UserError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)


def run_script(command: Callable[..., None], arguments: Sequence[str] | None = None) -> None:
    """Run one function as a script, with the command's handling of options and mistakes."""
    app = _new_app()
    app.command()(command)
    _run(app, arguments)


def build_app() -> typer.Typer:
    app = _new_app()
    app.callback(no_args_is_help=True)(_overview)
    for name in COMMANDS:
        command = import_module(f"raymeta.cli.{name}").command
        app.command(name, short_help=command.__doc__)(command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    _run(build_app(), arguments)
