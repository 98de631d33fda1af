"""The episode logic of the two sensing environments, for one episode or a batch in lockstep."""

import inspect
from collections import deque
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
from ris_gym.families.loading import ScenarioLike, assumption, scenario_with
from ris_gym.inference.point import Estimator
from ris_gym.physics.family import channel_model
from ris_gym.physics.history import History
from ris_gym.physics.link import genie_link, link_of, rate_share
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario
from ris_gym.rendering.scene import Scene

_INDEX_ACTIONS: dict[str, Any] = {"multi-discrete": CodewordActions, "discrete": DiscreteActions}
_TRAIL_FRAMES = 64
_SAME_WHEN_ASSUMED = (
    *("antennas", "surface_count", "elements", "pilots", "tones", "measurement"),
    *("frames", "objective"),
)


class SensingCore:
    """Sets the surfaces and takes a pilot, frame after frame.

    A frame ends with an estimate of the position after its last pilot or, with the rate objective,
    with one more step that sets the beam for data.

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
        if site.has_data_step and self._dense:
            raise InputError('reward="dense" scores estimates, so it needs objective="position".')
        if site.has_data_step and estimator == "default":
            estimator = None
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
        # The receiver knows what it asked for, and not how the true surface rounded it.
        rounds_alike = assumed.phase_bits == site.phase_bits
        unrounded = None if rounds_alike else self.codebook and self.codebook.unrounded
        own = {"codebook": unrounded} if unrounded else {}
        self._actions = decoder(site, batch=batch, **own)
        self._assumed_actions = None if rounds_alike else decoder(assumed, batch=batch)
        self._observer = Observer(assumed, observation, self._actions.observed_size, batch)
        self._estimator = None if estimator is None else load_estimator(estimator, assumed)
        self.action_space, self.observation_space = self._actions.space, self._observer.space
        self._history = History(assumed, self.cursor.count)
        self._pilots, self._frame_steps = site.pilots, site.frame_steps
        self.steps = site.frames * site.frame_steps
        self._t, self._frames_left = self._frame_steps, 0

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> np.ndarray:
        """Start the next episodes, and return the first observation."""
        self._positions, self._channel = self.cursor.advance(seed, options)
        self._history = History(self.assumed_scenario, self.cursor.count)
        self._t, self._frames_left, self._states = 0, self.scenario.frames - 1, self._positions
        self._score: Any = 0.0
        self._estimates: np.ndarray | None = None
        return self._observer.start()

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, dict[str, Any]]:
        """One step: the observation, the reward, whether it was the last, and the info."""
        t, history = self._t, self._history
        if t >= self._pilots:
            return self._send_data(action) if t < self._frame_steps else self._next_frame(action)
        ris, bs, observed = self._actions.decode(action)
        pilot = self._model.measure(self._channel, t, ris, bs)
        if self._assumed_actions is not None:
            ris = self._assumed_actions.decode(action)[0]
        history.steps.append((ris, bs, pilot))
        self._t = t + 1
        observation = self._observer.observe(t, pilot, observed, history)
        ends, reward, info = self._t == self._frame_steps, 0.0, {"pilot": pilot}
        if ends:
            info["position"] = self._positions.copy()
        if self._estimator is not None and (ends or self._dense):
            located = self._locate(self._estimator)
            previous, self._score = self._score, score(self.scenario, located["error_m"])
            reward = self._score - previous
            if ends:
                info.update(located)
        return observation, reward, ends and not self._frames_left, info

    def _locate(self, estimator: Estimator) -> dict[str, Any]:
        rng = self.cursor.randomness("estimator", self._history.frame)
        self._estimates = locate(estimator, self.measurements(), rng)
        estimate = self._estimates.reshape(self._positions.shape).copy()
        return {"estimate": estimate, "error_m": distance(estimate, self._positions)}

    def _send_data(self, action: Any) -> tuple[np.ndarray, Any, bool, dict[str, Any]]:
        """The step that ends a frame under the rate objective."""
        model, channel = self._model, self._channel
        rate, gain = link_of(model, channel, *self._actions.decode(action)[:2])
        info = {"rate": rate, "gain": gain, "genie_rate": genie_link(model, channel).rate}
        if self.scenario.has_position:
            info["position"] = self._positions.copy()
        if self._estimator is not None:
            info.update(self._locate(self._estimator))
        self._t += 1
        reward = rate_share(rate, info["genie_rate"])
        return self._observer.after_data(), reward, not self._frames_left, info

    def _next_frame(self, action: Any) -> tuple[np.ndarray, Any, bool, dict[str, Any]]:
        """Move the users, and take the first pilot. Until then, the last frame is on show."""
        if not self._frames_left:
            when = f"ended after {self.steps} steps" if self._history.steps else "has not started"
            raise ResetNeeded(f"Expected reset() before step(): the episode {when}.")
        frame = self._history.frame + 1
        if frame == 1:
            self._trail = deque[np.ndarray](maxlen=_TRAIL_FRAMES)
        self._trail.append(np.atleast_2d(self._positions))
        self._states, (self._positions, self._channel) = self.cursor.walk(frame, self._states)
        self._history = History(self.assumed_scenario, self.cursor.count, frame)
        self._t, self._frames_left, self._score = 0, self._frames_left - 1, 0.0
        self._estimates = None
        return self.step(action)

    def measurements(self) -> Measurements:
        """The probes and pilots of the current frame, always with a batch axis."""
        return self._history.measurements()

    def scene(self, slot: int) -> Scene:
        """One of the current episodes, for drawing."""
        from ris_gym.inference.tracking import FrameEstimator  # slow to import

        heard, position = self.measurements()[slot : slot + 1], np.atleast_2d(self._positions)[slot]
        estimate = None if self._estimates is None else self._estimates[slot]
        step = self._history.frame * self._frame_steps + self._t
        scene = Scene(self.scenario, heard, step, self.steps, position, estimate)
        if not heard.frame:
            return scene
        trail = np.array([*(each[slot] for each in self._trail), position])
        if not isinstance(self._estimator, FrameEstimator):
            return scene._replace(trail=trail)
        belief = self._estimator.belief.update(self.measurements()).posterior(slice(slot, slot + 1))
        return scene._replace(trail=trail, belief=belief)


def checked_assumption(scenario: Scenario, assumed: ScenarioLike | None) -> Scenario:
    """The scenario that agents and estimators are told of, which must have the same signals."""
    as_assumed = scenario if assumed is None else assumption(scenario, assumed)
    for name in _SAME_WHEN_ASSUMED:
        if getattr(as_assumed, name) != getattr(scenario, name):
            raise InputError(
                f"Expected the assumed scenario to have the same {name} as the true one, "
                f"{getattr(scenario, name)}, got {getattr(as_assumed, name)}."
            )
    if as_assumed.area.dimensions != scenario.area.dimensions:
        raise InputError("Expected both scenarios to know the users' height, or neither.")
    return as_assumed


_OPTIONS = list(inspect.signature(SensingCore).parameters)[2:-1]
