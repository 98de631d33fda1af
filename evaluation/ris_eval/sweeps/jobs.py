"""What a worker does for one point: train if need be, and evaluate."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ris_agents import load_agent
from ris_agents.registry import TRAINABLE_AGENTS
from ris_eval.result import Result
from ris_eval.runner import evaluate
from ris_eval.sweeps.plan import Point
from ris_gym.codebooks.loading import load_codebook
from ris_gym.core.errors import UnsupportedTask


def run_point(point: Point, work: Path, report: Callable[[int], None]) -> Result:
    """The point's result. A checkpoint is kept, and resumed, under `work`."""
    arguments = point.choices.model_dump(exclude=set(point.choices.not_for_evaluate))
    result = evaluate(
        _agent(point, work), point.task, positions=point.users(), progress=False, **arguments
    )
    return replace(result, agent=point.labels["agent"])


def _agent(point: Point, work: Path) -> str:
    name, task, training = point.choices.agent, point.assumed_task, point.training
    if name not in TRAINABLE_AGENTS or _shipped_fits(point):
        return name
    from ris_agents.training.agent import find_shipped
    from ris_eval.training import train

    out = work / f"{name}-{point.group}.safetensors"
    train(
        name,
        task,
        out=out,
        preset=training.preset,
        settings=point.settings,
        episodes=training.episodes,
        start_from=training.start_from and find_shipped(training.start_from, task.problem()),
        resume=True,
        progress=False,
    )
    return str(out)


def _shipped_fits(point: Point) -> bool:
    if point.sweep.retrain or "training_seed" in point.labels:
        return False
    agent, task, choices = load_agent(point.choices.agent), point.assumed_task, point.choices
    shared = load_codebook(choices.codebook, task.scenario, choices.codebook_size)
    try:
        agent.setup(task.problem(shared, choices.transfer))
    except UnsupportedTask:
        return False
    tables = [getattr(agent.codebook, name, None) for name in ("ris", "bs")]
    limits = (task.max_codewords, task.max_bs_codewords)
    return all(t is None or n in (None, len(t)) for t, n in zip(tables, limits, strict=True))
