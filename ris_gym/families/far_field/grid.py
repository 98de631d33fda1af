"""Choosing the first level of the posterior's grid for a scenario."""

import math
from functools import lru_cache

import numpy as np

from ris_gym.core.errors import UnsupportedTask
from ris_gym.families.far_field.channel import FarFieldModel
from ris_gym.families.far_field.grid_kernel import Grid, tabulate

PHASE_PER_CELL = 1.5
"""The most, in radians, that any element's phase may turn across a first-level cell."""
MAX_FIRST_CELLS = 2**22
_TABLE_CELLS = 2**16


@lru_cache(maxsize=8)
def grid_for(model: FarFieldModel, fixed: tuple[int, int] | None = None) -> Grid:
    """A first level fine enough that no beam of this scenario can fall between its cells.

    `fixed` gives the cells along x and y instead.
    """
    arrays, area = model.arrays, model.scenario.area
    points, step_m, counts = area.lattice(96, 96), 1e-3, []
    for shift, side_m in zip(step_m * np.eye(2), area.size, strict=True):
        turn = 0.0
        for array in arrays:
            here, there = (
                array.rays(points, area.height_m),
                array.rays(points + shift, area.height_m),
            )
            change = 2 * np.abs(np.log(there[0] / here[0]))
            change += (array.columns - 1) * np.abs(there[1] - here[1])
            change += (array.rows - 1) * np.abs(there[2] - here[2])
            turn = max(turn, change.max() / step_m)
        counts.append(2 * max(4, math.ceil(side_m * turn / PHASE_PER_CELL / 2)))
    counts = counts if fixed is None else [count + count % 2 for count in fixed]
    cells = math.prod(counts)
    if cells > MAX_FIRST_CELLS:
        raise UnsupportedTask(
            f"The posterior would need {cells:,} cells to resolve this scenario's beams, and its "
            f"limit is {MAX_FIRST_CELLS:,}. Use a smaller area or smaller arrays."
        )
    sizes = [array.rows * array.columns for array in arrays]
    starts = np.cumsum([0, *sizes[:-1]])
    grid = Grid(
        area=np.array([*area.low, *area.size / counts, area.height_m]),
        columns=counts[0],
        rows=counts[1],
        arrays=np.array([array.terms for array in arrays]),
        shapes=np.array([(a.rows, a.columns, s) for a, s in zip(arrays, starts, strict=True)]),
        table=np.empty((0, 5 * len(arrays), 4)),
    )
    depths = max(0, math.floor(math.log(_TABLE_CELLS / cells, 4)) + 1)
    return grid._replace(table=tabulate(grid, depths))
