"""Quantities over the area, on a raster (rows along y, columns along x)."""

import numpy as np

from ris_gym.families.registry import channel_model
from ris_gym.inference.posterior import posterior
from ris_gym.physics.area import Area
from ris_gym.physics.hardware import reflection
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

_CHUNK_COEFFICIENTS = 2**20
_PIXELS, _MOST_COEFFICIENTS = 12_000, 2**24


def raster(area: Area, pixels: int = _PIXELS) -> np.ndarray:
    """The centres (rows, columns, 2) of about this many square pixels."""
    counts = np.clip(np.round(area.size * np.sqrt(pixels / area.size.prod())), 2, pixels // 2)
    columns, rows = counts.astype(int)
    return area.lattice(columns, rows).reshape(columns, rows, 2).swapaxes(0, 1)


def radio_map(scenario: Scenario, ris: np.ndarray, bs: np.ndarray) -> np.ndarray:
    """The line-of-sight power that the surfaces pass on, in dB over the noise, (T, rows, columns).

    `ris` is (T, K, N) and `bs` (T, M). A surface whose coefficients are 0 is left out.
    """
    model = channel_model(scenario)
    probes = bs[:, :, None] * (reflection(scenario, ris) * (ris != 0)).reshape(len(ris), 1, -1)
    probes = probes.reshape(len(ris), -1)
    points = raster(scenario.area, max(64, min(_PIXELS, _MOST_COEFFICIENTS // probes.shape[1])))
    flat, fields = points.reshape(-1, 2), []
    for part in np.array_split(flat, 1 + len(flat) * probes.shape[1] // _CHUNK_COEFFICIENTS):
        cascade = model.paths(part, np.zeros((len(part), model.fading_size), model.precision))[1]
        fields.append(probes @ cascade.reshape(len(part), probes.shape[1]).T)
    power = abs(np.concatenate(fields, axis=1)) ** 2
    return 10 * np.log10(power + 1e-12).reshape(len(ris), *points.shape[:2])


def posterior_map(measurements: Measurements) -> np.ndarray:
    """The first episode's posterior density over its peak, (rows, columns)."""
    area = measurements.scenario.area
    cells, shape = posterior(measurements[:1]).cells, raster(area).shape[:2]
    pixel = area.size / shape[::-1]
    low = np.floor((cells[:, :2] - cells[:, 2:4] / 2 - area.low) / pixel + 0.5).astype(int)
    high = np.floor((cells[:, :2] + cells[:, 2:4] / 2 - area.low) / pixel + 0.5).astype(int)
    low = low.clip(0, np.subtract(shape[::-1], 1))
    density, image = cells[:, 4] / cells[:, 2:4].prod(axis=1), np.zeros(shape)
    for cell in np.argsort(density):
        (left, bottom), (right, top) = low[cell], np.maximum(high[cell], low[cell] + 1)
        image[bottom:top, left:right] = density[cell]
    return image / image.max()
