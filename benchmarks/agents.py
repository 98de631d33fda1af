"""The time of an episode through `evaluate`, in CartPole steps of the same run."""

from contextlib import suppress
from typing import Any

import ris_gym
from benchmarks.envs import surface
from benchmarks.timing import cartpole, unit_seconds
from ris_agents import AGENTS
from ris_eval import evaluate

TARGETS = {"bayes": 300, "bcrlb-gd": 1500, "bcrlb-free": 1500}
_SLOW = ("pso", "ga", "guided-pso", "ga-pso", "gradient")
_HARD: dict[str, dict[str, Any]] = {
    "1,024 elements": surface(32, 32),
    "miso-3ris": {"scenario": "miso-3ris"},
}


def row(label: str, agent: str, episodes: int, target: int | str = "", **options: Any) -> None:
    step = unit_seconds({"step": cartpole()}, rounds=2)["step"]
    result = evaluate(agent, episodes=episodes, split="validation", **options)
    seconds = result.seconds_per_episode
    print(
        f"{label:30}{seconds * 1e3:10.3f}{seconds / step:12,.0f}{target:>8}"
        f"{result.setup_seconds:11.1f}",
        flush=True,
    )


def main() -> None:
    print(f"{'Agents, on siso':30}{'ms':>10}{'× CartPole':>12}{'target':>8}{'set-up s':>11}")
    for name in [*AGENTS, "genie"]:
        with suppress(ris_gym.UnsupportedTask):
            row(name, name, 16 if name in _SLOW else 1024, TARGETS.get(name, ""))
    for name in ("bayes", "bcrlb-free"):
        for label, options in _HARD.items():
            row(f"{name}, {label}", name, 32, **options)
    row("bayes, 100,000 codewords", "bayes", 2, codebook_size=100_000)


if __name__ == "__main__":
    main()
