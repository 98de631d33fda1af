"""The `best-fixed` agent: a search for one schedule that serves every user."""

from functools import lru_cache

import numpy as np

from ris_gym.agent import Agent, Problem, Step
from ris_gym.codebooks.actions import CodewordActions
from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.schedule import Schedule
from ris_gym.inference.belief import belief_of
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream

WORK = 4e10
"""The search's budget, in multiplications as `Belief.work` counts them."""
MAX_CANDIDATES = 64
_FEWEST_EPISODES = 8
_RACE = 3 * MAX_CANDIDATES
"""A race costs as much as this many schedules do in its first round."""


class BestFixed(Agent):
    """Plays the schedule with the least mean posterior variance that a coordinate search finds.

    The search runs in `setup`, on simulated training episodes, and takes some seconds.
    """

    adaptive = False

    def setup(self, problem: Problem) -> None:
        self.schedule = search_schedule(problem.scenario, problem.codebook)
        """The actions, (T, action size)."""

    def act(self, step: Step) -> np.ndarray:
        return np.tile(self.schedule[step.t], (len(step.observation), 1))


@lru_cache(maxsize=8)
def search_schedule(scenario: Scenario, codebook: Codebook) -> np.ndarray:
    """Replace one index at a time by the winner of a race between its alternatives.

    Where the budget cannot try every index, a race between whole schedules comes first.
    """
    generator, judge = np.random.default_rng(0), _Judge(scenario, codebook)
    sizes, pilots = judge.actions.space.nvec, scenario.pilots
    schedule = generator.integers(sizes, size=(pilots, len(sizes)))
    budget, places = WORK / belief_of(scenario).work, list(np.ndindex(schedule.shape))
    if budget < _RACE * _FEWEST_EPISODES * len(places):  # too little to try every index
        count = int(np.clip(budget / (4 * _FEWEST_EPISODES), 4, MAX_CANDIDATES))
        schedule = judge.winner(schedule, _runs(generator, sizes, pilots, count), _FEWEST_EPISODES)
        budget -= 3 * count * _FEWEST_EPISODES
    episodes = int(np.clip(budget / (_RACE * 3 * len(places)), _FEWEST_EPISODES, 64))
    for t, slot in (places * 3)[: max(0, int(budget / (_RACE * episodes)))]:
        indices = generator.permutation(sizes[slot])[:MAX_CANDIDATES]
        rivals = np.repeat(schedule[None], len(indices), axis=0)
        rivals[:, t, slot] = indices
        schedule = judge.winner(schedule, rivals, episodes)
    return schedule


def _runs(generator: np.random.Generator, sizes: np.ndarray, pilots: int, count: int) -> np.ndarray:
    """Whole schedules (count, T, slots) of evenly spaced codewords, whose beams tile an area."""
    runs = []
    for _ in range(count):
        first, stride = (generator.random(2) ** 2 * [1, 1 / pilots])[:, None] * sizes
        runs.append((first + np.arange(pilots)[:, None] * np.maximum(stride, 1)) % sizes)
    return np.array(runs, int)


class _Judge:
    """Scores schedules by posterior variance, a less noisy stand-in for the squared error."""

    _BATCH = 32

    def __init__(self, scenario: Scenario, codebook: Codebook) -> None:
        self._scenario, self._next = scenario, 0
        self._stream = EpisodeStream(scenario, "train", 0)
        self.actions = CodewordActions(scenario, codebook, ())

    def winner(self, current: np.ndarray, rivals: np.ndarray, episodes: int) -> np.ndarray:
        """The best schedule in a race, in which `current` runs only the last round.

        Each round keeps the best quarter, and gives them four times the episodes.
        """
        for count in (episodes, 4 * episodes):
            rivals = rivals[np.argsort(self.variances(rivals, count))[: -(-len(rivals) // 4)]]
        rivals = np.concatenate([current[None], rivals])
        return rivals[self.variances(rivals, 16 * episodes).argmin()]

    def variances(self, schedules: np.ndarray, episodes: int) -> np.ndarray:
        """The summed posterior variance of each schedule over the same fresh episodes."""
        rivals = [Schedule(self._scenario, self.actions, each) for each in schedules]
        totals, batch = np.zeros(len(schedules)), max(self._BATCH, self._stream.chunk)
        for start in range(0, episodes, batch):
            channel = self._stream.draw(self._next + start, min(batch, episodes - start)).channel
            for index, rival in enumerate(rivals):
                belief = belief_of(self._scenario).update(rival.play(channel))
                totals[index] += belief.variances().sum()
        self._next += episodes
        return totals
