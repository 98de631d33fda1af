"""How far an estimate may be off, and whether the scenario explains its pilots at all."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ris_gym.inference.belief import belief_of, misfit_limit
from ris_gym.inference.posterior import Posterior
from ris_gym.physics.law import PilotLaw
from ris_gym.physics.measurements import Measurements

NO_SIGNAL, POOR_FIT, AMBIGUOUS = "no signal", "poor fit", "ambiguous"
LEAST_EVIDENCE = 6.0
"""A user must explain the pilots exp(this) times as well as noise alone does."""
MOST_RIVALS = 0.01
"""A fix is ambiguous if more of its probability than this lies on other peaks."""
_EVIDENCE_SAMPLES = 16
_FAR_BETTER = 15.0
"""Another reading of a file is its likely meaning if it is exp(this) times as likely."""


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
    belief, parts, done = belief_of(heard.scenario, calibrated).update(heard), [], 0
    for posterior in belief.posteriors():
        rows = slice(done, done := done + len(posterior.counts))
        own = posterior.mean if estimates is None else estimates[rows]
        parts.append(_judged(belief.law, heard[rows], posterior, own))
    return Diagnosis(*map(np.concatenate, zip(*parts, strict=True)))


def likely_mistake(heard: Measurements, calibrated: bool = False) -> str | None:
    """A common slip in logging that would explain these few fixes far better, if there is one."""
    as_given, found = diagnose(heard, calibrated).evidence, {}
    for mistake, other in _other_readings(heard):
        gains = diagnose(other, calibrated).evidence - as_given
        if gains.sum() > _FAR_BETTER and np.median(gains) > 0:
            found[gains.sum()] = mistake
    return found[max(found)] if found else None


def _judged(
    law: PilotLaw, heard: Measurements, posterior: Posterior, estimates: np.ndarray
) -> Diagnosis:
    offsets = posterior.mean - estimates
    uncertainty_m = np.sqrt(np.linalg.trace(posterior.covariance) + np.vecdot(offsets, offsets))
    # By Bayes' rule, the evidence is the likelihood times the prior over the posterior, anywhere.
    shifts = np.full((len(heard), 1 + estimates.shape[1]), 0.5)
    samples = posterior.sample(_EVIDENCE_SAMPLES, shifts)
    ratios = law.likelihood(heard)(samples).log_density - posterior.log_density(samples)
    energy = (abs(law.receiver.amplitudes(heard.pilots)) ** 2).reshape(len(heard), -1).sum(axis=1)
    evidence = np.median(ratios, axis=1) - np.log(law.scenario.area.volume) + energy
    is_loud = energy > misfit_limit(law, heard) / law.receiver.freedom(1)
    faults = {
        NO_SIGNAL: ~(evidence > LEAST_EVIDENCE) & ~is_loud,
        POOR_FIT: ~(posterior.misfit <= misfit_limit(law, heard)) | ~(evidence > 0),
        AMBIGUOUS: posterior.rival_share() > MOST_RIVALS,
    }
    flags = np.select(list(faults.values()), list(faults), "").astype(object)
    misfit = posterior.misfit / law.receiver.freedom(heard.pilots[0].size)
    return Diagnosis(estimates, uncertainty_m, misfit, evidence, flags)


def _other_readings(heard: Measurements) -> Iterator[tuple[str, Measurements]]:
    """What may have gone wrong, and the measurements with that put right."""
    scenario, conjugated = heard.scenario, heard.pilots.conj()
    if scenario.receiver.is_complex:
        yield "the pilots are conjugated", replace(heard, pilots=conjugated)
    if abs(heard.ris.imag).max() > 1e-3:
        both = replace(heard, ris=heard.ris.conj(), bs=heard.bs.conj(), pilots=conjugated)
        yield "all phases are conjugated, as under the opposite sign convention", both
    order = np.tile(np.arange(scenario.elements), (scenario.surface_count, 1))
    for own, (rows, columns) in zip(order, scenario.surface_shapes, strict=True):
        own[: rows * columns] = np.arange(rows * columns).reshape(columns, rows).T.ravel()
    orders = {each.tobytes(): each for each in (order, order.argsort(axis=1))}
    for each in orders.values() if (np.diff(order) < 0).any() else ():
        ris = np.take_along_axis(heard.ris, each[None, None], axis=-1)
        yield "the elements are in column order, and not row by row", replace(heard, ris=ris)
