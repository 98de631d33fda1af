"""The `ris-gym` command. Each subcommand imports what it needs when it runs, so help is quick."""

import sys

import typer

from ris_eval.commands import (
    evaluate,
    export_codebook,
    figures,
    leaderboard,
    listing,
    locate,
    render,
    scenario,
    sweep,
    train,
    verify,
)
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
app.command("verify")(verify.run)
app.command("sweep")(sweep.run)
app.command("figures")(figures.run)
app.command("render")(render.run)
app.command("train")(train.run)
app.command("export-codebook")(export_codebook.run)
app.command("scenario")(scenario.run)
app.command("locate")(locate.run)


def main() -> None:
    """Run the command line. A user's mistake is one message and exit status 2."""
    try:
        app(prog_name="ris-gym")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
