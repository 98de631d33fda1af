"""The belief about a user who moves. It needs no environment, only frames of measurements:

    tracker = Tracker(scenario)
    for frame in frames:                          # Measurements, one for each frame
        posterior = tracker.next_frame(frame)     # .mean, .covariance, .credible_level(p)

`Tracker` is a particle filter over position and velocity, for any law of the pilots. Its random
numbers depend on the frame's number alone, so the result is a function of the pilots.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ris_gym.core.arrays import chunks
from ris_gym.core.errors import InputError
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.inference.belief import Belief, belief_of, misfit_limit, prepare
from ris_gym.inference.particles import Cloud, Groups, anywhere, effective_count, normalised
from ris_gym.inference.point import Estimator
from ris_gym.inference.posterior import Posterior
from ris_gym.physics.family import pilot_law
from ris_gym.physics.law import Likelihood
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.motion import Motion
from ris_gym.physics.receiver import Fit
from ris_gym.physics.scenario import Scenario

PARTICLES, STRAYS = 384, 16
"""States that follow the user, and further ones that are spread over the area in every frame."""
JUMP_CHANCE = 2e-3
"""The strays' share of the prior: the chance that the user is suddenly anywhere."""
BROAD = 0.2
"""A cloud is too thin to show every peak if its spread is this share of a blind guess's error."""
_FEWEST, _ENOUGH = 0.1, 0.3
"""Weights worth less than the first share of the states are applied in stages worth the second."""
_MOST_STAGES, _MOST_ROUGH_STAGES = 24, 2
_EPISODES_AT_ONCE = 32

State = TypeVar("State")

_SHARED: "WeakKeyDictionary[Measurements, dict[Any, tuple[Any, Any]]]" = WeakKeyDictionary()
"""An agent and an estimator that are handed the same measurements do the work only once."""


class FrameBelief(ABC, Generic[State]):
    """A belief that is carried from frame to frame. Agents use it as they use a `Belief`.

    A subclass says how its state moves and how pilots change it. States are never changed in place.
    """

    heard: Measurements
    fixed_grid: tuple[int, int] | None = None
    """As in `Belief`, for the frames that are taken alone."""

    def __init__(self, scenario: Scenario, calibrated: bool = True) -> None:
        self.scenario, self._calibrated = scenario, calibrated
        self.law, self.motion = pilot_law(scenario, calibrated), Motion(scenario)
        self.frame = -1
        """The number of the latest frame."""
        self._prior: State | None = None
        self._state: State | None = None

    def next_frame(self, frame: Measurements) -> Posterior:
        """Take in the next frame's pilots, and return the posterior of where the user is now."""
        frame.check_values()
        return self.update(replace(frame, frame=self.frame + 1)).posterior()

    def update(self, heard: Measurements) -> Self:
        """Take in the pilots so far of the frame `heard.frame`. Frame 0 starts new episodes.

        A later frame ends the one before with the pilots that it had. Frames may be skipped.
        """
        if len(heard) == 0:
            raise InputError("Expected the measurements of at least one episode.")
        if heard.frame == 0 or self.frame < 0:
            self._prior = None
        elif heard.frame < self.frame or len(heard) != len(self.heard):
            raise InputError(
                f"Expected frame {self.frame} or a later one, of {len(self.heard)} episodes, got "
                f"frame {heard.frame} of {len(heard)}."
            )
        elif heard.frame > self.frame:
            state = self.state()
            self._prior = self._once(heard.frame, state, lambda: self._moved(state, heard.frame))
        self.heard, self.frame, self._state = heard, heard.frame, None
        return self

    def state(self) -> State:
        """What is known, given all the pilots so far."""
        if self._state is None:
            prior, heard = self._prior, self.heard
            self._state = self._once(None, prior, lambda: self.conditioned(prior, heard))
        return self._state

    @abstractmethod
    def predicted(self, state: State, frame: int) -> State:
        """What `state` says of `frame`, which is the next one."""

    @abstractmethod
    def conditioned(self, prior: State | None, heard: Measurements) -> State:
        """The state after a frame's pilots. The first frame has no `prior`."""

    @abstractmethod
    def cloud(self) -> Cloud:
        """The `state`, as weighted positions and velocities."""

    def posterior(self, episodes: slice = slice(None)) -> Posterior:
        """The posterior of the position, in every episode or in some."""
        return self.cloud().part(episodes).posterior(self.scenario.area)

    def posteriors(self, fine: bool = True) -> Iterator[Posterior]:
        yield self.posterior()

    def sample_exactly(self, count: int, shifts: np.ndarray) -> np.ndarray:
        """`count` positions (batch, count, D), as `Belief.sample` gives them."""
        return self.posterior().sample(count, shifts)

    def sample(self, count: int, shifts: np.ndarray) -> np.ndarray:
        """The same, perhaps from a rougher posterior that is quicker to find."""
        return self.sample_exactly(count, shifts)

    def _alone(self, heard: Measurements) -> Belief:
        """The belief that knows nothing of earlier frames."""
        belief = belief_of(self.scenario, self._calibrated)
        belief.fixed_grid = self.fixed_grid
        return belief.update(heard)

    def _moved(self, state: State, until: int) -> State:
        for frame in range(self.frame + 1, until + 1):
            state = self.predicted(state, frame)
        return state

    def _once(self, job: int | None, given: State | None, work: Callable[[], State]) -> State:
        """`work()`, unless another belief has done this job with the same pilots and state."""
        known = _SHARED.setdefault(self.heard, {})
        key = (type(self), self.law, self.fixed_grid, job)
        if key not in known or known[key][0] is not given:
            known[key] = given, work()
        return known[key][1]


class Tracker(FrameBelief[Cloud]):
    """A particle filter. Most frames only weigh the predicted states by the pilots.

    Pilots that are much sharper than the prediction are applied in stages. While the prediction is
    broad, or fits badly, samples of the frame's own posterior join in: that finds a lost user.
    """

    def cloud(self) -> Cloud:
        return self.state()

    def sample(self, count: int, shifts: np.ndarray) -> np.ndarray:
        heard, cloud = self.heard, self._prior
        if cloud is None:
            return self._alone(heard).sample(count, shifts)
        if heard.pilots.shape[1]:
            fewer = cloud.resampled(min(PARTICLES, -(-count * 3 // 16) * 8))
            cloud = self._in_parts(self._roughly, fewer, heard)
        return cloud.resampled(count, shifts[:, :1]).positions

    def predicted(self, state: Cloud, frame: int) -> Cloud:
        generator, area = np.random.default_rng([frame, 0]), self.scenario.area
        states = state.renewed(PARTICLES, area, generator)
        states = self.motion.step(states, generator.standard_normal((PARTICLES, 2)))
        places = anywhere(area, STRAYS, generator)
        strays = self.motion.start(places, generator.standard_normal((STRAYS, 2)))
        cloud = Cloud.equal(np.hstack([states, np.tile(strays, (len(states), 1, 1))]))
        cloud.weights[:, :PARTICLES] = (1 - JUMP_CHANCE) / PARTICLES
        cloud.weights[:, PARTICLES:] = JUMP_CHANCE / STRAYS
        return cloud

    def conditioned(self, prior: Cloud | None, heard: Measurements) -> Cloud:
        if prior is None:
            positions, posterior = self._samples_alone(heard)
            normal = np.random.default_rng([heard.frame, 1]).standard_normal((PARTICLES, 2))
            cloud = Cloud.equal(self.motion.start(positions, normal))
            cloud.misfits[:] = posterior.misfit[:, None]
            return cloud
        return self._in_parts(self._exactly, prior, heard) if heard.pilots.shape[1] else prior

    def _in_parts(
        self, weigh: Callable[[Cloud, Measurements], Cloud], prior: Cloud, heard: Measurements
    ) -> Cloud:
        rows = chunks(len(heard), 1, _EPISODES_AT_ONCE)
        parts = [weigh(prior.part(each), heard[each]) for each in rows]
        return Cloud(*map(np.concatenate, zip(*parts, strict=True)))

    def _roughly(self, prior: Cloud, heard: Measurements) -> Cloud:
        likelihood = self.law.likelihood(heard)
        return self._in_stages(
            prior, likelihood, likelihood(prior.positions), heard.frame, _MOST_ROUGH_STAGES
        )

    def _exactly(self, prior: Cloud, heard: Measurements) -> Cloud:
        likelihood = self.law.likelihood(heard)
        fits, misfits = fit = likelihood(prior.positions)
        broad = prior.spread_m() > BROAD * self.scenario.area.guess_rmse_m
        stages = np.where(broad, 0, _MOST_STAGES)
        cloud = self._in_stages(prior, likelihood, fit, heard.frame, stages)
        misled = cloud.misfits.min(axis=1) > misfit_limit(self.law, heard)
        if len(lost := np.flatnonzero(broad | misled)):
            tried = prior._replace(misfits=misfits).part(lost)
            for whole, part in zip(
                cloud, self._searched(tried, fits[lost], heard[lost]), strict=True
            ):
                whole[lost] = part
        return cloud

    def _in_stages(
        self,
        prior: Cloud,
        likelihood: Likelihood,
        fit: Fit,
        frame: int,
        most: int | np.ndarray,
    ) -> Cloud:
        """Weigh `prior` by its `fit`, in at `most` so many stages.

        Where the weights would leave too few states, it is weighed by a small power of them and
        renewed, again and again (Musso, Oudjane and Le Gland, 2001).
        """
        states, fits, misfits = (each.copy() for each in (prior.states, *fit))
        log_prior, left, count = np.log(prior.weights), np.ones((len(fits), 1)), fits.shape[1]
        for stage in range(_MOST_STAGES + 1):
            weights = normalised(log_prior + left * fits)
            rows = np.flatnonzero((effective_count(weights) < _FEWEST * count) & (stage < most))
            if not len(rows):
                break
            power = _gentle_power(log_prior[rows], fits[rows], left[rows])
            partly = Cloud(
                states[rows], normalised(log_prior[rows] + power * fits[rows]), fits[rows]
            )
            generator = np.random.default_rng([frame, 2, stage])
            states[rows] = partly.renewed(count, self.scenario.area, generator)
            fits[rows], misfits[rows] = likelihood(states[rows, :, :-2], rows)
            log_prior[rows], left[rows] = 0, left[rows] - power
        return Cloud(states, weights, misfits)

    def _searched(self, prior: Cloud, fits: np.ndarray, heard: Measurements) -> Cloud:
        """The predicted states, together with samples of the frame's own posterior.

        With p the predicted density and q that posterior's, the states come from p + q and stand
        for p q. So each has the weight p q / (p + q).
        """
        area, generator = self.scenario.area, np.random.default_rng([heard.frame, 1])
        found, alone = self._samples_alone(heard)
        found_fits, found_misfits = self.law.likelihood(heard)(found)
        some = slice(None, None, PARTICLES // 8)
        scale = np.median(alone.log_density(found[:, some]) - found_fits[:, some], axis=1)
        log_q = np.hstack([fits[:, :PARTICLES], found_fits]) + np.nan_to_num(scale)[:, None]

        followed = prior.states[:, :PARTICLES]
        groups, floor = Groups.of(followed), JUMP_CHANCE / area.volume
        densities, white = groups.densities(np.hstack([followed[..., :-2], found]))
        totals = densities.cumsum(axis=1)
        log_p = np.log(totals[:, -1] + floor)
        weights = normalised(log_p + log_q - np.logaddexp(log_p, log_q))

        # A found position takes its velocity from a group near it, or is a user who has jumped.
        levels = generator.random(PARTICLES) * (totals[:, -1, PARTICLES:] + floor)
        chosen = (totals[..., PARTICLES:] < levels[:, None]).sum(axis=1)
        normal, has_group = generator.standard_normal((PARTICLES, 2)), chosen < totals.shape[1]
        fresh = self.motion.start(found, normal)
        known = groups.velocities(white[:, :, PARTICLES:], chosen * has_group, normal)
        fresh[has_group, -2:] = known[has_group]
        misfits = np.hstack([prior.misfits[:, :PARTICLES], found_misfits])
        both = Cloud(np.hstack([followed, fresh]), weights, misfits)
        return both.resampled(PARTICLES + STRAYS, generator.random())

    def _samples_alone(self, heard: Measurements) -> tuple[np.ndarray, Posterior]:
        """Positions (batch, PARTICLES, D) from the frame's own posterior, and that posterior."""
        area, posterior = self.scenario.area, Posterior.joined(self._alone(heard).posteriors(False))
        shifts = np.random.default_rng([heard.frame, 3]).random(1 + area.dimensions)
        return posterior.sample(PARTICLES, np.tile(shifts, (len(heard), 1))), posterior


def _gentle_power(log_prior: np.ndarray, fits: np.ndarray, most: np.ndarray) -> np.ndarray:
    """About the largest power (m, 1) of the likelihood that leaves enough states, by bisection."""
    halvings = np.full(most.shape, 32.0)
    for step in 2.0 ** np.arange(4, -3, -1):
        weights = normalised(log_prior + most * 2**-halvings * fits)
        halvings += np.where(effective_count(weights) > _ENOUGH * fits.shape[1], -step, step)[
            :, None
        ]
    return most * 2**-halvings


def episode_belief(scenario: Scenario) -> Belief | Tracker:
    """A new belief for whole episodes: a `Tracker` if the user moves."""
    return Tracker(scenario) if scenario.frames > 1 else belief_of(scenario)


class FrameEstimator:
    """The mean of a `FrameBelief`, as an estimator. It remembers the frames that it was given."""

    def __init__(self, belief: FrameBelief[Any]) -> None:
        self.belief = belief

    def __call__(self, measurements: Measurements, rng: EpisodeRandom | None = None) -> np.ndarray:
        return self.belief.update(measurements).posterior().mean


def prepare_posterior(scenario: Scenario) -> Estimator:
    """The `"posterior"` estimator: the mean of the belief, given all of the episode's pilots."""
    alone = prepare(scenario)
    return FrameEstimator(Tracker(scenario)) if scenario.frames > 1 else alone
