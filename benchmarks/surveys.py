"""Measured tables: `python -m benchmarks.surveys` prints the figures of docs/surveys.md.

The surveys are synthetic, and are made here without the package's own channel models.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import ris_gym
from ris_eval import evaluate
from ris_eval.runner import Evaluation
from ris_eval.tasks import load_task


def steered_powers_dbm(positions, aims, elements, generator, readings=1, scatter=0.1):
    """A line of half-wavelength elements at the origin steers to the sines `aims`, (n, V, R).

    Each element's path has some scatter, each position 1 dB of shadowing, and the noise is −90 dBm.
    """

    def gaussian(*shape):
        return generator.normal(size=(*shape, 2)).view(complex)[..., 0] / 2**0.5

    range_m = np.hypot(*positions.T)
    along = np.pi * np.arange(elements)
    channels = np.exp(1j * np.outer(positions[:, 0] / range_m, along))
    channels += scatter * gaussian(*channels.shape)
    shadow_db = generator.normal(size=len(positions))
    signal = channels @ np.exp(-1j * np.outer(along, aims)) / elements
    signal *= (10 ** ((-45 + shadow_db) / 20) / range_m)[:, None]
    heard = signal[..., None] + 10 ** (-90 / 20) * gaussian(*signal.shape, readings)
    return 20 * np.log10(abs(heard))


def room(seed=0, phases=False):
    """400 positions in 8 m × 8 m, and 120 beams that an 8 × 8 surface 2 m above them focuses.

    The floor is at −90 dBm, and each reading is off by 1 dB.
    """
    generator, wavelength_m = np.random.default_rng(seed), 0.0107
    places, aims = (generator.uniform((-4, 2), (4, 10), (count, 2)) for count in (400, 120))
    across, up = (np.indices((8, 8)).reshape(2, -1) - 3.5) * wavelength_m / 2

    def channels(points):
        distance = np.sqrt((points[:, :1] - across) ** 2 + points[:, 1:] ** 2 + (2 + up) ** 2)
        return np.exp(-2j * np.pi * distance / wavelength_m) / distance

    signal = channels(places) @ np.exp(-1j * np.angle(channels(aims))).T
    if phases:
        noise = generator.normal(size=(*signal.shape, 2)).view(complex)[..., 0]
        return {"positions": places, "pilots": 10 * signal + noise}
    powers = 10 * np.log10(abs(signal) ** 2 + 0.01) - 70 + generator.normal(size=signal.shape)
    return {"positions": places, "power_dbm": powers[..., None]}


def hall(positions=400, beams=120, seed=0):
    """Random positions in 10 m × 6 m, in front of 16 elements."""
    generator = np.random.default_rng(seed)
    places = generator.uniform((-5, 2), (5, 8), (positions, 2))
    powers = steered_powers_dbm(places, np.linspace(-0.95, 0.95, beams), 16, generator)
    return {"positions": places, "power_dbm": powers}


def arc(seed=0):
    """60 positions on an arc of 8 m and 90 beams, with a floor at −85 dBm and 15% of gaps."""
    generator = np.random.default_rng(seed)
    angles = np.radians(np.linspace(-59, 59, 60))
    places = 8 * np.column_stack([np.sin(angles), np.cos(angles)])
    powers = steered_powers_dbm(places, np.linspace(-0.9, 0.9, 90), 16, generator, 2)
    powers = np.maximum(powers.round(1), -85)
    powers[generator.random(powers.shape[:2]) < 0.15] = np.nan
    return {"positions": places, "power_dbm": powers}


def as_csv(positions, power_dbm):
    """The same table with a row for each reading."""
    rows = (
        f"{x!r},{y!r},beam{beam},{power!r}"
        for (x, y), own in zip(positions.tolist(), power_dbm.tolist(), strict=True)
        for beam, powers in enumerate(own)
        for power in powers
        if power == power
    )
    return "\n".join(["x,y,ris,power_dbm", *rows, ""])


def played(agent, scenario, episodes, assumed=None):
    """The errors of `evaluate`'s episodes, and whether each user is in the belief's 90% region."""
    errors_m, inside, parts = [], [], scenario.each_fold() or [scenario]
    for part in parts:
        count, task = episodes // len(parts), load_task(None, part)
        player = Evaluation(agent, task, 0, "test", assumed_scenario=assumed).player
        for first in range(0, count, 100):
            outcome = player.play(first, size := min(100, count - first), None)
            posterior = ris_gym.posterior(player.env(size).measurements)
            inside += list(posterior.credible_level(outcome.known_positions) <= 0.9)
            errors_m += list(outcome.errors_m)
    return np.array(errors_m), np.array(inside)


def main(folder):
    print("| Survey | Agent | Median (m) | 90% (m) | Coverage |\n|---|---|--:|--:|--:|")
    for name, arrays in {"room": room(), "hall": hall(), "arc": arc()}.items():
        np.savez(file := folder / f"{name}.npz", **arrays)
        scenario = ris_gym.load_scenario(file, pilots=5, folds=5)
        for agent in ("random", "best-fixed", "bayes"):
            errors_m, inside = played(agent, scenario, 1000)
            figures = " | ".join(f"{each:.2f}" for each in np.quantile(errors_m, [0.5, 0.9]))
            print(f"| {name} | `{agent}` | {figures} | {inside.mean():.0%} |", flush=True)
    large = hall(500, 2000)
    np.savez(folder / "large.npz", **large)
    (folder / "large.csv").write_text(as_csv(*(each.round(3) for each in large.values())))
    for file in (folder / "large.npz", folder / "large.csv"):
        started = time.process_time()
        scenario = ris_gym.load_scenario(file)
        loaded = time.process_time()
        evaluate("random", scenario=scenario, episodes=1)
        mapped = time.process_time() - loaded
        print(f"{file.name}: read in {loaded - started:.1f} s, mapped in {mapped:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
