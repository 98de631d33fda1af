"""The agents `bcrlb-free` and `bcrlb-gd` (Zhang and Yu, arXiv:2503.19046, section IV-B)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils._pytree import tree_map

from ris_agents.learned.quantiser import Quantiser
from ris_agents.planners.base import Planner
from ris_agents.planners.information import Information
from ris_gym.agent import Problem
from ris_gym.codebooks.codebook import Codebook
from ris_gym.core.arrays import phasor
from ris_gym.core.errors import InputError, whole_number
from ris_gym.envs.active_sensing import ActiveSensingContinuousVectorEnv
from ris_gym.envs.playing import play
from ris_gym.physics.measurements import Measurements

RATE = 0.5
"""Adam's first step, in radians. It falls linearly."""
_OPENING_STEPS = 100
_SHORTLIST = 32
_CODEBOOK_PROBES = 9995
_CODEBOOK_ENTRIES = 2**20


class BCRLB(Planner):
    """Minimises the conditional Bayesian Cramér–Rao bound over all phases, by `steps` of Adam.

    The Fisher information is averaged over `samples` of the posterior. `grid=(300, 700)` computes
    that posterior on the paper's fixed grid. Under the flat prior the bound says little, and its
    minimum leaves part of the area unlit, so the first probe is a wide beam instead.
    """

    continuous = True

    def __init__(
        self, samples: int = 40, steps: int = 10, grid: Sequence[int] | None = None
    ) -> None:
        super().__init__(samples)
        self._steps = whole_number("steps", steps, 1, 10_000)
        if grid is not None:
            if np.shape(grid) != (2,):
                raise InputError(f"Expected grid to be (cells along x, cells along y): {grid!r}.")
            self.grid = whole_number("grid[0]", grid[0], 2), whole_number("grid[1]", grid[1], 2)

    def choose(self, measurements: Measurements, positions: np.ndarray) -> np.ndarray:
        information = Information.at(self.model, measurements, positions)
        return np.concatenate(self._descend(information), axis=-1)[:, 0] / np.pi

    def _descend(self, information: Information) -> list[np.ndarray]:
        """The phases (batch, 1, size) of each slot.

        They start at random, because from a beam the descent serves one mode and loses the others.
        """
        scenario, (count, t, _) = self.model.scenario, information.past.bs.shape
        sizes = [scenario.antennas] * (scenario.antennas > 1)
        sizes += [scenario.elements] * scenario.surface_count
        generator, real = np.random.default_rng(t), information.prior.dtype
        start = [np.tile(generator.uniform(0, 2 * np.pi, size), (count, 1, 1)) for size in sizes]
        on_torch = tree_map(torch.from_numpy, information)
        phases = [torch.tensor(each.astype(real), requires_grad=True) for each in start]
        adam = torch.optim.Adam(phases, RATE, betas=(0.6, 0.9), eps=1e-12)
        cost, steps = (on_torch.bound, self._steps) if t else (on_torch.darkness, _OPENING_STEPS)
        with torch.enable_grad():
            for step in range(steps):
                adam.param_groups[0]["lr"] = RATE * (1 - step / steps)
                adam.zero_grad()
                cost(self.model, list(map(phasor, phases))).log().sum().backward()
                for each in phases:  # with no line of sight there may be no slope
                    each.grad = torch.nan_to_num(each.grad, 0, 0, 0)  # type: ignore[arg-type]
                adam.step()
        return [each.detach().numpy() for each in phases]


class QuantisedBCRLB(BCRLB):
    """`BCRLB`, quantised to a codebook of the probes that it plays in training episodes.

    Of the codewords nearest to the optimised probe, it plays the one whose pilots follow that
    probe's most strongly over the posterior. The one with the least bound loses more users.
    """

    continuous = False

    def prepare(self, problem: Problem) -> None:
        scenario, teacher = problem.scenario, BCRLB(self._samples, self._steps)
        teacher.setup(problem)
        wanted = min(_CODEBOOK_PROBES, _CODEBOOK_ENTRIES // scenario.elements)
        wanted = min(wanted, 32 * (problem.max_codewords or wanted))
        count = max(8, wanted // (max(1, scenario.pilots - 1) * scenario.surface_count))
        env = ActiveSensingContinuousVectorEnv(count, scenario=scenario, estimator=None)
        play(teacher, env, seed=0)
        ris = _clustered(env.measurements.ris, problem.max_codewords)
        bs = _clustered(env.measurements.bs[:, :, None], problem.max_bs_codewords)
        self.codebook = codebook = Codebook(ris, bs if scenario.antennas > 1 else None)
        tables = [codebook.bs] * (scenario.antennas > 1) + [ris] * scenario.surface_count
        self._tables = [np.asarray(table, self.model.precision) for table in tables]

    def choose(self, measurements: Measurements, positions: np.ndarray) -> np.ndarray:
        information, rows = Information.at(self.model, measurements, positions), []
        slots = [phasor(phases) for phases in self._descend(information)]
        wanted = information.pattern(self.model, slots)
        for slot, table in enumerate(self._tables):
            likeness = torch.from_numpy(abs(slots[slot][:, 0].conj() @ table.T))
            near = likeness.topk(min(_SHORTLIST, len(table))).indices.numpy()
            trials = [*slots[:slot], table[near], *slots[slot + 1 :]]
            match = abs(np.vecdot(wanted, information.pattern(self.model, trials)))
            rows.append(near[np.arange(len(near)), match.argmax(axis=1)])
            slots[slot] = table[rows[-1], None]
        return np.column_stack(rows)


def _clustered(played: np.ndarray, limit: int | None) -> np.ndarray:
    """The probes (episodes, T, slots, size) as rows, reduced by k-means if they pass `limit`."""
    opening, later = (part.reshape(-1, played.shape[-1]) for part in (played[0, 0], played[:, 1:]))
    if limit is not None and len(opening) < limit < len(opening) + len(later):
        with torch.random.fork_rng(devices=[]):
            means = Quantiser(limit - len(opening), later.shape[1])
        means.fit(torch.from_numpy(later.astype(np.complex64)), torch.Generator().manual_seed(0))
        later = means.codewords.detach().numpy()
    return np.concatenate([opening, later])[:limit]
