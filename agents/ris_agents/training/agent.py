"""Agents that play a checkpoint: finding the shipped one, and refusing one that does not fit."""

import hashlib
import os
from abc import abstractmethod
from pathlib import Path
from typing import Self

import numpy as np

from ris_agents.training.header import Header, describe_checkpoint
from ris_gym.agent import Agent, Problem
from ris_gym.codebooks.codebook import Codebook
from ris_gym.core.arrays import chunks
from ris_gym.core.errors import UnsupportedTask
from ris_gym.physics.scenario import Scenario

SHIPPED = Path(__file__).parent.parent / "checkpoints"
_TRANSFER_HINT = "To run it all the same, give evaluate --transfer (transfer=True). "


class TrainedAgent(Agent):
    """Plays the checkpoint at `path`."""

    _shipped: str | None = None

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self.trained_on, self.header = describe_checkpoint(path)
        self.provenance = made = self.header.provenance
        self.training_episodes, self.training_seconds = made.episodes, made.cpu_seconds
        self.load(path)

    @classmethod
    def shipped(cls, name: str) -> Self:
        """The package's own checkpoint of `name` for whichever task it is then set up on."""
        agent = cls.__new__(cls)
        agent._shipped = name
        return agent

    @abstractmethod
    def load(self, path: str | os.PathLike[str]) -> None:
        """Read the weights."""

    def setup(self, problem: Problem) -> None:
        if self._shipped is not None:
            TrainedAgent.__init__(self, _find_shipped(self._shipped, problem))
        changed = _changes(self.trained_on, self.header, problem)
        self.transferred_from = self.trained_on.name if changed else None
        fits = _fits(self.trained_on, self.header, problem)
        if changed and not (problem.transfer and fits):
            raise UnsupportedTask(
                f"{self._path} was trained on {self.trained_on.name!r}, with another "
                f"{', '.join(changed)}. {_ways_out(self.header.agent, problem, changed, fits)}"
            )


def codebook_digest(codebook: Codebook) -> str:
    """Names a codebook by its entries, rounded so that another machine's last digits agree."""
    digest = hashlib.sha256()
    for table in (table for table in (codebook.ris, codebook.bs) if table is not None):
        for rows in chunks(*table.shape):
            digest.update(np.floor(table[rows].view(float) * 4 + 1 / np.pi).astype(np.int8).data)
    return digest.hexdigest()


def _find_shipped(name: str, problem: Problem) -> Path:
    paths = sorted(SHIPPED.glob(f"{name}--*.safetensors"))
    shipped = {path: describe_checkpoint(path) for path in paths}

    def distance(path: Path) -> tuple[bool, bool, bool, int]:
        changes = len(_changes(*shipped[path], problem))
        other_name = shipped[path][0].name != problem.scenario.name
        return changes > 0, not _fits(*shipped[path], problem), other_name, changes

    nearest = min(paths, key=distance)
    changed, misfit = _changes(*shipped[nearest], problem), not _fits(*shipped[nearest], problem)
    if changed and (misfit or not problem.transfer):
        tasks = ", ".join(scenario.name for scenario, _ in shipped.values())
        raise UnsupportedTask(
            f"{name} is shipped trained for these tasks only, unchanged: {tasks}. "
            + _ways_out(name, problem, changed, not misfit)
        )
    return nearest


def _changes(trained: Scenario, header: Header, problem: Problem) -> list[str]:
    changed = problem.scenario.differences(trained)
    if header.evaluations != problem.evaluations:
        changed.append("environment")
    if not changed and header.codebook_sha256 not in (None, codebook_digest(problem.codebook)):
        changed.append("codebook")
    return changed


def _fits(trained: Scenario, header: Header, problem: Problem) -> bool:
    """Whether the network's inputs and outputs have the sizes that the problem needs."""
    sizes = ["antennas", "surface_count", "surface_shape", "measurement"]
    sizes += [] if header.agent in ("vqc", "lstm") else ["pilots"]
    same = all(getattr(trained, size) == getattr(problem.scenario, size) for size in sizes)
    return same and header.evaluations == problem.evaluations


def _ways_out(agent: str, problem: Problem, changed: list[str], transferable: bool) -> str:
    train = f"To train one: ris-gym train {agent} {problem.options} --out {agent}.safetensors"
    if "codebook" in changed:
        train += ", naming the codebook by --with codebook=… or --with codebook_size=…"
    return _TRANSFER_HINT * transferable + train
