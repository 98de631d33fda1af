"""Where the shipped VQ-C sends its power, pilot by pilot, for one user."""

import numpy as np
from matplotlib.figure import Figure

from ris_agents.learned.agent import LearnedAgent
from ris_eval.player import make_player
from ris_eval.tasks import TASKS
from ris_gym.envs.playing import steps
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario
from ris_gym.rendering.maps import radio_map
from ris_gym.rendering.site import draw_map, mark

USER = np.array([-14.0, 56.0])
_RANGE_DB = 30


def quantisation() -> Figure:
    """The network's proposals, and the codewords that were played in their place."""
    heard, proposals = episode("siso", USER)
    rows = {"proposed": proposals, "quantised": heard.ris[0]}
    return _grid(heard.scenario, rows, heard.bs[0], "VQ-C on siso, before and after quantisation")


def surfaces() -> Figure:
    """Each of two surfaces alone, and both."""
    heard = episode("miso-2ris", USER)[0]
    masks = {"RIS 1": [1, 0], "RIS 2": [0, 1], "both": [1, 1]}
    rows = {name: heard.ris[0] * np.array(mask)[:, None] for name, mask in masks.items()}
    return _grid(heard.scenario, rows, heard.bs[0], "VQ-C on miso-2ris, surface by surface")


def episode(task: str, user: np.ndarray) -> tuple[Measurements, np.ndarray]:
    """What the shipped VQ-C played for this user, and its proposals (T, K, N)."""
    agent = LearnedAgent.shipped("vqc")
    env = make_player(agent, TASKS[task], "test", 0).env(1)
    played = (info for info in steps(agent, env, 0, pinned=user) if info)
    proposals = [agent.choice.picks["ris"].proposal[0].numpy() for _ in played]
    return env.measurements, np.array(proposals)


def _grid(scenario: Scenario, rows: dict[str, np.ndarray], bs: np.ndarray, title: str) -> Figure:
    maps = np.array([radio_map(scenario, ris, bs) for ris in rows.values()])
    figure = Figure(figsize=(8.4, 2.5 * len(rows) + 0.6), layout="constrained")
    grid, peak_db = figure.subplots(*maps.shape[:2], sharex=True, sharey=True), maps.max()
    for (row, t), axes in np.ndenumerate(grid):
        image = draw_map(axes, scenario, maps[row, t], vmin=peak_db - _RANGE_DB, vmax=peak_db)
        mark(axes, "user", USER)
        axes.set(title=f"pilot {t + 1}" * (row == 0), xlabel="x (m)")
        axes.set_ylabel(f"{list(rows)[row]}\ny (m)")
        axes.label_outer()
    figure.colorbar(image, ax=grid, label="reflected power over the noise (dB)", extend="min")
    figure.suptitle(title)
    return figure
