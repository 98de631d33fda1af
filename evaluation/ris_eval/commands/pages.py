"""`ris-gym pages`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ris_gym.core.errors import InputError


def run(folder: Annotated[Path, Argument(help="A folder that a leaderboard wrote.")]) -> None:
    """Write a leaderboard's pages anew from its saved results. No agent is run."""
    from ris_eval.folders import locked
    from ris_eval.pages import HTML, MARKDOWN, write_pages
    from ris_eval.ranking import boards_of
    from ris_eval.sheets import open_sources

    if not folder.is_dir():
        raise InputError(f"Expected a folder of results, and {folder} is not a folder.")
    with locked(folder):
        write_pages(boards_of(open_sources(folder)[0]), folder)
    print(folder / MARKDOWN, folder / HTML, sep="\n")
