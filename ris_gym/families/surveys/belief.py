"""The belief on a survey: a weight for each of some candidate positions near the training ones."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import ndtri, softmax

from ris_gym.core.arrays import chunks, even_points
from ris_gym.core.errors import UnsupportedTask
from ris_gym.core.threads import in_threads
from ris_gym.inference.belief import Belief, Sampler, Value
from ris_gym.inference.posterior import Posterior, spread_evenly
from ris_gym.physics.law import Likelihood, PilotLaw
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import Fit

_POINTS, _NEGLIGIBLE = 512, 1e-4


class SurveyLaw(PilotLaw):
    """A law that is known only near the positions of a survey. Write `fit_candidates`."""

    is_smooth = False
    candidates: np.ndarray
    """The positions that the belief weighs, (n, D). They are equally likely at first."""
    kernel_m: float
    """A candidate stands for a Gaussian of positions, with this deviation."""
    work: float
    """Roughly how many multiplications `fit_candidates` takes for one finished episode."""

    @abstractmethod
    def fit_candidates(self, heard: Measurements) -> Fit:
        """The fit (batch, n) of every candidate."""

    def nearest_candidate(self, positions: np.ndarray) -> np.ndarray:
        """The index (...) of the candidate nearest to each of `positions` (..., D)."""
        return self._candidate_tree.query(positions)[1]

    @cached_property
    def _candidate_tree(self) -> KDTree:
        return KDTree(self.candidates)

    def likelihood(self, heard: Measurements) -> Likelihood:
        return _OfNearestCandidate(self, heard)

    def information(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        raise UnsupportedTask("A survey has no position error bound: its channels have no slope.")

    def signatures(self, positions: np.ndarray) -> list[np.ndarray]:
        raise UnsupportedTask("A survey's belief weighs candidates, and searches no cells.")


class _OfNearestCandidate(Likelihood):
    entries = 1

    def __init__(self, law: SurveyLaw, heard: Measurements) -> None:
        self._law, self._heard = law, heard

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        nearest, found = self._law.nearest_candidate(positions), []
        for rows, fit in _fits(self._law, self._heard[episodes]):
            found.append([np.take_along_axis(part, nearest[rows], axis=1) for part in fit])
        return Fit(*np.concatenate(found, axis=1))


class SurveyBelief(Belief):
    """Weighs the law's candidates, since the channel is known nowhere else."""

    law: SurveyLaw

    @property
    def best_batch_size(self) -> None:
        return None

    @property
    def work(self) -> float:
        return self.law.work

    def with_samplers(self, use: Callable[[slice, Sampler], Value]) -> Iterator[Value]:
        for rows, fit in _fits(self.law, self.heard):
            yield use(rows, partial(self._sampled, fit))

    def sample_exactly(self, count: int, shifts: np.ndarray) -> np.ndarray:
        parts = self.with_samplers(lambda rows, sampler: sampler(count, shifts[rows]))
        return np.concatenate(list(parts))

    def posteriors(self, fine: bool = True) -> Iterator[Posterior]:
        return (self._spread(fit) for _, fit in _fits(self.law, self.heard))

    def _sampled(self, fit: Fit, count: int, shifts: np.ndarray) -> np.ndarray:
        return self.law.candidates[_picks(fit, count, shifts)]

    def _spread(self, fit: Fit) -> Posterior:
        (count, _), dimensions = fit.misfit.shape, self.law.candidates.shape[1]
        picks = _picks(fit, _POINTS // 2, np.full((count, 1 + dimensions), 0.5))
        centres, width_m = self.law.candidates[picks], self.law.kernel_m
        offsets = width_m * ndtri(even_points(_POINTS // 2, dimensions))
        scaled, weights = self.law.candidates / width_m, softmax(fit.log_density, axis=1)
        volume = np.log(2 * np.pi * width_m**2) * dimensions / 2

        def log_density(positions: np.ndarray) -> np.ndarray:
            """Of all the likely candidates: the picks alone would leave holes between them."""
            found = np.empty(positions.shape[:2])
            for row, own, shares in zip(found, positions / width_m, weights, strict=True):
                likely = shares >= _NEGLIGIBLE * shares.max()
                squares = cdist(own, scaled[likely], "sqeuclidean")
                least = squares.min(axis=1)
                terms = np.exp((least[:, None] - squares).clip(-100) / 2, dtype=np.float32)
                row[:] = np.log(terms @ shares[likely]) - least / 2
            return found - volume

        points = np.hstack([centres + offsets, centres - offsets]).reshape(-1, dimensions)
        misfits = np.tile(np.take_along_axis(fit.misfit, picks, axis=1), 2).ravel()
        probabilities, counts = np.full(len(points), 1 / _POINTS), np.full(count, _POINTS)
        return Posterior(points, np.zeros_like(points), probabilities, misfits, counts, log_density)


def _fits(law: SurveyLaw, heard: Measurements) -> Iterator[tuple[slice, Fit]]:
    """Some of the episodes, and the fit of every candidate in them."""
    pilots = heard.pilots.shape[1]
    parts = chunks(len(heard), len(law.candidates) + 8 * pilots**2, 2**17)
    return in_threads(lambda rows: (rows, law.fit_candidates(heard[rows])), parts)


def _picks(fit: Fit, count: int, shifts: np.ndarray) -> np.ndarray:
    """`count` candidates (batch, count) of each episode, in proportion to their probability."""
    totals = softmax(fit.log_density, axis=1).cumsum(axis=1)[:, :-1]
    return np.array(list(map(np.searchsorted, totals, spread_evenly(count, shifts)[0])))
