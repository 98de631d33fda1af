"""The belief: where the user may be, given the pilots so far.

The estimator, the belief observation, the planners, the diagnosis and rendering all use it:

    belief = belief_of(scenario)
    belief.update(measurements)          # again after each pilot
    belief.sample(128, shifts)           # quick and rough, for choosing the next probe
    belief.posterior().mean              # exact, for the estimate

`Belief` needs only the law of the pilots. A family may subclass it to be faster.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from ris_gym.core.arrays import chunks
from ris_gym.core.errors import InputError
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.core.threads import in_threads
from ris_gym.inference.cells import Cells, cells_of
from ris_gym.inference.peaks import Peaks, distinct_starts, find_peaks
from ris_gym.inference.point import Estimator
from ris_gym.inference.posterior import Posterior, samples_of, spread_evenly
from ris_gym.inference.rivals import FEW_PILOTS, SAMPLES, Blend, with_rivals
from ris_gym.inference.sampling import CellMixture, sampled_posterior
from ris_gym.inference.scan import GaussianScan, PlainScan, Scan
from ris_gym.physics.family import family_of, pilot_law
from ris_gym.physics.gaussian_law import GaussianLaw
from ris_gym.physics.law import Likelihood, PilotLaw
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

FALSE_ALARMS = 1e-4
"""How often pilots that are exactly as the law has them would be said to fit badly."""
STARTS, THOROUGH_STARTS = 12, 192
"""How many cells are climbed from at first, and again if no peak explains the pilots."""
_SCAN_ENTRIES, _MOST_SCAN_EPISODES = 2**22, 64
_KEPT_ENTRIES = 2**25
"""Scans are kept from pilot to pilot while episodes × cells is below this, which is 400 MB."""
_GROWTH = 8
"""In a long episode, `sample` looks again once the pilots have grown by one part in this many."""

Value = TypeVar("Value")
Sampler = Callable[[int, np.ndarray], np.ndarray]
"""From a count and the shifts of some episodes to their samples, as in `Belief.sample`."""


class Belief:
    """The beliefs of a batch of episodes, under a prior that is uniform over the area."""

    heard: Measurements
    fixed_grid: tuple[int, int] | None = None
    """Cells along x and y, for an accelerator that is to use them in place of its own."""
    long_from = 32
    """From this many pilots on, one more changes too little for `sample` to be worked out anew."""

    def __init__(self, law: PilotLaw) -> None:
        self.law = law
        self._scans: dict[tuple[int, int], Scan] = {}
        self._samplers: list[tuple[slice, Sampler]] = []
        self._sampled_pilots = range(0)

    @property
    def cells(self) -> Cells:
        """The cells that tile the area."""
        return cells_of(self.law)

    @property
    def best_batch_size(self) -> int | None:
        """With more episodes than this, each pilot makes the belief go over all of them again."""
        return max(1, _KEPT_ENTRIES // len(self.cells))

    @property
    def work(self) -> float:
        """Roughly how many multiplications `variances` takes for one finished episode."""
        scenario = self.law.scenario
        return len(self.cells) * scenario.pilots * 16

    def update(self, heard: Measurements) -> "Belief":
        """Take in `heard`, which has the pilots of the last update and then any new ones."""
        if len(heard) == 0:
            raise InputError("Expected the measurements of at least one episode.")
        self.heard = heard
        return self

    def sample(self, count: int, shifts: np.ndarray) -> np.ndarray:
        """`count` positions (batch, count, D) from a rough posterior, no sharper than a cell.

        `shifts` (batch, 1 + D) is uniform in [0, 1), and is all the randomness that is used.
        """
        pilots = self.heard.pilots.shape[1]
        if pilots < self.long_from:
            parts = self.with_samplers(lambda rows, sampler: sampler(count, shifts[rows]))
            return np.concatenate(list(parts))
        if pilots not in self._sampled_pilots:
            self._samplers = list(self.with_samplers(lambda rows, sampler: (rows, sampler)))
            self._sampled_pilots = range(pilots, pilots + pilots // _GROWTH)
        return np.concatenate([sampler(count, shifts[rows]) for rows, sampler in self._samplers])

    def with_samplers(self, use: Callable[[slice, Sampler], Value]) -> Iterator[Value]:
        """Yield `use(rows, sampler)` for a few episodes at a time, with their rough sampler."""

        def scanned(rows: slice, log_weights: np.ndarray) -> Value:
            mixture = CellMixture(self.cells, log_weights)
            return use(rows, lambda count, shifts: mixture.draw(*spread_evenly(count, shifts)))

        return self._with_scans(scanned)

    def variances(self) -> np.ndarray:
        """The mean squared distance (batch,) of the rough posterior from its mean."""
        shifts = np.full((len(self.heard), 1 + self.law.scenario.area.dimensions), 0.5)
        return self.sample(256, shifts).var(axis=1).sum(axis=1)

    def posterior(self) -> Posterior:
        """Every episode's posterior."""
        return Posterior.joined(self.posteriors())

    def posteriors(self, fine: bool = True) -> Iterator[Posterior]:
        """The posteriors of a few episodes at a time, which bounds the memory.

        Unless `fine`, an accelerator may resolve them only as well as their means need.
        """
        return self._with_scans(self._posterior)

    def sample_exactly(self, count: int, shifts: np.ndarray) -> np.ndarray:
        """Like `sample`, from the exact posterior."""
        return samples_of(self.posteriors(fine=False), count, shifts)

    def new_scan(self) -> Scan:
        """The scan for some of the episodes. A family may have a faster one."""
        if isinstance(self.law, GaussianLaw):
            return GaussianScan(self.law, self.cells)
        return PlainScan(self.law, self.cells)

    def thorough_starts(self, heard: Measurements, log_weights: np.ndarray) -> np.ndarray:
        """Where to climb from (m, n, D) in episodes whose first search found no good peak."""
        return distinct_starts(self.cells, log_weights, THOROUGH_STARTS)

    def _with_scans(self, use: Callable[[slice, np.ndarray], Value]) -> Iterator[Value]:
        """Yield `use(rows, log_weights)` for a few episodes at a time, with the scan's scores."""
        heard, cells = self.heard, len(self.cells)
        keep = len(heard) * cells <= _KEPT_ENTRIES

        def scanned(rows: slice) -> Value:
            scan = self._scans.get((rows.start, rows.stop)) or self.new_scan()
            if keep:
                self._scans[rows.start, rows.stop] = scan
            return use(rows, scan.log_weights(heard[rows]))

        pilots = max(heard.scenario.pilots, heard.pilots.shape[1])
        each = max(cells, 16 * pilots**2)  # a long episode's covariances outgrow its cells
        return in_threads(scanned, chunks(len(heard), each, _SCAN_ENTRIES, _MOST_SCAN_EPISODES))

    def _posterior(self, rows: slice, log_weights: np.ndarray) -> Posterior:
        heard = self.heard[rows]
        likelihood = self.law.likelihood(heard)
        starts = distinct_starts(self.cells, log_weights, STARTS)
        if likelihood.is_local:
            likelihood, starts = self._near_its_peaks(heard, likelihood, starts, log_weights)
        peaks = self._peaks(heard, likelihood, starts, log_weights)
        broad = CellMixture(self.cells, log_weights)
        return sampled_posterior(likelihood, broad, peaks, self.law.scenario.area)

    def _near_its_peaks(
        self, heard: Measurements, local: Likelihood, starts: np.ndarray, log_weights: np.ndarray
    ) -> tuple[Likelihood, np.ndarray]:
        """A first search finds where `local` has to be accurate, and adds to the `starts`."""
        cells, area = self.cells, self.law.scenario.area
        first = local.roughly_near(cells.centres[log_weights.argmax(axis=1)])
        rough = self._peaks(heard, first, starts, log_weights)
        best = area.nearest(rough.positions[np.arange(len(heard)), rough.log_densities.argmax(1)])
        if self.law.receiver.is_complex:
            return local.near(best), np.hstack([rough.positions, starts])
        few = heard.of_pilots(np.linspace(0, heard.pilots.shape[1] - 1, FEW_PILOTS).astype(int))
        shifts = np.full((len(heard), 1 + area.dimensions), 0.5)
        samples = type(self)(self.law).update(few).sample_exactly(SAMPLES, shifts)
        centres = with_rivals(local, best, samples, cells, area)
        return Blend(local, centres, area), np.hstack([centres, rough.positions, starts])

    def _peaks(
        self,
        heard: Measurements,
        likelihood: Likelihood,
        starts: np.ndarray,
        log_weights: np.ndarray,
    ) -> Peaks:
        cells, area = self.cells, self.law.scenario.area
        peaks = find_peaks(likelihood, np.arange(len(heard)), starts, cells, area)
        lost = np.flatnonzero(peaks.misfits.min(axis=1) > misfit_limit(self.law, heard))
        if len(lost):
            starts = self.thorough_starts(heard[lost], log_weights[lost])
            starts = np.concatenate([peaks.positions[lost], starts], axis=1)
            found = find_peaks(likelihood, lost, starts, cells, area)
            for whole, part in zip(peaks, found, strict=True):
                whole[lost] = part
        return peaks


def belief_of(scenario: Scenario, calibrated: bool = True) -> Belief:
    """A new belief. Unless `calibrated`, it assumes no phase reference and no exact level."""
    return (family_of(scenario).part("belief") or Belief)(pilot_law(scenario, calibrated))


def posterior(measurements: Measurements) -> Posterior:
    """The posterior of each episode's position, given its pilots."""
    measurements.check_values()
    return belief_of(measurements.scenario).update(measurements).posterior()


def posterior_mean(measurements: Measurements, rng: EpisodeRandom | None = None) -> np.ndarray:
    """The `"posterior"` estimator."""
    belief = belief_of(measurements.scenario).update(measurements)
    return np.concatenate([part.mean for part in belief.posteriors(fine=False)])


def posterior_peak(measurements: Measurements, rng: EpisodeRandom | None = None) -> np.ndarray:
    """The `"posterior-peak"` estimator."""
    belief = belief_of(measurements.scenario).update(measurements)
    scale_m = measurements.scenario.error_scale_m
    return np.concatenate([part.peak(scale_m) for part in belief.posteriors(fine=False)])


def prepare_peak(scenario: Scenario) -> Estimator:
    prepare(scenario)
    return posterior_peak


def prepare(scenario: Scenario) -> Estimator:
    """Build the scenario's tables and load any compiled code, by one run on no pilots."""
    posterior_mean(Measurements.before_any_pilot(scenario, 1))
    return posterior_mean


def misfit_limit(law: PilotLaw, heard: Measurements) -> float:
    """The largest misfit that chance can explain."""
    from scipy.special import gammainccinv

    freedom = law.receiver.freedom(heard.pilots[0].size)
    return law.misfit_slack * gammainccinv(freedom, FALSE_ALARMS) if freedom else np.inf
