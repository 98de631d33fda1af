"""The far-field table of `docs/results.md`: `python -m benchmarks.accuracy [TASK ...]`.

Each figure is the RMSE in metres on the first 100,000 test episodes of seed 0. Arguments that end
in `.safetensors` are checkpoints, and are evaluated on the scenario that they were trained on.
"""

import sys

import numpy as np

import ris_gym
from ris_agents import load_agent
from ris_agents.learned.agent import LearnedAgent
from ris_eval import evaluate

EPISODES = 100_000
TASKS = ("siso", "siso-halfwave", "miso-2ris", "siso-tight", "siso-power")
AGENTS = ("vqc", "lstm")


def learned(agent: LearnedAgent, task: str) -> str:
    """The agent's own figure, then the other read-out's, on the same pilots."""
    others = []

    def own(measurements: ris_gym.Measurements, rng: ris_gym.EpisodeRandom) -> np.ndarray:
        readouts = [ris_gym.estimate, agent.head]
        if agent.policy.recipe.readout == "head":
            readouts.reverse()
        others.append(readouts[1](measurements))
        return readouts[0](measurements)

    result = evaluate(agent, task, EPISODES, estimator=own)
    figure = "{:.3f} [{:.3f}, {:.3f}]".format(*result.intervals["rmse_m"])
    offsets = np.concatenate(others) - result.positions
    return f"{figure} ({np.sqrt(np.mean(np.sum(offsets**2, axis=1))):.3f})"


def main(arguments: list[str]) -> None:
    print(f"| Task | {' | '.join(f'`{name}`' for name in AGENTS)} |\n|---|{'--:|' * len(AGENTS)}")
    for name in arguments or TASKS:
        if name.endswith(".safetensors"):
            agent = LearnedAgent(name)
            print(name, learned(agent, agent.policy.scenario.name), agent.provenance)
        else:
            cells = (learned(load_agent(agent), name) for agent in AGENTS)
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
