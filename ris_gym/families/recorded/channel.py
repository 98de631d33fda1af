"""Channels that are looked up in a recording."""

import math

import numpy as np

from ris_gym.core.arrays import phasor
from ris_gym.core.errors import InputError, UnsupportedTask
from ris_gym.core.files.access import reading
from ris_gym.families.recorded.file import read_recording
from ris_gym.families.recorded.scenario import RecordedScenario
from ris_gym.inference.neighbours import find_neighbours, fingerprints
from ris_gym.physics.channel import SPLITS, ChannelModel

_SAME_PLACE_M = 1e-6


class RecordedModel(ChannelModel):
    """Episodes draw records of their split with replacement. All else uses the train split."""

    scenario: RecordedScenario
    precision = np.complex128

    def __init__(self, scenario: RecordedScenario) -> None:
        from scipy.spatial import KDTree

        with reading(scenario.file) as file:
            recording = read_recording(file, scenario.layout)
            if (recording.digest, recording.cascade.shape[1:]) != (scenario.digest, scenario.shape):
                raise InputError("Its channels have changed since this scenario was loaded.")
        self.scenario, self._positions = scenario, recording.positions
        cascade = recording.cascade.reshape(len(self._positions), scenario.antennas, -1)
        self._channels = fingerprints(recording.direct * scenario.direct_link, cascade)
        self._channels *= scenario.gain
        self._rows = {name: np.flatnonzero(recording.split == i) for i, name in enumerate(SPLITS)}
        self._trees = {name: KDTree(self._positions[rows]) for name, rows in self._rows.items()}

        training = self._channels[self._rows["train"]]
        self.pilot_scale = math.sqrt(1 + np.vdot(training, training).real / len(training))
        self.fading_size = 0
        if scenario.augment:
            self._neighbours = find_neighbours(self.survey_positions(), training)
            self.fading_size = 1 + len(self._neighbours.first)
            differences = self._neighbours.differences(np.moveaxis(training, 0, -1))
            self._scatter = differences / math.sqrt(self.fading_size)

    def users(
        self, uniform: np.ndarray, split: str, pinned: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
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
        return self._positions[rows[picks]], rows[picks]

    def paths(self, users: np.ndarray, fading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        channels = self._channels[users]
        if self.scenario.augment and np.isin(users, self._rows["train"]).all():
            channels += np.tensordot(fading[:, 1:], self._scatter, (1, 2))
            if not self._neighbours.coherent:
                channels *= phasor(np.angle(fading[:, :1, None]))
        return channels[..., 0], channels[..., 1:]

    def survey_positions(self) -> np.ndarray:
        return self._positions[self._rows["train"]]

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lines up the strongest mode of the nearest training record."""
        nearest = self._rows["train"][self._trees["train"].query(targets)[1]]
        cascade = self._channels[nearest][..., 1:]
        strongest = np.linalg.eigh(cascade @ cascade.conj().mT)[1][..., -1]
        bs = phasor(np.asarray(np.angle(strongest[..., :1]) - np.angle(strongest)))
        ris = phasor(-np.angle(np.matvec(cascade.mT, bs)))
        return ris.reshape(*targets.shape[:-1], self.scenario.surface_count, -1), bs

    def fisher_information(
        self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        raise UnsupportedTask("Recorded channels have no position error bound: they have no slope.")
