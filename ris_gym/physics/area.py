"""Where users may be: a rectangle or a polygon, at one height or within a range of heights."""

import math
from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from ris_gym.core.arrays import even_points
from ris_gym.core.errors import InputError
from ris_gym.core.records import Frozen, Number

Metres = Annotated[Number, Field(ge=-1e7, le=1e7)]
Point = tuple[Metres, Metres, Metres]
Corners = tuple[tuple[Metres, Metres], ...]

_EDGE_SLACK = 1e-9
"""A position this close to the edge, as a share of the area's sides, counts as inside."""


class Area(Frozen):
    """The region over which users are uniform.

    With one height `z`, a position is (x, y). With a range of heights, it is (x, y, z). `low`,
    `high`, `size` and `centre` describe the bounding box, with as many entries as a position.
    """

    x: tuple[Metres, Metres]
    """Low and high, in metres."""
    y: tuple[Metres, Metres]
    z: Metres | tuple[Metres, Metres]
    """The users' height, or [low, high] if it is unknown."""
    polygon: Annotated[Corners, Field(min_length=3, max_length=1024)] | None = None
    """The corners [[x, y], …] in order. They replace x and y, which become their bounds."""

    @model_validator(mode="before")
    @classmethod
    def _bounds_of_polygon(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or fields.get("polygon") is None:
            return fields
        try:
            x, y = np.array(fields["polygon"], float).T
            return fields | {"x": (x.min(), x.max()), "y": (y.min(), y.max())}
        except (TypeError, ValueError):
            raise ValueError("polygon must be a list of corners [x, y]") from None

    @model_validator(mode="after")
    def _has_extent(self) -> Self:
        if self.x[0] >= self.x[1] or self.y[0] >= self.y[1]:
            raise ValueError("x and y must each be (low, high) with low < high")
        if isinstance(self.z, tuple) and self.z[0] >= self.z[1]:
            raise ValueError("z must be one height, or (low, high) with low < high")
        if self.polygon is not None and not _outline(self.polygon).is_valid:
            raise ValueError("the polygon crosses itself; list its corners in order round the edge")
        return self

    @property
    def dimensions(self) -> int:
        """How many coordinates of a position are unknown: 2 or 3."""
        return 3 if isinstance(self.z, tuple) else 2

    @property
    def height_m(self) -> float:
        """The users' height, or the middle of its range."""
        return sum(self.z) / 2 if isinstance(self.z, tuple) else self.z

    @property
    def low(self) -> np.ndarray:
        """The bounding box's lowest corner, (D,)."""
        return self._corner(0)

    @property
    def high(self) -> np.ndarray:
        """The bounding box's highest corner, (D,)."""
        return self._corner(1)

    @property
    def size(self) -> np.ndarray:
        """The bounding box's sides, (D,)."""
        return self.high - self.low

    @property
    def centre(self) -> np.ndarray:
        """The bounding box's centre, (D,)."""
        return (self.low + self.high) / 2

    @property
    def volume(self) -> float:
        """In square metres, or in cubic metres if the height is unknown."""
        if self.polygon is None:
            return float(self.size.prod())
        return float(_outline(self.polygon).area * self.size[2:].prod())

    @property
    def guess_rmse_m(self) -> float:
        """The RMSE of always answering with the users' mean position."""
        if self.polygon is None:
            return math.hypot(*self.size) / math.sqrt(12)
        return math.sqrt(np.trace(_moments(self)[1]))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean (D,) and covariance (D, D) of the users' positions."""
        return (self.centre, np.diag(self.size**2 / 12)) if self.polygon is None else _moments(self)

    def at(self, fractions: np.ndarray) -> np.ndarray:
        """The positions (..., D) at these fractions of the bounding box's sides.

        If the fractions leave the height out, it is the middle one.
        """
        if fractions.shape[-1] < self.dimensions:
            fractions = np.concatenate([fractions, np.full_like(fractions[..., :1], 0.5)], axis=-1)
        return self.low + fractions * self.size

    def uniform(self, draws: np.ndarray) -> np.ndarray:
        """Positions (..., D) that are uniform over the area, from `draws` uniform in [0, 1)."""
        positions = self.at(draws)
        if self.polygon is not None:
            positions[..., :2] = _in_triangles(self.polygon, draws[..., 0], draws[..., 1])
        return positions

    def spread(self, count: int) -> np.ndarray:
        """`count` positions (count, D) that cover the area evenly, always the same ones."""
        return self.uniform(even_points(count, self.dimensions))

    def evenly(self, count: int) -> np.ndarray:
        """About `count` positions that cover the area: a square lattice, if that fits it."""
        if self.dimensions == 3 or self.polygon is not None:
            return self.spread(count)
        return self.lattice(math.isqrt(count), math.isqrt(count))

    def lattice(self, along_x: int, along_y: int) -> np.ndarray:
        """The centres (along_x · along_y, D) of a grid over the box, with y running fastest."""
        cells = np.indices((along_x, along_y)).reshape(2, -1).T
        return self.at((cells + 0.5) / (along_x, along_y))

    def in_space(self, positions: np.ndarray) -> np.ndarray:
        """`positions` (..., D) as (x, y, z)."""
        if self.dimensions == 3:
            return positions
        return np.concatenate([positions, np.full((*positions.shape[:-1], 1), self.z)], axis=-1)

    def contains(self, positions: np.ndarray) -> np.ndarray:
        """Whether each of `positions` (..., D) is in the area."""
        slack = _EDGE_SLACK * self.size
        inside = ((positions >= self.low - slack) & (positions <= self.high + slack)).all(axis=-1)
        if self.polygon is not None:
            import shapely

            outline = _outline(self.polygon, slack[:2].max())
            inside = inside & shapely.contains_xy(outline, positions[..., 0], positions[..., 1])
        return inside

    def nearest(self, positions: np.ndarray) -> np.ndarray:
        """The point of the area that is nearest to each of `positions` (..., D)."""
        nearest = positions.clip(self.low, self.high)
        if self.polygon is not None:
            import shapely

            flat, outside = nearest.reshape(-1, self.dimensions), ~self.contains(nearest).ravel()
            points = shapely.points(positions.reshape(flat.shape)[outside, :2])
            links = shapely.shortest_line(_outline(self.polygon), points)
            flat[outside, :2] = shapely.get_coordinates(links)[::2]
            nearest = flat.reshape(positions.shape)
        return nearest

    def distance_m(self, point: tuple[float, float, float]) -> float:
        """The distance from a point in space to the nearest user."""
        return math.dist(self.in_space(self.nearest(np.array(point[: self.dimensions]))), point)

    def checked(self, positions: Any) -> np.ndarray:
        """`positions` as an array (..., D), if they all lie in the area."""
        limits = f"with x in {list(self.x)} and y in {list(self.y)}"
        limits = limits if self.polygon is None else "inside the area's polygon"
        expected = f"Expected (x, y) positions {limits}"
        if isinstance(self.z, tuple):
            expected = f"Expected (x, y, z) positions {limits}, and z in {list(self.z)}"
        try:
            points = np.array(positions, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{expected}, got {positions!r}.") from None
        if points.shape[-1:] != (self.dimensions,) or points.size == 0:
            raise InputError(f"{expected}, got shape {points.shape}.")
        if not (inside := self.contains(points)).all():
            raise InputError(f"{expected}, got {points[~inside][0].tolist()}.")
        return points

    def require_flat_rectangle(self) -> None:
        """For the validators of families that have neither polygons nor an unknown height."""
        if self.polygon is not None or self.dimensions == 3:
            raise ValueError(
                "in this family the area is a rectangle at one height; for a polygon or a range "
                'of heights, start from "street" or "desk"'
            )

    def _corner(self, end: int) -> np.ndarray:
        height = [self.z[end]] if isinstance(self.z, tuple) else []
        return np.array([self.x[end], self.y[end], *height])


@lru_cache(maxsize=16)
def _outline(corners: Corners, margin_m: float = 0.0) -> Any:
    """The corners as a Shapely polygon, grown by a margin."""
    import shapely

    outline = shapely.Polygon(corners)
    outline = outline.buffer(margin_m, join_style="mitre") if margin_m else outline
    shapely.prepare(outline)
    return outline


@lru_cache(maxsize=16)
def _triangles(corners: Corners) -> tuple[np.ndarray, np.ndarray]:
    """Triangles (n, 3, 2) that tile the polygon, and the share (n + 1,) of it before each."""
    import shapely

    parts = shapely.get_parts(shapely.constrained_delaunay_triangles(_outline(corners)))
    parts = shapely.normalize(parts[shapely.area(parts) > 0])
    triangles = shapely.get_coordinates(parts).reshape(-1, 4, 2)[:, :3]
    order = np.lexsort(triangles.reshape(-1, 6).T)  # whatever order the library lists them in
    sizes = shapely.area(parts)[order]
    return triangles[order], np.concatenate([[0], sizes.cumsum() / sizes.sum()])


def _in_triangles(corners: Corners, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Uniform points (..., 2). `first` picks a triangle, and what is left of it is used again."""
    triangles, shares = _triangles(corners)
    index = (np.searchsorted(shares, first, "right") - 1).clip(0, len(triangles) - 1)
    depth = np.sqrt((first - shares[index]) / np.diff(shares)[index])[..., None]
    apex, left, right = np.moveaxis(triangles[index], -2, 0)
    return apex + depth * (left + second[..., None] * (right - left) - apex)


@lru_cache(maxsize=16)
def _moments(area: Area) -> tuple[np.ndarray, np.ndarray]:
    points = area.spread(2**14)
    return points.mean(axis=0), np.cov(points.T)
