"""The room's estimators against SciPy's differential evolution: `python -m benchmarks.room`."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import differential_evolution

import ris_eval
import ris_gym
from benchmarks.room_sites import scheduled_episodes
from ris_gym.families.room.tiles import ALONG_X, ALONG_Y, BS_COSINE, BS_DISTANCE, STRENGTH, X, Y
from ris_gym.physics.family import channel_model

ROUNDS = 5
"""Every figure is a median over rounds, and each round times SciPy too."""
TARGETS = {"ml": 200, "ga-pso": 10}
OPTIMISERS = ("ga-pso", "pso", "ga", "guided-pso", "gradient")

_SET_UP = """
import sys, time
import ris_gym.families.room.cost, ris_gym.families.room.ml, ris_gym.search
from benchmarks.room_sites import scheduled_episodes
_, measurements = scheduled_episodes(ris_gym.load_scenario("room"), int(sys.argv[2]))
started = time.perf_counter()
ris_gym.estimate(measurements[:1], sys.argv[1])
seconds = time.perf_counter() - started
ris_gym.estimate(measurements, sys.argv[1])
print(seconds)
"""


def scipy_position(measurements: ris_gym.Measurements, episode: int) -> np.ndarray:
    """400 × 60 evaluations of the paper's cost, written in plain NumPy."""
    scenario = measurements.scenario
    terms, wavenumber = channel_model(scenario).terms, 2 * np.pi / scenario.wavelength_m
    probes, pilots = measurements.ris[episode, :, 0].T, measurements.pilots[episode]

    def cost(points: np.ndarray) -> np.ndarray:
        dx, dy = points[0][:, None] - terms[X], points[1][:, None] - terms[Y]
        distance = np.sqrt(dx**2 + dy**2)
        psi = np.pi * (terms[BS_COSINE] + (dx * terms[ALONG_X] + dy * terms[ALONG_Y]) / distance)
        amplitude = terms[STRENGTH] * 2 * (np.cos(psi / 2) + np.cos(1.5 * psi)) / distance
        signals = (amplitude * np.exp(-1j * wavenumber * (terms[BS_DISTANCE] + distance))) @ probes
        z = pilots * signals.conj() / np.abs(signals)
        turn = np.exp(-0.5j * np.angle((z**2).sum(axis=1, keepdims=True)))
        return ((z * turn).imag ** 2).sum(axis=1)

    bounds = [scenario.area.x, scenario.area.y]
    settings = {"popsize": 200, "maxiter": 59, "tol": 0, "polish": False, "updating": "deferred"}
    return differential_evolution(cost, bounds, vectorized=True, rng=episode, **settings).x


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def set_up_seconds(estimator: str, episodes: int, cache: str) -> float:
    """The first estimate of a new process, imports aside, with Numba's cache in this folder."""
    command = [sys.executable, "-c", _SET_UP, estimator, str(episodes)]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return float(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def main() -> None:
    _, batch = scheduled_episodes(ris_gym.load_scenario("room"), 1000)
    jobs: dict[str, tuple[Callable[[], object], int]] = {
        "scipy": (lambda: [scipy_position(batch, episode) for episode in range(2)], 2),
        "ml": (partial(ris_gym.estimate, batch, "ml"), 1000),
        "ml, one at a time": (lambda: [ris_gym.estimate(batch[i : i + 1]) for i in range(50)], 50),
        "ml, other probes each episode": (partial(ris_eval.evaluate, "random", "room", 500), 500),
        **{name: (partial(ris_gym.estimate, batch[:32], name), 32) for name in OPTIMISERS},
    }
    for name in ("ml", *OPTIMISERS):
        ris_gym.estimate(batch[:1], name)
    rounds = [{name: seconds(job) / n for name, (job, n) in jobs.items()} for _ in range(ROUNDS)]
    each = {name: statistics.median(times[name] for times in rounds) for name in jobs}
    print(f"{'Room, time per position':32}{'ms':>9}{'× SciPy':>9}{'target':>8}")
    for name, spent in each.items():
        print(f"{name:32}{spent * 1e3:9.2f}{each['scipy'] / spent:9.1f}{TARGETS.get(name, ''):>8}")

    print(f"\n{'Set-up, in SciPy positions':32}{'first ever':>12}{'later':>8}{'target':>8}")
    for name, episodes in {"ml": 1000, "ga-pso": 64, "guided-pso": 64}.items():
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (set_up_seconds(name, count, cache) for count in (1, episodes))
        print(f"{name:32}{cold / each['scipy']:12.1f}{warm / each['scipy']:8.1f}{'≤ 10':>8}")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"\nPeak memory of those processes: {megabytes:.0f} MB (target: under 1,000)")


if __name__ == "__main__":
    main()
