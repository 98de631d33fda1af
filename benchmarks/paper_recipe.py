"""Readings of Algorithm 1 of arXiv:2503.19046: `python -m benchmarks.paper_recipe [--full]`.

The text leaves open whether the codebook terms are summed or averaged, the position's unit and
Adam's rate. Adam ignores the scale of a loss, so the first two only set one number: the weight of
the codebook terms against the squared error in m². The text starts the codebook at random; we also
start it from the untrained network's own probes.

Each reading takes the paper's 2,000 steps on `siso`, with narrower networks, a smaller codebook and
smaller batches. `--full` keeps the paper's sizes, which takes a CPU core over an hour a reading.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from ris_agents.learned.checkpoint import load_checkpoint
from ris_eval import TASKS, evaluate, train
from ris_gym.differentiable import Simulator

SISO = TASKS["siso"].scenario
STEPS, EPISODES = 2000, 4000
NARROW = {"state_size": 128, "sensing_width": 128, "codewords": 1000, "batch_size": 128}
WEIGHTS = {
    "sums, in units of a blind guess": SISO.area.guess_rmse_m**2,
    "sums, in metres": 1.0,
    "means over the elements, in metres": 1 / SISO.elements,
    "means over elements and pilots, in metres": 1 / (SISO.elements * SISO.pilots),
}
"""Means over both, in units of a blind guess, give 1.3: all but the same as sums in metres."""
READINGS = [(terms, 1e-3, "random") for terms in WEIGHTS]
READINGS += [(terms, 1e-4, "random") for terms in list(WEIGHTS)[1::2]]
READINGS += [(terms, 1e-3, "k-means") for terms in list(WEIGHTS)[1::2]]
NO_CODEBOOK = "no codebook"
READINGS += [(NO_CODEBOOK, 1e-3, "random")]


def trial(terms: str, rate: float, start: str, sizes: dict[str, int]) -> str:
    """One row of the table. The errors are RMSE in metres, on the validation split."""
    agent = "lstm" if terms == NO_CODEBOOK else "vqc"
    settings = sizes | {"learning_rate": rate, "codebook_start": start, "codebook_terms": "sums"}
    episodes = STEPS * sizes.get("batch_size", 1024)
    settings["codebook_weight"] = WEIGHTS.get(terms, 0)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "network.safetensors")
        train(agent, "siso", out=out, preset="paper", settings=settings, episodes=episodes)
        result = evaluate(out, "siso", EPISODES, split="validation", references=True)
        policy = load_checkpoint(out)[0].requires_grad_(False)
    choices = policy.rollout(Simulator("siso", "validation").draw(EPISODES), agent == "vqc").choices
    played = [pick.indices.ravel() for each in choices for pick in each.picks.values()]
    used = len(np.unique(np.concatenate(played))) if played else ""
    errors = f"{result.rmse_m:.2f} | {result.rescored_rmse_m:.2f}"
    return f"| {terms} | {rate:g} | {start if played else ''} | {used} | {errors} |"


def main(full: bool) -> None:
    print("| Codebook terms | Rate | Start | Codewords in use | Head | Posterior |")
    print("|---|--:|---|--:|--:|--:|")
    for reading in READINGS:
        print(trial(*reading, {} if full else NARROW), flush=True)


if __name__ == "__main__":
    main("--full" in sys.argv)
