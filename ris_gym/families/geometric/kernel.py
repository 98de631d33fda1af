"""The compiled core of the geometric likelihood, for pilots Y (T, F) in white noise.

Each unknown complex gain j has a CN(0, 1) prior, and multiplies the outer product of a beam v_j
(T,) with the tones of its delay δ_j + τ. Averaging over the gains gives

    log p(Y | τ) = −‖Y‖² + zᴴ (I + E)⁻¹ z − log det(I + E),

where z holds those outer products' overlaps with Y, and E their overlaps with each other. Only z
depends on the clock bias τ. With I + E = L Lᴴ, the middle term is Σ_j |Σ_i U_ji exp(j 2π k_i τ)|²,
for U = L⁻¹ Z and the tones' offsets k_i. Delays are in turns of phase from one tone to the next.
"""

import cmath
import math

import numpy as np

from ris_gym.core.compiling import kernel

_compiled = kernel(error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
_NEWTON_STEPS = 8
_NEGLIGIBLE = 15.0
"""A term this far below the largest, in its logarithm, is left out of a sum."""


@_compiled
def _fill_tones(turns: float, tones: np.ndarray) -> None:
    """exp(+j 2π k_i turns), by one rotation a tone."""
    turns -= 2 * round(turns / 2)  # k_i may be half a whole number
    step = cmath.exp(2j * math.pi * turns)
    tone = cmath.exp(-1j * math.pi * turns * (len(tones) - 1))
    for i in range(len(tones)):
        tones[i] = tone
        tone *= step


@_compiled
def decorrelate(
    beams: np.ndarray, delays: np.ndarray, overlaps: np.ndarray, factors: np.ndarray
) -> None:
    """Turn `overlaps` (n, J, F) from v_jᴴ Y into U, and fill `factors` (n, J, J) with L.

    `beams` is (n, J, T), and `delays` (n, J), for each of n positions.
    """
    count, gains, tone_count = overlaps.shape
    tones = np.empty((gains, tone_count), np.complex128)
    for row in range(count):
        factor, own = factors[row], overlaps[row]
        for j in range(gains):
            _fill_tones(delays[row, j], tones[j])
            for i in range(tone_count):
                own[j, i] *= tones[j, i]
            for k in range(j + 1):
                over_pilots, over_tones = 0j, 0.0
                for t in range(beams.shape[2]):
                    over_pilots += beams[row, j, t].conjugate() * beams[row, k, t]
                for i in range(tone_count):
                    over_tones += (tones[j, i] * tones[k, i].conjugate()).real
                entry = over_pilots * over_tones
                for m in range(k):
                    entry -= factor[j, m] * factor[k, m].conjugate()
                if k < j:
                    factor[j, k] = entry * (1 / factor[k, k].real)
                    for i in range(tone_count):
                        own[j, i] -= factor[j, k] * own[k, i]
                else:
                    factor[j, j] = math.sqrt(1 + max(entry.real, 0.0))
            for i in range(tone_count):
                own[j, i] *= 1 / factor[j, j].real


@_compiled
def _explained(own: np.ndarray, clock: float, tones: np.ndarray) -> tuple[float, float, float]:
    """zᴴ (I + E)⁻¹ z at one clock bias, its slope, and the negative of its curvature."""
    _fill_tones(clock, tones)
    total, rise, curvature, middle = 0.0, 0.0, 0.0, (len(tones) - 1) / 2
    for j in range(len(own)):
        value, first, second = 0j, 0j, 0j
        for i in range(len(tones)):
            term, offset = own[j, i] * tones[i], i - middle
            value += term
            first += complex(term.real * offset, term.imag * offset)
            second += complex(term.real * offset**2, term.imag * offset**2)
        total += value.real**2 + value.imag**2
        rise -= (value.conjugate() * first).imag
        curvature += (value.conjugate() * second).real - first.real**2 - first.imag**2
    return total, 4 * math.pi * rise, 8 * math.pi**2 * curvature


@_compiled
def average_over_clock(overlaps: np.ndarray, profile: np.ndarray, out: np.ndarray) -> None:
    """Into `out` (n, 3): the best clock bias, the energy explained there, and a correction.

    The correction is the logarithm of the mean over τ of exp(explained), less its best value.
    `overlaps` is U. `profile` (n, bins) is the energy explained at evenly spaced τ, or has no bins
    if the best τ is known to be near 0.
    """
    tones, bins = np.empty(overlaps.shape[2], np.complex128), profile.shape[1]
    widest = 0.25 / len(tones)
    for row in range(len(overlaps)):
        best_bin = int(np.argmax(profile[row])) if bins else 0
        clock, best, curvature = best_bin / max(bins, 1), 0.0, 0.0
        for _ in range(_NEWTON_STEPS):
            best, rise, curvature = _explained(overlaps[row], clock, tones)
            step = rise / max(curvature, abs(rise) / widest, 1e-300)
            clock, best = clock + step, best + rise * step / 2
            if abs(rise * step) < 1 and abs(step) < widest / 4:
                break
        # A peak narrower than the bins is a Gaussian. All else is summed bin by bin.
        is_sharp = bins == 0 or curvature > 3 * bins**2
        mean = min(1.0, math.sqrt(2 * math.pi / max(curvature, 1e-300))) if is_sharp else 0.0
        for each in range(bins):
            apart = abs(each - best_bin)
            beside_peak = is_sharp and min(apart, bins - apart) <= 1
            if not beside_peak and profile[row, each] > best - _NEGLIGIBLE:
                mean += math.exp(min(profile[row, each] - best, 0.0)) / bins
        out[row, 0], out[row, 1], out[row, 2] = clock, best, math.log(mean + 1e-300)
