"""A survey of where a swarm gets lost, on simulated training episodes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ris_gym.codebooks.loading import load_codebook
from ris_gym.codebooks.schedule import FixedSchedule
from ris_gym.core.arrays import distance
from ris_gym.inference.cost import cost_type
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream
from ris_gym.search.protocol import Draws, run
from ris_gym.search.swarm import Pso

CELLS = 12
"""The area is divided into CELLS × CELLS rectangles."""
_PROBLEM_SHARE = 1 / 3
_SMOOTHING = 1 / 8
"""The reach of one episode's outcome, as a share of the area's sides."""
_CHUNK_EPISODES = 32


class Survey(NamedTuple):
    """What Algorithm 1 knows in advance."""

    threshold: float
    """A run that ends with this cost or more is taken to be lost."""
    regions: np.ndarray
    """The centres (n, D) of the cells in which users are lost most often."""


@lru_cache(maxsize=16)
def survey(scenario: Scenario, pso: Pso, episodes: int) -> Survey:
    """Run the swarm under the fixed schedule, and learn from the runs that it loses.

    A run is lost if it ends away from the user, at a higher cost than the user's own position has.
    """
    stream, area = EpisodeStream(scenario, "train", 0), scenario.area
    schedule, outcomes = FixedSchedule(scenario, load_codebook(None, scenario)), []
    for first in range(0, episodes, _CHUNK_EPISODES):
        count = min(_CHUNK_EPISODES, episodes - first)
        truth, channel = stream.draw(first, count)
        cost = cost_type(scenario)(schedule.play(channel))
        draws = Draws(stream.randomness("survey", first, count).generators())
        best = run(pso.search(scenario, draws), cost)
        away = distance(best.positions, truth) > scenario.error_scale_m
        worse = best.costs > cost(draws.episodes, truth[:, None])[:, 0]
        outcomes.append((truth, best.costs, away & worse))
    users, costs, lost = map(np.concatenate, zip(*outcomes, strict=True))
    cells = area.lattice(CELLS, CELLS)
    if not lost.any():
        return Survey(costs.max(), cells)
    weights = np.exp(-0.5 * (((cells[:, None] - users) / area.size / _SMOOTHING) ** 2).sum(-1))
    worst = np.argsort(-(weights @ lost) / weights.sum(axis=1))
    # Halfway, on a log scale, from a typical run that succeeds to the best-looking lost one.
    least = costs[lost].min()
    typical = least if lost.all() else min(least, np.median(costs[~lost]))
    return Survey(np.sqrt(typical * least), cells[worst[: round(_PROBLEM_SHARE * len(cells))]])
