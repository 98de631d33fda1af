"""`ris-gym plot`."""

import inspect
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ris_eval
from ris_eval.commands import options, selection
from ris_gym.core.errors import InputError, one_of

KINDS = ("curve", "cdf", "map", "beam", "site")
_FLAGS = {"where": "--task, --agent or --where", "codewords": "--codeword", "fields": "--set"}
"""For the keywords of the plotting functions whose options are named otherwise."""


def run(
    kind: Annotated[str, Argument(help="curve, cdf, map, beam or site.")],
    inputs: Annotated[
        list[str],
        Argument(
            help="For curve, cdf and map: result files, leaderboard folders, or the CSV files of "
            "sweeps. For beam and site: a task or a scenario."
        ),
    ],
    out: Annotated[Path, Option(help="The file to write: .pdf, .svg, .eps or .png.")],
    x: Annotated[
        str | None, Option(help="curve: the column along x; default the swept one.")
    ] = None,
    y: Annotated[str | None, Option(help="curve: the figure; default rmse_m or rate.")] = None,
    tasks: selection.Tasks = None,
    agents: Annotated[
        list[str] | None,
        Option("--agent", help="Keep only this agent; may be repeated. beam: show its probes."),
    ] = None,
    where: selection.Conditions = None,
    codebook: Annotated[str | None, Option(help="beam: a kind or a file.")] = None,
    codewords: Annotated[
        list[int] | None, Option("--codeword", help="beam: default 0. May be repeated.")
    ] = None,
    bs_codeword: Annotated[int | None, Option(help="beam: the BS's codeword; default 0.")] = None,
    episode: Annotated[int | None, Option(help="beam: the agent's episode; default 0.")] = None,
    fields: options.Fields = None,
    title: Annotated[str | None, Option(help="A title above the plot.")] = None,
    width: Annotated[float, Option(help="In inches. An IEEE page's two columns are 7.16.")] = 3.5,
    overwrite: selection.Overwrite = False,
) -> None:
    """Draw a figure for a paper: vector graphics that fit an IEEE column and read in grey."""
    from ris_eval.failures import agent_errors
    from ris_eval.figures.style import check_destination, save_figure

    draw = getattr(ris_eval, f"plot_{one_of('kind of plot', kind, KINDS)}")
    check_destination(out, overwrite)
    accepted = inspect.signature(draw).parameters
    source: Any = inputs
    agent = None
    if "scenario" in accepted:
        source = _only(inputs, "task or scenario")
    if "agent" in accepted and agents:
        agent, agents = _only(agents, "--agent"), None
    given = {
        "x": x,
        "y": y,
        "where": selection.where(tasks, agents, where) or None,
        "codebook": codebook,
        "codewords": codewords,
        "bs_codeword": bs_codeword,
        "episode": episode,
        "fields": options.parse_assignments(fields) or None,
        "agent": agent,
    }
    keywords: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    for name in (name for name in keywords if name not in accepted):
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        raise InputError(f"`ris-gym plot {kind}` takes no {flag}.")
    with agent_errors(agent) if agent else nullcontext():
        figure = draw(source, title=title, width_in=width, **keywords)
    save_figure(figure, out, overwrite)
    print(out)


def _only(values: list[str], what: str) -> str:
    if len(values) > 1:
        raise InputError(f"Expected one {what}, got {len(values)}: {', '.join(values)}.")
    return values[0]
