"""Drawing a site, and maps and markers on it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.patches import Polygon

from ris_gym.physics.scenario import Scenario

_MARKERS: dict[str, dict[str, Any]] = {
    "BS": {"marker": "^", "color": "black"},
    "RIS": {"marker": "s", "color": "tab:blue"},
    "user": {"marker": "o", "color": "red", "markeredgecolor": "white"},
    "estimate": {"marker": "x", "color": "black", "markeredgewidth": 1.6, "markersize": 9},
    "candidates": {"marker": ".", "color": "tab:orange", "markersize": 3},
}


def mark(axes: Axes, name: str, points: Any, **style: Any) -> None:
    """Plot `points` (..., D), seen from above, with the marker for `name`."""
    x, y = np.atleast_2d(points)[..., :2].reshape(-1, 2).T
    axes.plot(x, y, linestyle="", label=name, **_MARKERS[name] | style)


def draw_site(axes: Axes, scenario: Scenario) -> None:
    """The area's outline, the BS and the surfaces, to scale."""
    axes.add_patch(_outline(scenario, fill=False, color="0.6"))
    for name, points in scenario.landmarks().items():
        mark(axes, name, points, markersize=7 if len(points) < 16 else 2)
    axes.use_sticky_edges = False
    axes.margins(0.05)
    axes.set_aspect("equal")


def draw_map(axes: Axes, scenario: Scenario, image: np.ndarray, **style: Any) -> AxesImage:
    """A raster over the area."""
    extent = (*scenario.area.x, *scenario.area.y)
    drawn = axes.imshow(image, origin="lower", extent=extent, **style)
    drawn.set_clip_path(_outline(scenario, transform=axes.transData))
    return drawn


def _outline(scenario: Scenario, **style: Any) -> Polygon:
    area = scenario.area
    (left, right), (bottom, top) = area.x, area.y
    corners = area.polygon or [(left, bottom), (right, bottom), (right, top), (left, top)]
    return Polygon(corners, **style)
