"""A site seen from above, and where on it a probe sends its power."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ris_agents import AgentLike
from ris_eval.figures import style
from ris_eval.player import make_player
from ris_eval.records import load_result
from ris_eval.result import Failure, Result
from ris_eval.tasks import TASKS, Task, task_with
from ris_gym.codebooks.loading import CodebookLike, load_codebook
from ris_gym.core.arrays import numeric
from ris_gym.core.errors import InputError, UnsupportedTask, whole_number
from ris_gym.envs.active_sensing import ActiveSensingVectorEnv
from ris_gym.envs.playing import play
from ris_gym.families.loading import ScenarioLike
from ris_gym.physics.scenario import Scenario
from ris_gym.rendering.maps import radio_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Site = ScenarioLike | Task | Result
"""A task or a scenario, by name, file or object. A result, or its file, stands for its scenario."""

_RANGE_DB, _STEP_DB = 30, 3
"""A map shows this far below its peak, in bands that are wide enough to tell apart in grey."""


def plot_site(
    scenario: Site,
    *,
    fields: Mapping[str, Any] | None = None,
    title: str | None = None,
    width_in: float = style.COLUMN_IN,
) -> "Figure":
    """The users' area, the BS and the surfaces, to scale. `fields` change the scenario."""
    site = _task(scenario, fields).scenario
    with style.paper_figure(width_in, title) as figure:
        (axes,) = style.map_panels(figure, 1, _extent_m(site))
        handles = _draw_site(axes, site)
        for outline in axes.patches:
            outline.set(fill=True, facecolor="0.92")
            handles["users"] = outline
        style.add_legend(figure, handles)
    return figure


def plot_beam(
    scenario: Site,
    ris: Any = None,
    bs: Any = None,
    *,
    codebook: CodebookLike | None = None,
    codewords: Sequence[int] = (),
    bs_codeword: int | None = None,
    agent: AgentLike | None = None,
    episode: int | None = None,
    fields: Mapping[str, Any] | None = None,
    title: str | None = None,
    width_in: float = style.COLUMN_IN,
) -> "Figure":
    """The power that the surfaces pass on from each place, with a panel for each probe.

    The probes come from one of three places:

    - `codewords` of `codebook`, played on every surface while the BS plays `bs_codeword`. The
      default is codeword 0 of the scenario's codebook.
    - What `agent` plays in `episode` of the test split. The user is marked.
    - The complex coefficients `ris`, of shape (N,), (K, N) or (T, K, N), with the BS's weights
      `bs`, of shape (M,) or (T, M), which are all 1 by default.
    """
    task = _task(scenario, fields)
    site, user = task.scenario, None
    if not site.landmarks():
        raise UnsupportedTask(f"A beam needs a channel model, and {site.name!r} has none.")
    indices = np.ravel(codewords).tolist()
    by_index = bool(indices) or bs_codeword is not None
    if (ris is not None) + (agent is not None) + by_index > 1:
        raise InputError("Expected only one of an agent, codewords and coefficients.")
    if (episode is not None and agent is None) or (bs is not None and ris is None):
        raise InputError("Expected an agent with an episode, and `ris` with `bs`.")
    if agent is not None:
        ris, bs, user = _played(task, agent, codebook, episode or 0)
        names = [f"pilot {t + 1}" for t in range(len(ris))]
    elif ris is not None:
        ris, bs = _coefficients(site, ris, bs)
        names = [f"probe {t + 1}" * (len(ris) > 1) for t in range(len(ris))]
    else:
        ris, bs = _decoded(site, codebook, indices or [0], bs_codeword or 0)
        names = [f"codeword {index}" for index in indices or [0]]
    if len(ris) > style.MAX_PANELS:
        raise InputError(f"One plot shows at most {style.MAX_PANELS} probes, not {len(ris):,}.")
    with style.paper_figure(width_in, title) as figure:
        for axes, name in zip(draw_beams(figure, site, ris, bs, user), names, strict=True):
            axes.set_title(name)
    return figure


def draw_beams(
    figure: "Figure",
    scenario: Scenario,
    ris: np.ndarray,
    bs: np.ndarray,
    user: np.ndarray | None = None,
    columns: int | None = None,
) -> list["Axes"]:
    """A panel for each of the probes `ris` (T, K, N) and `bs` (T, M), all on one scale."""
    maps_db, extent_m = radio_map(scenario, ris, bs), (*scenario.area.x, *scenario.area.y)
    top_db = _STEP_DB * np.ceil(np.nanmax(maps_db) / _STEP_DB)
    levels = np.arange(top_db - _RANGE_DB, top_db + 1, _STEP_DB)
    panels = style.map_panels(figure, len(ris), _extent_m(scenario), columns)
    for axes, power_db in zip(panels, maps_db, strict=True):
        bands = axes.contourf(
            power_db, levels, extent=extent_m, origin="lower", extend="min", zorder=0
        )
        handles = _draw_site(axes, scenario, user)
        bands.set(edgecolor="face", linewidth=0.1, clip_path=axes.patches[0])  # the area's outline
    figure.colorbar(bands, ax=panels, label="reflected power over the noise (dB)", aspect=30)
    style.add_legend(figure, handles)
    return panels


def _draw_site(axes: "Axes", scenario: Scenario, user: np.ndarray | None = None) -> dict[str, Any]:
    """Draw it, and give the handles for a legend."""
    from ris_gym.rendering.site import draw_site, mark

    draw_site(axes, scenario)
    if user is not None:
        mark(axes, "user", user[..., :2])
    for marks in axes.lines:
        marks.set(markersize=min(marks.get_markersize(), 5), clip_on=False)
    handles, names = axes.get_legend_handles_labels()
    return dict(zip(names, handles, strict=True))


def _extent_m(scenario: Scenario) -> np.ndarray:
    """The sides of the rectangle that holds the whole site."""
    places = [scenario.area.low, scenario.area.high, *scenario.landmarks().values()]
    return np.ptp(np.vstack([each[..., :2] for each in places]), axis=0)


def _task(site: Site, fields: Mapping[str, Any] | None) -> Task:
    source: Any = site
    if isinstance(site, str | os.PathLike) and Path(site).suffix.lower() == ".json":
        source = load_result(site)
    if isinstance(source, Failure):
        raise InputError(f"{site} records a failure, and has no scenario.")
    if isinstance(source, Task) or (isinstance(source, str) and source in TASKS):
        return task_with(source, None, fields or {})
    return task_with(None, source.scenario if isinstance(source, Result) else source, fields or {})


def _played(
    task: Task, agent: AgentLike, codebook: CodebookLike | None, episode: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An agent's probes in one episode, and where the user was."""
    if agent == "genie":
        raise UnsupportedTask("genie is a bound, and plays no probes to show.")
    shared = None if codebook is None else load_codebook(codebook, task.scenario)
    player = make_player(agent, task, "test", 0, shared=shared)
    env = player.env(1)
    info = play(player.agent, env, 0, whole_number("the episode", episode, 0))
    return env.measurements.ris[0], env.measurements.bs[0], info["position"][0]


def _decoded(
    scenario: Scenario, codebook: CodebookLike | None, codewords: list[int], bs_codeword: int
) -> tuple[np.ndarray, np.ndarray]:
    """Codewords as the hardware sets them, which an environment knows."""
    book = load_codebook(codebook, scenario)
    whole_number("the BS's codeword", bs_codeword, 0, 0 if book.bs is None else len(book.bs) - 1)
    indices = [whole_number("a codeword", each, 0, len(book.ris) - 1) for each in codewords]
    first = [] if book.bs is None else [bs_codeword]
    env = ActiveSensingVectorEnv(len(indices), scenario=scenario, codebook=book, estimator=None)
    env.reset(seed=0)
    env.step(np.array([first + [index] * scenario.surface_count for index in indices]))
    return env.measurements.ris[:, 0], env.measurements.bs[:, 0]


def _coefficients(scenario: Scenario, ris: Any, bs: Any) -> tuple[np.ndarray, np.ndarray]:
    """A user's own probes as (T, K, N) and (T, M)."""
    ris, bs = numeric("ris", ris), numeric("bs", np.ones(scenario.antennas) if bs is None else bs)
    surfaces, antennas = (scenario.surface_count, scenario.elements), (scenario.antennas,)
    count = len(ris) if ris.ndim == 3 else 1
    fits = ris.shape in (surfaces[1:], surfaces, (count, *surfaces))
    if not (count and fits and bs.shape in (antennas, (count, *antennas))):
        raise InputError(
            f"Expected ris of shape {surfaces} and bs of shape {antennas}, or a stack of such "
            f"probes. Got {ris.shape} and {bs.shape}."
        )
    if not (np.isfinite(ris).all() and np.isfinite(bs).all()):
        raise InputError("Expected finite coefficients, got NaN or infinity.")
    ris = np.broadcast_to(ris + 0j, (count, *surfaces))
    return ris, np.broadcast_to(bs + 0j, (count, *antennas))
