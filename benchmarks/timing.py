"""Timing side by side."""

import statistics
import time
from collections.abc import Callable, Mapping

import gymnasium as gym

Job = tuple[Callable[[], object], int]
"""Something to run, and how many steps or episodes one run makes."""


def median_seconds(jobs: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each job's median time, after one untimed run. The jobs take turns, so drift hits all."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(spent[1:]) for name, spent in times.items()}


def unit_seconds(jobs: Mapping[str, Job], rounds: int = 7) -> dict[str, float]:
    """The median time of one step or episode of each job."""
    spent = median_seconds({name: run for name, (run, _) in jobs.items()}, rounds)
    return {name: spent[name] / units for name, (_, units) in jobs.items()}


def stepping(env: gym.Env, steps: int) -> Job:
    """Actions are drawn beforehand. Resets cost time and do not count as steps."""
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]
    if isinstance(env.action_space, gym.spaces.Discrete):
        actions = list(map(int, actions))  # CartPole's fastest input

    def run() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return run, steps


def cartpole() -> Job:
    """The yardstick."""
    return stepping(gym.make("CartPole-v1"), 12_000)
