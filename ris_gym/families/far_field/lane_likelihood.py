"""The far-field likelihood of the cells in the lanes, in compiled steps.

Every likelihood here has the form exp(offset − ‖z‖²), with z a whitened residual. The steps share:

- `geometry` (links, 5 · LANES): each link's amplitude ρ, and the phasors of its two phase steps;
- `residual`: a complex row for each entry of z. With a random phase there are two *sides*, −mean
  and then the pilots, which are whitened alike and joined last;
- `factor`: a complex row for each entry of the covariance's lower triangle, row after row;
- `work`: a record of `WORK`.
"""

import math
from typing import Any

import numpy as np

from ris_gym.families.far_field.lanes import COMPLEX, LANES, REAL, compiled, get, power, put, times
from ris_gym.physics.receiver import RELATIVE_FLOOR

HALF_ACROSS, UP = LANES, 3 * LANES
"""Where, after ρ, `geometry` has half the step between columns, and the step between rows."""
BLOCK = 8
"""An array's columns are summed this many at a time, which fits the processor's registers."""
_FACTORS_A_LOG = 6
"""Logarithms are slow, so one serves a product of variances. So few cannot overflow."""

WORK = np.dtype(
    [
        ("offset", float, REAL),
        ("variance", float, REAL),  # of the pilot that is being whitened, given those before it
        ("variances", float, REAL),  # their product, since the last logarithm
        ("inverse_root", float, REAL),
        ("direct_doubt", float, REAL),  # the variance that is left of the direct link's scatter
        ("direct_gain", float, REAL),
        ("direct_mean", float, (4 * LANES,)),  # its mean, for each side
        ("row_start", float, COMPLEX),  # a steering vector's entries
        ("entry", float, COMPLEX),
    ]
)


def _sums(real: type) -> np.dtype:
    """What `subtract_mean` works in."""
    turns = [(name, real, (BLOCK // 2 * LANES,)) for name in ("cos", "sin")]
    return np.dtype(turns + [(name, real, COMPLEX) for name in ("up", "leap", "centre", "total")])


WIDE_SUMS, NARROW_SUMS = _sums(np.float64), _sums(np.float32)


@compiled
def fold(shapes: np.ndarray, weights: np.ndarray, folded: np.ndarray) -> None:
    """Rewrite `weights` (T, entries) as `folded` (T, lines, BLOCK), which halves the later work.

    A line is a block of columns in one row. Seen from its centre, the columns pair up at the phases
    ±φ, and w₊ exp(jφ) + w₋ exp(−jφ) = (w₊ + w₋) cos φ + j (w₊ − w₋) sin φ has real factors.
    """
    half = BLOCK // 2
    for t in range(len(weights)):
        line = 0
        for link in range(len(shapes)):
            rows, columns, start = shapes[link, 0], shapes[link, 1], shapes[link, 2]
            for block in range(0, columns, BLOCK):
                for row in range(rows - 1, -1, -1):
                    first = start + row * columns
                    for pair in range(half):
                        right, left = block + half + pair, block + half - 1 - pair
                        ahead = weights[t, first + right] if right < columns else 0j
                        behind = weights[t, first + left] if left < columns else 0j
                        folded[t, line, pair] = ahead + behind
                        folded[t, line, half + pair] = 1j * (ahead - behind)
                    line += 1


@compiled
def subtract_mean(
    shapes: np.ndarray, folded: np.ndarray, geometry: np.ndarray, sums: Any, residual: np.ndarray
) -> None:
    """residual −= Σ_l ρ_l · weights_l a_l, by Horner's rule over the rows.

    The sums are in the precision of `folded` and `sums`.
    """
    first_line = 0
    for link in range(len(shapes)):
        rows, columns, ray = shapes[link, 0], shapes[link, 1], geometry[link]
        if rows * columns == 1:
            for t in range(len(folded)):
                out, weight = residual[t], folded[t, first_line, BLOCK // 2 - 1]
                for lane in range(LANES):
                    put(out, lane, get(out, lane) - times(weight, ray[lane]))
            first_line += 1
            continue
        _set_turns(ray, sums)
        for _ in range(0, columns, BLOCK):
            for t in range(len(folded)):
                for lane in range(2 * LANES):
                    sums.total[lane] = 0.0
                for line in range(first_line, first_line + rows):
                    c0, c1, c2, c3, s0, s1, s2, s3 = _unpacked(folded, t, line)
                    for lane in range(LANES):
                        total = get(sums.total, lane) * get(sums.up, lane)
                        total += _pair(sums, 0, lane, c0, s0) + _pair(sums, 1, lane, c1, s1)
                        total += _pair(sums, 2, lane, c2, s2) + _pair(sums, 3, lane, c3, s3)
                        put(sums.total, lane, total)
                out = residual[t]
                for lane in range(LANES):
                    put(out, lane, get(out, lane) - get(sums.total, lane) * get(sums.centre, lane))
            for lane in range(LANES):
                put(sums.centre, lane, get(sums.centre, lane) * get(sums.leap, lane))
            first_line += rows


@compiled
def _set_turns(ray: np.ndarray, sums: Any) -> None:
    """Each pair's cos φ and sin φ; ρ a at the first block's centre; the leap to the next block."""
    for lane in range(LANES):
        half = get(ray, HALF_ACROSS + lane)
        turn = half.conjugate()
        for pair in range(BLOCK // 2):
            turn *= half * half
            sums.cos[pair * LANES + lane], sums.sin[pair * LANES + lane] = turn.real, turn.imag
        put(sums.centre, lane, times(turn, ray[lane]))
        put(sums.leap, lane, (turn * half) * (turn * half))
        put(sums.up, lane, get(ray, UP + lane))


@compiled
def _unpacked(folded: np.ndarray, t: int, line: int) -> tuple[Any, ...]:
    own = folded[t, line]
    return own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7]


@compiled
def _pair(sums: Any, pair: int, lane: int, of_cos: complex, of_sin: complex) -> complex:
    at = pair * LANES + lane
    return times(of_cos, sums.cos[at]) + times(of_sin, sums.sin[at])


@compiled
def fill_covariance(scatter: np.ndarray, geometry: np.ndarray, factor: np.ndarray) -> None:
    """I + Σ_l ρ_l² scatter_l. There are always the direct link and a first surface."""
    direct, first = geometry[0], geometry[1]
    for t in range(scatter.shape[1]):
        for u in range(t + 1):
            out, noise = factor[t * (t + 1) // 2 + u], 1.0 if t == u else 0.0
            floor = 1 + RELATIVE_FLOOR * noise
            of_direct, of_first = times(scatter[0, t, u], floor), times(scatter[1, t, u], floor)
            for lane in range(LANES):
                both = times(of_direct, direct[lane] ** 2) + times(of_first, first[lane] ** 2)
                put(out, lane, both + noise)
            for link in range(2, len(scatter)):
                entry, ray = times(scatter[link, t, u], floor), geometry[link]
                for lane in range(LANES):
                    put(out, lane, get(out, lane) + times(entry, ray[lane] ** 2))


@compiled
def to_moduli(powers: np.ndarray, residual: np.ndarray, factor: np.ndarray) -> None:
    """Swap the pilots' Gaussian for one of their moduli, as `PowerReceiver.gaussian` does."""
    for t in range(len(powers) - 1, -1, -1):
        own, diagonal = residual[t], factor[t * (t + 3) // 2]
        for u in range(t + 1):
            other, entry = residual[u], factor[t * (t + 1) // 2 + u]
            other_diagonal = factor[u * (u + 3) // 2]
            for lane in range(LANES):
                first, second, shared = get(own, lane), get(other, lane), get(entry, lane)
                product = (power(first) + diagonal[lane]) * (power(second) + other_diagonal[lane])
                joint = power(shared) + 2 * (first.conjugate() * shared * second).real
                value = joint / (2 * math.sqrt(product))
                put(entry, lane, complex(value))
                if u == t:
                    expected = math.sqrt(math.sqrt(product) - value / 2)
                    put(own, lane, complex(math.sqrt(powers[t].real) - expected))


@compiled
def whiten(pilots: int, sides: int, residual: np.ndarray, factor: np.ndarray, work: Any) -> None:
    """Cholesky-factor the covariance in place, solve for z, and set offset = −log det."""
    for u in range(pilots):
        row = u * (u + 1) // 2
        for lane in range(LANES):
            work.variance[lane] = factor[row + u, lane]
        for k in range(u):
            known = factor[row + k]
            for lane in range(LANES):
                work.variance[lane] -= power(get(known, lane))
        _divide_density(u, pilots, work)
        for t in range(u + 1, pilots):
            _eliminate(factor, t * (t + 1) // 2, factor, row, u, -1.0, work)
        for side in range(sides):
            _eliminate(residual, side * pilots, factor, row, u, 1.0, work)


@compiled
def _eliminate(
    rows: np.ndarray, first: int, factor: np.ndarray, row: int, u: int, sign: float, work: Any
) -> None:
    """x_u ← (x_u − Σ_{k<u} x_k L_uk) / L_uu, where x_k is `rows[first + k]`.

    A `sign` of −1 conjugates L.
    """
    out = rows[first + u]
    for k in range(u - 1):
        left, right = rows[first + k], factor[row + k]
        for lane in range(LANES):
            entry = complex(right[lane], sign * right[lane + LANES])
            put(out, lane, get(out, lane) - get(left, lane) * entry)
    if u == 0:
        for lane in range(LANES):
            put(out, lane, times(get(out, lane), work.inverse_root[lane]))
        return
    left, right = rows[first + u - 1], factor[row + u - 1]
    for lane in range(LANES):  # the last term and the division share a loop
        entry = complex(right[lane], sign * right[lane + LANES])
        put(out, lane, times(get(out, lane) - get(left, lane) * entry, work.inverse_root[lane]))


@compiled
def whiten_diagonal(
    scatter: np.ndarray, sides: int, geometry: np.ndarray, residual: np.ndarray, work: Any
) -> None:
    """`whiten` for I + ρ₀² c cᴴ + Σ_l ρ_l² diag(d_l), where `scatter` holds c and then each d_l.

    It is a scalar Kalman filter on the one unknown that c multiplies.
    """
    pilots = scatter.shape[1]
    for lane in range(LANES):
        work.direct_doubt[lane] = geometry[0, lane] ** 2
    for lane in range(4 * LANES):
        work.direct_mean[lane] = 0.0
    for t in range(pilots):
        column = scatter[0, t, 0]
        for lane in range(LANES):
            work.variance[lane] = 1.0
        for link in range(len(geometry)):
            spread, ray = scatter[1 + link, t, 0].real, geometry[link]
            for lane in range(LANES):
                work.variance[lane] += spread * ray[lane] ** 2
        for lane in range(LANES):
            own = work.variance[lane]
            work.variance[lane] = own + work.direct_doubt[lane] * power(column)
            work.direct_gain[lane] = work.direct_doubt[lane] / work.variance[lane]
            work.direct_doubt[lane] = work.direct_gain[lane] * own
        _divide_density(t, pilots, work)
        for side in range(sides):
            out, mean = residual[side * pilots + t], work.direct_mean[2 * side * LANES :]
            for lane in range(LANES):
                surprise = get(out, lane) - column * get(mean, lane)
                gain = times(column.conjugate(), work.direct_gain[lane])
                put(mean, lane, get(mean, lane) + gain * surprise)
                put(out, lane, times(surprise, work.inverse_root[lane]))


@compiled
def _divide_density(t: int, pilots: int, work: Any) -> None:
    """For pilot t: offset −= log variance, and inverse_root = 1 / √variance."""
    for lane in range(LANES):
        variance = max(work.variance[lane], 0.25)  # the noise bounds it, but rounding may not
        work.inverse_root[lane] = 1 / math.sqrt(variance)
        work.variances[lane] = variance * (work.variances[lane] if t % _FACTORS_A_LOG else 1.0)
    if (t + 1) % _FACTORS_A_LOG == 0 or t == pilots - 1:
        for lane in range(LANES):
            work.offset[lane] -= math.log(work.variances[lane])


@compiled
def remove_phase(pilots: int, residual: np.ndarray, work: Any) -> None:
    """Integrate over a common phase: z is taken at the best one, and offset += log(I₀(x) e⁻ˣ)."""
    for lane in range(LANES):
        match = 0j
        for t in range(pilots):
            match -= get(residual[t], lane) * get(residual[pilots + t], lane).conjugate()
        x = 2 * abs(match)
        turn = match * (2 / x) if x > 0 else 1 + 0j
        for t in range(pilots):
            out = residual[t]
            put(out, lane, get(out, lane) + turn * get(residual[pilots + t], lane))
        # A rational approximation of the scaled Bessel function, within 0.1%.
        bessel = (1 + 0.24273 * x * x) / (1 + 0.43023 * x * x) / math.sqrt(math.sqrt(1 + x * x / 4))
        work.offset[lane] += math.log(bessel * (1 + math.exp(-2 * x)) / 2)


@compiled
def link_residuals(
    shapes: np.ndarray,
    links: np.ndarray,
    shares: np.ndarray,
    geometry: np.ndarray,
    residual: np.ndarray,
    work: Any,
) -> None:
    """The genie's z = (h / ρ − sqrt(a) a(p)) / sqrt(q), for every entry of every link."""
    direct, spread = shares[0].real, 1 / shares[1].real
    for link in range(len(shapes)):
        rows, columns, start = shapes[link, 0], shapes[link, 1], shapes[link, 2]
        ray = geometry[link]
        for lane in range(LANES):
            work.offset[lane] -= 2 * rows * columns * math.log(ray[lane])
            work.inverse_root[lane] = 1 / ray[lane]
            put(work.row_start, lane, complex(direct))
        for row in range(rows):
            for lane in range(LANES):
                put(work.entry, lane, get(work.row_start, lane))
                put(work.row_start, lane, get(work.row_start, lane) * get(ray, UP + lane))
            for entry in range(start + row * columns, start + (row + 1) * columns):
                out, seen = residual[entry], links[entry]
                for lane in range(LANES):
                    expected, half = get(work.entry, lane), get(ray, HALF_ACROSS + lane)
                    put(out, lane, times(times(seen, work.inverse_root[lane]) - expected, spread))
                    put(work.entry, lane, expected * (half * half))
