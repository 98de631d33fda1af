"""The position error bound."""

from typing import Any

import numpy as np

from ris_gym.core.arrays import numeric
from ris_gym.core.errors import InputError
from ris_gym.families.loading import ScenarioLike, load_scenario
from ris_gym.families.registry import channel_model
from ris_gym.physics.fisher import error_bound
from ris_gym.physics.measurements import bs_or_ones, check_unit_modulus

_CHUNK_ENTRIES = 2**18


def position_error_bound(
    scenario: ScenarioLike, ris: Any, positions: Any, bs: Any = None
) -> np.ndarray:
    """sqrt(tr J⁻¹), in metres: the least RMSE of an unbiased estimator at each position.

    `positions` is (..., 2), and the result (...). `ris` is one schedule (T, K, N), or (T, N) with
    one surface, or a schedule for each position (..., T, K, N). `bs` matches it, with M last.
    The bound is infinite where the probes cannot fix both coordinates.
    """
    scenario = load_scenario(scenario)
    positions, ris = scenario.area.checked(positions), numeric("ris", ris)
    surfaces = (scenario.surface_count, scenario.elements)
    if ris.ndim == 2 and scenario.surface_count == 1:
        ris = ris[:, None]
    leading = positions.shape[:-1]
    if ris.ndim < 3 or ris.shape[-2:] != surfaces or ris.shape[:-3] not in ((), (1,), leading):
        raise InputError(
            f"Expected ris of shape (T, K, N) with (K, N) = {surfaces}, or one such schedule for "
            f"each of the positions {leading}, got {ris.shape}."
        )
    bs = bs_or_ones(scenario, bs, ris.shape[:-2])
    check_unit_modulus("ris", ris)
    check_unit_modulus("bs", bs)
    pilots = ris.shape[-3]
    if pilots == 0:
        return np.full(leading, np.inf)
    ris = ris.astype(complex).reshape(-1, pilots, *surfaces)
    bs, positions = bs.reshape(-1, *bs.shape[-2:]), positions.reshape(-1, 2)

    model, fisher = channel_model(scenario), np.empty((len(positions), 2, 2))
    chunk = max(1, _CHUNK_ENTRIES // (pilots * pilots + ris[0].size))
    for start in range(0, len(positions), chunk):
        part = slice(start, start + chunk)
        probes = (ris, bs) if len(ris) == 1 else (ris[part], bs[part])
        fisher[part] = model.fisher_information(*probes, positions[part])
    return error_bound(fisher).reshape(leading)
