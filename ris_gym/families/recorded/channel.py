"""Channels that are looked up in a recording."""

import math
from functools import cached_property

import numpy as np

from ris_gym.core.arrays import phasor
from ris_gym.core.errors import InputError
from ris_gym.core.files.access import reading
from ris_gym.families.recorded.file import read_recording
from ris_gym.families.recorded.scenario import RecordedScenario
from ris_gym.inference.neighbours import Neighbours, find_neighbours
from ris_gym.physics.channel import SPLITS, Channel, ChannelModel, Episodes, focused
from ris_gym.physics.draws import EpisodeDraws

_SAME_PLACE_M = 1e-6


class RecordedModel(ChannelModel):
    """Episodes draw records of their split with replacement. All else uses the train split."""

    scenario: RecordedScenario
    has_steerable_beams = False

    def __init__(self, scenario: RecordedScenario) -> None:
        from scipy.spatial import KDTree

        with reading(scenario.file) as file:
            recording = read_recording(file, scenario.layout)
            if (recording.digest, recording.cascade.shape[1:]) != (scenario.digest, scenario.shape):
                raise InputError("Its channels have changed since this scenario was loaded.")
        super().__init__(scenario)
        self._positions = recording.positions
        cascade = recording.cascade.reshape(len(self._positions), scenario.antennas, -1)
        self._channels = self.fingerprints(
            Channel(recording.direct * scenario.direct_link, cascade, None)
        )
        self._channels *= scenario.gain
        self._rows = {name: np.flatnonzero(recording.split == i) for i, name in enumerate(SPLITS)}
        self._trees = {name: KDTree(self._positions[rows]) for name, rows in self._rows.items()}

        self.training_channels = training = self._channels[self._rows["train"]]
        """(records, M, 1 + K·N), with the direct path first."""
        self.pilot_scale = math.sqrt(1 + np.vdot(training, training).real / len(training))

    @cached_property
    def neighbours(self) -> Neighbours:
        """Pairs of training records that lie next to each other."""
        return find_neighbours(self.survey_positions(), self.training_channels)

    def positions(self, draws: EpisodeDraws) -> np.ndarray:
        return self._positions[self._records(draws, None)]

    def draw(self, draws: EpisodeDraws, pinned: np.ndarray | None) -> Episodes:
        records = self._records(draws, pinned)
        channels = self._channels[records]
        if self.scenario.augment and draws.split == "train":
            fading = draws.complex_normal("fading", 1 + self._scatter.shape[-1]).astype(complex)
            channels += np.tensordot(fading[:, 1:], self._scatter, (1, 2))
            if not self.neighbours.coherent:
                channels *= phasor(np.angle(fading[:, :1, None]))
        channel = self._impaired(channels[..., 0], channels[..., 1:], draws)
        return Episodes(self._positions[records], channel)

    def survey_positions(self) -> np.ndarray:
        return self._positions[self._rows["train"]]

    def nearest_record(self, positions: np.ndarray, count: int = 1) -> np.ndarray:
        """The training record (...) nearest to each of `positions`, or several (..., count)."""
        return self._trees["train"].query(positions, count)[1]

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lines up the strongest mode of the nearest training record."""
        cascade = self.training_channels[self.nearest_record(targets)][..., 1:]
        return focused(cascade, self.scenario.surface_count)

    @cached_property
    def _scatter(self) -> np.ndarray:
        """What each of an augmented episode's Gaussian numbers adds, (M, 1 + K·N, pairs)."""
        differences = self.neighbours.differences(np.moveaxis(self.training_channels, 0, -1))
        return differences / math.sqrt(1 + differences.shape[-1])

    def _records(self, draws: EpisodeDraws, pinned: np.ndarray | None) -> np.ndarray:
        """The row of the file that each episode plays."""
        split, uniform = draws.split, draws.uniform("position", 2)
        rows = self._rows[split]
        if len(rows) == 0:
            raise InputError(f"{self.scenario.file}: its `split` puts no position in {split!r}.")
        if pinned is None:
            picks = (uniform[:, 0] * len(rows)).astype(int)
        else:
            found = self._trees[split].query_ball_point(pinned, _SAME_PLACE_M, return_sorted=True)
            for position in (p for p, matches in zip(pinned, found, strict=True) if not matches):
                raise InputError(
                    f"Expected a position that {self.scenario.name!r} records in its {split} "
                    f"split, got {position.tolist()}."
                )
            picks = np.array(
                [at[int(u * len(at))] for at, u in zip(found, uniform[:, 0], strict=True)]
            )
        return rows[picks]
