"""The room's cost: eq. 4 of Aguiar, Paulino and Pessoa (arXiv:2405.01928)."""

import math

import numpy as np

from ris_gym.core.errors import UnsupportedTask
from ris_gym.families.room.kernel import fill_phase_costs
from ris_gym.families.room.sharpness import lobe_area_m2, lobe_roundness
from ris_gym.families.room.signals import probes_of, searchable_model, split
from ris_gym.inference.cost import Cost
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

_NAME = "The room's cost"


class PhaseCost(Cost):
    """Σ_t |y_t|² sin²(arg y_t − arg s_t(p) − φ₀), at the φ₀ that makes it least."""

    fewest_probes = 4  # any three phases are met exactly by many (x, y, φ₀)

    def __init__(self, measurements: Measurements) -> None:
        self._probes = probes_of(searchable_model(measurements.scenario, _NAME), measurements)
        self._pilots, self._piece = split(measurements.pilots), self._probes[0].piece

    @staticmethod
    def check(scenario: Scenario) -> None:
        searchable_model(scenario, _NAME)
        if not scenario.receiver.is_complex:
            raise UnsupportedTask(
                f'{_NAME} needs complex pilots, but measurement is "power". Use the estimator "ml".'
            )

    @staticmethod
    def ripple_m(scenario: Scenario) -> float:
        return 2 * math.sqrt(lobe_area_m2(searchable_model(scenario, _NAME)))

    @classmethod
    def valleys(cls, scenario: Scenario) -> float:
        """Round lobes need more tries, since long ones form ridges that lead to the minimum."""
        return super().valleys(scenario) * lobe_roundness(searchable_model(scenario, _NAME))

    def _fill(self, episode: int, positions: np.ndarray, out: np.ndarray) -> None:
        fill_phase_costs(self._probes[episode].signals(positions), self._pilots[episode], out)
