"""The extended Kalman filter, which papers on tracking compare with.

The pilots' law is linearised at the predicted position. With J its Fisher matrix there and g the
slope of the log-likelihood, the usual update is P ← (P⁻¹ + J)⁻¹ and x ← x + P g. Written so, it
serves any law, with the unknown gains and the clock already eliminated.

A linearisation cannot find a user, so papers tell the filter where they start. Here it takes over
from `Tracker` at the end of the warm-up.
"""

import numpy as np

from ris_gym.core.errors import UnsupportedTask
from ris_gym.inference.belief import prepare
from ris_gym.inference.mixture import Mixture
from ris_gym.inference.point import Estimator
from ris_gym.inference.tracking import FrameEstimator, Track, Tracker
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.motion import bounced
from ris_gym.physics.receiver import central_slopes, central_stencil
from ris_gym.physics.scenario import Scenario

_STENCIL = 0.3
"""Slopes are taken over this share of the posterior's deviation, where rounding does not matter."""


class KalmanTracker(Tracker):
    """After the warm-up, its mixture is one Gaussian."""

    def __init__(self, scenario: Scenario, calibrated: bool = True) -> None:
        if scenario.frames == 1:
            raise UnsupportedTask("ekf follows a user who moves, so it needs frames above 1.")
        super().__init__(scenario, calibrated)

    @property
    def _has_taken_over(self) -> bool:
        return self.frame >= max(1, self.scenario.scored_frames.start)

    def sample(self, count: int, shifts: np.ndarray) -> np.ndarray:
        return (self.sample_exactly if self._has_taken_over else super().sample)(count, shifts)

    def predicted(self) -> Mixture:
        mixture = super().predicted()
        if self._has_taken_over:
            mixture = mixture.merged()
            bounced(self.scenario.area, mixture.means)
        return mixture

    def conditioned(self, prior: Mixture, heard: Measurements) -> Track:
        if not self._has_taken_over:
            return super().conditioned(prior, heard)
        area, (masses, mean, covariance) = self.scenario.area, prior
        place, fisher = mean[..., :-2], np.zeros_like(covariance)
        fisher[:, 0, :-2, :-2] = self.law.information(heard.ris, heard.bs, place[:, 0])
        covariance = np.linalg.solve(np.eye(mean.shape[-1]) + covariance @ fisher, covariance)
        updated = Mixture(masses, mean, (covariance + covariance.mT) / 2)
        root = updated.roots()[:, 0, :, :-2]
        steps = central_stencil(np.zeros(area.dimensions), _STENCIL) @ root[:, :-2].mT
        fits, misfits = self.law.likelihood(heard)(place + steps)
        mean = mean + np.matvec(root, central_slopes(fits, _STENCIL, 1))[:, None]
        mean[..., :-2] = area.nearest(mean[..., :-2])
        return Track(updated._replace(means=mean), misfits[:, 0])


def prepare_kalman(scenario: Scenario) -> Estimator:
    """The `"ekf"` estimator."""
    estimator = FrameEstimator(KalmanTracker(scenario))
    prepare(scenario)
    return estimator
