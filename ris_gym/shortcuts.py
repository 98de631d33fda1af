"""Public functions that take a scenario by name or by file, as `load_scenario` does."""

from typing import Any

import numpy as np

from ris_gym.codebooks import loading
from ris_gym.codebooks.codebook import Codebook
from ris_gym.families.loading import ScenarioLike, load_scenario
from ris_gym.inference.bound import error_bound_m


def load_codebook(
    codebook: loading.CodebookLike | None = None,
    scenario: ScenarioLike = "siso",
    size: int | None = None,
) -> Codebook:
    """A built-in kind of `size` codewords, a file or a codebook; None is the scenario's default."""
    return loading.load_codebook(codebook, load_scenario(scenario), size)


def position_error_bound(
    scenario: ScenarioLike, ris: Any, positions: Any, bs: Any = None
) -> np.ndarray:
    """sqrt(tr J⁻¹), in metres: the least RMSE of an unbiased estimator at each position.

    `positions` is (..., D), and the result (...). `ris` is one schedule (T, K, N), or (T, N) with
    one surface, or a schedule for each position (..., T, K, N). `bs` matches it, with M last.
    The bound is infinite where the probes cannot fix every coordinate.
    """
    return error_bound_m(load_scenario(scenario), ris, positions, bs)
