"""Many agents on many tasks, and the folder that records it."""

import re
import sys
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ris_agents import AGENTS
from ris_eval.failures import describe_failure
from ris_eval.pages import HTML, MARKDOWN
from ris_eval.records import load_result, result_files, save_result
from ris_eval.result import Failure, Result
from ris_eval.runner import evaluate
from ris_eval.tasks import Task
from ris_eval.text import printable
from ris_gym.core.errors import InputError, UnsupportedTask

DEFAULT_TASKS = ("siso", "room")


def default_agents(task: Task, slow_too: bool) -> list[str]:
    """Every built-in agent, but for those that would hold up this task's board."""
    passed_over = task.left_out if slow_too else task.left_out + task.slow
    return [*(name for name in AGENTS if name not in passed_over), "genie"]


class Folder:
    """One JSON file for each agent on each task. A result is never replaced; a failure is."""

    def __init__(self, path: Path | None, add: bool = False) -> None:
        """By default, a new folder under `leaderboards/`. Only `add` admits one with results."""
        if path is None:
            if add:
                raise InputError("Expected --out with --add: the folder to add to.")
            path = _unused(Path("leaderboards"), time.strftime("%Y-%m-%d-%H%M%S"))
        self.path = path
        if not add and (
            result_files(self.path) or any((path / page).exists() for page in (MARKDOWN, HTML))
        ):
            raise InputError(f"{path} already holds results. Choose another --out, or pass --add.")
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot create the folder {path}: {error.strerror}.") from error

    def outcomes(self) -> dict[Path, Result | Failure]:
        return {file: load_result(file) for file in result_files(self.path)}

    def run(
        self, task: Task, agents: Sequence[str], episodes: int | None, seed: int, named: bool
    ) -> None:
        """Evaluate the agents that have no result here, and save each outcome at once.

        One that is not `named` by the user, and does not apply to the task, is left out.
        """
        earlier = {path: each for path, each in self.outcomes().items() if each.task == task.name}
        skipped = []
        for agent in dict.fromkeys(agents):
            own = {path: each for path, each in earlier.items() if each.agent == agent}
            if _keeps(own, task, episodes, seed):
                continue
            outcome: Result | Failure
            try:
                outcome = evaluate(agent, task, episodes, seed, references=True, progress=True)
            except (Exception, SystemExit) as error:  # it must not cost the others their rows
                if not named and type(error) is UnsupportedTask:
                    skipped.append(agent)
                    continue
                outcome = Failure(agent=agent, task=task.name, failure=describe_failure(error))
            failed = [path for path, each in own.items() if isinstance(each, Failure)]
            save_result(outcome, failed[0] if failed else self._free_path(outcome), bool(failed))
        if skipped:
            _say(f"These do not apply to {task.name}; --agent NAME says why: {', '.join(skipped)}")

    def _free_path(self, outcome: Result | Failure) -> Path:
        parts = (
            re.sub(r"[^\w.]+", "-", p, flags=re.A)[-80:] for p in (outcome.task, outcome.agent)
        )
        return _unused(self.path, "--".join(parts), ".json")


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """The first of stem, stem-2, stem-3, … that does not exist."""
    paths = (folder / f"{stem}{f'-{repeat}' * (repeat > 1)}{suffix}" for repeat in count(1))
    return next(path for path in paths if not path.exists())


def _keeps(own: dict[Path, Result | Failure], task: Task, episodes: int | None, seed: int) -> bool:
    """Whether one of an agent's earlier outcomes stands for this run. If so, the user is told."""
    for path, each in own.items():
        if isinstance(each, Result) and each.seed == seed and each.scenario == task.scenario:
            again = f"{path}, of {each.episodes:,} episodes. To run it again, remove that file."
            if episodes not in (None, each.episodes):
                raise InputError(f"{each.agent} already has the result {again}")
            _say(f"Kept {again}")
            return True
    return False


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)
