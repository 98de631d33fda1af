"""Agents that play a checkpoint: finding the shipped one, and refusing one that does not fit."""

import hashlib
import os
from abc import abstractmethod
from pathlib import Path
from typing import Self

import numpy as np

from ris_agents.training.allowance import (
    ALLOWANCE_FIELDS,
    LEAST_EXTRA_DB,
    MOST_EXTRA_DB,
    flexible_pilots,
    is_in_flexible_range,
)
from ris_agents.training.header import Header, describe_checkpoint
from ris_gym.agent import Agent, Problem
from ris_gym.codebooks.builtin import CODEBOOKS
from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.loading import load_codebook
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
        self.flexible_network = self.header.flexible
        self.chooses_beam = self.trained_on.has_data_step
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
            TrainedAgent.__init__(self, find_shipped(self._shipped, problem))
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


def find_shipped(name: str, problem: Problem) -> Path:
    """The package's checkpoint of the agent `name` that serves `problem`."""
    paths = sorted(SHIPPED.glob(f"{name}--*.safetensors"))
    shipped = {path: describe_checkpoint(path) for path in paths}
    for path in paths:  # to transfer is to ask for a specialised network
        header = shipped[path][1]
        if header.flexible and (problem.transfer or not _keeps_limits(header, problem)):
            del shipped[path]

    def distance(path: Path) -> tuple[bool, bool, bool, bool, int]:
        """A specialised network comes first where it fits, and then a flexible one."""
        scenario, header = shipped[path]
        changes, misfit = (
            len(_changes(scenario, header, problem)),
            not _fits(*shipped[path], problem),
        )
        other_name = scenario.name != problem.scenario.name
        return changes > 0, misfit, header.flexible, other_name, changes

    nearest = min(shipped, key=distance)
    changed, misfit = _changes(*shipped[nearest], problem), not _fits(*shipped[nearest], problem)
    if changed and (misfit or not problem.transfer):
        tasks = ", ".join(each.name for each, header in shipped.values() if not header.flexible)
        ranges = "".join(
            f"On {each.name} it also takes {_flexible_range(each)}. "
            for each, header in shipped.values()
            if header.flexible and set(problem.scenario.differences(each)) <= ALLOWANCE_FIELDS
        )
        raise UnsupportedTask(
            f"{name} is shipped trained for these tasks only, unchanged: {tasks}. {ranges}"
            + _ways_out(name, problem, changed, not misfit)
        )
    return nearest


def _flexible_range(trained: Scenario) -> str:
    pilots, power_dbm = flexible_pilots(trained), trained.power_dbm
    powers = f"{power_dbm + LEAST_EXTRA_DB:g} to {power_dbm + MOST_EXTRA_DB:g} dBm"
    return f"{pilots[0]} to {pilots[-1]} pilots at {powers}"


def _changes(trained: Scenario, header: Header, problem: Problem) -> list[str]:
    changed = problem.scenario.differences(trained)
    if header.flexible and is_in_flexible_range(problem.scenario, trained):
        changed = [field for field in changed if field not in ALLOWANCE_FIELDS]
    if header.evaluations != problem.evaluations:
        changed.append("environment")
    if not changed and header.codebook_sha256 and not _has_its_codebook(header, problem):
        changed.append("codebook")
    return changed


def _has_its_codebook(header: Header, problem: Problem) -> bool:
    """A checkpoint may name the codebook as it was before the hardware's rounding.

    A built-in kind is known by its name too: on another processor, shaping a beam can end a few
    milliradians away, which changes the digest.
    """
    digests = [codebook_digest(x) for x in (problem.codebook, problem.codebook.unrounded) if x]
    if header.codebook_sha256 in digests:
        return True
    kind, size = header.recipe.get("codebook"), header.recipe.get("codebook_size")
    if kind not in (None, *CODEBOOKS):
        return False
    return codebook_digest(load_codebook(kind, problem.scenario, size)) in digests


def _fits(trained: Scenario, header: Header, problem: Problem) -> bool:
    """Whether the network's inputs and outputs have the sizes that the problem needs."""
    sizes = ["antennas", "surface_count", "surface_shape", "measurement", "tones"]
    sizes += [] if header.agent in ("vqc", "lstm") else ["pilots"]
    same = all(getattr(trained, size) == getattr(problem.scenario, size) for size in sizes)
    same &= not trained.has_data_step or problem.scenario.has_data_step  # it learned no position
    same &= trained.area.dimensions == problem.scenario.area.dimensions
    return same and header.evaluations == problem.evaluations


def _keeps_limits(header: Header, problem: Problem) -> bool:
    limits = {"codewords": problem.max_codewords, "bs_codewords": problem.max_bs_codewords}
    within = all(limit is None or header.recipe[name] <= limit for name, limit in limits.items())
    return within or header.agent != "vqc"


def _ways_out(agent: str, problem: Problem, changed: list[str], transferable: bool) -> str:
    train = f"To train one: ris-gym train {agent} {problem.options} --out {agent}.safetensors"
    if "codebook" in changed:
        train += ", naming the codebook by --with codebook=… or --with codebook_size=…"
    return _TRANSFER_HINT * transferable + train
