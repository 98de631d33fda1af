"""Trained policies as agents."""

import os
from pathlib import Path

import numpy as np
import torch

from ris_agents.learned.checkpoint import describe_checkpoint, load_checkpoint
from ris_agents.learned.policy import Choice, Policy
from ris_gym.agent import Agent, Problem, Step
from ris_gym.codebooks import Codebook
from ris_gym.errors import UnsupportedTask
from ris_gym.measurements import Measurements
from ris_gym.randomness import EpisodeRandom
from ris_gym.scenarios import Scenario

SHIPPED = Path(__file__).parent.parent / "checkpoints"


class LearnedAgent(Agent):
    """Plays a checkpoint: `vqc` by the indices of its own codebook, and the others by phases."""

    observation = "pilot"
    _choice: Choice

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self.policy, self.provenance = load_checkpoint(path)
        recipe, tables = self.policy.recipe, self.policy.quantisers
        self.adaptive, self.continuous = recipe.adaptive, not tables
        if tables:
            self.codebook = Codebook(**{n: q.codewords.detach().numpy() for n, q in tables.items()})
        self.estimators = {"head": self.head}
        self.estimator = self.head if recipe.readout == "head" else None

    def setup(self, problem: Problem) -> None:
        trained = self.policy.scenario
        changed = problem.scenario.differences(trained)
        self.transferred_from = trained.name if changed else None
        if changed and not (problem.transfer and _can_run(self.policy, problem.scenario)):
            way_out = _TRANSFER_HINT if _can_run(self.policy, problem.scenario) else ""
            raise UnsupportedTask(
                f"{self._path} was trained on {trained.name!r}, with another {', '.join(changed)}. "
                f"{way_out}{_train_hint(self.policy.recipe.agent, problem)}"
            )

    @torch.inference_mode()
    def act(self, step: Step) -> np.ndarray:
        policy, count = self.policy, len(step.observation)
        if step.t == 0:
            self._state = policy.network.start()
        else:
            pilot = _tensor(step.measurements.pilots[:, -1])
            self._state = policy.hear(self._state, self._choice, pilot)
        choice = self._choice = policy.choose(self._state, quantise=not self.continuous)
        parts = [
            part.angle() / np.pi if self.continuous else choice.picks[name].indices
            for name, part in reversed(choice.probe.items())  # the BS comes first
        ]
        action = torch.cat([part.reshape(len(part), -1) for part in parts], dim=1)
        return action.expand(count, -1).contiguous().numpy()

    @torch.inference_mode()
    def head(self, measurements: Measurements, rng: EpisodeRandom | None = None) -> np.ndarray:
        """The position head as an estimator. It is valid for this agent's own probes only."""
        return self.policy.replay(_tensor(measurements.pilots.T)).numpy()


class ShippedAgent(LearnedAgent):
    """The package's own checkpoint of `name` for whichever task it is set up on."""

    def __init__(self, name: str) -> None:
        self._name = name

    def setup(self, problem: Problem) -> None:
        wanted, paths = problem.scenario, sorted(SHIPPED.glob(f"{self._name}--*.safetensors"))
        shipped = {path: describe_checkpoint(path)[0] for path in paths}

        def distance(path: Path) -> tuple[bool, bool, bool, int]:
            trained, changes = shipped[path], len(wanted.differences(shipped[path]))
            other_shape = _shape(trained) != _shape(wanted)
            return changes > 0, other_shape, trained.name != wanted.name, changes

        nearest = min(paths, key=distance)
        if wanted.differences(shipped[nearest]) and not problem.transfer:
            tasks = ", ".join(scenario.name for scenario in shipped.values())
            transfer = _TRANSFER_HINT * (_shape(shipped[nearest]) == _shape(wanted))
            raise UnsupportedTask(
                f"{self._name} is shipped trained for these tasks only, unchanged: {tasks}. "
                f"{transfer}{_train_hint(self._name, problem)}"
            )
        super().__init__(nearest)
        super().setup(problem)


_TRANSFER_HINT = "To run it all the same, pass --transfer (transfer=True). "


def _train_hint(agent: str, problem: Problem) -> str:
    return f"To train one: ris-gym train {agent} {problem.options} --out {agent}.safetensors"


def _shape(scenario: Scenario) -> tuple[object, ...]:
    return scenario.antennas, scenario.surface_count, scenario.surface_shape, scenario.measurement


def _can_run(policy: Policy, scenario: Scenario) -> bool:
    fits = policy.recipe.adaptive or policy.scenario.pilots == scenario.pilots
    return fits and _shape(policy.scenario) == _shape(scenario)


def _tensor(pilots: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(pilots.astype(np.complex64 if np.iscomplexobj(pilots) else np.float32))
