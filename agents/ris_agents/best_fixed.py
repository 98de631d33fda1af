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

    Candidates run on the same episodes. Each round of a race keeps the best quarter and gives
    them four times the episodes. The current schedule is never dropped before the last round.
    """
    generator, judge = np.random.default_rng(0), _Judge(scenario, codebook)
    sizes, pilots = judge.actions.space.nvec, scenario.pilots
    schedule = generator.integers(sizes, size=(pilots, len(sizes)))
    budget = WORK / belief_of(scenario).work
    places = list(np.ndindex(schedule.shape)) * 3
    episodes = int(np.clip(budget / (3 * MAX_CANDIDATES * len(places)), 8, 64))
    for t, slot in places[: max(1, int(budget / (3 * MAX_CANDIDATES * episodes)))]:
        indices = generator.permutation(sizes[slot])[:MAX_CANDIDATES]
        rivals = np.repeat(schedule[None], len(indices), axis=0)
        rivals[:, t, slot] = indices
        for count in (episodes, 4 * episodes):
            rivals = rivals[np.argsort(judge.variances(rivals, count))[: -(-len(rivals) // 4)]]
        rivals = np.concatenate([schedule[None], rivals])
        schedule = rivals[judge.variances(rivals, 16 * episodes).argmin()]
    return schedule


class _Judge:
    """Scores schedules by posterior variance, a less noisy stand-in for the squared error."""

    _BATCH = 32

    def __init__(self, scenario: Scenario, codebook: Codebook) -> None:
        self._scenario, self._next = scenario, 0
        self._stream = EpisodeStream(scenario, "train", 0)
        self.actions = CodewordActions(scenario, codebook, ())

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
