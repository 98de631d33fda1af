"""The far field's cost: the negative log-likelihood of the pilots."""

import math

import numpy as np
from scipy.special import i0e

from ris_gym.core.errors import UnsupportedTask
from ris_gym.families.registry import far_field_model
from ris_gym.inference.cost import Cost
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

_CACHED_ENTRIES = 2**16


class LikelihoodCost(Cost):
    """(y − μ)ᴴ C⁻¹ (y − μ) + ln det(πC), with an unknown common phase integrated out."""

    fewest_probes = 2

    def __init__(self, measurements: Measurements) -> None:
        scenario, self._pilots = measurements.scenario, measurements.pilots
        self.check(scenario)
        model = far_field_model(scenario, "The likelihood")
        self._moments = list(map(model.moments, measurements.ris, measurements.bs))
        self._random_phase = scenario.random_phase
        self._piece = max(1, _CACHED_ENTRIES // (self._pilots.shape[1] ** 2 + scenario.elements))

    @staticmethod
    def check(scenario: Scenario) -> None:
        if scenario.measurement == "power":
            raise UnsupportedTask(
                'The optimisers need complex pilots, but measurement is "power". '
                'Use the estimator "posterior".'
            )

    @staticmethod
    def ripple_m(scenario: Scenario) -> float:
        return math.hypot(*scenario.area.size) / 32

    def _fill(self, episode: int, positions: np.ndarray, out: np.ndarray) -> None:
        mean, covariance = self._moments[episode].at(positions)
        factor, pilots = np.linalg.cholesky(covariance), self._pilots[episode]
        diagonal = np.diagonal(factor, axis1=1, axis2=2).real
        white = np.stack(np.broadcast_arrays(pilots, mean))
        for t in range(len(pilots)):  # forward substitution, for all the positions at once
            white[..., t] -= np.einsum("nu,inu->in", factor[:, t, :t], white[..., :t])
            white[..., t] /= diagonal[:, t]
        heard, expected = white
        out[:] = 2 * np.log(diagonal).sum(axis=1) + len(pilots) * math.log(math.pi)
        if self._random_phase:
            overlap = np.vecdot(expected, heard)
            expected = expected * np.exp(1j * np.angle(overlap))[:, None]
            out -= np.log(i0e(2 * np.abs(overlap)))
        out += np.vecdot(heard - expected, heard - expected).real
