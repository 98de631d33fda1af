"""How far an estimate may be off, and whether the scenario explains its pilots at all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv, gammaincinv

from ris_gym.core.arrays import chunks, power_of
from ris_gym.inference.belief import FALSE_ALARMS, belief_of, misfit_limit
from ris_gym.inference.posterior import Posterior
from ris_gym.inference.tracking import Tracker
from ris_gym.physics.law import PilotLaw
from ris_gym.physics.measurements import MODULUS_TOLERANCE, Measurements

NO_SIGNAL, POOR_FIT, AMBIGUOUS = "no signal", "poor fit", "ambiguous"
TOO_FEW = "too few pilots"
"""For pilots that cannot fix a position at all. The estimate is then the area's centre."""
LEAST_EVIDENCE = 6.0
"""A user must explain the pilots exp(this) times as well as noise alone does."""
LEAST_EVIDENCE_IF_LOUD = 2.0
"""And exp(this) times as well as noise of any power does.

Wrong places together explain pilots about as well as such noise, so a fix below this is ambiguous.
"""
MOST_RIVALS = 0.04
"""A fix is ambiguous if more of its probability than this lies on other peaks.

A rival of this share is five times the uncertainty away, however far off it lies."""
SAME_PLACE = 0.05
"""Peaks are no rivals if they are nearer than this share of a blind guess's error."""
LOST = 0.5
"""A track is ambiguous while its uncertainty is more than this share of a blind guess's error."""
BELOW_THE_NOISE = "the pilots lie far below the noise, as if they had not been divided by σ"
_EVIDENCE_SAMPLES, _EPISODES_AT_ONCE = 16, 64
_FAR_BETTER = 10.0
"""Another reading of a file is its likely meaning if it is exp(this) times as likely."""
_MOST_GAIN = 20.0
"""No one fix adds more than this to those log odds, so that a freak cannot outvote the rest."""
_PATIENCE = 8
"""A reading is given up if it explains none of this many fixes better."""
_FAR_BELOW = 0.25
"""A share of the noise's power."""


class Diagnosis(NamedTuple):
    """Each field has an entry for each episode."""

    estimates: np.ndarray
    uncertainty_m: np.ndarray
    """The expected RMS error, if the scenario is right."""
    misfit: np.ndarray
    """The squared residual over what the scenario leads one to expect: near or below 1 if right."""
    evidence: np.ndarray
    """The logarithm of how much better a user explains the pilots than noise alone does."""
    flags: np.ndarray
    """Empty, `NO_SIGNAL`, `POOR_FIT` or `AMBIGUOUS`."""


def diagnose(
    heard: Measurements, calibrated: bool = False, estimates: np.ndarray | None = None
) -> Diagnosis:
    """Judge `estimates` (batch, D), or else the belief's own means, by the whole belief.

    Unless `calibrated`, the radio is taken to have no phase reference and no exact level.
    """
    parts, done = [], 0
    for some in chunks(len(heard), 1, _EPISODES_AT_ONCE):  # a belief keeps tables for each episode
        belief = belief_of(heard.scenario, calibrated).update(heard[some])
        for posterior in belief.posteriors():
            rows = slice(done, done := done + len(posterior.counts))
            own = posterior.mean if estimates is None else estimates[rows]
            parts.append(_judged(belief.law, heard[rows], posterior, own))
    return Diagnosis(*map(np.concatenate, zip(*parts, strict=True)))


def diagnose_track(tracker: Tracker, estimates: np.ndarray) -> Diagnosis:
    """Judge `estimates` (batch, D) of a moving user, by the belief over all the frames so far.

    One frame may hold little signal while the track is sound, so its `evidence` is not weighed.
    """
    law, heard, posterior = tracker.law, tracker.heard, tracker.posterior()
    uncertainty_m, guess_m = _uncertainty_m(posterior, estimates), law.scenario.area.guess_rmse_m
    rivals = posterior.rival_share(beyond_m=SAME_PLACE * guess_m)
    faults = {
        POOR_FIT: ~(posterior.misfit <= misfit_limit(law, heard)),
        AMBIGUOUS: (rivals > MOST_RIVALS) | (uncertainty_m > LOST * guess_m),
    }
    flags = np.select(list(faults.values()), list(faults), "").astype(object)
    misfit = posterior.misfit / law.receiver.freedom(heard.pilots[0].size)
    return Diagnosis(estimates, uncertainty_m, misfit, np.full(len(heard), np.nan), flags)


def likely_mistake(fixes: Sequence[Measurements], calibrated: bool = False) -> str | None:
    """A common slip in logging that would explain the pilots far better, if there is one.

    Each other reading of the pilots is weighed against the given one, over one batch of `fixes`
    after another, until it is clearly worse or some reading is clearly better.
    """
    if _below_the_noise(fixes):
        return BELOW_THE_NOISE
    gains: dict[int, np.ndarray] = defaultdict(lambda: np.empty(0))
    for heard in fixes:
        readings = dict(enumerate(_other_readings(heard)))
        if not (open_ones := [each for each in readings if not _is_hopeless(gains[each])]):
            break
        given = diagnose(heard, calibrated)
        for each in open_ones:
            gain = _gain(diagnose(readings[each][1], calibrated), given)
            gains[each] = np.append(gains[each], gain)
        best = max(open_ones, key=lambda each: gains[each].sum())
        if gains[best].sum() > _FAR_BETTER and np.mean(gains[best] < 0) < 0.5:
            return readings[best][0]
    return None


def _judged(
    law: PilotLaw, heard: Measurements, posterior: Posterior, estimates: np.ndarray
) -> Diagnosis:
    uncertainty_m = _uncertainty_m(posterior, estimates)
    # By Bayes' rule, the evidence is the likelihood times the prior over the posterior, anywhere.
    shifts = np.full((len(heard), 1 + estimates.shape[1]), 0.5)
    samples = posterior.sample(_EVIDENCE_SAMPLES, shifts)
    likelihood = law.likelihood(heard).near(samples[:, _EVIDENCE_SAMPLES // 2])
    ratios = likelihood(samples).log_density - posterior.log_density(samples)
    of_user = np.median(ratios, axis=1) - np.log(law.scenario.area.volume)
    size, energy = heard.pilots[0].size, _energy(heard)
    loudness = np.maximum(energy / size, 1)
    evidence, of_loud_noise = of_user + energy, -size * np.log(loudness) - energy / loudness
    is_loud = energy > gammainccinv(size, FALSE_ALARMS)
    rivals = posterior.rival_share(beyond_m=SAME_PLACE * law.scenario.area.guess_rmse_m)
    over_loud_noise = of_user - of_loud_noise
    faults = {
        NO_SIGNAL: ~(evidence > LEAST_EVIDENCE) & ~is_loud,
        POOR_FIT: ~(posterior.misfit <= misfit_limit(law, heard))
        | ~(over_loud_noise > -LEAST_EVIDENCE),
        AMBIGUOUS: (rivals > MOST_RIVALS) | (over_loud_noise < LEAST_EVIDENCE_IF_LOUD),
    }
    flags = np.select(list(faults.values()), list(faults), "").astype(object)
    misfit = posterior.misfit / law.receiver.freedom(size)
    return Diagnosis(estimates, uncertainty_m, misfit, evidence, flags)


def _uncertainty_m(posterior: Posterior, estimates: np.ndarray) -> np.ndarray:
    offsets = posterior.mean - estimates
    return np.sqrt(np.linalg.trace(posterior.covariance) + np.vecdot(offsets, offsets))


def _energy(heard: Measurements) -> np.ndarray:
    """The energy (batch,) of each episode's pilots. Noise alone gives about 1 for each sample."""
    amplitudes = heard.scenario.receiver.amplitudes(heard.pilots)
    return power_of(amplitudes).reshape(len(heard), -1).sum(axis=1)


def _below_the_noise(fixes: Sequence[Measurements]) -> bool:
    """Whether the pilots are too weak even to be noise. A measured table has no noise level."""
    if fixes[0].scenario.fixed_configurations:
        return False
    energy = sum(_energy(each).sum() for each in fixes)
    samples = sum(each.pilots.size for each in fixes)
    return energy < min(_FAR_BELOW * samples, gammaincinv(samples, FALSE_ALARMS))


def _gain(other: Diagnosis, given: Diagnosis) -> np.ndarray:
    """The log odds of another reading of the file. If both fit badly, it gains nothing."""
    gain = np.nan_to_num(other.evidence - given.evidence).clip(-_MOST_GAIN, _MOST_GAIN)
    return np.where(np.isin(other.flags, (POOR_FIT, NO_SIGNAL)), np.minimum(gain, 0), gain)


def _is_hopeless(gains: np.ndarray) -> bool:
    return gains.sum() < -_FAR_BETTER or (len(gains) >= _PATIENCE and gains.max() <= 0)


def _other_readings(heard: Measurements) -> Iterator[tuple[str, Measurements]]:
    """What may have gone wrong, and the measurements with that put right."""
    scenario, conjugated = heard.scenario, heard.pilots.conj()
    if scenario.receiver.is_complex:
        yield "the pilots are conjugated", replace(heard, pilots=conjugated)
    order = np.tile(np.arange(scenario.elements), (scenario.surface_count, 1))
    for own, (rows, columns) in zip(order, scenario.surface_shapes, strict=True):
        own[: rows * columns] = np.arange(rows * columns).reshape(columns, rows).T.ravel()
    orders = {each.tobytes(): each for each in (order, order.argsort(axis=1))}
    for each in orders.values() if (np.diff(order) < 0).any() else ():
        ris = np.take_along_axis(heard.ris, each[None, None], axis=-1)
        yield "the elements are in column order, and not row by row", replace(heard, ris=ris)
    if max(abs(heard.ris.imag).max(), abs(heard.bs.imag).max()) > MODULUS_TOLERANCE:
        turned = replace(heard, ris=heard.ris.conj(), bs=heard.bs.conj())
        yield "the probes are conjugated: their phases have the opposite sign", turned
        if scenario.receiver.is_complex:
            both = replace(turned, pilots=conjugated)
            yield "the pilots and the probes are conjugated, as under exp(−jωt)", both
