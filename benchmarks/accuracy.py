"""The far-field table of `docs/results.md`: `python -m benchmarks.accuracy [TASK ...]`.

Each figure is the RMSE in metres on the first 100,000 test episodes of seed 0. After it come the
other read-out's, the share of users that are lost, and the RMSE of the rest. Arguments that end
in `.safetensors` are checkpoints, and are evaluated on the scenario that they were trained on.
"""

import sys

import numpy as np

import ris_gym
from ris_agents import load_agent
from ris_agents.learned.agent import LearnedAgent
from ris_eval import evaluate

EPISODES, LOST_M = 100_000, 5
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
    other, lost = np.sqrt(np.mean(np.sum(offsets**2, axis=1))), result.errors_m > LOST_M
    rest = np.sqrt(np.mean(result.errors_m[~lost] ** 2))
    return f"{figure} | {other:.3f} | {lost.mean():.2%} | {rest:.3f}"


def main(arguments: list[str]) -> None:
    print("| Task | Agent | RMSE | Other read-out | Lost | The rest |\n|---|---|--:|--:|--:|--:|")
    for name in arguments or TASKS:
        if name.endswith(".safetensors"):
            agent = LearnedAgent(name)
            print(name, learned(agent, agent.policy.scenario.name), agent.provenance)
        else:
            for each in AGENTS:
                print(f"| `{name}` | `{each}` | {learned(load_agent(each), name)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
