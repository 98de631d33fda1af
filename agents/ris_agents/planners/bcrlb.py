"""The agents `bcrlb-free` and `bcrlb-gd` (Zhang and Yu, arXiv:2503.19046, section IV-B)."""

from collections.abc import Sequence

import numpy as np
import torch

from ris_agents.planners.base import Planner, focusing
from ris_agents.planners.descent import Cost, descend
from ris_agents.planners.information import Information
from ris_agents.training.hardware import one_thread
from ris_agents.training.quantiser import Quantiser
from ris_gym.agent import Problem, Step
from ris_gym.codebooks.codebook import Codebook
from ris_gym.core.arrays import map_arrays, phasor, power_of
from ris_gym.core.errors import InputError, whole_number
from ris_gym.envs.active_sensing import ActiveSensingContinuousVectorEnv
from ris_gym.envs.playing import play
from ris_gym.physics.hardware import reflection
from ris_gym.physics.measurements import Measurements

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

    def act(self, step: Step) -> np.ndarray:
        with one_thread():
            return super().act(step)

    def choose(self, measurements: Measurements, positions: np.ndarray) -> np.ndarray:
        information = Information.at(self.law, measurements, positions)
        phases = self._descend(information, measurements, positions)
        return np.concatenate(phases, axis=-1)[:, 0] / np.pi

    def _descend(
        self, information: Information, heard: Measurements, positions: np.ndarray
    ) -> list[np.ndarray]:
        """The phases (batch, 1, size) of each slot.

        They start at random, because from a beam the descent serves one mode and loses the others.
        """
        (count, t), sizes = heard.pilots.shape[:2], self.scenario.probe_layout.sizes
        generator, real = np.random.default_rng(t), information.spread.dtype
        start = [np.tile(generator.uniform(0, 2 * np.pi, size), (count, 1, 1)) for size in sizes]
        start = [each.astype(real) for each in start]
        if t == 0 and heard.frame == 0:
            return descend(self._darkness(heard, positions), start, _OPENING_STEPS)
        return descend(map_arrays(torch.from_numpy, information).bound, start, self._steps)

    def _darkness(self, nothing: Measurements, positions: np.ndarray) -> Cost:
        """A probe's mean inverse gain over the surfaces and `positions`: large if any is unlit."""
        scenario, layout, precision = (
            self.scenario,
            self.scenario.probe_layout,
            self.model.precision,
        )
        centre = positions.mean(axis=1, keepdims=True)
        at_centre = map_arrays(torch.from_numpy, self.law.forecast(nothing, centre, slopes=False))
        focus, aimed = (
            [torch.from_numpy(each.astype(precision)) for each in focusing(self, places)]
            for places in (positions, centre)
        )
        focus, aimed = layout.arrays(focus)[0], layout.arrays(aimed)[0]

        def darkness(slots: list[torch.Tensor]) -> torch.Tensor:
            (surfaces, bs), total = layout.arrays(slots), torch.zeros(())
            for k, own in enumerate(surfaces):
                # Negating a surface isolates its share, which shows how well the BS lights it.
                negated = [*aimed[:k], -aimed[k], *aimed[k + 1 :]]
                fields = [at_centre(layout.slots(each, bs))[0] for each in (aimed, negated)]
                lit = power_of(fields[0] - fields[1]).sum(2)
                reflected = reflection(scenario, own)
                gain = power_of(reflected @ focus[k].conj().mT) + power_of(reflected).sum() / 2
                total = total + (1 / (lit * gain + 1e-30)).mean(-1)
            return total

        return darkness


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
        static = {"frames": min(scenario.frames, 4), "warm_up_frames": 0, "objective": "position"}
        env = ActiveSensingContinuousVectorEnv(
            count, scenario=scenario.model_copy(update=static), estimator=None
        )
        play(teacher, env, seed=0)
        ris = _clustered(env.measurements.ris, problem.max_codewords)
        bs = _clustered(env.measurements.bs[:, :, None], problem.max_bs_codewords)
        self.codebook = codebook = Codebook(ris, bs).fitted_to(scenario)
        tables = scenario.probe_layout.slots([codebook.ris] * scenario.surface_count, bs)
        self._tables = [np.asarray(table, self.model.precision) for table in tables]

    def choose(self, measurements: Measurements, positions: np.ndarray) -> np.ndarray:
        information, rows = Information.at(self.law, measurements, positions), []
        slots = list(map(phasor, self._descend(information, measurements, positions)))
        wanted = information.pattern(slots)
        for slot, table in enumerate(self._tables):
            likeness = torch.from_numpy(abs(slots[slot][:, 0].conj() @ table.T))
            near = likeness.topk(min(_SHORTLIST, len(table))).indices.numpy()
            trials = [*slots[:slot], table[near], *slots[slot + 1 :]]
            match = abs(np.vecdot(wanted, information.pattern(trials)))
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
