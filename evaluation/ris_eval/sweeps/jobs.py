"""What a worker does: train once if need be, then evaluate a group of points."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ris_agents import load_agent
from ris_agents.registry import TRAINABLE_AGENTS
from ris_eval.failures import describe_failure
from ris_eval.result import Failure, Result
from ris_eval.runner import evaluate
from ris_eval.sweeps.plan import Point
from ris_gym.codebooks.loading import load_codebook
from ris_gym.core.errors import UnsupportedTask


def run_group(points: Sequence[Point], work: Path) -> dict[str, Result | Failure]:
    """The outcome of each point, by its key. A checkpoint is kept, and resumed, under `work`."""
    from ris_agents.training.hardware import one_thread

    outcomes: dict[str, Result | Failure] = {}
    with one_thread(), threadpool_limits(1), redirect_stdout(sys.stderr):
        for point in points:
            name = point.labels["agent"]
            try:
                outcomes[point.key] = replace(_evaluate(point, _agent(point, work)), agent=name)
            except (Exception, SystemExit) as error:  # it must not cost the others their rows
                reason = describe_failure(error)
                outcomes[point.key] = Failure(agent=name, task=point.task.name, failure=reason)
    return outcomes


def lattice(point: Point) -> np.ndarray | None:
    """The pinned users (n, 2), edges included, with y running fastest."""
    if (sides := point.sweep.lattice) is None:
        return None
    return point.task.scenario.area.at(np.indices(sides).reshape(2, -1).T / np.subtract(sides, 1))


def _evaluate(point: Point, agent: str) -> Result:
    choices = point.choices
    return evaluate(
        agent,
        point.task,
        choices.episodes,
        choices.seed,
        positions=lattice(point),
        codebook=choices.codebook,
        codebook_size=choices.codebook_size,
        estimator=choices.estimator,
        split=point.sweep.split,
        progress=False,
    )


def _agent(point: Point, work: Path) -> str:
    name, training = point.choices.agent, point.training
    if name not in TRAINABLE_AGENTS or _shipped_fits(point):
        return name
    from ris_eval.training import train

    out = work / f"{name}-{point.group}.safetensors"
    train(
        name,
        point.task,
        out=out,
        preset=training.preset,
        settings=point.settings,
        episodes=training.episodes,
        resume=True,
        progress=False,
    )
    return str(out)


def _shipped_fits(point: Point) -> bool:
    if point.sweep.retrain or "training_seed" in point.labels:
        return False
    agent, task = load_agent(point.choices.agent), point.task
    shared = load_codebook(point.choices.codebook, task.scenario, point.choices.codebook_size)
    try:
        agent.setup(replace(task.problem(shared), evaluations=task.evaluations))
    except UnsupportedTask:
        return False
    tables = [getattr(agent.codebook, name, None) for name in ("ris", "bs")]
    limits = (task.max_codewords, task.max_bs_codewords)
    return all(t is None or n in (None, len(t)) for t, n in zip(tables, limits, strict=True))
