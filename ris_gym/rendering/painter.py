"""A scene as an RGB array."""

from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ris_gym.core.errors import UnsupportedTask
from ris_gym.rendering.maps import posterior_map, radio_map
from ris_gym.rendering.scene import Scene
from ris_gym.rendering.site import draw_map, draw_site, mark

_RANGE_DB = 30


def paint(scene: Scene) -> np.ndarray:
    """uint8 (480, 640, 3): the last probe's beam, and beside it what is known of the user."""
    figure = Figure(figsize=(6.4, 4.8), dpi=100)
    canvas = FigureCanvasAgg(figure)
    beam, belief = figure.subplots(1, 2, sharex=True, sharey=True)
    figure.subplots_adjust(0.1, 0.17, 0.97, 0.85, wspace=0.08)
    _draw_beam(beam, scene)
    _draw_belief(belief, scene)
    title = f"{scene.scenario.name}: step {scene.step} of {scene.steps}"
    for axes in (beam, belief):
        draw_site(axes, scene.scenario)
        if scene.trail is not None:
            axes.plot(*scene.trail[:, :2].T, color="red", linewidth=1, alpha=0.6)
        mark(axes, "user", scene.position)
        axes.set_xlabel("x (m)")
    if scene.estimate is not None:
        mark(belief, "estimate", scene.estimate)
        title += f", error {np.linalg.norm(scene.estimate - scene.position):.3g} m"
    area, places = scene.scenario.area, [*scene.scenario.landmarks().values()]
    corners = np.vstack([area.low[:2], area.high[:2], *places])
    low, high, pad = corners.min(axis=0), corners.max(axis=0), 0.06 * area.size.max()
    beam.set(xlim=(low[0] - pad, high[0] + pad), ylim=(low[1] - pad, high[1] + pad), ylabel="y (m)")
    figure.suptitle(title, parse_math=False)
    figure.legend(*belief.get_legend_handles_labels(), loc="lower center", ncols=5, frameon=False)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3].copy()


def _draw_beam(axes: Axes, scene: Scene) -> None:
    heard = scene.measurements
    axes.set_title("Site", fontsize=10)
    if not heard.pilots.size:
        return
    with suppress(UnsupportedTask):
        power_db = radio_map(scene.scenario, heard.ris[0, -1:], heard.bs[0, -1:])[0]
        peak_db = power_db.max()
        draw_map(axes, scene.scenario, power_db, vmin=peak_db - _RANGE_DB, vmax=peak_db)
        axes.set_title(f"Last beam (top {_RANGE_DB} dB)", fontsize=10)


def _draw_belief(axes: Axes, scene: Scene) -> None:
    axes.set_title("Estimate", fontsize=10)
    if scene.candidates is not None:
        mark(axes, "candidates", scene.candidates)
        axes.set_title("Swarm", fontsize=10)
        return
    with suppress(UnsupportedTask):
        density = posterior_map(scene.measurements, scene.belief)
        draw_map(axes, scene.measurements.scenario, density**0.5, cmap="Greens", vmin=0, vmax=1.3)
        axes.set_title("Posterior", fontsize=10)
