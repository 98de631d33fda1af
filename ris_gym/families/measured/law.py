"""The law of a table's pilots, which follows from radio maps of its training part.

A pilot's level in dB is the map's, plus an error. The errors of one user are correlated between
configurations, and have Student's heavy tails. A gap counts only by how likely gaps are there.
With complex pilots, the phases add a von Mises law each, up to one common phase.

The map errs alike each time that a configuration is played, so its readings count as one: their
mean. `tempering.py` then flattens the likelihood as far as the table shows to be needed.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import i0e

from ris_gym.core.arrays import Array, chunks, inverse_root, power_of, unit_modulus
from ris_gym.core.errors import InputError, UnsupportedTask
from ris_gym.families.measured.channel import MeasuredModel
from ris_gym.families.measured.maps import Kriging, level_map, phase_map, places_between
from ris_gym.families.measured.tempering import Tempering
from ris_gym.families.surveys.belief import SurveyLaw
from ris_gym.physics.law import FORECAST_PILOTS, DataGains, Forecast
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.probe import configuration_numbers
from ris_gym.physics.receiver import LEVEL_DOUBT_DB, Fit, Receiver

TAIL_FREEDOM = 4.0
TAIL_SCALE = 1.0
"""Of Student's law, over the deviation that the map gives."""
LEAST_OWN_SHARE = 0.1
"""Of an error's variance, this share at least is new in each pilot."""
_LOG_PEAK = math.lgamma((TAIL_FREEDOM + 1) / 2) - math.lgamma(TAIL_FREEDOM / 2)
_LOG_PEAK -= math.log(TAIL_SCALE * math.sqrt(math.pi * TAIL_FREEDOM))


class _Heard(NamedTuple):
    """The configurations that some episodes played, each (batch, t) unless stated."""

    configurations: np.ndarray
    is_played: np.ndarray
    """False for the padding of an episode that played fewer than t different ones."""
    is_reading: np.ndarray
    levels_db: np.ndarray
    """The mean of its readings."""
    pilots: np.ndarray
    """The first of its pilots."""
    deviations_db: np.ndarray
    """Of every reading from its configuration's mean, (batch, T)."""
    whiten: np.ndarray
    """Makes the errors of the readings independent, and those of gaps 0, (batch, t, t)."""


class MeasuredLaw(SurveyLaw):
    """See the module. It knows the table's `rows`, by default those of the train split."""

    has_trend = False
    misfit_slack = 1.75
    model: MeasuredModel

    def __init__(
        self, model: MeasuredModel, receiver: Receiver, rows: np.ndarray | None = None
    ) -> None:
        super().__init__(model, receiver.unreferenced())
        rows = model.records.rows["train"] if rows is None else rows
        places, levels_db, pilots, repeat_variance = _training_table(model, rows)
        kriging = Kriging(places)
        self.candidates, spacing_m = places_between(kriging, levels_db.shape[1])
        self.kernel_m = max(spacing_m, kriging.gap_m) / 2
        self.work = 150 * len(self.candidates) * self.scenario.pilots
        self.map = level_map(kriging, levels_db, repeat_variance, self.candidates)
        self._phases = phase_map(kriging, pilots, self.candidates) if receiver.is_complex else None
        usual_db = np.median(self.map.spread_db)
        self._own_share = float(np.clip(repeat_variance / usual_db**2, LEAST_OWN_SHARE, 0.9))
        self._repeat_db = float(usual_db) * self._own_share**0.5
        self._tempered = Tempering(model, partial(MeasuredLaw, model, receiver))
        chance = self.map.gap_chance
        self._log_weights = np.stack([np.log(chance), np.log((1 - chance) / self.map.spread_db)])

    def fit_candidates(self, heard: Measurements) -> Fit:
        log_density, misfit = self.untempered_fit(heard)
        played = np.sort(configuration_numbers(heard.ris[:, :, 0]))
        return Fit(self._tempered(log_density, 1 + (np.diff(played) > 0).sum(axis=1)), misfit)

    def untempered_fit(self, heard: Measurements) -> Fit:
        """`fit_candidates`, if the maps and their errors were exactly as the law has them."""
        parts = chunks(len(heard), heard.pilots.shape[1] * len(self.candidates), 2**17)
        return Fit(*np.concatenate([self._fit(heard[rows]) for rows in parts], axis=1))

    def forecast(self, heard: Measurements, positions: np.ndarray, slopes: bool) -> Forecast:
        if slopes:
            raise UnsupportedTask("A measured table has no slopes to descend. Use bayes.")
        seen = self._parsed(heard.latest(FORECAST_PILOTS))
        places = self.nearest_candidate(positions)
        at = seen.configurations[..., None], places[:, None]
        errors = (seen.levels_db[..., None] - self.map.mean_db[at]) / self.map.spread_db[at]
        return _LevelForecast(self, seen, places, seen.whiten @ errors)

    def data_gains(self, heard: Measurements, positions: np.ndarray) -> DataGains:
        places, maps = self.nearest_candidate(positions)[:, None], self.map

        def gains(slots: Sequence[np.ndarray]) -> np.ndarray:
            at = configuration_numbers(slots[0])[..., None], places
            return 10 ** (maps.mean_db[at] / 10) * (1 - maps.gap_chance[at])

        return gains

    def beam_power(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        configurations = configuration_numbers(ris[:, 0])[:, None]
        return 10 ** (self.map.mean_db[configurations, self.nearest_candidate(positions)] / 10)

    def correlation(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(batch, a, b), of different pilots with the configurations (batch or 1, a) and (…, b)."""
        between = self.map.modes[first] @ self.map.modes[second].mT
        same = first[..., None] == second[:, None]
        return (1 - self._own_share) * np.where(same, 1, between)

    def _parsed(self, heard: Measurements) -> _Heard:
        configurations = configuration_numbers(heard.ris[:, :, 0])
        if (configurations >= len(self.map.modes)).any():
            raise InputError(f"Expected the codewords of the table {self.scenario.name!r}.")
        powers = power_of(self.receiver.amplitudes(heard.pilots))
        levels_db = 10 * np.log10(np.where(powers > 0, powers, 1))
        same = configurations[..., None] == configurations[:, None]
        is_first, readings = ~np.tril(same, -1).any(axis=-1), same & (powers > 0)[:, None]
        means_db = np.matvec(readings, levels_db) / readings.sum(axis=-1).clip(1)
        deviations_db = (levels_db - means_db) * (powers > 0)
        kept = np.argsort(~is_first, axis=1, kind="stable")[:, : len(self.map.modes)]
        configurations, is_played, is_reading, means_db, pilots = (
            np.take_along_axis(each, kept, axis=1)
            for each in (
                configurations,
                is_first,
                is_first & readings.any(axis=-1),
                means_db,
                heard.pilots,
            )
        )
        both, identity = is_reading[:, None] & is_reading[..., None], np.eye(kept.shape[1])
        correlation = self.correlation(configurations, configurations) * both * (1 - identity)
        whiten = (inverse_root(correlation + identity) * both).astype("f4")
        return _Heard(
            configurations,
            is_played,
            is_reading,
            means_db.astype("f4"),
            pilots,
            deviations_db,
            whiten,
        )

    def _fit(self, heard: Measurements) -> Fit:
        seen = self._parsed(heard)
        configurations, is_played, is_reading, levels_db, pilots, _, whiten = seen
        sharpness = 1 / self.map.spread_db[configurations]
        errors = whiten @ ((levels_db[..., None] - self.map.mean_db[configurations]) * sharpness)
        log_weights = self._log_weights[is_reading.astype(int), configurations]
        log_density = log_weights.sum(axis=1, where=is_played[..., None])
        if not self.receiver.knows_level:  # one offset in dB for all the pilots
            pull = whiten @ sharpness
            precision = (pull**2).sum(axis=1) + LEVEL_DOUBT_DB**-2
            offset_db = (pull * errors).sum(axis=1) / precision
            errors -= pull * offset_db[:, None]
            log_density -= 2 * np.log1p((offset_db / LEVEL_DOUBT_DB) ** 2 / 3)
            log_density -= np.log(precision * LEVEL_DOUBT_DB**2) / 2
        misfit = _misfit(errors) + _misfit(seen.deviations_db[..., None] / self._repeat_db)
        log_density -= misfit
        if self._phases is not None:
            laws = self._phases[configurations] * (is_played & (pilots != 0))[..., None]
            phasors = unit_modulus(pilots).astype(np.complex64).conj()
            together, apart = abs(phasors[:, None] @ laws)[:, 0], abs(laws)
            miss = apart.sum(axis=1) - together
            log_density += np.log(i0e(together)) - np.log(i0e(apart)).sum(axis=1) - miss
            misfit += miss
        return Fit(log_density + self._log_scale(heard, seen)[:, None], misfit)

    def _log_scale(self, heard: Measurements, seen: _Heard) -> np.ndarray:
        """The part (batch,) of the log density that is the same for every candidate."""
        powers = power_of(self.receiver.amplitudes(heard.pilots))
        # From a density of levels in dB to one of powers, which is the scale of every law.
        per_db = np.log(10 / np.log(10) / np.where(powers > 0, powers, 1))
        whitening = np.log(np.where(seen.is_reading, np.linalg.diagonal(seen.whiten), 1))
        repeats = (powers > 0).sum(axis=1) - seen.is_reading.sum(axis=1)
        of_readings = (_LOG_PEAK + per_db).sum(axis=1, where=powers > 0)
        return of_readings + whitening.sum(axis=1) - repeats * math.log(self._repeat_db)


def _misfit(errors: np.ndarray) -> np.ndarray:
    """Minus the log of Student's density over its peak, summed over the axis 1 of `errors`."""
    squares = errors**2 / (TAIL_FREEDOM * TAIL_SCALE**2)
    return (TAIL_FREEDOM + 1) / 2 * np.log1p(squares).sum(axis=1)


class _LevelForecast(NamedTuple):
    """The next level, on a scale on which its error is that of unit noise at every level."""

    law: MeasuredLaw
    heard: _Heard
    places: np.ndarray
    """The candidates, (batch, S)."""
    errors: np.ndarray
    """The whitened errors of the readings so far, if the user is at each, (batch, t, S)."""

    def __call__(self, slots: Sequence[Array]) -> tuple[Array, Array]:
        options, heard, maps = configuration_numbers(slots[0]), self.heard, self.law.map
        at = options[..., None], self.places[:, None]
        known = self.law.correlation(options, heard.configurations) @ heard.whiten.mT
        spread_db = maps.spread_db[at]
        mean_db = maps.mean_db[at] + spread_db * (known @ self.errors)
        left = 1 - (known**2).sum(axis=-1)
        # A gap wastes the pilot, and a configuration that gave one would give another.
        repeats = options[..., None] == heard.configurations[:, None]
        is_useful = ~(repeats & (heard.is_played & ~heard.is_reading)[:, None]).any(axis=-1)
        worth = is_useful * (1 - maps.gap_chance[at].mean(axis=-1))
        mean = _in_spreads(mean_db, spread_db) * np.sqrt(worth / (2 * left))[..., None]
        mean += 20  # far above the noise, a modulus is linear
        return mean[:, :, None].astype(complex), np.zeros((*left.shape, 1))


def _in_spreads(mean_db: np.ndarray, spread_db: np.ndarray) -> np.ndarray:
    """How many spreads each of the levels (..., S) is above the lowest, counted step by step."""
    order = mean_db.argsort(axis=-1)
    means, spreads = (np.take_along_axis(each, order, axis=-1) for each in (mean_db, spread_db))
    heights = np.zeros_like(mean_db)
    steps = 2 * np.diff(means) / (spreads[..., 1:] + spreads[..., :-1])
    np.put_along_axis(heights, order[..., 1:], steps.cumsum(axis=-1), axis=-1)
    return heights


def _training_table(
    model: MeasuredModel, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The places of these rows, and each pair's mean level in dB and one of its pilots, (n, V).

    Last comes the variance of a pair's readings about their mean, in dB².
    """
    table = model.table
    places, place_of = np.unique(table.positions[rows], axis=0, return_inverse=True)
    place = np.full(len(table.counts), -1)
    place[rows] = place_of
    shape = len(places), len(table.labels)
    pairs = np.repeat(place[:, None] * shape[1] + np.arange(shape[1]), table.counts.ravel())
    pairs, signals = pairs[pairs >= 0], model.signals[pairs >= 0]
    levels_db, counts = 10 * np.log10(power_of(signals)), np.bincount(pairs, None, math.prod(shape))
    means_db = np.bincount(pairs, levels_db, len(counts)) / np.where(counts, counts, np.nan)
    pilots, shuffled = (
        np.zeros(len(counts), complex),
        np.random.default_rng(0).permutation(len(pairs)),
    )
    pilots[pairs[shuffled]] = signals[shuffled]
    variance = float(np.mean((levels_db - means_db[pairs]) ** 2))
    return places, means_db.reshape(shape), pilots.reshape(shape), variance
