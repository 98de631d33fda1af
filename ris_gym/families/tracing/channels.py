"""From rays to the gains of each element on each tone.

A ray that only mirrors off flat faces comes from an image of its far end, which lies straight along
the ray at its whole length. Each element takes the phase of its own distance to that image, so
wavefronts are spherical. As in the geometric model, a ray has one delay for the whole array.
"""

import math

import numpy as np

from ris_gym.core.arrays import chunks, phasor
from ris_gym.families.antenna_arrays import SPEED_OF_LIGHT_M_S
from ris_gym.families.geometric.paths import Path, paths_of, tone_indices
from ris_gym.families.geometric.scenario import GeometricScenario
from ris_gym.families.tracing.scene import Rays


class Site:
    """The arrays of a geometric scenario, as sources of rays."""

    def __init__(self, scenario: GeometricScenario) -> None:
        self.scenario = scenario
        self.bs, *self.surfaces = paths_of(scenario.model_copy(update={"direct_link": True}))
        offsets_m = self.bs.columns * scenario.wavelength_m
        self.antennas = self.bs.centre + offsets_m[:, None] * self.bs.axes[0]
        """Their positions, (M, 3)."""
        self.offsets_hz = tone_indices(scenario) * scenario.subcarrier_spacing_hz

    def direct(self, rays: Rays) -> np.ndarray:
        """The gains (n, M, F), from the rays of the BS."""
        return self._hop(self.bs, rays, 1.0)

    def of_surface(self, index: int, rays: Rays) -> np.ndarray:
        """The gains (n, size, F) between a surface's elements and the targets of its rays."""
        array, spacing = self.surfaces[index], self.scenario.surfaces[index].spacing_wavelengths
        facing = (rays.directions @ array.axes[2]).clip(0)
        pattern = np.sqrt(4 * math.pi * spacing**2 * facing) if array.is_directive else 1.0
        return self._hop(array, rays, pattern)

    def _hop(self, array: Path, rays: Rays, pattern: np.ndarray | float) -> np.ndarray:
        frequencies_hz, (count, paths) = (
            self.scenario.frequency_hz + self.offsets_hz,
            rays.gains.shape,
        )
        hop = np.empty((count, array.size, len(frequencies_hz)), np.complex64)
        images = array.centre + rays.lengths_m[..., None] * rays.directions
        gains, delays_s = rays.gains * pattern, rays.lengths_m / SPEED_OF_LIGHT_M_S
        for rows in chunks(count, paths * (array.size + len(frequencies_hz)) + hop[0].size):
            tones = phasor(-2 * np.pi * delays_s[rows, :, None] * frequencies_hz)
            hop[rows] = array.phasors(images[rows]).mT @ (gains[rows, :, None] * tones)
        return hop
