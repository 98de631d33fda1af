"""Setting an agent up to choose probes, whether a simulator or a radio will take them."""

from typing import NamedTuple

from ris_agents.registry import code_of
from ris_gym.agent import Agent, Problem
from ris_gym.codebooks.actions import actions_for
from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.loading import is_file, load_codebook
from ris_gym.core.errors import UnsupportedTask
from ris_gym.estimators import load_estimator
from ris_gym.inference.point import Estimator


class Seat(NamedTuple):
    """What an agent turned out to need."""

    codebook: Codebook | None
    """The one that it plays, or None if it gives phases."""
    estimator: str | Estimator
    """As it was chosen: by the user, by the agent or by the scenario."""
    resolved: str | Estimator
    """The same, but a name of one of the agent's own estimators has become that estimator."""


def seat(agent: Agent, problem: Problem, estimator: str | Estimator | None = None) -> Seat:
    """Run the agent's `setup`, and leave in `agent.problem` what it really plays."""
    scenario, agent.problem = problem.scenario, problem
    agent.setup(problem)
    chosen = estimator or agent.estimator or scenario.default_estimator
    own = agent.estimators.get(chosen) if isinstance(chosen, str) else None
    if not scenario.has_data_step:  # it may refuse the scenario, before a codebook is shaped
        load_estimator(own or chosen, scenario)
    codebook = None
    if not agent.continuous:
        codebook = problem.codebook if agent.codebook is None else _own_codebook(agent, problem)
        if is_file(agent.codebook):
            code_of(agent).note_file(str(agent.codebook))
    agent.problem = problem.playing(codebook, actions_for(scenario, codebook, ()).space)
    return Seat(codebook, chosen, own or chosen)


def _own_codebook(agent: Agent, problem: Problem) -> Codebook:
    codebook = load_codebook(agent.codebook, problem.scenario)
    limits = {"RIS": problem.max_codewords, "BS": problem.max_bs_codewords}
    for (name, limit), table in zip(limits.items(), (codebook.ris, codebook.bs), strict=True):
        if table is not None and limit is not None and len(table) > limit:
            raise UnsupportedTask(
                f"Task {problem.scenario.name!r} allows at most {limit:,} {name} codewords, "
                f"and the agent brings {len(table):,}."
            )
    return codebook
