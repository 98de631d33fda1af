"""Cross-validation: one result from an evaluation on each fold of a survey."""

import math
import os
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ris_agents import AgentLike
from ris_eval.fingerprints import FOLD, Fingerprint
from ris_eval.result import Result
from ris_eval.tasks import Task
from ris_gym.core.errors import InputError

if TYPE_CHECKING:
    from ris_eval.runner import Evaluation


class CrossValidation:
    """Like an `Evaluation`. With K folds, episode i is episode i div K of fold i mod K.

    Each fold sets the agent up anew, and `FOLD` in the agent's name stands for the fold's number.
    """

    def __init__(
        self, agent: AgentLike, task: Task, set_up: Callable[[AgentLike, Task], "Evaluation"]
    ) -> None:
        self._agent, self._task, self._set_up = agent, task, set_up
        self._folds = task.scenario.each_fold()

    @cached_property
    def player(self) -> Any:
        """That of the first fold."""
        return self._evaluation(0).player

    def player_of(self, episode: int) -> tuple[Any, int]:
        """Who plays an episode, and the episode's number there."""
        number, fold = divmod(episode, len(self._folds))
        return self._evaluation(fold).player, number

    def run(
        self,
        episodes: int,
        pinned: np.ndarray | None = None,
        references: bool = False,
        batch: int | None = None,
        show: Callable[[int], None] = lambda done: None,
    ) -> Result:
        if pinned is not None:
            raise InputError("To pin users, choose the fold that tests them, with the field fold.")
        parts, done = list[Result](), 0
        for fold in range(min(episodes, len(self._folds))):
            count = len(range(fold, episodes, len(self._folds)))

            def show_all(own: int, before: int = done) -> None:
                show(before + own)

            parts.append(self._evaluation(fold).run(count, None, references, batch, show_all))
            done += count
        is_named = isinstance(self._agent, str | os.PathLike)
        name = str(self._agent) if is_named else parts[0].agent
        return replace(_merged(parts), agent=name, scenario=self._task.scenario)

    def _evaluation(self, fold: int) -> "Evaluation":
        agent, task = self._agent, self._task
        if isinstance(agent, str | os.PathLike):
            agent = os.fspath(agent).replace(FOLD, str(fold))
        options = f"{task.options} --set fold={fold}"
        return self._set_up(agent, replace(task, scenario=self._folds[fold], options=options))


def _merged(parts: list[Result]) -> Result:
    """The folds' results as one, with their episodes in turn."""
    counts = [part.episodes for part in parts]
    order = np.concatenate([np.arange(count) for count in counts]).argsort(kind="stable")
    merged: dict[str, Any] = {}
    for name in (field.name for field in fields(Result)):
        values = [getattr(part, name) for part in parts]
        if any(value is None for value in values):
            merged[name] = None
        elif isinstance(values[0], np.ndarray):
            merged[name] = np.concatenate(values)[order]
        elif name.endswith("rmse_m"):
            merged[name] = math.sqrt(np.average(np.square(values), weights=counts))
        elif name == "seconds_per_episode":
            merged[name] = float(np.average(values, weights=counts))
        elif name in ("setup_seconds", "training_seconds", "training_episodes"):
            merged[name] = sum(values)
        elif isinstance(values[0], Fingerprint):
            files = {file: digest for each in values for file, digest in each.agent.items()}
            merged[name] = values[0].model_copy(update={"agent": files})
    return replace(parts[0], **merged)
