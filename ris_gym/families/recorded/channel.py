"""Channels that are looked up in a recording."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array, chunks, phasor, power_of
from ris_gym.core.errors import InputError
from ris_gym.core.files.access import reading
from ris_gym.families.geometric.channel import precision_for
from ris_gym.families.geometric.echoes import delay_profile
from ris_gym.families.geometric.paths import tone_indices
from ris_gym.families.recorded.file import read_recording
from ris_gym.families.recorded.scenario import RecordedScenario
from ris_gym.families.surveys.splits import Records
from ris_gym.inference.neighbours import Neighbours, find_neighbours
from ris_gym.physics.channel import Channel, ChannelModel, Episodes, focused
from ris_gym.physics.draws import EpisodeDraws
from ris_gym.physics.family import channel_model
from ris_gym.physics.listener import Listener


class WidebandChannel(NamedTuple):
    """A channel on F tones, in units of σ. `...` is one batch axis, or none."""

    direct: Array
    """(..., M, F)."""
    cascade: Array
    """(..., M, K·N, F)."""
    noise: Array
    """(..., T, F)."""


class RecordedModel(ChannelModel):
    """Episodes draw records of their split with replacement. All else uses the train split."""

    scenario: RecordedScenario
    has_steerable_beams = False

    def __init__(self, scenario: RecordedScenario) -> None:
        with reading(scenario.file) as file:
            recording = read_recording(file, scenario.layout, scenario.heights)
            if recording.digest != scenario.digest:
                raise InputError("Its channels have changed since this scenario was loaded.")
            found = recording.cascade.shape[1:4], recording.tones, recording.positions.shape[1]
            if found != (scenario.shape, scenario.tones, scenario.area.dimensions):
                raise InputError("The fields shape and subcarriers, and area.z, must fit the file.")
        super().__init__(scenario)
        self.records = Records(scenario, recording.positions, recording.split)
        self._modelled = channel_model(scenario.as_modelled()) if scenario.geometry else None
        self.has_linear_fingerprints = scenario.tones == 1
        shape = (len(recording.split), scenario.antennas, -1, *scenario.pilot_shape)
        self._direct, self._cascade = recording.direct, recording.cascade.reshape(shape)
        training, energies = self.records.trained_on, np.zeros(2)
        for rows in chunks(len(training), self._cascade[0].size):
            energies += [power_of(each).sum(dtype=float) for each in self.gains(training[rows])]
        self._direct_power, self._reflected_power = energies / (len(training) * scenario.tones)
        self.pilot_scale = math.sqrt(1 + self._direct_power + self._reflected_power)
        if scenario.tones > 1:
            self.precision = precision_for(self.pilot_scale)

    def gains(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The direct path (n, M) and cascade (n, M, K·N) over σ. Tones add a last axis to both."""
        scenario, kind = self.scenario, self.precision
        gain = scenario.gain / math.sqrt(scenario.tones)
        cascade = self._cascade[records].astype(kind, copy=False)
        cascade *= gain
        return self._direct[records].astype(kind) * (gain * scenario.direct_link), cascade

    @cached_property
    def training_channels(self) -> np.ndarray:
        """With one tone: (records, M, 1 + K·N), with the direct path first."""
        return self.fingerprints(Channel(*self.gains(self.records.rows["train"]), None))

    @cached_property
    def neighbours(self) -> Neighbours:
        """Pairs of training records that lie next to each other."""
        return find_neighbours(self.survey_positions(), self.training_channels)

    def positions(self, draws: EpisodeDraws) -> np.ndarray:
        return self.records.positions[self.records.draw(draws, None)]

    def draw(self, draws: EpisodeDraws, pinned: np.ndarray | None) -> Episodes:
        records = self.records.draw(draws, pinned)
        positions, (direct, cascade) = self.records.positions[records], self.gains(records)
        is_augmented = self.scenario.augment and draws.split == "train"
        if self.scenario.tones > 1:
            return Episodes(positions, self._wideband(direct, cascade, draws, is_augmented))
        if is_augmented:
            fading = draws.complex_normal("fading", 1 + self._scatter.shape[-1]).astype(complex)
            channels = self.fingerprints(Channel(direct, cascade, None))
            channels += np.tensordot(fading[:, 1:], self._scatter, (1, 2))
            if not self.neighbours.coherent:
                channels *= phasor(np.angle(fading[:, :1, None]))
            direct, cascade = channels[..., 0], channels[..., 1:]
        return Episodes(positions, self.impaired(direct, cascade, draws))

    def signal(self, channel: Any, reflected: Array, bs: Array | None) -> Array:
        if self.scenario.tones == 1:
            return super().signal(channel, reflected, bs)
        heard = (reflected[..., None, None, :] @ channel.cascade)[..., 0, :] + channel.direct
        return (heard if bs is None else bs[..., None, :] @ heard)[..., 0, :]

    def over_tones(self, channel: Any, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.scenario.tones == 1:
            return super().over_tones(channel, mix)
        return np.matvec(channel.direct, mix), np.matvec(channel.cascade, mix[..., None, :])

    def condensed(self, pilot: Array, first: Array) -> Array:
        """With tones: the amplitude of the strongest arrival that the first pilot did not have."""
        if self.scenario.tones == 1:
            return super().condensed(pilot, first)
        pilot, first = map(self.receiver.amplitudes, (pilot, first))
        profile = power_of(delay_profile(pilot - self.scenario.direct_link * first + 0j))
        peak = array_namespace(profile).max(profile, axis=-1)
        return (peak / self.scenario.tones + 1e-6) ** 0.5 + 0j

    def listener(self) -> Listener:
        """A traced site is observed as its geometry would be, so that agents carry over."""
        return super().listener() if self._modelled is None else self._modelled.listener()

    @cached_property
    def condensed_scale(self) -> float:
        if self._modelled is not None:
            return self._modelled.condensed_scale
        tones = self.scenario.tones
        return self.pilot_scale if tones == 1 else 2 * math.sqrt(1 + tones * self._reflected_power)

    def survey_positions(self) -> np.ndarray:
        return self.records.positions[self.records.rows["train"]]

    def nearest_record(self, positions: np.ndarray, count: int = 1) -> np.ndarray:
        """The training record (...) nearest to each of `positions`, or several (..., count)."""
        return self.records.trees["train"].query(positions, count)[1]

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By the geometry, or else by the strongest mode of the nearest training record."""
        scenario = self.scenario
        if self._modelled is not None:
            dimensions = self._modelled.scenario.area.dimensions
            return self._modelled.aim(scenario.area.in_space(targets)[..., :dimensions])
        if scenario.whole_survey:  # an aimed codebook must stay the one that was exported
            return channel_model(scenario.model_copy(update={"whole_survey": None})).aim(targets)
        return focused(self._aimed_at[self.nearest_record(targets)], scenario.surface_count)

    @cached_property
    def _aimed_at(self) -> np.ndarray:
        """The training cascades (records, M, K·N), on the middle tone if there are several."""
        if self.scenario.tones == 1:
            return self.training_channels[..., 1:]
        middle = self._cascade[..., self.scenario.tones // 2]
        return middle[self.records.rows["train"]].astype(complex)

    @cached_property
    def _scatter(self) -> np.ndarray:
        """What each of an augmented episode's Gaussian numbers adds, (M, 1 + K·N, pairs)."""
        differences = self.neighbours.differences(np.moveaxis(self.training_channels, 0, -1))
        return differences / math.sqrt(1 + differences.shape[-1])

    def _noise(self, channel: Any, t: int) -> Array:
        return super()._noise(channel, t) if self.scenario.tones == 1 else channel.noise[..., t, :]

    def _wideband(
        self, direct: np.ndarray, cascade: np.ndarray, draws: EpisodeDraws, is_augmented: bool
    ) -> WidebandChannel:
        """With the unknown phase and clock, the failed elements and the noise.

        Augmenting turns the surfaces against the direct path, as a step of millimetres would.
        """
        scenario = self.scenario
        turns = scenario.random_phase * draws.uniform("phase", 1)
        turns = turns - scenario.clock_bias * draws.uniform("clock", 1) * tone_indices(scenario)
        turned = phasor(2 * np.pi * turns).astype(self.precision)[:, None]
        direct *= turned
        if is_augmented:
            turned = turned * phasor(2 * np.pi * draws.uniform("fading", 1))[:, None]
        cascade *= turned[:, None]
        if scenario.failed_fraction:
            luck = draws.uniform("failure", cascade.shape[2])
            cascade *= (luck >= scenario.failed_fraction)[:, None, :, None]
        noise = draws.complex_normal("noise", scenario.pilots * scenario.tones)
        return WidebandChannel(direct, cascade, noise.reshape(len(direct), -1, scenario.tones))
