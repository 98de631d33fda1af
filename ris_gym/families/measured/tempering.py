"""How far to trust a table's likelihood, as measured on the table itself.

A map is rough, and its faults are the same in every pilot. The more configurations are heard, the
more the likelihood takes those faults for evidence. So it is raised to an *exponent* of at most 1:
the one with which maps that lack some training positions locate those positions best.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from ris_gym.families.measured.channel import MeasuredModel, Replay
from ris_gym.families.surveys.splits import shuffled_places
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.probe import configuration_codewords

if TYPE_CHECKING:
    from ris_gym.families.measured.law import MeasuredLaw

_FEW = 6
"""Up to this many configurations, the likelihood is taken as it is."""
_COUNTS = (_FEW, 24, 96)
"""The exponent is measured for so many configurations. More than the last make it no surer."""
_EXPONENTS = 2.0 ** -np.arange(0, 7, 0.5)
_FOLDS, _TRIALS = 6, 96
_FEWEST_PLACES = 12
"""A survey of fewer places can spare none, so more than `_FEW` configurations make it no surer."""


class Tempering:
    """`law_on` makes the law that knows only some of the table's rows."""

    def __init__(self, model: MeasuredModel, law_on: Callable[[np.ndarray], "MeasuredLaw"]) -> None:
        self._model, self._law_on, self._exponents = model, law_on, {_FEW: 1.0}
        self._rows = model.records.rows["train"]
        self._places = shuffled_places(model.table.positions[self._rows])

    def __call__(self, log_density: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Flatten `log_density` (batch, candidates), given `counts` (batch,) of configurations.

        Its sum over the candidates is kept, since that says whether any of them fits.
        """
        if counts.max() <= _FEW:
            return log_density
        flat = log_density * np.array([[self._exponent(count)] for count in counts])
        return flat + (logsumexp(log_density, axis=1) - logsumexp(flat, axis=1))[:, None]

    def _exponent(self, count: int) -> float:
        if count <= _FEW or self._places.max() + 1 < _FEWEST_PLACES:
            return min(1, _FEW / count)
        known = np.unique(np.minimum(_COUNTS, self._model.scenario.configurations))
        known = known[: 1 + known.searchsorted(count)]
        for each in set(known) - set(self._exponents):
            self._exponents[each] = self._best_exponent(each)
        logs = np.log([self._exponents[each] for each in known])
        return math.exp(np.interp(math.log(count), np.log(known), logs)) * min(1, known[-1] / count)

    @cached_property
    def _folds(self) -> list[tuple["MeasuredLaw", np.ndarray]]:
        """Laws, each with the rows to try it on. A small survey needs several."""
        folds = min(_FOLDS, math.ceil(_TRIALS * _FOLDS / 2 / (self._places.max() + 1)))
        rows, left_out = self._rows, [self._places % _FOLDS == fold for fold in range(folds)]
        trials = [rows[own][self._places[own].argsort(kind="stable")] for own in left_out]
        return [
            (self._law_on(rows[~own]), np.resize(tried, _TRIALS // folds))
            for own, tried in zip(left_out, trials, strict=True)
        ]

    def _best_exponent(self, count: int) -> float:
        """That which gives the left-out positions the highest log density, from `count` pilots."""
        scores = np.zeros(len(_EXPONENTS))
        for law, rows in self._folds:
            log_density = law.untempered_fit(self._trials(rows, count)).log_density
            squares = cdist(self._model.table.positions[rows], law.candidates, "sqeuclidean")
            near = np.exp(-(squares - squares.min(axis=1, keepdims=True)) / (2 * law.kernel_m**2))
            for index, exponent in enumerate(_EXPONENTS):
                shares = softmax(exponent * log_density, axis=1)
                scores[index] += np.log(np.vecdot(shares, near) + 1e-12).sum()
        return float(_EXPONENTS[scores.argmax()])

    def _trials(self, rows: np.ndarray, count: int) -> Measurements:
        """The readings at these rows, each of `count` different configurations."""
        scenario, generator = self._model.scenario, np.random.default_rng(0)
        chosen = [generator.choice(scenario.configurations, count, replace=False) for _ in rows]
        ris = configuration_codewords(scenario.configurations)[np.array(chosen)]
        replay = Replay(rows, np.ones(len(rows)), generator.random((len(rows), count)))
        pilots = [self._model.measure(replay, t, ris[:, t], None) for t in range(count)]
        bs = np.ones((len(rows), count, 1))
        return Measurements(scenario, ris[:, :, None], bs, np.stack(pilots, axis=1))
