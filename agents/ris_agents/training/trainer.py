"""What a `Run` asks of whatever it trains."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer

from ris_agents.training.header import Provenance
from ris_gym.core.records import Frozen
from ris_gym.physics.scenario import Scenario


class Validation(NamedTuple):
    """How the policy does on the validation split. The `loss` decides on the checkpoint."""

    loss: float
    rmse_m: float
    median_m: float
    codewords_used: dict[str, int]
    rate: float | None = None
    """In bit/s/Hz, for a policy that learns the data beam. Its errors are then NaN."""
    margin: float = 0.0
    """The policy replaces earlier ones unless its loss is this much above the least of theirs."""

    @classmethod
    def of_rate(cls, loss: float, rate: float, codewords_used: dict[str, int]) -> "Validation":
        return cls(loss, math.nan, math.nan, codewords_used, rate)


class Trainer(ABC):
    """One policy and the means to improve it."""

    scenario: Scenario
    recipe: Frozen
    device: torch.device
    episode: int
    """The index of the next training episode."""
    weights: torch.nn.Module
    optimisers: Mapping[str, Optimizer]
    complete = True
    """False while the policy lacks a part that a checkpoint needs."""

    def finish_building(self, spent: float, episodes_left: int, seconds: float = math.inf) -> bool:
        """While not `complete`: add the missing part if it is time, within about `seconds`.

        Returns whether it was added.
        """
        return False

    @abstractmethod
    def step(self, episodes_left: int, steps_done: int, progress: float) -> float:
        """Learn from some new episodes. Returns their mean squared error, or their mean rate."""

    @abstractmethod
    def validate(self, episodes: int) -> Validation:
        """Always the same episodes, about this many, so that successive results compare."""

    @abstractmethod
    def save(self, path: str | os.PathLike[str], provenance: Provenance) -> None:
        """Write the policy as a checkpoint."""

    @abstractmethod
    def take_weights(self, path: str | os.PathLike[str]) -> None:
        """Copy a checkpoint's network. Raises `RuntimeError` if it has another shape."""

    def tensors(self) -> dict[str, Tensor]:
        """All that resuming needs, flat."""
        flat = {f"policy/{name}": value for name, value in self.weights.state_dict().items()}
        for name, optimiser in self.optimisers.items():
            for index, entries in optimiser.state_dict()["state"].items():
                flat |= {f"optimiser/{name}.{index}.{key}": entries[key] for key in entries}
        return flat

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """The inverse of `tensors`."""
        weights = {}
        states: dict[str, Any] = {
            name: each.state_dict() | {"state": {}} for name, each in self.optimisers.items()
        }
        for label, value in tensors.items():
            group, place = label.split("/")
            if group == "policy":
                weights[place] = value
            else:
                name, index, key = place.split(".")
                states[name]["state"].setdefault(int(index), {})[key] = value
        self.weights.load_state_dict(weights)
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(states[name])
