"""The second stage of `ml`: Gauss–Newton from many cells, with the laggards dropped on the way."""

from itertools import groupby

import numpy as np

from ris_gym.families.room.scenario import RoomScenario
from ris_gym.families.room.signals import ProbeMatrix

_FIRST_ITERATIONS, _ITERATIONS, _LAST_ITERATIONS = 3, 2, 5
_KEPT_ONE_IN = 4
_TRUST = 0.5
"""A step changes the fitted pilots by at most this share of their norm."""
_CHUNK_ENTRIES = 2**14


def refine(
    scenario: RoomScenario, probes: list[ProbeMatrix], pilots: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best position (m, 2) reached from `starts` (m, n, 2), and its misfit (m,).

    The misfit is min over the complex gain g of ‖y − g s(p)‖². Least misfit is most likelihood.
    """
    rows = np.arange(len(starts))[:, None]
    places, steps, misfits = starts, np.zeros_like(starts), np.full(starts.shape[:2], np.inf)
    # The search may overstep the area a little, so that an edge cannot trap it.
    margin_m, area = scenario.wavelength_m / 2, scenario.area
    iterations, settled_m = _FIRST_ITERATIONS, 1e-8 * scenario.wavelength_m
    while True:
        last = places.shape[1] == 1
        for _ in range(_LAST_ITERATIONS if last else iterations):
            steps = steps * (np.abs(steps) > settled_m)
            if last and not steps.any() and np.isfinite(misfits).all():
                break
            trials = (places + steps).clip(area.low - margin_m, area.high + margin_m)
            tried, onward = _linearise(scenario, probes, pilots, trials)
            better = (tried < misfits)[..., None]
            places, steps = np.where(better, trials, places), np.where(better, onward, steps / 3)
            misfits = np.minimum(tried, misfits)
        if last:
            return places[:, 0].clip(area.low, area.high), misfits[:, 0]
        kept = rows, misfits.argsort(axis=1)[:, : -(-places.shape[1] // _KEPT_ONE_IN)]
        places, steps, misfits, iterations = places[kept], steps[kept], misfits[kept], _ITERATIONS


def _linearise(
    scenario: RoomScenario, probes: list[ProbeMatrix], pilots: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The misfits (m, n) at `places` (m, n, 2), and the Gauss–Newton steps from there."""
    nudge_m = 1e-6 * scenario.wavelength_m
    stencils = (places[:, :, None] + nudge_m * np.eye(3, 2, -1)).reshape(len(places), -1, 2)
    misfits, steps = np.empty(places.shape[:2]), np.empty(places.shape)
    chunk = max(1, _CHUNK_ENTRIES // (places.shape[1] * pilots.shape[1]))
    for start in range(0, len(places), chunk):
        part = slice(start, start + chunk)
        parts = _signals(probes[part], stencils[part])
        signals = np.empty((len(parts), places.shape[1], 3, pilots.shape[1]), complex)
        signals.real, signals.imag = parts.transpose(2, 0, 1, 3).reshape(2, *signals.shape)
        heard = signals if scenario.receiver.is_complex else np.abs(signals)
        misfits[part], steps[part] = _gauss_newton(heard, pilots[part, None])
    return misfits, steps * nudge_m


def _signals(probes: list[ProbeMatrix], places: np.ndarray) -> np.ndarray:
    """The split pilots (m, n, 2, T) at `places` (m, n, 2). Shared probes need only one product."""
    runs = groupby(range(len(probes)), probes.__getitem__)
    found = [shared.signals(places[list(rows)].reshape(-1, 2)) for shared, rows in runs]
    return np.concatenate(found).reshape(*places.shape[:2], 2, -1)


def _gauss_newton(signals: np.ndarray, pilots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The misfit, and the step in nudges, from s(p) and its two nudged copies (m, n, 3, T)."""
    here = signals[..., 0, :]
    power = np.vecdot(here, here).real + 1e-200
    gain = np.vecdot(here, pilots) / power
    residual = pilots - gain[..., None] * here
    slopes = signals[..., 1:, :] - here[..., None, :]
    along = np.vecdot(here[..., None, :], slopes) / power[..., None]
    slopes -= along[..., None] * here[..., None, :]  # the gain absorbs this part
    x, y = slopes[..., 0, :], slopes[..., 1, :]
    xx, xy, yy = (np.vecdot(*pair).real / power for pair in ((x, x), (x, y), (y, y)))
    fitted = np.abs(gain) ** 2 * power + 1e-200
    pull_x, pull_y = ((np.vecdot(each, residual) * gain.conj()).real / fitted for each in (x, y))
    determinant = xx * yy * (1 + 1e-9) - xy * xy + 1e-100
    step = np.stack([yy * pull_x - xy * pull_y, xx * pull_y - xy * pull_x]) / determinant
    change = np.sqrt(np.abs(step[0] * pull_x + step[1] * pull_y))
    step *= _TRUST / np.maximum(change, _TRUST)
    return np.vecdot(residual, residual).real, step.transpose(1, 2, 0)
