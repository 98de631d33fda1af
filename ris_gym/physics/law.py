"""The law of the pilots: how they are distributed, given the probes and the user's position.

This is all that inference knows of a family. The belief asks for the `likelihood`, the bound for
the `information`, and the planners for a `forecast` of the next pilot:

    law = pilot_law(scenario)
    fit = law.likelihood(measurements)(positions)    # (batch, S) for positions (batch, S, D)
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from ris_gym.core.arrays import Array, chunks, map_arrays, power_of
from ris_gym.physics.channel import ChannelModel
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import Fit, Receiver

STEP_M = 1e-5
"""The step of finite differences: far below any wavelength, and far above float64's rounding."""
FORECAST_PILOTS = 128
"""A forecast rests on at most this many of the latest pilots, so its cost stops growing."""


class Likelihood(ABC):
    """How well positions explain the pilots of a batch of episodes."""

    entries: int
    """About how many numbers one position takes to work out."""
    is_local = False
    """Whether it is an approximation, which is exact only at the positions given to `near`."""

    def near(self, positions: np.ndarray) -> "Likelihood":
        """This likelihood, made most accurate around one position (batch, D) of each episode."""
        return self

    def roughly_near(self, positions: np.ndarray) -> "Likelihood":
        """`near`, for a first search: it may be less accurate, if it forgives wrong positions."""
        return self.near(positions)

    def __call__(self, positions: np.ndarray, episodes: np.ndarray | None = None) -> Fit:
        """The fit (m, S) of `positions` (m, S, D), in these `episodes` (m,) or else in all."""
        episodes = np.arange(len(positions)) if episodes is None else episodes
        count, samples, _ = positions.shape
        log_density, misfit = np.empty((2, count, samples))
        for rows in chunks(count, samples * self.entries):
            for columns in chunks(samples, self.entries, 2**17):
                fit = self.fit(positions[rows, columns], episodes[rows])
                log_density[rows, columns], misfit[rows, columns] = fit
        return Fit(log_density, misfit)

    @abstractmethod
    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        """The fit (m, S) of `positions` (m, S, D), which are few enough for the CPU's cache."""


class Forecast(Protocol):
    """The next pilot, for users at S positions of each episode. It is a named tuple of arrays."""

    def __call__(self, slots: Sequence[Array]) -> tuple[Array, Array]:
        """The mean (batch, C, R, S) and the variance beyond the noise's (batch, C, S or 1).

        `slots` has the coefficients (batch or 1, C or 1, size) of C candidate probes, on NumPy or
        torch. A pilot has R components, which is 1 unless it has several tones.
        """


DataGains = Callable[[Sequence[np.ndarray]], np.ndarray]
"""From C candidate beams, given as to a `Forecast`, to their gains (batch, C, S)."""


class PilotLaw(ABC):
    """The law of one scenario's pilots, as `receiver` reports them."""

    is_smooth: ClassVar[bool] = True
    """False if the channel is known only at some positions, so that it has no true slope."""
    has_trend: ClassVar[bool] = True
    """False if a forecast is one real level, which a linear function of the position misses."""
    has_many_peaks: ClassVar[bool] = False
    """True if distant places often fit nearly alike, as they do with widely spaced elements."""
    misfit_slack: float = 1.25
    """How much heavier than a Gaussian's the tails of the residual may be when all is well."""

    def __init__(self, model: Any, receiver: Receiver) -> None:
        self.model: Any = model
        self.scenario, self.receiver = model.scenario, receiver

    @abstractmethod
    def likelihood(self, heard: Measurements) -> Likelihood:
        """The likelihood of these pilots, as a function of the position."""

    @abstractmethod
    def information(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The Fisher matrices (n, D, D) at `positions` (n, D), with other unknowns eliminated.

        The probes are `ris` (n or 1, T, K, N) and `bs` (n or 1, T, M).
        """

    @abstractmethod
    def forecast(self, heard: Measurements, positions: np.ndarray, slopes: bool) -> Forecast:
        """The next pilot, given the pilots so far and each of `positions` (batch, S, D).

        With `slopes`, the axis S holds the values and then their slopes along each axis of space.
        """

    def data_gains(self, heard: Measurements, positions: np.ndarray) -> DataGains:
        """The gain that a data beam may expect, given the pilots and each of `positions`."""
        forecast = self.forecast(heard, positions, slopes=False)

        def gains(slots: Sequence[np.ndarray]) -> np.ndarray:
            mean, scatter = forecast([each.astype(self.model.precision) for each in slots])
            return power_of(mean).sum(axis=2) / self.scenario.tones + scatter.clip(0)

        return gains

    @abstractmethod
    def signatures(self, positions: np.ndarray) -> list[np.ndarray]:
        """Vectors (..., size) that tell `positions` (..., D) apart, each with its own phase.

        How fast they change sets how finely the area must be searched.
        """

    @abstractmethod
    def beam_power(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The power (T, n) over σ² that the surfaces send to `positions` (n, D), without fading.

        `ris` (T, K, N) is what they reflect, and `bs` is (T, M).
        """


def forward_stencil(positions: np.ndarray) -> np.ndarray:
    """`positions` (batch, S, D), then copies one step along each axis: (batch, (1 + D)·S, D)."""
    count, _, dimensions = positions.shape
    shifts = STEP_M * np.eye(1 + dimensions, dimensions, -1)
    return (positions[:, None] + shifts[:, None]).reshape(count, -1, dimensions)


def take_slopes(values: np.ndarray, dimensions: int, axis: int) -> None:
    """In place: turn the values at the shifted copies of a `forward_stencil` into slopes."""
    here, *shifted = np.split(values, 1 + dimensions, axis)
    for ahead in shifted:
        ahead -= here
        ahead /= STEP_M


def narrowed(forecast: Any, model: ChannelModel, order: Any = "C") -> Any:
    """A forecast with its arrays in the model's precision, and in NumPy's memory `order`."""
    kinds: dict[str, Any] = {"c": model.precision, "f": np.finfo(model.precision).dtype}
    return map_arrays(lambda part: np.asarray(part, kinds[part.dtype.kind], order), forecast)
