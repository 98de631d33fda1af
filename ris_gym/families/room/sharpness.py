"""How quickly a room's channel changes as the user moves, which sets how hard a search is."""

from functools import lru_cache

import numpy as np

from ris_gym.families.room.channel import RoomModel

PATCHES = 16
"""The area is divided into PATCHES × PATCHES rectangles, in the order of `Area.lattice`."""
_SAMPLES = 3


@lru_cache(maxsize=32)
def sharpness(model: RoomModel) -> np.ndarray:
    """Each patch's mean G, (PATCHES², 2, 2), in 1/m².

    The squared correlation of h(p + δ) with h(p) is 1 − δᵀGδ, to second order. G is raised so that
    no main lobe is wider than a patch.
    """
    area, step_m = model.scenario.area, 1e-4 * model.scenario.wavelength_m
    samples = (area.lattice(_SAMPLES, _SAMPLES) - area.centre) / PATCHES
    stencils, patches = samples[:, None] + step_m * np.eye(3, 2, -1), []
    for centre in area.lattice(PATCHES, PATCHES):
        channels = model.tile_gains(centre + stencils)
        channels /= np.linalg.norm(channels, axis=-1, keepdims=True) + 1e-300
        here = channels[:, :1]
        slopes = (channels[:, 1:] - here) / step_m
        slopes -= np.vecdot(here, slopes)[..., None] * here
        patches.append((slopes.conj() @ slopes.mT).real.mean(axis=0))
    return np.array(patches) + np.diag((PATCHES / area.size) ** 2)


def lobe_area_m2(model: RoomModel) -> float:
    """The size of a typical main lobe: 1 / sqrt(det G), as a harmonic mean over the area."""
    return 1 / np.sqrt(np.linalg.det(sharpness(model))).mean()


def lobe_roundness(model: RoomModel) -> float:
    """1 if main lobes are circles, and near 0 if they are long ridges."""
    return 2 / lobe_area_m2(model) / np.linalg.trace(sharpness(model)).mean()
