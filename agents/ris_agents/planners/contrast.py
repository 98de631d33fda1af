"""The `contrast` agent."""

import numpy as np
import torch

from ris_agents.planners.base import BeliefAgent, stakes
from ris_agents.planners.descent import Cost, descend
from ris_agents.planners.spotlight import spotlight_phases
from ris_agents.training.hardware import one_thread
from ris_gym.agent import Step
from ris_gym.core.arrays import chunks, map_arrays, power_of
from ris_gym.core.errors import whole_number
from ris_gym.core.threads import in_threads
from ris_gym.physics.measurements import Measurements


class Contrast(BeliefAgent):
    """Refines `spotlight`'s beam, so that places far apart would give pilots far apart.

    Two samples of the belief, with forecasts m and m′ in units of the noise, stay confused with a
    chance of about exp(−|m − m′|² / 4). It descends on the sum of that chance over all pairs, each
    weighted by the logarithm of its distance, as the reward is. Unlike a Cramér–Rao bound, that
    sum sees rival peaks as well as the slope on one.
    """

    continuous = True

    def __init__(self, samples: int = 64, steps: int = 6) -> None:
        super().__init__(samples)
        self._steps = whole_number("steps", steps, 1, 10_000)

    def act(self, step: Step) -> np.ndarray:
        positions, sizes = self.draw(step), self.scenario.probe_layout.sizes
        phases = spotlight_phases(self, step, positions)
        real = np.finfo(self.model.precision).dtype

        def refined(rows: slice) -> np.ndarray:
            start = np.split(phases[rows, None].astype(real), np.cumsum(sizes)[:-1], axis=-1)
            cost = self._confusion(step.measurements[rows], positions[rows])
            return np.concatenate(descend(cost, start, self._steps), axis=-1)[:, 0]

        parts = chunks(len(phases), self._samples * (self._samples + sum(sizes)), 2**20)
        with one_thread():
            return np.concatenate(list(in_threads(refined, parts)), dtype=phases.dtype) / np.pi

    def _confusion(self, heard: Measurements, positions: np.ndarray) -> Cost:
        forecast = map_arrays(torch.from_numpy, self.law.forecast(heard, positions, slopes=False))
        uses_phase = self.law.receiver.uses_phase(heard.pilots.shape[1])
        places = torch.from_numpy(stakes(self.scenario, positions) / self.scenario.error_scale_m)
        weights = torch.cdist(places, places).float().log1p()

        def confusion(slots: list[torch.Tensor]) -> torch.Tensor:
            mean, scatter = (part[:, 0] for part in forecast(slots))
            mean = mean * (1 + scatter[:, None].clip(0)).rsqrt()
            parts = [mean.real, mean.imag] if uses_phase else [(power_of(mean) + 0.5).sqrt()]
            points = torch.cat(parts, dim=1)
            points = (points - points.mean(-1, keepdim=True)).float()
            energy = points.square().sum(1, keepdim=True)
            apart = torch.baddbmm(energy + energy.mT, points.mT, points, alpha=-2).clip(0)
            # The power law has the exponential's shape near 0, but keeps a slope at any power.
            return (weights * (1 + apart / 12) ** -3).sum((1, 2)) + 1e-30

        return confusion
