"""Where the shipped VQ-C sends its power, pilot by pilot, for one user."""

import numpy as np
from matplotlib.figure import Figure

from ris_agents.learned.agent import LearnedAgent
from ris_eval.figures.beams import draw_beams
from ris_eval.figures.style import PAGE_IN, paper_figure
from ris_eval.player import make_player
from ris_eval.tasks import TASKS
from ris_gym.envs.playing import steps
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

USER = np.array([-14.0, 56.0])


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
    """A row of panels for each set of probes (T, K, N), and a column for each pilot."""
    ris, pilots = np.concatenate(list(rows.values())), len(bs)
    with paper_figure(PAGE_IN, title) as figure:
        panels = draw_beams(figure, scenario, ris, np.tile(bs, (len(rows), 1)), USER, pilots)
        for t, axes in enumerate(panels[:pilots]):
            axes.set_title(f"pilot {t + 1}")
        for name, axes in zip(rows, panels[::pilots], strict=True):
            axes.set_ylabel(f"{name}\ny (m)")
    return figure
