"""Quantities over the area, on a raster (rows along y, columns along x)."""

from dataclasses import replace

import numpy as np

from ris_gym.core.arrays import chunks
from ris_gym.inference.belief import belief_of
from ris_gym.inference.posterior import Posterior
from ris_gym.physics.area import Area
from ris_gym.physics.family import pilot_law
from ris_gym.physics.hardware import reflection
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

_SAMPLES, _NEIGHBOURS = 2**17, 10
_PIXELS, _MOST_COEFFICIENTS = 12_000, 2**24


def raster(area: Area, pixels: int = _PIXELS) -> np.ndarray:
    """The centres (rows, columns, D) of about this many square pixels, at the middle height."""
    sides = area.size[:2]
    counts = np.clip(np.round(sides * np.sqrt(pixels / sides.prod())), 2, pixels // 2)
    columns, rows = counts.astype(int)
    return area.lattice(columns, rows).reshape(columns, rows, -1).swapaxes(0, 1)


def radio_map(scenario: Scenario, ris: np.ndarray, bs: np.ndarray) -> np.ndarray:
    """The line-of-sight power that the surfaces pass on, in dB over the noise, (T, rows, columns).

    `ris` is (T, K, N) and `bs` (T, M). A surface whose coefficients are 0 is left out.
    """
    law, size = pilot_law(scenario), scenario.probe_layout.coefficients
    reflected = reflection(scenario, ris) * (ris != 0)
    points = raster(scenario.area, max(64, min(_PIXELS, _MOST_COEFFICIENTS // size)))
    flat = points.reshape(-1, points.shape[-1])
    parts = [law.beam_power(reflected, bs, flat[rows]) for rows in chunks(len(flat), size)]
    power = np.concatenate(parts, axis=1)
    return 10 * np.log10(power + 1e-12).reshape(len(ris), *points.shape[:2])


def posterior_map(measurements: Measurements, posterior: Posterior | None = None) -> np.ndarray:
    """The first episode's posterior density over its peak, seen from above, (rows, columns).

    A tracker's `posterior`, of one episode, takes the place of that of the measurements.
    """
    from scipy.ndimage import gaussian_filter

    area = measurements.scenario.area
    posterior = posterior or belief_of(measurements.scenario).update(measurements[:1]).posterior()
    if not posterior.sizes.any():
        posterior = _as_boxes(posterior)
    x, y = posterior.sample(_SAMPLES, np.full((1, 1 + area.dimensions), 0.5))[0, :, :2].T
    counts = np.histogram2d(y, x, raster(area).shape[:2], [area.y, area.x])[0]
    image = gaussian_filter(counts, 0.6)
    return image / max(image.max(), 1e-300)


def _as_boxes(posterior: Posterior) -> Posterior:
    """Weighted points would show as specks. Each becomes a box that reaches its neighbours."""
    from scipy.spatial import KDTree

    from_above = posterior.points[:, :2]
    reach_m = KDTree(from_above).query(from_above, [min(_NEIGHBOURS, len(from_above))])[0]
    return replace(posterior, sizes=np.broadcast_to(2 * reach_m, posterior.points.shape))
