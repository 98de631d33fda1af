"""Episodes that replay the readings of a table."""

from functools import cached_property
from typing import NamedTuple, NoReturn

import numpy as np

from ris_gym.core.arrays import Array, phasor, power_of
from ris_gym.core.errors import InputError, UnsupportedTask
from ris_gym.core.files.access import reading
from ris_gym.families.measured.file import label_key, read_readings
from ris_gym.families.measured.scenario import MeasuredScenario
from ris_gym.families.surveys.splits import Records
from ris_gym.physics.channel import ChannelModel, Episodes
from ris_gym.physics.draws import EpisodeDraws
from ris_gym.physics.probe import configuration_codewords, configuration_numbers

_TYPICAL = 10_000
"""How many of the training readings set the scale of an observation."""


class Replay(NamedTuple):
    """What stands for a channel. `...` is one batch axis, or none."""

    record: np.ndarray
    """The table's row, (...)."""
    turn: np.ndarray
    """The episode's unknown phase, or 1, (...)."""
    noise: np.ndarray
    """Uniform in [0, 1): which of a pair's readings each pilot takes, (..., T)."""


class MeasuredModel(ChannelModel):
    """A pilot is one of the readings of the user's position and the probe's configuration.

    Where that pair has no reading, the pilot is exactly 0.
    """

    has_linear_fingerprints = False
    scenario: MeasuredScenario

    def __init__(self, scenario: MeasuredScenario) -> None:
        with reading(scenario.file) as file:
            self.table = table = read_readings(file, scenario.layout)
            if (table.digest, len(table.labels)) != (scenario.digest, scenario.configurations):
                raise InputError("Its readings have changed since this scenario was loaded.")
        super().__init__(scenario)
        self.records = Records(scenario, table.positions, table.split)
        self.signals = table.values
        """The table's values as amplitudes over σ."""
        if not scenario.has_phases:
            self.signals = 10 ** ((table.values - scenario.noise_dbm) / 20)
        is_training = np.isin(np.arange(len(table.counts)), self.records.trained_on)
        training = self.signals[np.repeat(is_training, table.counts.sum(axis=1))]
        powers = power_of(training[:: 1 + len(training) // _TYPICAL])
        self.pilot_scale, self.condensed_scale = float(powers.mean() ** 0.5), 1.0
        self._typical, self._spread = np.log(powers).mean(), np.log(powers).std() + 1e-9
        self.configuration_labels = table.labels if table.is_labelled else None
        self._numbers = {label: number for number, label in enumerate(table.labels)}

    def configuration_named(self, label: str) -> int | None:
        return self._numbers.get(label_key(label))

    def positions(self, draws: EpisodeDraws) -> np.ndarray:
        return self.table.positions[self.records.draw(draws, None)]

    def draw(self, draws: EpisodeDraws, pinned: np.ndarray | None) -> Episodes:
        records, scenario = self.records.draw(draws, pinned), self.scenario
        turn = phasor(2 * np.pi * scenario.random_phase * draws.uniform("phase", 1)[:, 0])
        replay = Replay(records, turn, draws.uniform("noise", scenario.pilots))
        return Episodes(self.table.positions[records], replay)

    def measure(self, channel: Replay, t: int, ris: Array, bs: Array | None) -> Array:
        if not isinstance(ris, np.ndarray):
            self._refuse("to train through")
        pair = channel.record, configuration_numbers(ris)
        counts = self.table.counts[pair]
        chosen = self.table.starts[pair] + (channel.noise[..., t] * counts).astype(int)
        signal = self.signals.take(chosen, mode="clip") * (counts > 0)
        return self.receiver.hear(signal * channel.turn if self.receiver.is_complex else signal)

    def data_power(self, channel: Replay, ris: Array, bs: Array | None) -> Array:
        """The mean of the pair's readings, less the noise. A pair with no reading gives 0."""
        if not isinstance(ris, np.ndarray):
            self._refuse("to train through")
        return self._mean_powers[channel.record, configuration_numbers(ris)]

    def best_beam(self, channel: Replay) -> tuple[np.ndarray, None]:
        """The strongest of the configurations that were measured there."""
        codewords = configuration_codewords(self.scenario.configurations)
        return codewords[self._mean_powers[channel.record].argmax(axis=-1)], None

    @cached_property
    def _mean_powers(self) -> np.ndarray:
        counts = self.table.counts
        pairs = np.repeat(np.arange(counts.size), counts.ravel())
        totals = np.bincount(pairs, power_of(self.signals) - 1, counts.size).reshape(counts.shape)
        return totals.clip(0) / counts.clip(1)

    def signal(self, channel: Replay, reflected: Array, bs: Array | None) -> Array:
        self._refuse("to give a noiseless pilot")

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._refuse("to aim a beam with")

    def condensed(self, pilot: Array, first: Array) -> Array:
        """The level in dB, over its spread in the table. A gap is imaginary."""
        power = power_of(self.receiver.amplitudes(pilot))
        level = (np.log(np.where(power > 0, power, 1)) - self._typical) / self._spread
        return np.where(power > 0, level, 2j)

    def survey_positions(self) -> np.ndarray:
        return self.table.positions[self.records.rows["train"]]

    def _refuse(self, purpose: str) -> NoReturn:
        raise UnsupportedTask(
            f"The measured table {self.scenario.name!r} has no channel {purpose}. Use an agent "
            "that picks among its configurations, such as bayes, best-fixed or ppo."
        )
