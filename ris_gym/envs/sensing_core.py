"""The episode logic of the two sensing environments, for one episode or a batch in lockstep."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from ris_gym.codebooks.actions import CodewordActions, DiscreteActions, PhaseActions
from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.loading import CodebookLike, load_codebook
from ris_gym.core.arrays import distance
from ris_gym.core.errors import InputError, one_of
from ris_gym.envs.cursor import Cursor
from ris_gym.envs.observations import Observer
from ris_gym.envs.rewards import REWARDS, score
from ris_gym.estimators import load_estimator, locate
from ris_gym.families.loading import ScenarioLike, load_scenario, scenario_with
from ris_gym.inference.point import Estimator
from ris_gym.physics.family import channel_model
from ris_gym.physics.history import History
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario
from ris_gym.rendering.scene import Scene

_INDEX_ACTIONS: dict[str, Any] = {"multi-discrete": CodewordActions, "discrete": DiscreteActions}


class SensingCore:
    """Sets the surfaces, takes a pilot, and after the last one estimates the position.

    `batch` is () or (n,), and leads the shape of every action and result. The options are
    described in `docs/environments.md`; any further keyword is a scenario field.
    """

    def __init__(
        self,
        batch: tuple[int, ...],
        continuous: bool,
        /,
        scenario: ScenarioLike = "siso",
        codebook: CodebookLike | None = None,
        codebook_size: int | None = None,
        estimator: str | Estimator | None = "default",
        observation: str = "history",
        reward: str = "terminal",
        split: str = "train",
        assumed_scenario: ScenarioLike | None = None,
        actions: str | None = None,
        **fields: Any,
    ) -> None:
        self.scenario = site = scenario_with(scenario, fields, _OPTIONS)
        self.assumed_scenario = assumed = checked_assumption(site, assumed_scenario)
        self._dense = one_of("reward", reward, REWARDS) == "dense"
        if self._dense and estimator is None:
            raise InputError('reward="dense" needs an estimator, but estimator is None.')
        self._model = channel_model(site)
        self.cursor = Cursor(site, split, batch)
        self.codebook: Codebook | None = None
        if not continuous:
            self.codebook = load_codebook(codebook, assumed, codebook_size)
            kind = "multi-discrete" if actions is None else actions
            decoder = _INDEX_ACTIONS[one_of("actions", kind, _INDEX_ACTIONS)]
            decoder = partial(decoder, codebook=self.codebook)
        elif codebook is None and codebook_size is None and actions is None:
            decoder = PhaseActions
        else:
            raise InputError(
                "The continuous environment takes no codebook, codebook_size or actions."
            )
        self._actions = decoder(site, batch=batch)
        # The receiver knows what it asked for, and not how the true surface rounded it.
        rounds_alike = assumed.phase_bits == site.phase_bits
        self._assumed_actions = None if rounds_alike else decoder(assumed, batch=batch)
        self._observer = Observer(assumed, observation, self._actions.observed_size, batch)
        self._estimator = None if estimator is None else load_estimator(estimator, assumed)
        self.action_space, self.observation_space = self._actions.space, self._observer.space
        self._history = History(assumed, self.cursor.count)
        self.steps = site.pilots
        self._t = self.steps

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> np.ndarray:
        """Start the next episodes, and return the first observation."""
        self._positions, self._channel = self.cursor.advance(seed, options)
        self._history = History(self.assumed_scenario, self.cursor.count)
        self._t = 0
        self._score: Any = 0.0
        self._estimates: np.ndarray | None = None
        return self._observer.start()

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, dict[str, Any]]:
        """Take one pilot: the observation, the reward, whether it was the last, and the info."""
        t, history = self._t, self._history
        if t == self.steps:
            when = f"ended after {t} pilots" if history.steps else "has not started"
            raise ResetNeeded(f"Expected reset() before step(): the episode {when}.")
        ris, bs, observed = self._actions.decode(action)
        pilot = self._model.measure(self._channel, t, ris, bs)
        if self._assumed_actions is not None:
            ris = self._assumed_actions.decode(action)[0]
        history.steps.append((ris, bs, pilot))
        self._t = t + 1
        observation = self._observer.observe(t, pilot, observed, history)
        done, reward, info = self._t == self.steps, 0.0, {"pilot": pilot}
        if done:
            info["position"] = self._positions.copy()
        if self._estimator is not None and (done or self._dense):
            rng = self.cursor.randomness("estimator")
            self._estimates = locate(self._estimator, self.measurements(), rng)
            estimate = self._estimates.reshape(self._positions.shape).copy()
            error_m = distance(estimate, self._positions)
            previous, self._score = self._score, score(self.scenario, error_m)
            reward = self._score - previous
            if done:
                info.update(estimate=estimate, error_m=error_m)
        return observation, reward, done, info

    def measurements(self) -> Measurements:
        """The probes and pilots of the current episodes, always with a batch axis."""
        return self._history.measurements()

    def scene(self, slot: int) -> Scene:
        """One of the current episodes, for drawing."""
        heard, position = self.measurements()[slot : slot + 1], np.atleast_2d(self._positions)[slot]
        estimate = None if self._estimates is None else self._estimates[slot]
        return Scene(self.scenario, heard, self._t, self.steps, position, estimate)


def checked_assumption(scenario: Scenario, assumed: ScenarioLike | None) -> Scenario:
    """The scenario that agents and estimators are told of, which must have the same signals."""
    as_assumed = scenario if assumed is None else load_scenario(assumed)
    for name in ("antennas", "surface_count", "elements", "pilots", "tones", "measurement"):
        if getattr(as_assumed, name) != getattr(scenario, name):
            raise InputError(
                f"Expected the assumed scenario to have the same {name} as the true one, "
                f"{getattr(scenario, name)}, got {getattr(as_assumed, name)}."
            )
    if as_assumed.area.dimensions != scenario.area.dimensions:
        raise InputError("Expected both scenarios to know the users' height, or neither.")
    return as_assumed


_OPTIONS = list(inspect.signature(SensingCore).parameters)[2:-1]
