"""Steps per second of the sensing environments, as a ratio to CartPole's in the same run.

Resets cost time and do not count as steps. Actions are drawn beforehand, for CartPole too.
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

import ris_gym  # noqa: F401
from benchmarks.timing import median_seconds

DISCRETE, CONTINUOUS = "ris_gym/ActiveSensing-v0", "ris_gym/ActiveSensingContinuous-v0"
Job = tuple[Callable[[], None], int]


def single(name: str, steps: int, **options: Any) -> Job:
    env = gym.make(name, **options)
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]
    if name == "CartPole-v1":
        actions = list(map(int, actions))  # its fastest input

    def run() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return run, steps


def vector(count: int, rounds: int, name: str = DISCRETE, **options: Any) -> Job:
    env = gym.make_vec(name, count, **options)
    env.reset(seed=0)
    env.action_space.seed(0)
    pilots = env.unwrapped.scenario.pilots
    actions = [env.action_space.sample() for _ in range(pilots + 1)] * rounds

    def run() -> None:
        for action in actions:
            env.step(action)

    return run, count * rounds * pilots


def main() -> None:
    large = [{"position": (-40, 40, 0), "columns": 32, "rows": 32}]
    bare = {"estimator": None}
    rows: dict[str, tuple[Job, float | str]] = {
        "CartPole-v1": (single("CartPole-v1", 24_000), ""),
        "single, no estimator": (single(DISCRETE, 24_000, **bare), 1),
        "1,024 envs, no estimator": (vector(1024, 40, **bare), 15),
        "1,024 envs, posterior": (vector(1024, 3), 0.6),
        "single, posterior": (single(DISCRETE, 4800), ""),
        "single, continuous, no estimator": (single(CONTINUOUS, 6000, **bare), ""),
        "single, miso-2ris, no estimator": (
            single(DISCRETE, 6000, scenario="miso-2ris", **bare),
            "",
        ),
        "16 envs, no estimator": (vector(16, 400, **bare), ""),
        "4,096 envs, no estimator": (vector(4096, 8, **bare), ""),
        "1,024 envs, continuous, no estimator": (vector(1024, 10, CONTINUOUS, **bare), ""),
        "1,024 envs, 100,000 codewords, no estimator": (
            vector(1024, 20, codebook_size=100_000, **bare),
            "",
        ),
        "1,024 envs, 1,024 elements, no estimator": (vector(1024, 3, surfaces=large, **bare), ""),
        "1,024 envs, miso-2ris, no estimator": (vector(1024, 5, scenario="miso-2ris", **bare), ""),
        "1,024 envs, miso-2ris, posterior": (vector(1024, 1, scenario="miso-2ris"), ""),
        "1,024 envs, siso-halfwave, posterior": (vector(1024, 1, scenario="siso-halfwave"), ""),
        "256 envs, 64 pilots, posterior": (vector(256, 1, pilots=64), ""),
    }
    spent = median_seconds({name: job[0] for name, (job, _) in rows.items()})
    rates = {name: job[1] / spent[name] for name, (job, _) in rows.items()}
    print(f"{'Environments (siso unless named)':46}{'steps/s':>12}{'× CartPole':>12}{'target':>8}")
    for name, rate in rates.items():
        print(f"{name:46}{rate:12,.0f}{rate / rates['CartPole-v1']:12.2f}{rows[name][1]:>8}")


if __name__ == "__main__":
    main()
