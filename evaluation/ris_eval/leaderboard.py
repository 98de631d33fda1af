"""Many agents on many tasks, and the folder that records it."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ris_agents import AGENTS
from ris_eval.fingerprints import agent_change, codebook_file
from ris_eval.folders import OUTDATED, locked, say, set_aside, unused_path
from ris_eval.pages import HTML, MARKDOWN
from ris_eval.progress import progress_bar
from ris_eval.records import load_result, result_files, save_result
from ris_eval.result import Failure, Result
from ris_eval.runner import MAX_EPISODES, assuming, marked_name, set_up
from ris_eval.tasks import Task
from ris_eval.workers import Worker
from ris_gym.codebooks.loading import load_codebook
from ris_gym.core.errors import InputError, UnsupportedTask, whole_number
from ris_gym.families.loading import load_scenario

DEFAULT_TASKS = ("siso", "room", "street")


def default_agents(task: Task, slow_too: bool) -> list[str]:
    """Every built-in agent, but for those that would hold up this task's board."""
    passed_over = task.left_out if slow_too else task.left_out + task.slow
    return [*(name for name in AGENTS if name not in passed_over), "genie"]


@dataclass(frozen=True)
class Contest:
    """What every agent on one board is asked to play. The fields are arguments of `evaluate`."""

    task: Task
    episodes: int | None = None
    seed: int = 0
    codebook: str | None = None
    codebook_size: int | None = None
    assumed_scenario: str | None = None

    def __post_init__(self) -> None:
        """A mistake in an option is found here, and is not blamed on each agent."""
        whole_number("episodes", self.episodes or self.task.episodes, 1, MAX_EPISODES)
        scenario = self.assumed_task.scenario
        if self.codebook is not None or self.codebook_size is not None:
            load_codebook(self.codebook, scenario, self.codebook_size)

    @cached_property
    def assumed_task(self) -> Task:
        """The task as the agents are told it."""
        assumed = self.assumed_scenario
        return self.task if assumed is None else assuming(self.task, assumed)

    @property
    def name(self) -> str:
        """The `task` of its results."""
        assumed = None if self.assumed_scenario is None else self.assumed_task.name
        return marked_name(self.task, self.codebook, self.codebook_size, assumed)

    def play(self, agent: str, report: Callable[[int], None]) -> Result:
        evaluation = set_up(
            agent,
            self.task,
            self.seed,
            "test",
            assumed_scenario=self.assumed_scenario,
            codebook=self.codebook,
            codebook_size=self.codebook_size,
        )
        return evaluation.run(self.episodes or self.task.episodes, references=True, show=report)

    def change_since(self, result: Result) -> str | None:
        """What has changed in the task or its files since a result of this name, or None."""
        if result.task_version != self.task.version:
            return "the task's version"
        if fields := self.task.scenario.differences(result.scenario):
            files = {"digest": "the channel file", "source_digest": "the model's source"}
            changed = [files[field] for field in fields if field in files]
            return changed[0] if changed else f"the scenario's {', '.join(fields)}"
        assumed = result.request.assumed_scenario
        if assumed and self.assumed_task.scenario.differences(load_scenario(assumed)):
            return "the assumed scenario"
        if codebook_file(self.codebook) != (result.fingerprint and result.fingerprint.codebook):
            return "the codebook file"
        return None


class Folder:
    """One JSON file for each agent on each task. An outdated result is moved, and never lost."""

    def __init__(self, path: Path, worker: Worker) -> None:
        self.path, self._worker = path, worker
        self.outcomes = {file: load_result(file) for file in result_files(path)}

    def run(self, contest: Contest, agents: Sequence[str], named: bool) -> None:
        """Evaluate the agents that have no current result here, and save each outcome at once.

        One that is not `named` by the user, and does not apply to the task, is left out.
        """
        for path, each in self._on_board(contest).items():
            if isinstance(each, Failure):
                continue
            if change := contest.change_since(each):
                say(f"{path} is outdated, since {change} changed. It moves to {OUTDATED}/.")
                self._remove(path)
            elif each.agent in agents or each.request.objects:
                continue
            elif change := agent_change(each.fingerprint, each.agent):
                say(f"Kept {path}, though {change}. To run it again: --agent {each.agent}")
        skipped = []
        for agent in dict.fromkeys(agents):
            own = {path: x for path, x in self._on_board(contest).items() if x.agent == agent}
            if _keeps(own, contest):
                continue
            outcome: Result | Failure
            try:
                total = contest.episodes or contest.task.episodes
                with progress_bar(f"{agent} on {contest.name}", total, True) as show:
                    outcome = self._worker.run(partial(contest.play, agent), show)
                    show(total)
            except InputError as error:  # it must not cost the others their rows
                if not named and isinstance(error, UnsupportedTask):
                    skipped.append(agent)
                    continue
                outcome = Failure(agent=agent, task=contest.name, failure=str(error))
            for path in own:
                self._remove(path)
            self._save(outcome)
        if skipped:
            say(
                f"These do not apply to {contest.name}; --agent NAME says why: {', '.join(skipped)}"
            )

    def _on_board(self, contest: Contest) -> dict[Path, Result | Failure]:
        stream = ("test", contest.seed)
        name = contest.name
        return {
            path: each
            for path, each in self.outcomes.items()
            if each.task == name
            and (isinstance(each, Failure) or (each.split, each.seed) == stream)
        }

    def _remove(self, path: Path) -> None:
        if isinstance(self.outcomes.pop(path), Failure):
            path.unlink()
        else:
            set_aside(path)

    def _save(self, outcome: Result | Failure) -> None:
        parts = (
            re.sub(r"[^\w.]+", "-", p, flags=re.A)[-80:] for p in (outcome.task, outcome.agent)
        )
        path = unused_path(self.path, "--".join(parts), ".json")
        save_result(outcome, path)
        self.outcomes[path] = load_result(path)  # the pages follow from the rounded errors


@contextmanager
def open_folder(path: Path | None, add: bool = False) -> Iterator[Folder]:
    """By default, a new folder under `leaderboards/`. Only `add` admits one with results."""
    if path is None and add:
        raise InputError("Expected --out with --add: the folder to add to.")
    path = path or _new_folder()
    with locked(path), Worker() as worker:
        pages = [path / MARKDOWN, path / HTML]
        if not add and (result_files(path) or any(page.exists() for page in pages)):
            raise InputError(f"{path} already holds results. Choose another --out, or pass --add.")
        worker.start()
        yield Folder(path, worker)


def _new_folder() -> Path:
    """Creating it claims it, so two runs that start in one second get a folder each."""
    parent = Path("leaderboards")
    parent.mkdir(exist_ok=True)
    while True:
        with suppress(FileExistsError):
            (path := unused_path(parent, time.strftime("%Y-%m-%d-%H%M%S"))).mkdir()
            return path


def _keeps(own: dict[Path, Result | Failure], contest: Contest) -> bool:
    """Whether one of an agent's earlier outcomes stands for this run. The user is told which."""
    for path, each in own.items():
        if isinstance(each, Failure):
            continue
        reason = agent_change(each.fingerprint, each.agent)
        if reason is None and each.episodes < (contest.episodes or 0):
            reason = f"its result is of {each.episodes:,} episodes"
        if reason is None:
            say(f"Kept {path}, of {each.episodes:,} episodes.")
            return True
        say(f"Running {each.agent} again, since {reason}. {path} will move to {OUTDATED}/.")
    return False
