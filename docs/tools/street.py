"""Draw docs/pictures/street.png, the README's picture: `python -m docs.tools.street`.

It shows one episode of `contrast` on `street`: some of its beams, and the belief after each.
"""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import ris_gym
from docs.tools.tutorials import keep_small
from ris_eval import load_task
from ris_eval.player import make_player
from ris_gym.envs.playing import play
from ris_gym.rendering.maps import radio_map, raster
from ris_gym.rendering.site import draw_map, draw_site, mark

AGENT, EPISODE, PILOTS = "contrast", 0, (1, 2, 12)
RANGE_DB, HEIGHTS = 25, 16


def from_above(posterior: ris_gym.Posterior, area: ris_gym.Area) -> np.ndarray:
    """The belief's density, summed over the heights, on a raster."""
    points = np.stack([raster(area)] * HEIGHTS)
    points[..., 2] = np.linspace(area.low[2], area.high[2], HEIGHTS)[:, None, None]
    log_density = np.stack([posterior.log_density(layer.reshape(1, -1, 3)) for layer in points])
    return np.exp(log_density - log_density.max()).reshape(points.shape[:3]).sum(axis=0)


def draw() -> Figure:
    player = make_player(AGENT, load_task("street"), "test", 0)
    env = player.env(1)
    user = play(player.agent, env, 0, EPISODE)["position"][0]
    street, whole = env.scenario, env.measurements

    figure = Figure((8, 4), layout="compressed")
    beams, beliefs = figure.subplots(2, len(PILOTS), sharex=True, sharey=True)
    for t, beam, belief in zip(PILOTS, beams, beliefs, strict=True):
        ris, bs, pilots = whole.ris[:, :t], whole.bs[:, :t], whole.pilots[:, :t]
        heard = ris_gym.Measurements(street, ris, bs, pilots)
        posterior = ris_gym.posterior(heard)
        power_db = radio_map(street, ris[0, -1:], bs[0, -1:])[0]
        draw_map(beam, street, power_db - power_db.max(), vmin=-RANGE_DB, cmap="magma")
        draw_map(belief, street, from_above(posterior, street.area) ** 0.4, cmap="Blues", vmin=0)
        beam.set_title(f"The beam of pilot {t}", x=0.6, fontsize=11)
        error_m = np.linalg.norm(posterior.mean[0] - user)
        belief.set_title(f"The belief: {error_m:.2f} m off", x=0.6, fontsize=11)
        for axes, colour in ((beam, "cyan"), (belief, "red")):
            draw_site(axes, street)
            ring = {"fillstyle": "none", "markeredgecolor": colour, "markersize": 11}
            mark(axes, "user", user, **ring)
            axes.set_axis_off()
    beliefs[0].plot([-15, -10], [0, 0], color="black")
    beliefs[0].text(-12.5, 0.7, "5 m", horizontalalignment="center")
    names = ["base station", "surface", "user"]
    handles = beliefs[0].get_legend_handles_labels()[0]
    figure.legend(handles, names, loc="outside lower center", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        draw().savefig(picture := Path(scratch, "street.png"), dpi=300)
        keep_small(picture)
