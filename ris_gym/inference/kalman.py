"""The extended Kalman filter, which papers on tracking compare with.

The pilots' law is linearised at the predicted position. With J its Fisher matrix there and g the
slope of the log-likelihood, the usual update is P ← (P⁻¹ + J)⁻¹ and x ← x + P g. Written so, it
serves any law, with the unknown gains and the clock already eliminated.

A linearisation cannot find a user, so papers tell the filter where they start. Here it takes over
from the particle filter at the end of the warm-up.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ris_gym.core.arrays import even_points
from ris_gym.core.errors import UnsupportedTask
from ris_gym.inference.belief import prepare
from ris_gym.inference.particles import Cloud
from ris_gym.inference.point import Estimator
from ris_gym.inference.tracking import FrameBelief, FrameEstimator, Tracker
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.motion import bounced
from ris_gym.physics.receiver import central_slopes, central_stencil
from ris_gym.physics.scenario import Scenario

_POINTS = 256
_STENCIL = 0.3
"""Slopes are taken over this share of the posterior's deviation, where rounding does not matter."""


class Gaussian(NamedTuple):
    """Of the position and the velocity."""

    mean: np.ndarray
    """(batch, D + 2)."""
    covariance: np.ndarray


class KalmanTracker(FrameBelief[Gaussian | Cloud]):
    """Its state is the particle filter's cloud during the warm-up, and then one Gaussian."""

    def __init__(self, scenario: Scenario, calibrated: bool = True) -> None:
        if scenario.frames == 1:
            raise UnsupportedTask("ekf follows a user who moves, so it needs frames above 1.")
        super().__init__(scenario, calibrated)
        self._finder = Tracker(scenario, calibrated)

    def predicted(self, state: Gaussian | Cloud, frame: int) -> Gaussian | Cloud:
        if isinstance(state, Cloud):
            if frame < self.scenario.scored_frames.start:
                return self._finder.predicted(state, frame)
            mean = np.vecmat(state.weights, state.states)
            offsets = state.states - mean[:, None]
            state = Gaussian(mean, offsets.mT @ (state.weights[..., None] * offsets))
        move, kick = self.motion.transition, self.motion.kick
        mean, covariance = np.matvec(move, state.mean), move @ state.covariance @ move.T
        return Gaussian(bounced(self.scenario.area, mean), covariance + kick @ kick.T)

    def conditioned(self, prior: Gaussian | Cloud | None, heard: Measurements) -> Gaussian | Cloud:
        if not isinstance(prior, Gaussian):
            return self._finder.conditioned(prior, heard)
        if not heard.pilots.shape[1]:
            return prior
        area, (mean, covariance) = self.scenario.area, prior
        place, fisher = mean[:, :-2], np.zeros_like(covariance)
        fisher[:, :-2, :-2] = self.law.information(heard.ris, heard.bs, place)
        covariance = np.linalg.solve(np.eye(mean.shape[1]) + covariance @ fisher, covariance)
        covariance = (covariance + covariance.mT) / 2
        root = _root(covariance)
        steps = central_stencil(np.zeros(area.dimensions), _STENCIL) @ root[:, :-2, :-2].mT
        fits = self.law.likelihood(heard)(place[:, None] + steps).log_density
        mean = mean + np.matvec(root[..., :-2], central_slopes(fits, _STENCIL, 1))
        mean[:, :-2] = area.nearest(mean[:, :-2])
        return Gaussian(mean, covariance)

    def cloud(self) -> Cloud:
        state = self.state()
        if isinstance(state, Gaussian):
            normal = ndtri(even_points(_POINTS // 2, state.mean.shape[1]).clip(1e-3, 1 - 1e-3))
            offsets = np.vstack([normal, -normal]) @ _root(state.covariance).mT
            state = Cloud.equal(state.mean[:, None] + offsets)
        return state


def _root(covariance: np.ndarray) -> np.ndarray:
    identity = np.eye(covariance.shape[-1])
    return np.linalg.cholesky(covariance * (1 + 1e-6 * identity) + 1e-18 * identity)


def prepare_kalman(scenario: Scenario) -> Estimator:
    """The `"ekf"` estimator."""
    estimator = FrameEstimator(KalmanTracker(scenario))
    prepare(scenario)
    return estimator
