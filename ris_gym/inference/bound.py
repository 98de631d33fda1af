"""The position error bound."""

from typing import Any

import numpy as np

from ris_gym.core.arrays import chunks, numeric
from ris_gym.core.errors import InputError
from ris_gym.core.threads import in_threads
from ris_gym.physics.family import pilot_law
from ris_gym.physics.measurements import bs_or_ones, check_unit_modulus
from ris_gym.physics.scenario import Scenario

_SINGULAR = 1e-13
"""A direction with less than this share of the information is lost in rounding."""


def error_bound_m(scenario: Scenario, ris: Any, positions: Any, bs: Any = None) -> np.ndarray:
    """See `ris_gym.position_error_bound`."""
    positions, ris = scenario.area.checked(positions), numeric("ris", ris)
    surfaces = (scenario.surface_count, scenario.elements)
    if ris.ndim == 2 and scenario.surface_count == 1:
        ris = ris[:, None]
    *outer, dimensions = positions.shape
    leading = tuple(outer)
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
    bs, positions = bs.reshape(-1, *bs.shape[-2:]), positions.reshape(-1, dimensions)

    law, fisher = pilot_law(scenario), np.empty((len(positions), dimensions, dimensions))

    def information(rows: slice) -> np.ndarray:
        probes = (ris, bs) if len(ris) == 1 else (ris[rows], bs[rows])
        return law.information(*probes, positions[rows])

    each = pilots * (pilots + scenario.tones + scenario.probe_layout.coefficients)
    parts = chunks(len(positions), each, 2**17)
    for rows, part in zip(parts, in_threads(information, parts), strict=True):
        fisher[rows] = part
    strengths = np.linalg.eigvalsh(fisher)
    regular = strengths[:, 0] > _SINGULAR * strengths[:, -1]
    variances = (1 / np.where(regular[:, None], strengths, 1)).sum(axis=1)
    return np.where(regular, np.sqrt(variances), np.inf).reshape(leading)
