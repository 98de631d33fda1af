"""`ris-gym leaderboard`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from ris_eval.commands import options
from ris_gym.errors import InputError


def run(
    tasks: Annotated[
        list[str] | None, Option("--task", help="May be repeated; default siso and room.")
    ] = None,
    agents: Annotated[
        list[str] | None, Option("--agent", help="May be repeated; default all that suit the task.")
    ] = None,
    scenario: options.ScenarioName = None,
    fields: options.Fields = None,
    episodes: options.Episodes = None,
    seed: options.Seed = 0,
    out: Annotated[Path | None, Option(help="Default: a new folder in leaderboards/.")] = None,
) -> None:
    """Rank agents on common episodes, and save the results."""
    from ris_eval import leaderboard
    from ris_eval.tables import HEADER, LEGEND, print_table, ranked_rows
    from ris_eval.text import printable

    usual: Sequence[str | None] = [None] if scenario or fields else leaderboard.DEFAULT_TASKS
    chosen = [options.chosen_task(name, scenario, fields) for name in dict.fromkeys(tasks or usual)]
    leaderboard.check_agents(agents or ())
    folder, boards = leaderboard.output_folder(out), []
    for task in chosen:
        with redirect_stdout(sys.stderr):
            board = leaderboard.run_board(task, agents or (), episodes, seed, folder)
        boards.append(board)
        print_table(board.title, HEADER, ranked_rows(board.results), numeric=True)
        for agent, reason in board.failures.items():
            print(printable(f"Failed: {agent}: {reason}"))
    if not any(board.results for board in boards):
        raise InputError("No agent gave a result.")
    leaderboard.write_markdown(boards, folder)
    print(LEGEND)
    print(f"Saved in {folder}", file=sys.stderr)
