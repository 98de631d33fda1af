"""Trained policies as agents."""

import os

import numpy as np
import torch

from ris_agents.learned.belief_policy import SAMPLES, BeliefPolicy, Outlook
from ris_agents.learned.checkpoint import load_checkpoint
from ris_agents.learned.layers import PilotFeatures
from ris_agents.learned.networks import State
from ris_agents.learned.policy import Choice
from ris_agents.learned.shortlist import revised
from ris_agents.planners.base import BeliefAgent
from ris_agents.training.agent import TrainedAgent
from ris_agents.training.allowance import Allowance, allowance_of
from ris_agents.training.precision import single_precision
from ris_gym.agent import Problem, Step
from ris_gym.codebooks.codebook import Codebook
from ris_gym.core.arrays import chunks
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.physics.measurements import Measurements


class LearnedAgent(TrainedAgent):
    """Plays a checkpoint: `vqc` by the indices of its own codebook, and the others by phases."""

    observation = "pilot"
    _state: State
    choice: Choice
    """The last step's proposals, and the codewords chosen for them."""

    def load(self, path: str | os.PathLike[str]) -> None:
        self.policy = load_checkpoint(path)[0]
        recipe, tables = self.policy.recipe, self.policy.quantisers
        self.adaptive, self.continuous = recipe.adaptive, not tables
        if tables:
            arrays = {name: each.codewords.detach().numpy() for name, each in tables.items()}
            self.codebook = Codebook(arrays["ris"], arrays.get("bs"))
        self.estimators = {} if recipe.belief else {"head": self.head}
        self._replayed: dict[int, State | None] = {}
        """By frame, the states in which `head` ended the latest two."""
        self.chooses_beam &= not recipe.belief
        self.estimator = self.head if recipe.readout == "head" else None

    def setup(self, problem: Problem) -> None:
        super().setup(problem)
        if "ris" in self.policy.quantisers:
            self.policy.quantisers["ris"].round_to(problem.scenario.phase_bits)
        for layer in self.policy.modules():
            if isinstance(layer, PilotFeatures):  # the files that it was trained on may have moved
                layer.scenario = problem.scenario
        if self.policy.recipe.belief:
            self._reader = _BeliefReader(self.policy)
            self._reader.setup(problem)

    def act(self, step: Step) -> np.ndarray:
        return self._reader.act(step) if self.policy.recipe.belief else self._recur(step)

    @torch.inference_mode()
    def _recur(self, step: Step) -> np.ndarray:
        policy, count = self.policy, len(step.observation)
        heard = step.measurements if step.t else step.last_frame
        if heard is not None and len(self._state.pilots) < heard.pilots.shape[1]:
            pilot = self._as_in_training(heard.pilots[:, -1], heard)
            self._state = policy.hear(self._state, self.choice, pilot)
        if step.t == 0:
            before = None if heard is None else self._state
            self._state = policy.begin(self._allowance(step.measurements), before)
        choice = policy.choose(self._state, quantise=not self.continuous)
        if policy.recipe.shortlist > 1:
            choice = revised(choice, policy.quantisers["ris"], policy.recipe.shortlist, step)
        self.choice = choice
        parts = [
            part.angle() / np.pi if self.continuous else choice.picks[name].indices
            for name, part in reversed(choice.probe.items())  # the BS comes first
        ]
        action = torch.cat([part.reshape(len(part), -1) for part in parts], dim=1)
        return action.expand(count, -1).contiguous().numpy()

    @torch.inference_mode()
    def head(self, measurements: Measurements, rng: EpisodeRandom | None = None) -> np.ndarray:
        """The position head as an estimator. It is valid for this agent's own probes only."""
        pilots = self._as_in_training(measurements.pilots.swapaxes(0, 1), measurements)
        frame, policy = measurements.frame, self.policy
        before = self._replayed.get(frame - 1)
        start = policy.begin(self._allowance(measurements), before)
        state = policy.replay(pilots, start, measurements.ris)
        self._replayed = {frame - 1: before, frame: state}
        return policy.network.locate(state).numpy()

    def _allowance(self, heard: Measurements) -> Allowance:
        return allowance_of(heard.scenario, self.trained_on)

    def _as_in_training(self, pilots: np.ndarray, heard: Measurements) -> torch.Tensor:
        """The pilots at the power of training, so that more power only means less noise."""
        extra_db = self._allowance(heard).extra_db
        if not self.flexible_network:  # it has never met more noise than that of its training
            extra_db = max(0.0, extra_db)
        shrink = np.float64(10 ** (-extra_db / 20))
        pilots = pilots * heard.scenario.receiver.hear(shrink)
        return torch.from_numpy(
            pilots.astype("complex64" if np.iscomplexobj(pilots) else "float32")
        )


class _BeliefReader(BeliefAgent):
    """Plays a `BeliefPolicy`."""

    def __init__(self, policy: BeliefPolicy) -> None:
        super().__init__(SAMPLES)
        self._policy = policy

    @single_precision()
    def act(self, step: Step) -> np.ndarray:
        samples, heard, policy = self.draw(step), step.measurements, self._policy
        size = SAMPLES * max(SAMPLES, self.scenario.probe_layout.coefficients)
        outlooks = (Outlook.of(heard[rows], samples[rows]) for rows in chunks(len(heard), size))
        return np.concatenate([policy.act(each, bool(policy.quantisers)) for each in outlooks])
