"""The score that an episode's rewards sum to."""

import math

import numpy as np

from ris_gym.physics.scenario import Scenario

REWARDS = ("terminal", "dense")


def score(scenario: Scenario, error_m: np.ndarray) -> np.ndarray:
    """f(e) = 1 − ln(1 + e/e₀) / ln(1 + L/e₀): 1 for no error, and 0 for a blind guess's RMSE L."""
    scale_m = scenario.error_scale_m
    return 1 - np.log1p(error_m / scale_m) / math.log1p(scenario.area.guess_rmse_m / scale_m)
