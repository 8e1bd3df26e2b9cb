"""The `oodit` program: its commands, and how errors and warnings reach the user."""

import os
import sys
import warnings
from typing import Annotated, Any

import typer

from oodit import __version__
from oodit.cli import (
    audit,
    check,
    demo,
    evaluate,
    fit,
    info,
    methods,
    repair,
    reproduce,
    scan,
    score,
    serve,
    watch,
)
from oodit.cli.process import ending_cleanly, whole_output
from oodit.errors import InputError, naming_extras, printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    scan.scan,
    fit.fit,
    score.score,
    check.check,
    fit.update,
    serve.serve,
    watch.watch,
    evaluate.evaluate,
    fit.recalibrate,
    audit.audit,
    repair.repair,
    reproduce.reproduce,
    fit.export,
    info.info,
    methods.methods,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"oodit {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Flag inputs unlike your training data, at a false-alarm rate that you choose.

    New here? Run: oodit demo
    """


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"warning: {printable(str(message))}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        warnings.filterwarnings("ignore", module="PIL")  # its size warning is below our own limit
        try:
            with ending_cleanly(), whole_output(), naming_extras():
                app(arguments, prog_name="oodit")
        except BrokenPipeError:  # the reader has seen enough, as `head` does
            sys.exit(1)
        except (InputError, OSError, MemoryError) as error:
            print(f"error: {printable(_explain(error))}", file=sys.stderr)
            sys.exit(2)


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory ({error}). Use fewer or smaller inputs."
    if isinstance(error, OSError) and error.errno:
        return ": ".join(filter(None, [str(error.filename or ""), os.strerror(error.errno)]))
    return str(error)
