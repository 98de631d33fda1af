"""The belief about a user who moves. It needs no environment, only frames of measurements:

    tracker = Tracker(scenario)
    for frame in frames:                          # Measurements, one for each frame
        posterior = tracker.next_frame(frame)     # .mean, .covariance, .credible_level(p)

`Tracker` is a Gaussian-sum particle filter (Kotecha and Djurić, 2003) over position and velocity,
for any law of the pilots. It carries a few Gaussians from frame to frame. In each frame it moves
them, draws points from them, weighs the points by the pilots, and fits new Gaussians. Its points
depend on the frame's number alone, so the result is a function of the pilots.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from ris_gym.core.arrays import chunks, even_points
from ris_gym.core.errors import InputError
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.core.threads import in_threads
from ris_gym.inference.belief import Belief, belief_of, misfit_limit, prepare
from ris_gym.inference.mixture import Cloud, Mixture
from ris_gym.inference.point import Estimator
from ris_gym.inference.posterior import Posterior
from ris_gym.physics.family import pilot_law
from ris_gym.physics.law import Likelihood
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.motion import Motion, bounced
from ris_gym.physics.scenario import Scenario

HALVINGS = 2
"""The mixture has 2 to this power Gaussians."""
POINTS, ROUGH_POINTS = 512, 128
"""Drawn from it for an estimate, and for choosing a probe."""
STRAYS, JUMP_CHANCE = 16, 2e-3
"""So many more points are spread over the area, for the chance that the user is suddenly there."""
BROAD = 0.2
"""The points are too few to show every peak once the spread is this share of a blind guess's."""
_FEWEST, _ENOUGH = 0.1, 0.3
"""Weights worth less than the first share of the points are applied in stages worth the second."""
_MOST_STAGES, _MOST_ROUGH_STAGES = 24, 2
_EPISODES_AT_ONCE = 32


class Track(NamedTuple):
    """All that is carried from one frame to the next. It is never changed in place."""

    mixture: Mixture
    misfits: np.ndarray
    """The mean whitened squared residual of the latest frame's pilots, (batch,)."""


_SHARED: "WeakKeyDictionary[Measurements, dict[Any, tuple[Track | None, Track]]]"
_SHARED = WeakKeyDictionary()
"""An agent and an estimator that are handed the same measurements do the work only once."""


class Tracker:
    """The beliefs of a batch of episodes whose users move. Agents use it as they use a `Belief`.

    Unless `calibrated`, it assumes no phase reference and no exact level.
    """

    heard: Measurements
    fixed_grid: tuple[int, int] | None = None
    """As in `Belief`, for the frames that are taken alone."""

    def __init__(self, scenario: Scenario, calibrated: bool = True) -> None:
        self.scenario, self._calibrated = scenario, calibrated
        self.law, self.motion = pilot_law(scenario, calibrated), Motion(scenario)
        self.frame = -1
        """The number of the latest frame."""
        self._before: Track | None = None
        self._gap = 0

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
            self._before = None
        elif heard.frame < self.frame or len(heard) != len(self.heard):
            raise InputError(
                f"Expected frame {self.frame} or a later one, of {len(self.heard)} episodes, got "
                f"frame {heard.frame} of {len(heard)}."
            )
        elif heard.frame > self.frame:
            self._before, self._gap = self.track(), heard.frame - self.frame
        self.heard, self.frame = heard, heard.frame
        return self

    def track(self) -> Track:
        """What is known of the position and the velocity, given all the pilots so far."""
        known = _SHARED.setdefault(self.heard, {})
        key = (type(self), self.law, self.fixed_grid)
        if key not in known or known[key][0] is not self._before:
            known[key] = self._before, self._opened() if self._before is None else self._followed()
        return known[key][1]

    def posterior(self, episodes: slice = slice(None)) -> Posterior:
        """The posterior of the position, in every episode or in some."""
        mixture, misfits = self.track()
        return mixture.part(episodes).posterior(self.scenario.area, misfits[episodes])

    def posteriors(self, fine: bool = True) -> Iterator[Posterior]:
        yield self.posterior()

    def sample_exactly(self, count: int, shifts: np.ndarray) -> np.ndarray:
        """`count` positions (batch, count, D), as `Belief.sample` gives them."""
        return self._sampled(self.track().mixture, count, shifts)

    def sample(self, count: int, shifts: np.ndarray) -> np.ndarray:
        """The same from a rougher posterior, which is quicker to find."""
        if self._before is None:
            return self._alone(self.heard).sample(count, shifts)
        mixture = self.predicted()
        if self.heard.pilots.shape[1]:
            likelihood, cloud = self.law.likelihood(self.heard), self._drawn(mixture, ROUGH_POINTS)
            mixture = self._in_stages(cloud, likelihood, _MOST_ROUGH_STAGES)[0].mixture
        return self._sampled(mixture, count, shifts)

    def predicted(self) -> Mixture:
        """What the earlier frames say of this one."""
        assert self._before is not None
        mixture = self._before.mixture
        for _ in range(self._gap):
            mixture = mixture.moved(self.motion)
        return mixture

    def conditioned(self, prior: Mixture, heard: Measurements) -> Track:
        """`prior` after the pilots of a few episodes.

        While it is broad, or if it fits badly, samples of the frame's own posterior join its
        points. That is how a user is found at first, and found again.
        """
        area, likelihood = self.scenario.area, self.law.likelihood(heard)
        shift = np.random.default_rng(self.frame).random(area.dimensions)
        anywhere = area.uniform((even_points(STRAYS, area.dimensions) + shift) % 1)
        strays = Cloud.unknown_velocity(np.tile(anywhere, (len(heard), 1, 1)), self.motion)
        cloud = self._drawn(prior, POINTS)
        broad = prior.spread_m() > BROAD * area.guess_rmse_m
        stages = np.where(broad, 0, _MOST_STAGES)
        track, least = self._in_stages(cloud.mixed_with(strays, JUMP_CHANCE), likelihood, stages)
        if len(lost := np.flatnonzero(broad | (least > misfit_limit(self.law, heard)))):
            _replace(track, lost, self._searched(prior.part(lost), cloud.part(lost), heard[lost]))
        return track

    def _opened(self) -> Track:
        positions, alone = self._samples_alone(self.heard)
        return Track(Cloud.unknown_velocity(positions, self.motion).fitted(HALVINGS), alone.misfit)

    def _followed(self) -> Track:
        heard, prior = self.heard, self.predicted()
        track = Track(Mixture(*map(np.copy, prior)), np.zeros(len(heard)))
        parts = chunks(len(heard), 1, _EPISODES_AT_ONCE) if heard.pilots.shape[1] else []
        found = in_threads(lambda rows: self.conditioned(prior.part(rows), heard[rows]), parts)
        for rows, part in zip(parts, found, strict=True):
            _replace(track, rows, part)
        return track

    def _in_stages(
        self, cloud: Cloud, likelihood: Likelihood, most: int | np.ndarray
    ) -> tuple[Track, np.ndarray]:
        """`cloud` after the pilots, and the least misfit (batch,) among its points.

        Where the likelihood would leave too few points, only a small power of it is applied, and
        new points are drawn for the rest (Musso, Oudjane and Le Gland, 2001). That is done at
        `most` so many times.
        """
        rows, left = np.arange(len(cloud.weights)), np.ones((len(cloud.weights), 1))
        least, stages_left = np.empty(len(rows)), np.broadcast_to(most, len(rows))
        for stage in range(_MOST_STAGES + 1):
            fits, misfits = likelihood(cloud.positions, rows)
            log_prior = np.log(cloud.weights + 1e-300)
            weights = _normalised(log_prior + left * fits)
            again = (_worth(weights) < _FEWEST * _worth(cloud.weights)) & (
                stage < stages_left[rows]
            )
            if again.any():
                power = _gentle_power(log_prior[again], fits[again], left[again])
                weights[again] = _normalised(log_prior[again] + power * fits[again])
                left = left[again] - power
            latest = Track(
                cloud._replace(weights=weights).fitted(HALVINGS), np.vecdot(weights, misfits)
            )
            if stage == 0:
                track = latest
            _replace(track, rows, latest)
            least[rows], rows = misfits.min(axis=1), rows[again]
            if not len(rows):
                break
            cloud = self._drawn(latest.mixture.part(again), fits.shape[1], stage + 1)
        return track, least

    def _searched(self, prior: Mixture, drawn: Cloud, heard: Measurements) -> Track:
        """From the points `drawn` from `prior`, together with those of the frame's own posterior.

        With p the prior's density and q that posterior's, the points come from p + q and stand
        for p q. So each has the weight p q / (p + q).
        """
        floor, count = JUMP_CHANCE / self.scenario.area.volume, POINTS
        found, alone = self._samples_alone(heard)
        densities, cloud = prior.at(np.hstack([drawn.positions, found]))
        cloud.states[:, :count], cloud.doubts[:, :count] = drawn.states, drawn.doubts
        jumped, fresh = densities < floor, Cloud.unknown_velocity(cloud.positions, self.motion)
        cloud.states[jumped], cloud.doubts[jumped] = fresh.states[jumped], fresh.doubts[jumped]

        fits, misfits = self.law.likelihood(heard)(cloud.positions)
        some = slice(None, None, count // 8)  # q is the likelihood, scaled
        scale = np.median(alone.log_density(found[:, some]) - fits[:, count:][:, some], axis=1)
        log_p, log_q = np.log(densities + floor), fits + np.nan_to_num(scale)[:, None]
        shares = np.hstack([drawn.weights * count, np.ones(found.shape[:2])])
        weights = _normalised(np.log(shares + 1e-300) + log_p + log_q - np.logaddexp(log_p, log_q))
        return Track(cloud._replace(weights=weights).fitted(HALVINGS), np.vecdot(weights, misfits))

    def _drawn(self, mixture: Mixture, count: int, stage: int = 0) -> Cloud:
        """Points in the area: any that lie beyond its edge bounce back."""
        cloud = mixture.cloud(count, self.frame + stage)
        bounced(self.scenario.area, cloud.states)
        return cloud

    def _sampled(self, mixture: Mixture, count: int, shifts: np.ndarray) -> np.ndarray:
        cloud = self._drawn(mixture, ROUGH_POINTS * (1 + count // ROUGH_POINTS))
        ends = np.floor(cloud.weights.cumsum(axis=1) * count + shifts[:, :1]).clip(max=count)
        ends[:, -1] = count
        copies = np.diff(ends.astype(int), prepend=0).ravel()
        positions = cloud.positions.reshape(len(copies), -1)
        return np.repeat(positions, copies, axis=0).reshape(len(ends), count, -1)

    def _alone(self, heard: Measurements) -> Belief:
        """The belief that knows nothing of earlier frames."""
        belief = belief_of(self.scenario, self._calibrated)
        belief.fixed_grid = self.fixed_grid
        return belief.update(heard)

    def _samples_alone(self, heard: Measurements) -> tuple[np.ndarray, Posterior]:
        """Positions (batch, POINTS, D) from the frame's own posterior, and that posterior."""
        area, posterior = self.scenario.area, Posterior.joined(self._alone(heard).posteriors(False))
        shifts = np.random.default_rng(heard.frame).random(1 + area.dimensions)
        return posterior.sample(POINTS, np.tile(shifts, (len(heard), 1))), posterior


def _replace(track: Track, episodes: slice | np.ndarray, other: Track) -> None:
    """Fill in some episodes of a track that is still being made."""
    for whole, part in zip(
        (*track.mixture, track.misfits), (*other.mixture, other.misfits), strict=True
    ):
        whole[episodes] = part


def _normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp((log_weights - log_weights.max(axis=-1, keepdims=True)).clip(-200))
    return weights / weights.sum(axis=-1, keepdims=True)


def _worth(weights: np.ndarray) -> np.ndarray:
    """How many equally weighted points these weights (..., N) are worth."""
    return 1 / np.vecdot(weights, weights)


def _gentle_power(log_prior: np.ndarray, fits: np.ndarray, most: np.ndarray) -> np.ndarray:
    """About the largest power (m, 1) of the likelihood that leaves enough points, by bisection."""
    halvings, enough = np.full(most.shape, 32.0), _ENOUGH * _worth(_normalised(log_prior))
    for step in 2.0 ** np.arange(4, -3, -1):
        weights = _normalised(log_prior + most * 2**-halvings * fits)
        halvings += np.where(_worth(weights) > enough, -step, step)[:, None]
    return most * 2**-halvings


def episode_belief(scenario: Scenario) -> Belief | Tracker:
    """A new belief for whole episodes: a `Tracker` if the user moves."""
    return Tracker(scenario) if scenario.frames > 1 else belief_of(scenario)


class FrameEstimator:
    """The mean of a `Tracker`, as an estimator. It remembers the frames that it was given."""

    def __init__(self, belief: Tracker) -> None:
        self.belief = belief

    def __call__(self, measurements: Measurements, rng: EpisodeRandom | None = None) -> np.ndarray:
        return self.belief.update(measurements).track().mixture.merged().means[:, 0, :-2]


def prepare_posterior(scenario: Scenario) -> Estimator:
    """The `"posterior"` estimator: the mean of the belief, given all of the episode's pilots."""
    alone = prepare(scenario)
    return FrameEstimator(Tracker(scenario)) if scenario.frames > 1 else alone
