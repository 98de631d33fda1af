"""The compiled core of the far-field posterior: a quadtree over the area.

Every likelihood here has the form exp(offset(p) − ‖z(p)‖²), with z a whitened residual. Cells are
evaluated four siblings at a time, so differences between siblings give the slope of z for free.
That slope says how far the likelihood could rise inside a cell. A cell is split if it could hold
mass and z changes across it; so a peak much narrower than the first cells is still found.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ris_gym.core.compiling import kernel
from ris_gym.families.far_field import lane_likelihood as steps
from ris_gym.families.far_field.geometry import ray
from ris_gym.families.far_field.lane_likelihood import BLOCK, NARROW_SUMS, WIDE_SUMS, WORK
from ris_gym.families.far_field.lanes import (
    LANES,
    OPTIONS,
    QUADS,
    REAL,
    aligned_bytes,
    allocating,
    compiled,
    lane_rows,
    put,
)

MAX_DEPTH = 36
"""A cell of a few metres is then split down to a tenth of a nanometre."""
NEGLIGIBLE = 4.5
"""A cell is left alone if its mass cannot come within exp(−NEGLIGIBLE) of the heaviest one's."""
DROPPED = 12.0
"""A cell with less than exp(−DROPPED) of the heaviest one's mass is left out of the result."""
CURVATURE = 0.25
"""How far z may leave its tangent plane in a first-level cell, relative to its change there."""

GENERAL, DIAGONAL, POWER, LINKS = range(4)
"""The kinds of likelihood: see `Evidence`."""

_CELL = np.dtype(
    [
        ("column", np.int64),  # its place among all the cells of its depth
        ("row", np.int64),
        ("depth", np.int64),
        ("mass", float),  # as a logarithm, and −∞ once the cell is split
        ("ceiling", float),  # the most that the log mass could be
        ("change", float),  # the squared change of z across the cell
        ("misfit", float),  # ‖z‖²
    ]
)
_SLOPES = np.dtype(
    # With J the slopes of z in a quad: each lane's ‖z‖² and zᵀJ, and each quad's JᵀJ and twist.
    [(name, float, REAL) for name in ("misfit", "pull_x", "pull_y", "least")]
    + [(name, float, (QUADS,)) for name in ("xx", "xy", "yy", "twist")]
)
_SIZES = tuple(each.itemsize for each in (WORK, _SLOPES, WIDE_SUMS, NARROW_SUMS))

entry_point = kernel(**OPTIONS)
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
    """`_geometry` of every parent's children in the first few depths, (parents, 5 · links, 4)."""


class Evidence(NamedTuple):
    """What is known of a batch of episodes, in the terms of `FarFieldLaw`.

    GENERAL is the Gaussian of the pilots, and POWER that of their moduli. DIAGONAL is GENERAL in a
    basis where the scatter is diagonal but for one column: `scatter` is (batch, 1 + links, T, 1),
    as `whiten_diagonal` takes it. LINKS is the genie's: `weights` is (batch, 1, entries) and holds
    the user's links themselves, and `pilots` holds sqrt(a) and sqrt(q).
    """

    kind: int
    random_phase: bool
    narrow: bool
    """Whether pilots are weak enough for their mean, most of the work, to be summed in float32."""
    weights: np.ndarray
    scatter: np.ndarray
    pilots: np.ndarray


class _Space(NamedTuple):
    """The memory that one episode after another is worked out in. See `lane_likelihood`."""

    geometry: np.ndarray
    residual: np.ndarray
    factor: np.ndarray
    work: np.ndarray
    slopes: np.ndarray
    wide_sums: np.ndarray
    wide_weights: np.ndarray
    narrow_sums: np.ndarray
    narrow_weights: np.ndarray
    untabled: np.ndarray
    """Rows like those of `Grid.table`, for parents that are too deep for it."""
    cells: np.ndarray
    parents: np.ndarray
    """The column and the row of each cell that is about to be split."""


@allocating
def _new_space(grid: Grid, evidence: Evidence, capacity: int) -> _Space:
    pilots, links = evidence.pilots.shape[1], len(grid.arrays)
    length = evidence.weights.shape[2] if evidence.kind == LINKS else 2 * pilots
    lines = 0
    for link in range(links):
        lines += grid.shapes[link, 0] * -(-grid.shapes[link, 1] // BLOCK)
    return _Space(
        lane_rows(links, 5),
        lane_rows(length, 2),
        lane_rows(0 if evidence.kind == DIAGONAL else pilots * (pilots + 1) // 2, 2),
        aligned_bytes(_SIZES[0]).view(WORK),
        aligned_bytes(_SIZES[1]).view(_SLOPES),
        aligned_bytes(_SIZES[2]).view(WIDE_SUMS),
        np.empty((pilots, lines, BLOCK), np.complex128),
        aligned_bytes(_SIZES[3]).view(NARROW_SUMS),
        np.empty((pilots, lines, BLOCK), np.complex64),
        np.empty((QUADS, 5 * links, 4)),
        np.empty(capacity, _CELL),
        np.empty((capacity // 4, 2), np.int64),
    )


@compiled
def _geometry(grid: Grid, column: int, row: int, depth: int, out: np.ndarray) -> None:
    """`geometry` (5 · links, 4) of the four children, at `depth`, of one parent."""
    for child in range(4):
        x = grid.area[0] + (2 * column + child % 2 + 0.5) * grid.area[2] / (1 << depth)
        y = grid.area[1] + (2 * row + child // 2 + 0.5) * grid.area[3] / (1 << depth)
        for link in range(len(grid.arrays)):
            terms, own = grid.arrays[link], out[5 * link :]
            amplitude, across, up = ray(x - terms[0], y - terms[1], grid.area[4] - terms[2], terms)
            own[0, child] = amplitude
            own[1, child], own[2, child] = math.cos(across / 2), math.sin(across / 2)
            own[3, child], own[4, child] = math.cos(up), math.sin(up)


@entry_point
def tabulate(grid: Grid, depths: int) -> np.ndarray:
    """`Grid.table` for the first `depths` depths."""
    parents = grid.columns * grid.rows // 4 * (4**depths - 1) // 3
    table, index = np.empty((parents, 5 * len(grid.arrays), 4)), 0
    for depth in range(depths):
        for column in range(grid.columns // 2 << depth):
            for row in range(grid.rows // 2 << depth):
                _geometry(grid, column, row, depth, table[index])
                index += 1
    return table


@compiled
def _place_children(
    grid: Grid, parents: np.ndarray, depth: int, untabled: np.ndarray, geometry: np.ndarray
) -> None:
    """Fill the lanes with the children of `parents`. Lanes to spare keep what they had."""
    start = grid.columns * grid.rows // 4 * ((1 << 2 * min(depth, 16)) - 1) // 3
    for quad in range(len(parents)):
        column, row = parents[quad, 0], parents[quad, 1]
        if start < len(grid.table):
            source = grid.table[start + column * (grid.rows // 2 << depth) + row]
        else:
            source = untabled[quad]
            _geometry(grid, column, row, depth, source)
        for link in range(len(geometry)):
            out, own = geometry[link], source[5 * link :]
            for part in range(5):
                for child in range(4):
                    out[part * LANES + child * QUADS + quad] = own[part, child]


@compiled
def _likelihood(shapes: np.ndarray, evidence: Evidence, episode: int, space: _Space) -> int:
    """Fill z and the offset for the cells in the lanes, and return the length of z."""
    geometry, residual, factor, work = space.geometry, space.residual, space.factor, space.work[0]
    scatter, pilots = evidence.scatter[episode], evidence.pilots[episode]
    for lane in range(LANES):
        work.offset[lane] = 0.0
    if evidence.kind == LINKS:
        links = evidence.weights[episode, 0]
        steps.link_residuals(shapes, links, pilots, geometry, residual, work)
        return len(links)
    count, sides = len(pilots), 2 if evidence.random_phase else 1
    for side in range(sides):
        for t in range(count):
            out = residual[side * count + t]
            start = pilots[t] if side == sides - 1 and evidence.kind != POWER else 0j
            for lane in range(LANES):
                put(out, lane, start)
    if evidence.narrow:
        steps.subtract_mean(shapes, space.narrow_weights, geometry, space.narrow_sums[0], residual)
    else:
        steps.subtract_mean(shapes, space.wide_weights, geometry, space.wide_sums[0], residual)
    if evidence.kind == DIAGONAL:
        steps.whiten_diagonal(scatter, sides, geometry, residual, work)
    else:
        steps.fill_covariance(scatter, geometry, factor)
        if evidence.kind == POWER:
            steps.to_moduli(pilots, residual, factor)
        steps.whiten(count, sides, residual, factor, work)
    if evidence.kind == POWER:  # a real Gaussian has half a complex one's log determinant
        for lane in range(LANES):
            work.offset[lane] *= 0.5
    if evidence.random_phase:
        steps.remove_phase(count, residual, work)
    return count


@compiled
def _sum_slopes(residual: np.ndarray, length: int, slopes: Any) -> None:
    """Fill the sums of `_SLOPES`, over the real and the imaginary part of each entry of z."""
    for lane in range(LANES):
        slopes.misfit[lane] = slopes.pull_x[lane] = slopes.pull_y[lane] = 0.0
    for quad in range(QUADS):
        slopes.xx[quad] = slopes.xy[quad] = slopes.yy[quad] = slopes.twist[quad] = 0.0
    for line in range(2 * length):
        part = residual[line // 2, line % 2 * LANES :]
        for quad in range(QUADS):
            z = part[quad], part[quad + QUADS], part[quad + 2 * QUADS], part[quad + 3 * QUADS]
            along_x, along_y = (z[1] - z[0] + z[3] - z[2]) / 2, (z[2] - z[0] + z[3] - z[1]) / 2
            slopes.xx[quad] += along_x * along_x
            slopes.xy[quad] += along_x * along_y
            slopes.yy[quad] += along_y * along_y
            slopes.twist[quad] += (z[0] - z[1] - z[2] + z[3]) ** 2
            for child in range(4):
                slopes.misfit[child * QUADS + quad] += z[child] * z[child]
                slopes.pull_x[child * QUADS + quad] += z[child] * along_x
                slopes.pull_y[child * QUADS + quad] += z[child] * along_y


@compiled
def _bound_misfits(depth: int, slopes: Any) -> None:
    """`slopes.least`: a lower bound on ‖z‖ in each cell, from z's tangent plane less some slack."""
    curvature = CURVATURE / (1 << depth)
    for child in range(4):
        for quad in range(QUADS):
            lane, xx, xy, yy = (
                child * QUADS + quad,
                slopes.xx[quad],
                slopes.xy[quad],
                slopes.yy[quad],
            )
            misfit, x, y = slopes.misfit[lane], slopes.pull_x[lane], slopes.pull_y[lane]
            slack = curvature * math.sqrt(xx + yy) + 0.5 * math.sqrt(slopes.twist[quad])
            ridge = 1e-12 * (xx + yy) + 1e-100  # keeps JᵀJ invertible
            xx, yy = xx + ridge, yy + ridge
            anywhere = misfit - (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy)
            within = max(0.0, misfit - (abs(x) + abs(y)) / 2) ** 2 / (misfit + 1e-100)
            slopes.least[lane] = max(0.0, math.sqrt(max(within, anywhere)) - slack)


@compiled
def _record_children(
    parents: np.ndarray, depth: int, offset: np.ndarray, slopes: Any, cells: np.ndarray
) -> float:
    """Put the children in the lanes into `cells`, and return a log mass that one surely has."""
    log_area, heaviest = -depth * math.log(4), -np.inf
    for quad in range(len(parents)):
        xx, yy, corner, best = slopes.xx[quad], slopes.yy[quad], offset[quad], -np.inf
        tilt = abs(offset[quad + QUADS] - corner) + abs(offset[quad + 2 * QUADS] - corner)
        for child in range(4):
            lane, cell = child * QUADS + quad, cells[4 * quad + child]
            cell.column = 2 * parents[quad, 0] + child % 2
            cell.row = 2 * parents[quad, 1] + child // 2
            cell.depth, cell.misfit = depth, slopes.misfit[lane]
            cell.mass = log_area + offset[lane] - cell.misfit
            cell.ceiling = log_area + offset[lane] + tilt / 2 - slopes.least[lane] ** 2
            cell.change = max(xx, yy) + slopes.twist[quad]
            best = max(best, cell.mass)
        if best > heaviest:  # a peak narrower than its cell fills only part of it
            heaviest = max(heaviest, best - math.log(1 + xx + yy))
    return heaviest


@compiled
def _refine(grid: Grid, evidence: Evidence, episode: int, sharpness: float, space: _Space) -> int:
    """Fill `cells` with one episode's tree, and return how many there are."""
    cells, parents, slopes = space.cells, space.parents, space.slopes[0]
    waiting = 0
    for column in range(grid.columns // 2):
        for row in range(grid.rows // 2):
            parents[waiting, 0], parents[waiting, 1] = column, row
            waiting += 1
    stored, settled = 0, -np.inf
    for depth in range(MAX_DEPTH + 1):
        start, heaviest = stored, settled
        for first in range(0, waiting, QUADS):
            some = parents[first : min(first + QUADS, waiting)]
            _place_children(grid, some, depth, space.untabled, space.geometry)
            _sum_slopes(space.residual, _likelihood(grid.shapes, evidence, episode, space), slopes)
            _bound_misfits(depth, slopes)
            sure = _record_children(some, depth, space.work[0].offset, slopes, cells[stored:])
            heaviest, stored = max(heaviest, sure), stored + 4 * len(some)
        floor, waiting = heaviest - NEGLIGIBLE, 0
        for index in range(start, stored):
            waiting += (cells[index].ceiling > floor) & (cells[index].change > sharpness)
        full = depth == MAX_DEPTH or stored + 4 * waiting > len(cells)
        waiting, closest = 0, np.inf
        for index in range(stored if full else 0):  # of so many centres, some lie on any true ridge
            closest = min(closest, cells[index].misfit)
        for index in range(start, stored):
            cell = cells[index]
            if (cell.ceiling <= floor) | (cell.change <= sharpness):
                settled = max(settled, cell.mass)
            elif full:  # a ridge too thin to follow: credit the share of the cell that it fills
                cell.misfit, cell.mass = closest, cell.ceiling - math.log(1 + cell.change) / 2
            else:
                parents[waiting, 0], parents[waiting, 1] = cell.column, cell.row
                cell.mass = -np.inf
                waiting += 1
        if waiting == 0:
            break
    return stored


@compiled
def _write_boxes(area: np.ndarray, cells: np.ndarray, boxes: np.ndarray) -> int:
    """Rows of `leaves` for the cells that count, with probabilities that do not yet sum to 1."""
    peak, count = -np.inf, 0
    for index in range(len(cells)):
        peak = max(peak, cells[index].mass)
    for index in range(len(cells)):
        cell = cells[index]
        if cell.mass - peak > -DROPPED:
            box, share = boxes[count], 1 / (1 << cell.depth)
            width, height = area[2] * share, area[3] * share
            x, y = area[0] + (cell.column + 0.5) * width, area[1] + (cell.row + 0.5) * height
            box[0], box[1], box[2], box[3] = x, y, width, height
            box[4], box[5] = math.exp(cell.mass - peak), cell.misfit
            count += 1
    return count


@compiled
def _normalise(boxes: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> None:
    """Scale one episode's probabilities to a sum of 1, and fill in its moments."""
    total = mean_x = mean_y = xx = xy = yy = 0.0
    for index in range(len(boxes)):
        x, y, weight = boxes[index, 0], boxes[index, 1], boxes[index, 4]
        total, mean_x, mean_y = total + weight, mean_x + weight * x, mean_y + weight * y
    mean[0], mean[1] = mean_x / total, mean_y / total
    for index in range(len(boxes)):
        box = boxes[index]
        x, y, width, height = box[0] - mean[0], box[1] - mean[1], box[2], box[3]
        box[4] = probability = box[4] / total
        xx += probability * (x * x + width * width / 12)
        yy += probability * (y * y + height * height / 12)
        xy += probability * x * y
    covariance[0, 0], covariance[0, 1], covariance[1, 0], covariance[1, 1] = xx, xy, xy, yy


@entry_point
def leaves(
    grid: Grid, evidence: Evidence, sharpness: float, spare_cells: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The boxes that hold the posteriors, and each episode's count of them, mean and covariance.

    A row is x, y, width, height, probability and ‖z‖². Cells are split until the squared change of
    z across them is below `sharpness`, or an episode has added `spare_cells` to the first level.
    """
    episodes = len(evidence.pilots)
    space = _new_space(grid, evidence, grid.columns * grid.rows + spare_cells)
    space.geometry.fill(1.0)  # so that lanes to spare never hold NaN, which would be slow
    boxes, counts = np.empty((128 * episodes, 6)), np.empty(episodes, np.int64)
    means, covariances, used = np.empty((episodes, 2)), np.empty((episodes, 2, 2)), 0
    for episode in range(episodes):
        if evidence.narrow:
            steps.fold(grid.shapes, evidence.weights[episode], space.narrow_weights)
        elif evidence.kind != LINKS:
            steps.fold(grid.shapes, evidence.weights[episode], space.wide_weights)
        stored = _refine(grid, evidence, episode, sharpness, space)
        if used + stored > len(boxes):
            larger = np.empty((2 * (used + stored), 6))
            for index in range(used):
                for part in range(6):
                    larger[index, part] = boxes[index, part]
            boxes = larger
        counts[episode] = count = _write_boxes(grid.area, space.cells[:stored], boxes[used:])
        _normalise(boxes[used : used + count], means[episode], covariances[episode])
        used += count
    return boxes[:used], counts, means, covariances
