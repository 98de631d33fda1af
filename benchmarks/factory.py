"""Cross-validation on ray-traced channels: `python -m benchmarks.factory FILE.mat`.

The direct link is blocked, the common phase unknown, and the power 60 dBm. Every position is
tested in one of ten folds. `vqc` also gives up the next fold, to choose its checkpoint on.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import ris_gym
from ris_eval import evaluate, train
from ris_gym.families.recorded.file import read_recording

FOLDS = 10
TRAINING_EPISODES = 100_000
SETTINGS = {"codewords": 256, "readout": "head"}


def cross_validate(
    file: Path, agent: str, pilots: int, episodes: int = 1000, split: str = "test"
) -> float:
    """The RMSE over all folds of `episodes` each."""
    recording, squares = read_recording(file, None), []
    folds = np.random.default_rng(0).permutation(len(recording.positions)) % FOLDS
    for fold in range(FOLDS):
        parts = 2 * (folds == fold) + (folds == (fold + 1) % FOLDS) * (agent == "vqc")
        with tempfile.TemporaryDirectory() as folder:
            path, player = Path(folder, "fold.npz"), agent
            np.savez(path, positions=recording.positions, cascade=recording.cascade, split=parts)
            fields = {"direct_link": False, "random_phase": True, "power_dbm": 60}
            scenario = ris_gym.load_scenario(path, pilots=pilots, surface_rows=8, **fields)
            if agent == "vqc":
                player = f"{folder}/vqc.safetensors"
                train(
                    agent,
                    scenario=scenario,
                    out=player,
                    episodes=TRAINING_EPISODES,
                    settings=SETTINGS,
                )
            squares.append(
                evaluate(player, scenario=scenario, episodes=episodes, split=split).rmse_m ** 2
            )
    return float(np.sqrt(np.mean(squares)))


def main(file: Path) -> None:
    for agent, pilots in (("knn", 4), ("knn", 8), ("knn", 16), ("vqc", 4), ("vqc", 8)):
        print(f"{agent}, {pilots} pilots: {cross_validate(file, agent, pilots):.3f} m", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
