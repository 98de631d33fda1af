"""The far-field table of `docs/results.md`: `python -m benchmarks.accuracy [TASK ...]`.

Each figure is the RMSE in metres on the first 100,000 test episodes of seed 0. Arguments that end
in `.safetensors` are checkpoints, and are evaluated on the scenario that they were trained on.
"""

import sys

import numpy as np

import ris_gym
from ris_agents import load_agent
from ris_agents.learned.agent import LearnedAgent
from ris_eval import TASKS, evaluate

EPISODES = 100_000
AGENTS = ("vqc", "lstm", "dnn-learned", "dnn-random", "random", "genie")


def learned(agent: LearnedAgent, task: str, both: bool) -> str:
    """The agent's own figure, then if `both` the other read-out's, on the same pilots."""
    others = []

    def own(measurements: ris_gym.Measurements, rng: ris_gym.EpisodeRandom) -> np.ndarray:
        readouts = [ris_gym.estimate, agent.head]
        if agent.policy.recipe.readout == "head":
            readouts.reverse()
        if both:
            others.append(readouts[1](measurements))
        return readouts[0](measurements)

    result = evaluate(agent, task, EPISODES, estimator=own)
    figure = f"{result.rmse_m:.3f} ± {result.rmse_standard_error_m:.3f}"
    if not both:
        return figure
    offsets = np.concatenate(others) - result.positions
    return f"{figure} ({np.sqrt(np.mean(np.sum(offsets**2, axis=1))):.3f})"


def cell(name: str, task: str) -> str:
    if name in ("random", "genie"):
        return f"{evaluate(name, task, EPISODES).rmse_m:.3f}"
    return learned(load_agent(name), task, both=not name.startswith("dnn"))


def main(arguments: list[str]) -> None:
    far_field = [name for name, task in TASKS.items() if task.scenario.family == "far-field"]
    print(f"| Task | {' | '.join(f'`{name}`' for name in AGENTS)} |\n|---|{'--:|' * len(AGENTS)}")
    for name in arguments or far_field:
        if name.endswith(".safetensors"):
            agent = LearnedAgent(name)
            print(name, learned(agent, agent.policy.scenario.name, both=True), agent.provenance)
        else:
            print(f"| `{name}` | {' | '.join(cell(agent, name) for agent in AGENTS)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
