"""The geometric family's accelerator: a scan over directions × delays.

An array's response depends on the direction, and a little on the range. The tones depend on the
delay alone. So each path is scored once for a few thousand *classes* of response and for each
delay, by one small matrix product, and every cell of the area looks its scores up.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ris_gym.core.arrays import chunks, distinct_rows, phasor, power_of
from ris_gym.core.compiling import kernel
from ris_gym.core.errors import UnsupportedTask
from ris_gym.families.geometric.echoes import OVERSAMPLING, delay_profile, strongest_arrival
from ris_gym.families.geometric.law import GeometricLaw
from ris_gym.families.geometric.likelihood import Evidence
from ris_gym.families.geometric.paths import Path, tone_indices
from ris_gym.families.geometric.scenario import GeometricScenario
from ris_gym.inference.belief import Belief
from ris_gym.inference.cells import Cells
from ris_gym.inference.scan import PlainScan, Scan
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import with_noise

MAX_TABLE_ENTRIES = 2**26
"""Classes × elements, and classes × delays, for each array. That is half a gigabyte."""
_TABLE_ENTRIES_AT_ONCE = 2**19
"""Episodes are scored in groups, because threads hold each other up over many small products."""
_CLASSES_A_BEAM = 2.7
"""Across a beam's width. A user then loses at most a fifth of its match to its class."""
_CURVATURE_STEP = 1.0
"""Classes differ in range by this many radians at the array's edge."""
_DIRECT_SCORE = 30.0
"""The direct path's best score is scaled down to this, or its rounding would drown the rest."""


class GeometricBelief(Belief):
    law: GeometricLaw

    def new_scan(self) -> Scan:
        """Powers show a surface's path by itself only if it is alone, or beside a steady one."""
        scenario = self.law.scenario
        steady = scenario.direct_link and scenario.antennas == 1
        if self.law.receiver.is_complex or len(self.law.model.paths) == 1 or steady:
            return _ClassScan(self.law, self.cells)
        return PlainScan(self.law, self.cells)


class _Classes(NamedTuple):
    """The cells, sorted by how one path reaches them."""

    responses: np.ndarray
    """Each class's mean amplitude times its phasors, complex64 (size, classes)."""
    of_cell: np.ndarray
    bin_of_cell: np.ndarray
    """Each cell's delay, as a bin of `delay_profile`."""


class _ClassScan(Scan):
    """Adds the paths' scores, each taken as if it were the only one."""

    law: GeometricLaw

    def __init__(self, law: GeometricLaw, cells: Cells) -> None:
        super().__init__(law, cells)
        self._classes, self._beams = _classes_of(law, cells), list[np.ndarray]()

    def scores(self, heard: Measurements) -> np.ndarray:
        law, scenario, evidence = self.law, self.law.scenario, Evidence.of(self.law, heard)
        scores = np.zeros((len(heard), len(self.cells)), np.float32)
        if heard.pilots.shape[1] == 0:
            return scores
        self._extend_beams(evidence)
        direct, pilots, clutter = int(scenario.direct_link), evidence.pilots, evidence.clutter
        if direct and not law.receiver.is_complex:  # moduli turn with the direct path's phase
            pilots = pilots * heard.bs
        reflected = pilots
        if direct and scenario.tones == 1:
            clutter = clutter + law.constant_power() * heard.bs @ heard.bs.conj().mT
        elif direct:
            reflected = _without_strongest(scenario, pilots, evidence.anchored)
        whiten = np.linalg.inv(np.linalg.cholesky(with_noise(clutter))).astype(np.complex64)
        is_white = not clutter.any()
        bins = 1 if scenario.tones == 1 else OVERSAMPLING * scenario.tones
        profiles = [delay_profile(pilots.astype(np.complex64), bins)] * direct
        echoes = whiten @ delay_profile(reflected.astype(np.complex64), bins)
        profiles += [echoes] * scenario.surface_count
        search_clock = ~evidence.anchored & scenario.has_unknown_clock
        each = sum(beams.shape[-1] for beams in self._beams) * max(bins, self._seen)
        for rows in chunks(len(heard), each, _TABLE_ENTRIES_AT_ONCE):
            tables = []
            for index, (beams, profile) in enumerate(zip(self._beams, profiles, strict=True)):
                is_direct, beam = index < direct, beams[rows, : self._seen]
                beam = beam if is_direct or is_white else whiten[rows] @ beam
                table = self._path_scores(beam, profile[rows])
                if is_direct:
                    table /= np.maximum(1, table.max(axis=(1, 2), keepdims=True) / _DIRECT_SCORE)
                tables.append(table)
            for search, out, *own in zip(search_clock[rows], scores[rows], *tables, strict=True):
                self._combine(own, search, out)
        return scores

    def _extend_beams(self, evidence: Evidence) -> None:
        """Each path's beams (batch, t, classes). Those of earlier pilots are kept."""
        count, steps = evidence.pilots.shape[:2]
        if not self._beams or self._beams[0].shape[1] < steps:
            room = max(steps, self.law.scenario.pilots)
            shapes = [(count, room, each.responses.shape[1]) for each in self._classes]
            self._beams, self._seen = [np.empty(shape, np.complex64) for shape in shapes], 0
        for beams, weights, classes in zip(
            self._beams, evidence.weights, self._classes, strict=True
        ):
            fresh = distinct_rows(weights[:, self._seen :]).astype(np.complex64)
            product = fresh.reshape(-1, fresh.shape[-1]) @ classes.responses
            beams[:, self._seen : steps] = product.reshape(*fresh.shape[:2], product.shape[-1])
        self._seen = steps

    def _path_scores(self, beams: np.ndarray, profile: np.ndarray) -> np.ndarray:
        """|z|² / (1 + E) − log(1 + E), (batch, classes, bins), for a Gaussian gain."""
        if len(self._classes) == 1:
            beams = self.law.receiver.comparable(beams)
        energy = 1 + self.law.scenario.tones * power_of(beams).sum(axis=1).ravel()
        overlaps = (beams.mT @ profile.conj()).reshape(len(energy), -1)
        scores = np.empty(overlaps.shape, np.float32)
        _fill_scores(overlaps.view(np.float32), energy, np.log(energy), scores)
        return scores.reshape(len(beams), -1, scores.shape[1])

    def _combine(self, tables: list[np.ndarray], search_clock: bool, out: np.ndarray) -> None:
        """Each cell's sum over the paths, at the best clock bias if that must be searched."""
        if search_clock and len(tables) > 1:
            firsts = np.cumsum([0, *map(len, tables)])
            rows = [
                first + each.of_cell for first, each in zip(firsts, self._classes, strict=False)
            ]
            bins = np.array([each.bin_of_cell for each in self._classes])
            _best_over_clock(np.tile(np.concatenate(tables), 2), np.array(rows), bins, out)
            return
        for table, classes in zip(tables, self._classes, strict=True):
            if search_clock:
                out += table.max(axis=1)[classes.of_cell]
            else:
                _add_entries(table, classes.of_cell, classes.bin_of_cell, out)


@kernel()
def _add_entries(table: np.ndarray, rows: np.ndarray, bins: np.ndarray, out: np.ndarray) -> None:
    """`out += table[rows, bins]`, with no array in between."""
    for cell in range(len(out)):
        out[cell] += table[rows[cell], bins[cell]]


@kernel(fastmath=True)
def _fill_scores(parts: np.ndarray, energy: np.ndarray, cost: np.ndarray, out: np.ndarray) -> None:
    """|z|² / energy − cost, where each row of `parts` has its z as real and imaginary parts."""
    for row in range(len(out)):
        own, scale = parts[row], np.float32(1) / energy[row]
        for n in range(out.shape[1]):
            out[row, n] = (own[2 * n] ** 2 + own[2 * n + 1] ** 2) * scale - cost[row]


@kernel(fastmath=True)
def _best_over_clock(
    twice: np.ndarray, rows: np.ndarray, bins: np.ndarray, out: np.ndarray
) -> None:
    """out[c] = the largest, over shifts s, of Σ_l twice[rows[l, c], bins[l, c] + s].

    `twice` has each row of scores twice over, so that a shift needs no wrapping.
    """
    count = twice.shape[1] // 2
    total = np.empty(count, np.float32)
    for cell in range(len(out)):
        total[:] = 1e4  # positive floats are ordered as their bits are, and integers compare faster
        for path in range(len(rows)):
            scores = twice[rows[path, cell], bins[path, cell] :]
            for shift in range(count):
                total[shift] += scores[shift]
        bits, best = total.view(np.int32), np.int32(0)
        for shift in range(count):
            best = max(best, bits[shift])
        bits[0] = best
        out[cell] = total[0] - 1e4


def _without_strongest(
    scenario: GeometricScenario, pilots: np.ndarray, where: np.ndarray
) -> np.ndarray:
    """`pilots` (batch, t, F) less their strongest arrival, in the episodes `where` says."""
    tones = np.ones((len(pilots), 1, scenario.tones))
    if not scenario.clock_bias:  # otherwise that arrival is at 0 already
        arrival = strongest_arrival(scenario, pilots)[:, None, None]
        tones = phasor(-2 * np.pi * arrival * tone_indices(scenario))
    return (
        pilots - (pilots * tones.conj()).mean(axis=-1, keepdims=True) * tones * where[:, None, None]
    )


@lru_cache(maxsize=2)
def _classes_of(law: GeometricLaw, cells: Cells) -> list[_Classes]:
    scenario, points = law.scenario, law.scenario.area.in_space(cells.centres)
    bins = 1 if scenario.tones == 1 else OVERSAMPLING * scenario.tones
    delays, found = np.rint(law.observable_delays(points) * bins).astype(np.int64) % bins, []
    for path, share, delay in zip(law.model.paths, law.steady_shares, delays.T, strict=True):
        amplitude, of_cell = path.reach(points)[0], _class_numbers(path, points)
        members = np.bincount(of_cell)
        if len(members) * max(path.size, bins) > MAX_TABLE_ENTRIES:
            raise UnsupportedTask(
                f"The site {scenario.name!r} is too large to search: an array of {path.size:,} "
                f"elements has {len(members):,} distinct beams over it, and {bins:,} delays. Use a "
                "smaller area, smaller surfaces or fewer subcarriers."
            )
        means = [np.bincount(of_cell, part) / members for part in (*points.T, amplitude)]
        places, strength = np.column_stack(means[:3]), means[3] * share * law.gain_power**0.5
        responses = np.empty((path.size, len(places)), np.complex64)
        for part in chunks(len(places), path.size):
            responses[:, part] = path.phasors(places[part], np.complex64).T * strength[part]
        found.append(_Classes(responses, of_cell, np.ascontiguousarray(delay)))
    return found


def _class_numbers(path: Path, points: np.ndarray) -> np.ndarray:
    """Points (n,) with the same number have nearly the same phasors, and the same side."""
    offsets, distance = path.local(points)
    sides = np.array([np.ptp(path.columns), np.ptp(path.rows)])  # in wavelengths
    directions = offsets[:, :2] / distance[:, None] * sides * _CLASSES_A_BEAM
    curvature = math.pi * (sides.max() / 2) ** 2 * path.wavelength_m / distance / _CURVATURE_STEP
    behind = path.is_directive & (offsets[:, 2] <= 0)
    keys = np.floor(np.column_stack([directions, curvature, behind])).astype(np.int64)
    keys -= keys.min(axis=0)
    numbers = np.ravel_multi_index(tuple(keys.T), keys.max(axis=0) + 1)
    return np.unique(numbers, return_inverse=True)[1]
