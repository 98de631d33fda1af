"""The speed and memory of geometric sites: `python -m benchmarks.street`."""

import resource

import gymnasium as gym

import ris_eval
import ris_gym
from benchmarks.timing import cartpole, unit_seconds
from ris_eval.runner import Evaluation

ENVS, EPISODES = 1024, 128


def batched(count, **options):
    """Three rounds of episodes with random codewords, and how many pilots those are."""
    env = gym.make_vec("ris_gym/ActiveSensing-v0", count, scenario="street", **options)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(env.scenario.pilots)]
    env.reset(seed=0)

    def run():
        for _ in range(3):
            env.reset()
            for action in actions:
                env.step(action)

    return env, (run, 3 * count * len(actions))


def main():
    small, (play, _) = batched(EPISODES, estimator=None)
    play()
    spotlight = Evaluation("spotlight", ris_eval.TASKS["street"], 0, "validation")
    jobs = {
        "CartPole": cartpole(),
        "step": batched(ENVS, estimator=None)[1],
        "estimate": (lambda: ris_gym.estimate(small.measurements), EPISODES),
        "spotlight": (lambda: spotlight.run(EPISODES), EPISODES),
    }
    steps = unit_seconds(jobs, rounds=5)
    unit = steps["CartPole"]
    print(f"a step of CartPole: {unit * 1e6:.2f} µs")
    print(f"street, {ENVS:,} envs with no estimator: {unit / steps['step']:.2f} × CartPole's steps")
    print(f"an estimate: {steps['estimate'] / unit:,.0f} CartPole steps")
    print(f"an episode of spotlight: {steps['spotlight'] / unit:,.0f} CartPole steps")

    surfaces = ris_gym.load_scenario("canyon").model_dump()["surfaces"]
    large = [each | {"columns": 32, "rows": 32} for each in surfaces]
    result = ris_eval.evaluate(
        "spotlight", "canyon", 200, surfaces=large, bs={"antennas": 4}, progress=False
    )
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"two 32 × 32 surfaces, 4 antennas: {result.seconds_per_episode * 1e3:.0f} ms an episode, "
        f"median {result.median_m:.3f} m, {peak_gb:.2f} GB at the most"
    )


if __name__ == "__main__":
    main()
