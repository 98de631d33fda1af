"""The `ris-gym` command. Each subcommand imports what it needs when it runs, so help is quick."""

import io
import os
import sys
from typing import NoReturn

import typer

from ris_eval.commands import (
    evaluate,
    export_codebook,
    figures,
    leaderboard,
    listing,
    locate,
    pages,
    plot,
    render,
    scenario,
    sweep,
    table,
    trace,
    train,
    verify,
)
from ris_eval.interrupts import stopping_on_ctrl_c, unmasked_interrupts
from ris_gym.core.errors import InputError

app = typer.Typer(
    help="A benchmark for locating a user with reconfigurable intelligent surfaces.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.run)
app.command("evaluate")(evaluate.run)
app.command("leaderboard")(leaderboard.run)
app.command("pages")(pages.run)
app.command("verify")(verify.run)
app.command("sweep")(sweep.run)
app.command("plot")(plot.run)
app.command("table")(table.run)
app.command("figures")(figures.run)
app.command("render")(render.run)
app.command("train")(train.run)
app.command("export-codebook")(export_codebook.run)
app.command("scenario")(scenario.run)
app.command("trace")(trace.run)
app.command("locate")(locate.run)


def main() -> None:
    """Run the command line. A user's mistake is one message and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with stopping_on_ctrl_c():
        try:
            with unmasked_interrupts():
                _run()
        except InputError as error:
            _fail(str(error))
        except OSError as error:
            if error.filename is not None:
                _fail(f"{error.filename}: {error.strerror}.")
            try:
                sys.stdout.flush()
            except OSError:  # Python would try again as it exits, and print a second message.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            _fail(f"Cannot write the output: {error.strerror or error}.")


def _run() -> None:
    try:
        app(prog_name="ris-gym")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer and Rich exit without a word.
            raise stop.__context__ from None
        sys.stdout.flush()
        raise


def _fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
