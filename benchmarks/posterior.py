"""What the posterior's adaptive grid costs in accuracy, and how well its regions cover."""

import gymnasium as gym
import numpy as np

import ris_gym
from ris_gym.physics.family import pilot_law
from ris_gym.physics.receiver import with_noise

EPISODES, SCHEDULES = 4000, 8
CASES = {"siso": 0.2, "siso-halfwave": 0.125, "miso-2ris": 0.2}
"""The step of the fixed grid, in metres."""


def on_fixed_grid(measurements: ris_gym.Measurements, step_m: float) -> np.ndarray:
    """The posterior means, in float64, of episodes that share one schedule."""
    scenario = measurements.scenario
    points = scenario.area.lattice(*np.rint(scenario.area.size / step_m).astype(int))
    law = pilot_law(scenario)
    means, scatters = law.moments(
        law.prepare(measurements.ris[:1], measurements.bs[:1]), points[None]
    )
    mean, covariance = means[0], with_noise(scatters[0])
    precision = np.linalg.inv(covariance)
    pulled = np.matvec(precision, mean)
    offset = -np.linalg.slogdet(covariance)[1] - np.vecdot(mean, pulled).real
    means = []
    for pilots in np.array_split(measurements.pilots, 10):
        products = (pilots.conj()[:, :, None] * pilots[:, None]).reshape(len(pilots), -1)
        quadratic = products @ precision.reshape(len(points), -1).T
        log_weights = offset + (2 * pilots.conj() @ pulled.T - quadratic).real
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        means.append(weights @ points / weights.sum(axis=1, keepdims=True))
    return np.concatenate(means)


def main() -> None:
    print(
        f"{'Posterior, random play':26}{'RMSE':>8}{'fixed grid':>12}{'excess':>9}{'90% covers':>12}"
    )
    for name, step_m in CASES.items():
        options = {"scenario": name, "split": "test"}
        env = gym.make_vec("ris_gym/ActiveSensing-v0", EPISODES // SCHEDULES, **options)
        env.single_action_space.seed(0)
        ours, exact, covered = [], [], []
        for schedule in range(SCHEDULES):
            env.reset(seed=None if schedule else 0)
            for _ in range(env.scenario.pilots):
                info = env.step(np.tile(env.single_action_space.sample(), (env.num_envs, 1)))[-1]
            ours += [*info["error_m"]]
            exact += [*np.hypot(*(on_fixed_grid(env.measurements, step_m) - info["position"]).T)]
            levels = ris_gym.posterior(env.measurements).credible_level(info["position"])
            covered += list(levels <= 0.9)
        rmse, fine = np.sqrt(np.mean(np.square([ours, exact]), axis=1))
        print(f"{name:26}{rmse:8.3f}{fine:12.3f}{rmse / fine - 1:9.2%}{np.mean(covered):12.1%}")


if __name__ == "__main__":
    main()
