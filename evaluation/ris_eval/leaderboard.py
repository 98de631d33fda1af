"""Many agents on many tasks, and the files that record it."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ris_agents import AGENTS, load_agent
from ris_eval.failures import describe_failure
from ris_eval.result import Result
from ris_eval.runner import evaluate
from ris_eval.tables import LEGEND, caption, markdown_table, ranked_rows
from ris_eval.tasks import Task
from ris_eval.text import plain_markdown
from ris_gym.errors import InputError, UnsupportedTask
from ris_gym.storage import write_atomically

DEFAULT_TASKS = ("siso", "room")
DEFAULT_AGENTS = (*AGENTS, "genie")


@dataclass
class Board:
    """One task's results, and why any agent that was asked for has none."""

    task: Task
    results: list[Result] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return caption(self.results[0]) if self.results else self.task.name


def default_agents(task: Task) -> list[str]:
    """Every built-in agent, but for those that would hold up this task's board."""
    slow = [name for name, entry in AGENTS.items() if task.scenario.family in entry.slow_in]
    return [name for name in DEFAULT_AGENTS if name not in slow]


def check_agents(agents: Sequence[str]) -> None:
    """Refuse a misspelt name at once, rather than after the other agents have run."""
    for agent in agents:
        if agent not in DEFAULT_AGENTS and re.fullmatch(r"[\w-]*", agent):
            load_agent(agent, also_known=DEFAULT_AGENTS[-1:])


def output_folder(folder: Path | None) -> Path:
    """Create a folder that holds no results yet; by default a new one under `leaderboards/`."""
    if folder is None:
        stem = time.strftime("leaderboards/%Y-%m-%d-%H%M%S")
        folder, repeat = Path(stem), 1
        while folder.exists():
            repeat += 1
            folder = Path(f"{stem}-{repeat}")
    elif (folder / "LEADERBOARD.md").exists() or any(folder.glob("*--*.json")):
        raise InputError(f"{folder} already holds results. Choose another --out, or remove them.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}.") from error
    return folder


def run_board(
    task: Task, agents: Sequence[str], episodes: int | None, seed: int, folder: Path
) -> Board:
    """Evaluate `agents`, or else the default ones that apply, saving each result at once."""
    board = Board(task)
    for agent in dict.fromkeys(agents or default_agents(task)):
        try:
            result = evaluate(agent, task, episodes, seed, progress=True)
        except (Exception, SystemExit) as error:  # one agent must not cost the others their rows
            if agents or not isinstance(error, UnsupportedTask):
                board.failures[agent] = describe_failure(error)
            continue
        board.results.append(result)
        stem = "--".join(re.sub(r"[^\w.]+", "-", part)[-80:] for part in (task.name, agent))
        while (folder / f"{stem}.json").exists():
            stem += "_"
        write_atomically(folder / f"{stem}.json", json.dumps(result.to_dict()).encode())
    return board


def write_markdown(boards: Sequence[Board], folder: Path) -> None:
    """Write `LEADERBOARD.md`."""
    blocks = ["# Leaderboard", LEGEND]
    for board in boards:
        blocks += [f"## {plain_markdown(board.title)}", markdown_table(ranked_rows(board.results))]
        blocks += [
            f"Failed: {plain_markdown(agent)}: {plain_markdown(reason)}"
            for agent, reason in board.failures.items()
        ]
    write_atomically(folder / "LEADERBOARD.md", ("\n\n".join(blocks) + "\n").encode())
