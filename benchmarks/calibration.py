"""How sure the belief is after many pilots: `python -m benchmarks.calibration [WORD …]`.

It runs the rows whose names hold one of the words. A user is *sure and wrong* if the error is over
five times the belief's own RMS error.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import ris_gym
from benchmarks.surveys import arc, hall, room
from ris_eval.runner import Evaluation
from ris_eval.tasks import load_task

POWERS = [
    ("random", "siso", 256, 100),
    ("random", "miso-2ris", 128, 100),
    ("random", "siso-halfwave", 64, 100),
    ("spotlight", "siso", 64, 200),
    ("spotlight", "siso", 256, 100),
]
"""The agent, the scenario, its power-only pilots, and the episodes."""
TABLES, TABLE_PILOTS = {"room": room, "hall": hall, "arc": arc}, (32, 512)


def centre(heard: ris_gym.Measurements, rng: Any = None) -> np.ndarray:
    """An estimator that costs nothing."""
    return np.tile(heard.scenario.area.centre, (len(heard), 1))


def report(name: str, agent: str, episodes: int, **options: Any) -> None:
    if not any(word in name for word in sys.argv[1:] or [""]):
        return
    player = Evaluation(agent, load_task(**options), 0, "test", estimator=centre).player
    users = player.play(0, episodes, None).known_positions
    posterior = ris_gym.posterior(player.env(episodes).measurements)
    squares = np.sum((posterior.mean - users) ** 2, axis=1)
    expected = np.linalg.trace(posterior.covariance)
    print(
        f"| {name} | {episodes} | {squares.mean() ** 0.5:.2f} | {expected.mean() ** 0.5:.2f} | "
        f"{np.mean(posterior.credible_level(users) <= 0.9):.0%} | "
        f"{np.mean(squares > 25 * expected):.0%} |",
        flush=True,
    )


def main(folder: Path) -> None:
    print("| Case | Episodes | RMSE (m) | Expected (m) | In the 90% region | Sure and wrong |")
    for agent, name, pilots, episodes in POWERS:
        options = {"scenario": name, "pilots": pilots, "measurement": "power"}
        report(f"{agent} on {name}, {pilots} powers", agent, episodes, **options)
    for name, make in TABLES.items():
        np.savez(file := folder / f"{name}.npz", **make())
        for pilots in TABLE_PILOTS:
            report(f"table {name}, {pilots} pilots", "random", 200, scenario=file, pilots=pilots)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
