"""The `hierarchical` agent."""

import numpy as np

from ris_agents.planners.base import Planner, focusing
from ris_gym.agent import Problem
from ris_gym.codebooks.hierarchy import tree_regions
from ris_gym.codebooks.loading import load_codebook
from ris_gym.core.arrays import chunks
from ris_gym.core.errors import UnsupportedTask
from ris_gym.physics.measurements import Measurements

NODES = 126
SHARE = 0.6
"""A little over half, because a user who is lit tells more than one in the dark."""
LIT = 0.85
"""A beam lights the places where it has this much of its mean amplitude in its own rectangle."""
DEPTH_BONUS = 0.03
"""A level further down has more gain, which is worth this much of an uneven split."""
_SIDES = {2: (96, 96), 3: (48, 48, 6)}
"""The cells in which it notes what each beam lights, by the dimensions of a position."""


class Hierarchical(Planner):
    """Beam training down a binary tree of beams, steered by the posterior.

    It plays the node, among those not yet played, that lights nearest to `SHARE` of the posterior.
    Unlike a descent by received power, that can climb back out of a wrong branch. All surfaces
    play the same node, and the BS the beam with the most gain there.
    """

    def __init__(self) -> None:
        super().__init__(samples=64)

    def prepare(self, problem: Problem) -> None:
        scenario, surfaces = problem.scenario, problem.scenario.surface_count
        nodes = min(NODES, (problem.max_codewords or NODES * surfaces) // surfaces)
        if nodes < 2:
            raise UnsupportedTask("hierarchical needs at least two codewords for each surface.")
        self.codebook = codebook = load_codebook("hierarchical", scenario, nodes * surfaces)
        self._beams, (low, high) = codebook.ris[:nodes], tree_regions(scenario.area, nodes)
        self._bonus = DEPTH_BONUS * np.floor(np.log2(np.arange(nodes) + 2))
        area, self._sides = scenario.area, np.array(_SIDES[scenario.area.dimensions])
        points = area.at(
            (np.indices(tuple(self._sides)).reshape(area.dimensions, -1).T + 0.5) / self._sides
        )
        parts = chunks(len(points), scenario.probe_layout.coefficients)
        first = (focusing(self, points[rows])[-surfaces] for rows in parts)
        gains = np.concatenate([abs(aimed.conj() @ self._beams.T) for aimed in first])
        inside = ((points[:, None] >= low) & (points[:, None] < high)).all(axis=-1)
        typical = (gains * inside).sum(axis=0) / inside.sum(axis=0).clip(1)
        self._lit = (gains > LIT * typical).reshape(*self._sides, nodes)
        self._actions = np.arange(nodes)[:, None] + nodes * np.arange(surfaces)
        if codebook.bs is not None:
            aimed = self.model.aim((low + high) / 2)[1]
            gains = abs(aimed.conj() @ codebook.bs.T)
            self._actions = np.column_stack([gains.argmax(axis=1), self._actions])

    def choose(self, measurements: Measurements, positions: np.ndarray) -> np.ndarray:
        area, sides = self.scenario.area, self._sides
        cells = ((positions - area.low) / area.size * sides).astype(int).clip(0, sides - 1)
        mass = self._lit[tuple(np.moveaxis(cells, -1, 0))].mean(axis=1)
        likeness = (measurements.ris[:, :, 0] @ self._beams.conj().T).real
        plays = (likeness >= likeness.max(axis=-1, keepdims=True)).sum(axis=1)
        return self._actions[(abs(mass - SHARE) + plays - self._bonus).argmin(axis=1)]
