"""Steps per second of the environments, as a ratio to CartPole's in the same run.

The limit is the rate at which NumPy's PCG64DXSM gives just the raw words that the episodes use.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

import ris_agents
import ris_gym
from benchmarks.timing import Job, cartpole, stepping, unit_seconds
from ris_gym.physics.family import channel_model

DISCRETE, CONTINUOUS = "ris_gym/ActiveSensing-v0", "ris_gym/ActiveSensingContinuous-v0"
SOLVER = "ris_gym/NLoSSolver-v0"
BARE = {"estimator": None}


def surface(columns: int, rows: int) -> dict[str, Any]:
    """The scenario field for a `siso` with a surface of another size."""
    given = ris_gym.load_scenario("siso").model_dump()["surfaces"][0]
    return {"surfaces": [given | {"columns": columns, "rows": rows}]}


def single(steps: int, name: str = DISCRETE, **options: Any) -> Job:
    return stepping(gym.make(name, **options), steps)


def vector(count: int, rounds: int, name: str = DISCRETE, **options: Any) -> Job:
    env = gym.make_vec(name, count, **options)
    env.reset(seed=0)
    env.action_space.seed(0)
    steps = env.unwrapped.core.steps
    actions = [env.action_space.sample() for _ in range(steps + 1)] * rounds

    def run() -> None:
        for action in actions:
            env.step(action)

    return run, count * rounds * steps


def sb3(env: VecEnv, steps: int) -> Job:
    env.reset()
    actions = np.random.default_rng(0).integers(64, size=(steps, env.num_envs, 1))
    return lambda: [env.step(action)[2] for action in actions], steps * env.num_envs


def random_words(name: str) -> Job:
    scenario, generator = ris_gym.load_scenario(name), np.random.PCG64DXSM(0)
    words = 2 + channel_model(scenario).fading_size + scenario.pilots
    return lambda: [generator.random_raw(32 * words)[0] for _ in range(100)], 3200 * scenario.pilots


def main() -> None:
    miso, room = {"scenario": "miso-2ris"}, {"scenario": "room"}
    dummy = DummyVecEnv([lambda: gym.make(DISCRETE, **BARE)] * 512)
    rows: dict[str, tuple[Job, float | str]] = {
        "CartPole-v1": (cartpole(), ""),
        "single, no estimator": (single(12_000, **BARE), 1),
        "single, all defaults": (single(2400), 0.2),
        "1,024 envs, no estimator": (vector(1024, 20, **BARE), 15),
        "1,024 envs, posterior": (vector(1024, 2), 1.2),
        "the limit: random words": (random_words("siso"), ""),
        "miso-2ris, 1,024 envs, no estimator": (vector(1024, 3, **miso, **BARE), 1.5),
        "miso-2ris, 1,024 envs, posterior": (vector(1024, 1, **miso), 0.15),
        "miso-2ris, the limit: random words": (random_words("miso-2ris"), ""),
        "miso-2ris, single, no estimator": (single(2400, **miso, **BARE), ""),
        "miso-3ris, 256 envs, posterior": (vector(256, 1, scenario="miso-3ris"), ""),
        "siso-halfwave, 256 envs, posterior": (vector(256, 1, scenario="siso-halfwave"), ""),
        "make_sb3_env, 512 envs, no estimator": (
            sb3(ris_agents.make_sb3_env(n_envs=512, **BARE), 120),
            "10 × next",
        ),
        "SB3's DummyVecEnv, 512 envs, no estimator": (sb3(dummy, 12), ""),
        "1 env batched, no estimator": (vector(1, 300, **BARE), ""),
        "16 envs, no estimator": (vector(16, 200, **BARE), ""),
        "4,096 envs, no estimator": (vector(4096, 4, **BARE), ""),
        "continuous, single, no estimator": (single(3000, CONTINUOUS, **BARE), ""),
        "continuous, 1,024 envs, no estimator": (vector(1024, 5, CONTINUOUS, **BARE), ""),
        "1,024 envs, observation pilot, no estimator": (
            vector(1024, 10, observation="pilot", **BARE),
            "",
        ),
        "256 envs, observation belief": (vector(256, 1, observation="belief"), ""),
        "256 envs, dense reward": (vector(256, 1, reward="dense"), ""),
        "1,024 envs, 100,000 codewords, no estimator": (
            vector(1024, 10, codebook_size=100_000, **BARE),
            "",
        ),
        "1,024 envs, 16 elements, posterior": (vector(1024, 1, **surface(4, 4)), ""),
        "1,024 envs, 1,024 elements, no estimator": (
            vector(1024, 2, **surface(32, 32), **BARE),
            "",
        ),
        "64 envs, 1,024 elements, posterior": (vector(64, 1, **surface(32, 32)), ""),
        "1,024 envs, 3 pilots, posterior": (vector(1024, 1, pilots=3), ""),
        "64 envs, 64 pilots, posterior": (vector(64, 1, pilots=64), ""),
        "room, single, no estimator": (single(3200, **room, **BARE), ""),
        "room, 1,024 envs, no estimator": (vector(1024, 2, **room, **BARE), ""),
        "room, 64 envs, ml": (vector(64, 1, **room), ""),
        "solver, single": (single(240, SOLVER), ""),
        "solver, 16 envs": (vector(16, 1, SOLVER), ""),
    }
    each = unit_seconds({name: job for name, (job, _) in rows.items()}, rounds=5)
    print(f"{'Environments (siso unless named)':46}{'steps/s':>12}{'× CartPole':>12}{'target':>11}")
    for name, seconds in each.items():
        ratio = each["CartPole-v1"] / seconds
        print(f"{name:46}{1 / seconds:12,.0f}{ratio:12.3g}{rows[name][1]:>11}")


if __name__ == "__main__":
    main()
