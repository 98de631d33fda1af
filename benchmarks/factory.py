"""Errors on ray-traced channels: `python -m benchmarks.factory FILE.mat [--held-out FILE.npz]`.

The direct link is blocked, the common phase unknown, and the power 60 dBm. Every position is
tested in one of ten folds, or else those of the held-out file are. `vqc` also gives up a fold, to
choose its checkpoint on.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import ris_gym
from ris_eval import evaluate, train
from ris_gym.families.recorded.file import read_recording

FOLDS = 10
TRAINING_EPISODES = 100_000
SETTINGS = {"codewords": 256, "readout": "head"}
FIELDS = {"surface_rows": 8, "direct_link": False, "random_phase": True, "power_dbm": 60}
PILOTS = {"knn": (4, 8, 16), "bayes": (4, 8), "spotlight": (4, 8), "vqc": (4, 8)}


def splits(file: Path, held_out: Path | None, validates: bool) -> Iterator[dict[str, np.ndarray]]:
    """The variables of a channel file for each fold."""
    recordings = [read_recording(each, None) for each in (file, held_out) if each]
    positions = np.concatenate([each.positions for each in recordings])
    cascade = np.concatenate([each.cascade for each in recordings])
    folds = np.full(len(positions), FOLDS)
    count = len(recordings[0].positions)
    folds[:count] = np.random.default_rng(0).permutation(count) % FOLDS
    for fold in [FOLDS] if held_out else range(FOLDS):
        split = 2 * (folds == fold) + (folds == (fold + 1) % FOLDS) * validates
        yield {"positions": positions, "cascade": cascade, "split": split}


def score(agent: str, scenario: ris_gym.Scenario, episodes: int) -> tuple[float, float]:
    """The mean squared error, and how often the belief's 90% region holds the user."""
    posteriors = []

    def posterior_mean(measurements: ris_gym.Measurements, rng: object) -> np.ndarray:
        posteriors.append(ris_gym.posterior(measurements))
        return posteriors[-1].mean

    if agent not in ("bayes", "spotlight"):
        return evaluate(agent, scenario=scenario, episodes=episodes).rmse_m ** 2, np.nan
    options = {"episodes": episodes, "batch_size": episodes, "estimator": posterior_mean}
    result = evaluate(agent, scenario=scenario, **options)
    return result.rmse_m**2, np.mean(posteriors[-1].credible_level(result.positions) <= 0.9)


def cross_validate(
    file: Path, agent: str, pilots: int, episodes: int, held_out: Path | None = None
) -> tuple[float, float]:
    """The RMSE and the coverage over all folds of `episodes` each."""
    scores = []
    for variables in splits(file, held_out, validates=agent == "vqc"):
        with tempfile.TemporaryDirectory() as folder:
            path, player = Path(folder, "fold.npz"), agent
            np.savez(path, **variables)
            scenario = ris_gym.load_scenario(path, pilots=pilots, **FIELDS)
            if agent == "vqc":
                player = f"{folder}/vqc.safetensors"
                options = {"episodes": TRAINING_EPISODES, "settings": SETTINGS}
                train(agent, scenario=scenario, out=player, **options)
            scores.append(score(player, scenario, episodes))
    square, coverage = np.mean(scores, axis=0)
    return square**0.5, coverage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--held-out", type=Path)
    parser.add_argument("--agents", nargs="+", choices=PILOTS, default=PILOTS)
    parser.add_argument("--episodes", type=int, default=1000, help="for each fold")
    given = parser.parse_args()
    for agent in given.agents:
        for pilots in PILOTS[agent]:
            rmse_m, share = cross_validate(
                given.file, agent, pilots, given.episodes, given.held_out
            )
            covered = "" if np.isnan(share) else f", and the 90% region covers {share:.1%}"
            print(f"{agent}, {pilots} pilots: {rmse_m:.3f} m{covered}", flush=True)


if __name__ == "__main__":
    main()
