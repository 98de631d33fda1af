"""The compiled core of the far-field posterior: a quadtree over the area.

Every likelihood here has the form exp(offset(p) − ‖z(p)‖²), with z a whitened residual. Cells are
evaluated four siblings at a time, so differences between siblings give the slope of z for free.
That slope says how far the likelihood could rise inside a cell. A cell is split if it could hold
mass and z changes across it; so a peak much narrower than the first cells is still found.

Loops over `lane` run on `LANES` cells at once, with real and imaginary parts apart, so that the
compiler vectorises them. The functions share a file because Numba's cache watches only one.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ris_gym.core.compiling import kernel
from ris_gym.families.far_field.geometry import ray
from ris_gym.physics.receiver import RELATIVE_FLOOR

QUADS = 16
LANES = 4 * QUADS
MAX_DEPTH = 36
NEGLIGIBLE = 4.5
"""A cell is left alone if its mass cannot come within exp(−NEGLIGIBLE) of the heaviest one's."""
CURVATURE = 0.25
"""How far z may leave its tangent plane in a first-level cell, relative to its change there."""

GENERAL, DIAGONAL, POWER, LINKS = range(4)
"""The kinds of likelihood: see `Evidence`."""
COLUMN, ROW, DEPTH, MASS, CEILING, CHANGE, MISFIT = range(7)
"""A cell's entries: its place at its depth, its log mass, the most that this could be, the
squared change of z across the cell, and ‖z‖²."""

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}
entry_point = kernel(**_OPTIONS)
compiled: Any = register_jitable(_nrt=False, **_OPTIONS)
"""For functions that allocate nothing, and so can skip counting references to their arrays."""
compiled(ray)


class Grid(NamedTuple):
    """The part of the problem that depends on the scenario alone."""

    area: np.ndarray
    """Low x, low y, the width and height of a first-level cell, and z."""
    columns: int
    rows: int
    arrays: np.ndarray
    """`PlanarArray.terms` of each link, (links, 10)."""
    shapes: np.ndarray
    """Each link's rows, columns and first entry in `Evidence.weights`, (links, 3)."""
    table: np.ndarray
    """`_geometry` of every cell of the first few depths, (cells, links, 5)."""


class Evidence(NamedTuple):
    """What is known of a batch of episodes, in the terms of `FarFieldLaw`.

    GENERAL is the Gaussian of the pilots, and POWER that of their moduli. DIAGONAL is GENERAL
    for one antenna and one surface, in the basis where the surface's scatter is diagonal:
    `scatter` is (batch, 2, T, 1), and holds the direct link's one column, then that diagonal.
    LINKS is the genie's: `weights` is (batch, 1, entries) and holds the user's links themselves,
    and `pilots` holds sqrt(a) and sqrt(q).
    """

    kind: int
    random_phase: bool
    narrow: bool
    """Whether pilots are weak enough for their mean, most of the work, to be summed in float32."""
    weights: np.ndarray
    scatter: np.ndarray
    pilots: np.ndarray


class _Work(NamedTuple):
    geometry: np.ndarray
    one_cell: np.ndarray
    residual: np.ndarray
    """Rows of z. With a random phase, the second half holds the pilots, and the first −mean."""
    factor: np.ndarray
    offset: np.ndarray
    scratch: np.ndarray
    narrow_scratch: np.ndarray
    narrow_weights: np.ndarray
    cells: np.ndarray
    parents: np.ndarray


@compiled
def _geometry(grid: Grid, column: int, row: int, depth: int, out: np.ndarray) -> None:
    """For each link: the amplitude, and the phasors of the column step and of the row step."""
    x = grid.area[0] + (column + 0.5) * grid.area[2] / (1 << depth)
    y = grid.area[1] + (row + 0.5) * grid.area[3] / (1 << depth)
    for link in range(len(grid.arrays)):
        terms = grid.arrays[link]
        amplitude, across, up = ray(x - terms[0], y - terms[1], grid.area[4] - terms[2], terms)
        out[link, 0] = amplitude
        out[link, 1], out[link, 2] = math.cos(across), math.sin(across)
        out[link, 3], out[link, 4] = math.cos(up), math.sin(up)


@entry_point
def tabulate(grid: Grid, depths: int) -> np.ndarray:
    """`Grid.table` for the first `depths` depths."""
    table = np.empty((grid.columns * grid.rows * (4**depths - 1) // 3, len(grid.arrays), 5))
    index = 0
    for depth in range(depths):
        for column in range(grid.columns << depth):
            for row in range(grid.rows << depth):
                _geometry(grid, column, row, depth, table[index])
                index += 1
    return table


@compiled
def _place_children(grid: Grid, work: _Work, first: int, count: int, depth: int) -> None:
    """Fill the lanes with the children of `count` parents, repeating the last parent."""
    table, geometry, spare = grid.table, work.geometry, work.one_cell
    start = grid.columns * grid.rows * ((1 << 2 * min(depth, 16)) - 1) // 3
    for lane in range(LANES):
        child, quad = divmod(lane, QUADS)
        parent = first + min(quad, count - 1)
        column = 2 * work.parents[parent, 0] + child % 2
        row = 2 * work.parents[parent, 1] + child // 2
        if start < len(table):
            index = start + column * (grid.rows << depth) + row
            for link in range(len(spare)):
                for part in range(5):
                    geometry[link, part * LANES + lane] = table[index, link, part]
        else:
            if quad < count:
                _geometry(grid, column, row, depth, spare)
            for link in range(len(spare)):
                for part in range(5):
                    geometry[link, part * LANES + lane] = spare[link, part]


@compiled
def _subtract_mean(grid: Grid, weights: np.ndarray, s: np.ndarray, work: _Work) -> None:
    """residual −= Σ_l ρ_l · weights_l a_l, by Horner's rule on eight columns at a time.

    The sums are in the precision of `weights` and of the scratch `s`.
    """
    residual, zero = work.residual, weights.dtype.type(0)
    across, up, scale, total = 0, 2 * LANES, 4 * LANES, 6 * LANES
    for link in range(len(grid.shapes)):
        rows, columns, start = grid.shapes[link, 0], grid.shapes[link, 1], grid.shapes[link, 2]
        for lane in range(4 * LANES):
            s[lane] = work.geometry[link, LANES + lane]
        for lane in range(LANES):
            _put(s, scale + lane, complex(work.geometry[link, lane]))
        if rows * columns == 1:
            for t in range(len(weights)):
                out, weight = residual[t], weights[t, start]
                for lane in range(LANES):
                    _put(out, lane, _get(out, lane) - weight * _get(s, scale + lane))
            continue
        for block in range(0, columns, 8):
            for t in range(len(weights)):
                for lane in range(2 * LANES):
                    s[total + lane] = 0.0
                for row in range(rows - 1, -1, -1):
                    at, left = start + row * columns + block, columns - block
                    w0 = weights[t, at]
                    w1 = weights[t, at + 1] if left > 1 else zero
                    w2 = weights[t, at + 2] if left > 2 else zero
                    w3 = weights[t, at + 3] if left > 3 else zero
                    w4 = weights[t, at + 4] if left > 4 else zero
                    w5 = weights[t, at + 5] if left > 5 else zero
                    w6 = weights[t, at + 6] if left > 6 else zero
                    w7 = weights[t, at + 7] if left > 7 else zero
                    for lane in range(LANES):
                        step = _get(s, across + lane)
                        line = ((w7 * step + w6) * step + w5) * step + w4
                        line = (((line * step + w3) * step + w2) * step + w1) * step + w0
                        _put(s, total + lane, _get(s, total + lane) * _get(s, up + lane) + line)
                out = residual[t]
                for lane in range(LANES):
                    _put(out, lane, _get(out, lane) - _get(s, total + lane) * _get(s, scale + lane))
            for lane in range(LANES):
                step = _get(s, across + lane)
                step = step * step
                step = step * step
                _put(s, scale + lane, _get(s, scale + lane) * step * step)


@compiled
def _get(lanes: np.ndarray, lane: int) -> complex:
    return complex(lanes[lane], lanes[lane + LANES])


@compiled
def _put(lanes: np.ndarray, lane: int, value: complex) -> None:
    lanes[lane], lanes[lane + LANES] = value.real, value.imag


@compiled
def _power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@compiled
def _covariance(scatter: np.ndarray, work: _Work) -> None:
    """The lower triangle of I + Σ_l ρ_l² scatter_l, packed by rows into `factor`."""
    for t in range(scatter.shape[1]):
        for u in range(t + 1):
            out = work.factor[t * (t + 1) // 2 + u]
            for lane in range(LANES):
                _put(out, lane, complex(1.0 if t == u else 0.0))
            for link in range(len(scatter)):
                entry = scatter[link, t, u] * (1 + RELATIVE_FLOOR * (t == u))
                for lane in range(LANES):
                    gain = work.geometry[link, lane] ** 2
                    out[lane] += gain * entry.real
                    out[lane + LANES] += gain * entry.imag


@compiled
def _to_moduli(powers: np.ndarray, work: _Work) -> None:
    """Swap the pilots' Gaussian for one of their moduli, from the exact moments of the powers.

    The covariance is doubled, which gives a real Gaussian the exponent of a complex one.
    """
    residual, factor = work.residual, work.factor
    for t in range(len(powers) - 1, -1, -1):
        own, diagonal = residual[t], factor[t * (t + 3) // 2]
        for u in range(t + 1):
            other, entry = residual[u], factor[t * (t + 1) // 2 + u]
            other_diagonal = factor[u * (u + 3) // 2]
            for lane in range(LANES):
                first, second, shared = _get(own, lane), _get(other, lane), _get(entry, lane)
                product = (_power(first) + diagonal[lane]) * (_power(second) + other_diagonal[lane])
                joint = _power(shared) + 2 * (first.conjugate() * shared * second).real
                value = joint / (2 * math.sqrt(product))
                _put(entry, lane, complex(value))
                if u == t:
                    expected = math.sqrt(math.sqrt(product) - value / 2)
                    _put(own, lane, complex(math.sqrt(powers[t].real) - expected))


@compiled
def _whiten(pilots: int, sides: int, work: _Work) -> None:
    """Cholesky-factor the covariance in place, solve for z, and set offset = −log det."""
    factor, residual, root = work.factor, work.residual, work.scratch
    for t in range(pilots):
        base = t * (t + 1) // 2
        for u in range(t + 1):
            entry, other = factor[base + u], u * (u + 1) // 2
            for k in range(u):
                left, right = factor[base + k], factor[other + k]
                for lane in range(LANES):
                    product = _get(left, lane) * _get(right, lane).conjugate()
                    _put(entry, lane, _get(entry, lane) - product)
            if u < t:
                _scale(entry, factor[other + u])
        diagonal = factor[base + t]
        for lane in range(LANES):
            root[lane] = max(diagonal[lane], 0.25)  # noise bounds it, but rounding may not
            diagonal[lane] = 1 / math.sqrt(root[lane])
        _divide_density(t, pilots, work)
        for side in range(sides):
            out = residual[side * pilots + t]
            for k in range(t):
                left, right = factor[base + k], residual[side * pilots + k]
                for lane in range(LANES):
                    _put(out, lane, _get(out, lane) - _get(left, lane) * _get(right, lane))
            _scale(out, diagonal)


@compiled
def _whiten_diagonal(scatter: np.ndarray, sides: int, work: _Work) -> None:
    """`_whiten` for a diagonal plus rank one: a scalar Kalman filter on the direct link."""
    s, pilots = work.scratch, scatter.shape[1]
    unknown, learned = LANES, 2 * LANES
    for lane in range(LANES):
        s[unknown + lane] = work.geometry[0, lane] ** 2
    for lane in range(4 * LANES):
        s[learned + lane] = 0.0
    for t in range(pilots):
        column, spread = scatter[0, t, 0], scatter[1, t, 0].real
        for lane in range(LANES):
            own = 1 + spread * work.geometry[1, lane] ** 2
            s[lane] = own + s[unknown + lane] * _power(column)
            s[6 * LANES + lane] = s[unknown + lane] / s[lane]
            s[7 * LANES + lane] = 1 / math.sqrt(s[lane])
            s[unknown + lane] = s[6 * LANES + lane] * own
        _divide_density(t, pilots, work)
        for side in range(sides):
            out, mean = work.residual[side * pilots + t], s[learned + 2 * side * LANES :]
            for lane in range(LANES):
                surprise = _get(out, lane) - column * _get(mean, lane)
                gain = column.conjugate() * s[6 * LANES + lane]
                _put(mean, lane, _get(mean, lane) + gain * surprise)
                _put(out, lane, surprise * s[7 * LANES + lane])


@compiled
def _scale(lanes: np.ndarray, by: np.ndarray) -> None:
    for lane in range(LANES):
        lanes[lane] *= by[lane]
        lanes[lane + LANES] *= by[lane]


@compiled
def _divide_density(t: int, pilots: int, work: _Work) -> None:
    """offset −= log of the variance in the first lanes of `scratch`, with one log for six."""
    s, product = work.scratch, 8 * LANES
    for lane in range(LANES):
        s[product + lane] = s[lane] * (s[product + lane] if t % 6 else 1.0)
    if t % 6 == 5 or t == pilots - 1:
        for lane in range(LANES):
            work.offset[lane] -= math.log(s[product + lane])


@compiled
def _remove_phase(pilots: int, work: _Work) -> None:
    """Integrate over a common phase: z is taken at the best one, and offset += log(I₀(x) e⁻ˣ)."""
    residual = work.residual
    for lane in range(LANES):
        match = 0j
        for t in range(pilots):
            match -= _get(residual[t], lane) * _get(residual[pilots + t], lane).conjugate()
        x = 2 * abs(match)
        turn = match * (2 / x) if x > 0 else 1 + 0j
        for t in range(pilots):
            out = residual[t]
            _put(out, lane, _get(out, lane) + turn * _get(residual[pilots + t], lane))
        # A rational approximation of the scaled Bessel function, within 0.1%.
        bessel = (1 + 0.24273 * x * x) / (1 + 0.43023 * x * x) / math.sqrt(math.sqrt(1 + x * x / 4))
        work.offset[lane] += math.log(bessel * (1 + math.exp(-2 * x)) / 2)


@compiled
def _link_residuals(grid: Grid, links: np.ndarray, shares: np.ndarray, work: _Work) -> None:
    """z = (h / ρ − sqrt(a) a(p)) / sqrt(q), for every entry of every link."""
    s, direct, spread = work.scratch, shares[0].real, 1 / shares[1].real
    for link in range(len(grid.shapes)):
        rows, columns, start = grid.shapes[link, 0], grid.shapes[link, 1], grid.shapes[link, 2]
        geometry = work.geometry[link]
        for lane in range(LANES):
            work.offset[lane] -= 2 * rows * columns * math.log(geometry[lane])
            _put(s, lane, complex(direct))
        for row in range(rows):
            for lane in range(LANES):
                _put(s, 2 * LANES + lane, _get(s, lane))
                _put(s, lane, _get(s, lane) * _get(geometry, 3 * LANES + lane))
            for entry in range(start + row * columns, start + (row + 1) * columns):
                out, seen = work.residual[entry], links[entry]
                for lane in range(LANES):
                    expected = _get(s, 2 * LANES + lane)
                    _put(out, lane, (seen * (1 / geometry[lane]) - expected) * spread)
                    _put(s, 2 * LANES + lane, expected * _get(geometry, LANES + lane))


@compiled
def _likelihood(grid: Grid, evidence: Evidence, episode: int, work: _Work) -> int:
    """Fill z and the offset for the cells in the lanes, and return the length of z."""
    weights, scatter = evidence.weights[episode], evidence.scatter[episode]
    pilots, count = evidence.pilots[episode], evidence.pilots.shape[1]
    for lane in range(LANES):
        work.offset[lane] = 0.0
    if evidence.kind == LINKS:
        _link_residuals(grid, weights[0], pilots, work)
        return weights.shape[1]
    sides = 2 if evidence.random_phase else 1
    for t in range(count):
        for lane in range(2 * LANES):
            work.residual[t, lane] = 0.0
    if evidence.kind != POWER:
        for t in range(count):
            out = work.residual[(sides - 1) * count + t]
            for lane in range(LANES):
                _put(out, lane, pilots[t])
    if evidence.narrow:
        for t in range(count):
            for entry in range(weights.shape[1]):
                work.narrow_weights[t, entry] = weights[t, entry]
        _subtract_mean(grid, work.narrow_weights, work.narrow_scratch, work)
    else:
        _subtract_mean(grid, weights, work.scratch, work)
    if evidence.kind == DIAGONAL:
        _whiten_diagonal(scatter, sides, work)
    else:
        _covariance(scatter, work)
        if evidence.kind == POWER:
            _to_moduli(pilots, work)
        _whiten(count, sides, work)
    if evidence.kind == POWER:
        for lane in range(LANES):
            work.offset[lane] *= 0.5
    if evidence.random_phase:
        _remove_phase(count, work)
    return count


@compiled
def _sum_slopes(length: int, work: _Work) -> None:
    """Into `scratch`: each lane's ‖z‖², z·J_x and z·J_y, then each quad's JᵀJ and twist."""
    s = work.scratch
    for lane in range(4 * LANES):
        s[lane] = 0.0
    for line in range(2 * length):
        lanes = work.residual[line // 2, line % 2 * LANES :]
        for quad in range(QUADS):
            z0, z1 = lanes[quad], lanes[quad + QUADS]
            z2, z3 = lanes[quad + 2 * QUADS], lanes[quad + 3 * QUADS]
            along_x, along_y = (z1 - z0 + z3 - z2) / 2, (z2 - z0 + z3 - z1) / 2
            s[4 * LANES + quad], s[4 * LANES + QUADS + quad] = along_x, along_y
            s[3 * LANES + quad] += along_x * along_x
            s[3 * LANES + QUADS + quad] += along_x * along_y
            s[3 * LANES + 2 * QUADS + quad] += along_y * along_y
            s[3 * LANES + 3 * QUADS + quad] += (z0 - z1 - z2 + z3) ** 2
        for child in range(4):
            for quad in range(QUADS):
                lane = child * QUADS + quad
                s[lane] += lanes[lane] ** 2
                s[LANES + lane] += lanes[lane] * s[4 * LANES + quad]
                s[2 * LANES + lane] += lanes[lane] * s[4 * LANES + QUADS + quad]


@compiled
def _record_children(work: _Work, first: int, count: int, depth: int, stored: int) -> float:
    """Append the children in the lanes to `cells`, and return a log mass that one surely has."""
    s, offset, cells = work.scratch, work.offset, work.cells
    log_area, heaviest = -depth * math.log(4), -np.inf
    for quad in range(count):
        xx, xy = s[3 * LANES + quad], s[3 * LANES + QUADS + quad]
        yy, twist = s[3 * LANES + 2 * QUADS + quad], s[3 * LANES + 3 * QUADS + quad]
        slack = CURVATURE / (1 << depth) * math.sqrt(xx + yy) + 0.5 * math.sqrt(twist)
        tilt = abs(offset[quad + QUADS] - offset[quad]) + abs(
            offset[quad + 2 * QUADS] - offset[quad]
        )
        ridge = 1e-12 * (xx + yy) + 1e-100
        inverse = 1 / ((xx + ridge) * (yy + ridge) - xy * xy)
        best = -np.inf
        for child in range(4):
            lane, cell = child * QUADS + quad, stored + 4 * quad + child
            squared, gx, gy = s[lane], s[LANES + lane], s[2 * LANES + lane]
            # Two lower bounds on ‖z‖ over the cell's tangent plane: within the cell, and anywhere.
            within = max(0.0, squared - (abs(gx) + abs(gy)) / 2) ** 2 / (squared + 1e-100)
            explained = (
                (yy + ridge) * gx * gx - 2 * xy * gx * gy + (xx + ridge) * gy * gy
            ) * inverse
            least = max(0.0, math.sqrt(max(within, squared - explained)) - slack)
            cells[cell, COLUMN] = 2 * work.parents[first + quad, 0] + child % 2
            cells[cell, ROW] = 2 * work.parents[first + quad, 1] + child // 2
            cells[cell, DEPTH] = depth
            cells[cell, MASS] = log_area + offset[lane] - squared
            cells[cell, CEILING] = log_area + offset[lane] + tilt / 2 - least * least
            cells[cell, CHANGE] = max(xx, yy) + twist
            cells[cell, MISFIT] = squared
            best = max(best, cells[cell, MASS])
        if best > heaviest:
            heaviest = max(heaviest, best - math.log(1 + xx + yy))
    return heaviest


@compiled
def _refine(grid: Grid, evidence: Evidence, episode: int, sharpness: float, work: _Work) -> int:
    """Fill `cells` with one episode's tree, with log masses of −∞ for inner nodes."""
    cells, parents = work.cells, work.parents
    waiting = grid.columns * grid.rows // 4
    for parent in range(waiting):
        parents[parent, 0], parents[parent, 1] = divmod(parent, grid.rows // 2)
    stored, settled = 0, -np.inf
    for depth in range(MAX_DEPTH + 1):
        start, heaviest = stored, settled
        for first in range(0, waiting, QUADS):
            count = min(QUADS, waiting - first)
            _place_children(grid, work, first, count, depth)
            _sum_slopes(_likelihood(grid, evidence, episode, work), work)
            heaviest = max(heaviest, _record_children(work, first, count, depth, stored))
            stored += 4 * count
        floor, waiting = heaviest - NEGLIGIBLE, 0
        for cell in range(start, stored):
            waiting += cells[cell, CEILING] > floor and cells[cell, CHANGE] > sharpness
        full = depth == MAX_DEPTH or stored + 4 * waiting > len(cells)
        waiting, closest = 0, np.inf
        for cell in range(stored if full else 0):  # of so many centres, some lie on any true ridge
            closest = min(closest, cells[cell, MISFIT])
        for cell in range(start, stored):
            if cells[cell, CEILING] <= floor or cells[cell, CHANGE] <= sharpness:
                settled = max(settled, cells[cell, MASS])
            elif full:  # a ridge too thin to follow: credit the share of the cell that it fills
                cells[cell, MISFIT] = closest
                cells[cell, MASS] = cells[cell, CEILING] - math.log(1 + cells[cell, CHANGE]) / 2
            else:
                parents[waiting, 0], parents[waiting, 1] = cells[cell, COLUMN], cells[cell, ROW]
                cells[cell, MASS] = -np.inf
                waiting += 1
        if waiting == 0:
            break
    return stored


@entry_point
def leaves(
    grid: Grid, evidence: Evidence, sharpness: float, spare_cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cells that hold each episode's posterior, and how many each episode has.

    A row is x, y, width, height, probability and ‖z‖². Cells are split until the squared change of
    z across them is below `sharpness`, or an episode has added `spare_cells` to the first level.
    """
    episodes, pilots = evidence.pilots.shape
    length = evidence.weights.shape[2] if evidence.kind == LINKS else 2 * pilots
    capacity = grid.columns * grid.rows + spare_cells
    triangle = 0 if evidence.kind == DIAGONAL else pilots * (pilots + 1) // 2
    work = _Work(
        np.empty((len(grid.arrays), 5 * LANES)),
        np.empty((len(grid.arrays), 5)),
        np.empty((length, 2 * LANES)),
        np.empty((triangle, 2 * LANES)),
        np.empty(LANES),
        np.zeros(9 * LANES),
        np.zeros(8 * LANES, np.float32),
        np.empty(evidence.weights.shape[1:], np.complex64),
        np.empty((capacity, 7)),
        np.empty((capacity // 4, 2), np.int64),
    )
    out, counts = np.empty((128 * episodes, 6)), np.empty(episodes, np.int64)
    cells, used = work.cells, 0
    for episode in range(episodes):
        stored = _refine(grid, evidence, episode, sharpness, work)
        if used + stored > len(out):
            larger = np.empty((2 * (used + stored), 6))
            larger[:used] = out[:used]
            out = larger
        peak, total, start = cells[:stored, MASS].max(), 0.0, used
        for cell in range(stored):
            if cells[cell, MASS] - peak > -12:
                share = 1 / (1 << int(cells[cell, DEPTH]))
                out[used, 2], out[used, 3] = grid.area[2] * share, grid.area[3] * share
                out[used, 0] = grid.area[0] + (cells[cell, COLUMN] + 0.5) * out[used, 2]
                out[used, 1] = grid.area[1] + (cells[cell, ROW] + 0.5) * out[used, 3]
                out[used, 4] = math.exp(cells[cell, MASS] - peak)
                out[used, 5] = cells[cell, MISFIT]
                total += out[used, 4]
                used += 1
        for cell in range(start, used):
            out[cell, 4] /= total
        counts[episode] = used - start
    return out[:used], counts
