"""`ris-gym leaderboard`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from ris_eval.commands import options
from ris_gym.core.errors import InputError


def run(
    tasks: Annotated[
        list[str] | None, Option("--task", help="May be repeated; default siso, room and street.")
    ] = None,
    agents: Annotated[
        list[str] | None, Option("--agent", help="May be repeated; default all that suit the task.")
    ] = None,
    scenario: options.ScenarioName = None,
    fields: options.Fields = None,
    assumed_scenario: options.AssumedScenario = None,
    codebook: options.CodebookName = None,
    codebook_size: options.CodebookSize = None,
    folds: options.Folds = None,
    episodes: options.Episodes = None,
    seed: options.Seed = 0,
    everything: Annotated[
        bool, Option("--all", help="Default to every task, and to the slow agents too.")
    ] = False,
    out: Annotated[Path | None, Option(help="Default: a new folder in leaderboards/.")] = None,
    add: Annotated[
        bool, Option("--add", help="Add to --out, running only what is missing or changed.")
    ] = False,
) -> None:
    """Rank agents on common episodes, and save the results and pages."""
    from ris_eval import leaderboard, pages
    from ris_eval.columns import LEGEND
    from ris_eval.ranking import boards_of
    from ris_eval.tasks import TASKS

    usual: Sequence[str | None] = list(TASKS) if everything else leaderboard.DEFAULT_TASKS
    usual = [None] if scenario or fields else usual
    chosen = [
        options.chosen_task(name, scenario, fields, folds) for name in dict.fromkeys(tasks or usual)
    ]
    contests = [
        leaderboard.Contest(task, episodes, seed, codebook, codebook_size, assumed_scenario)
        for task in chosen
    ]
    with leaderboard.open_folder(out, add) as folder:
        for contest in contests:
            entrants = agents or leaderboard.default_agents(contest.task, everything)
            folder.run(contest, entrants, named=bool(agents))
            for board in boards_of(x for x in folder.outcomes.values() if x.task == contest.name):
                pages.print_board(board)
        boards = boards_of(folder.outcomes[path] for path in sorted(folder.outcomes))
        pages.write_pages(boards, folder.path)
    if not any(board.results for board in boards):
        reasons = [each.failure for board in boards for each in board.failures]
        raise InputError(" ".join(["No agent gave a result.", *reasons[:1]]))
    print(LEGEND)
    print(f"Saved in {folder.path}", file=sys.stderr)
