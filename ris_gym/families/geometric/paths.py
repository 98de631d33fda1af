"""The paths from the BS to a point: the direct one, and one over each surface.

A path has one length L and one amplitude A, both through its array's centre. Each element adds the
phase of its own extra length, so the wavefronts are spherical.
"""

import math
from typing import NamedTuple

import numpy as np

from ris_gym.core.arrays import phasor
from ris_gym.core.compiling import kernel
from ris_gym.core.trigonometry import DOUBLE, SINGLE, VECTORISED, cos_sin, inlined
from ris_gym.families.antenna_arrays import SPEED_OF_LIGHT_M_S
from ris_gym.families.geometric.scenario import GeometricScenario, surface_axes
from ris_gym.physics.scenario import Scenario


class Path(NamedTuple):
    """The array that a path leaves last, and all that is fixed before it gets there."""

    centre: np.ndarray
    axes: np.ndarray
    """Along the columns, along the rows, and the normal, (3, 3)."""
    columns: np.ndarray
    """Each column's distance from the centre, in wavelengths."""
    rows: np.ndarray
    wavelength_m: float
    lead_m: float
    """The length from the BS to the centre."""
    strength: float
    """The amplitude over σ on each tone, one metre away along the normal."""
    is_directive: bool
    feed: np.ndarray
    """What each BS antenna gives each element, (M, size). For the direct path, the identity."""

    @property
    def size(self) -> int:
        return len(self.columns) * len(self.rows)

    def local(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`points` (..., 3) in the array's own axes, and their distances (...), in metres."""
        offsets = (points - self.centre) @ self.axes.T
        return offsets, np.sqrt(np.vecdot(offsets, offsets))

    def reach(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The amplitude A (...) and the whole length L (...) to `points` (..., 3)."""
        offsets, distance = self.local(points)
        amplitude = self.strength / np.maximum(distance, self.wavelength_m)
        if self.is_directive:
            amplitude = amplitude * np.sqrt(np.maximum(offsets[..., 2], 0) / (distance + 1e-300))
        return amplitude, self.lead_m + distance

    def phasors(self, points: np.ndarray, precision: type = np.complex128) -> np.ndarray:
        """exp(−j 2π (‖point − element‖ − ‖point − centre‖) / λ), (..., size)."""
        real, (offsets, distance) = np.finfo(precision).dtype, self.local(points)
        offsets[..., 2] = distance
        places = (offsets.reshape(-1, 3) / self.wavelength_m).astype(real)
        grid = np.empty((2, len(self.rows), len(self.columns)), real)
        grid[0], grid[1] = self.columns, self.rows[:, None]
        phasors: np.ndarray = np.empty((*distance.shape, self.size), precision)
        fill = _fill_single if precision is np.complex64 else _fill_double
        fill(places, grid.reshape(2, -1), phasors.reshape(-1, self.size).view(real))
        return phasors


@inlined
def _fill_phasors(places: np.ndarray, grid: np.ndarray, out: np.ndarray, series: tuple) -> None:
    """`places` (n, 3) has each point's two offsets along the array and its distance r.

    With q an element's place in `grid` (2, size), the extra length is (q² − 2 q·r) / (‖r − q‖ + r),
    in wavelengths. That form keeps its digits in float32. `out` has real and imaginary parts.
    """
    for row in range(len(places)):
        across, up, distance = places[row, 0], places[row, 1], places[row, 2]
        for n in range(grid.shape[1]):
            column, height = grid[0, n], grid[1, n]
            excess = column * (column - across - across) + height * (height - up - up)
            both = np.sqrt(abs(excess + distance * distance)) + distance + np.float32(1e-9)
            out[row, 2 * n], out[row, 2 * n + 1] = cos_sin(-excess / both, series)


@kernel(**VECTORISED)
def _fill_single(places: np.ndarray, grid: np.ndarray, out: np.ndarray) -> None:
    _fill_phasors(places, grid, out, SINGLE)


@kernel(**VECTORISED)
def _fill_double(places: np.ndarray, grid: np.ndarray, out: np.ndarray) -> None:
    _fill_phasors(places, grid, out, DOUBLE)


def paths_of(scenario: GeometricScenario) -> list[Path]:
    """The direct path, unless it is blocked, and then each surface's."""
    wavelength_m, bs = scenario.wavelength_m, scenario.bs
    free_space = wavelength_m / (4 * math.pi)
    strength = scenario.gain / math.sqrt(scenario.subcarriers) * free_space
    cos, sin = math.cos(math.radians(bs.axis_deg)), math.sin(math.radians(bs.axis_deg))
    axes = np.array([[cos, sin, 0], [0, 0, 1], [sin, -cos, 0]])
    line, origin = _centred(bs.antennas, bs.spacing_wavelengths), np.array(bs.position)
    antennas, identity = origin + wavelength_m * line[:, None] * axes[0], np.eye(bs.antennas) + 0j
    direct = Path(origin, axes, line, np.zeros(1), wavelength_m, 0.0, strength, False, identity)
    paths, is_directive = [direct] * scenario.direct_link, scenario.element_pattern == "cosine"
    for surface in scenario.surfaces:
        spacing = surface.spacing_wavelengths
        peak_gain = 4 * math.pi * spacing**2 if is_directive else 1.0
        grid = _centred(surface.columns, spacing), _centred(surface.rows, spacing)
        centre, axes = np.array(surface.position), surface_axes(surface)
        bare = Path(centre, axes, *grid, wavelength_m, 0.0, 1.0, is_directive, identity)
        pattern_over_distance, lead_m = map(float, bare.reach(origin))
        further = (bare.reach(antennas)[1] - lead_m) / wavelength_m
        paths.append(
            bare._replace(
                lead_m=lead_m,
                strength=strength * free_space * peak_gain * pattern_over_distance,
                feed=bare.phasors(antennas) * phasor(-2 * np.pi * further)[:, None],
            )
        )
    return paths


def tone_indices(scenario: Scenario) -> np.ndarray:
    """Each tone's offset from the carrier, in subcarrier spacings, (F,)."""
    return _centred(scenario.tones, 1.0)


def tones_of(scenario: GeometricScenario, delays: np.ndarray) -> np.ndarray:
    """What arrivals with these `delays` (...), in turns, put on each tone, (..., F)."""
    return phasor(-2 * np.pi * delays[..., None] * tone_indices(scenario))


def delay_turns(scenario: GeometricScenario, length_m: np.ndarray) -> np.ndarray:
    """How many turns a path's phase falls from one tone to the next: delay times spacing."""
    return length_m * (scenario.subcarrier_spacing_hz / SPEED_OF_LIGHT_M_S)


def _centred(count: int, spacing: float) -> np.ndarray:
    return (np.arange(count) - (count - 1) / 2) * spacing
