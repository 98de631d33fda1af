"""Readings of Algorithm 1 of arXiv:2503.19046: `python -m benchmarks.paper_recipe [JOBS]`.

The text leaves open whether the codebook terms are summed or averaged, the position's unit and
Adam's rate. Adam ignores the scale of a loss, so the first two only set one number: the weight of
the codebook terms against the squared error in m². The text starts the codebook at random; we also
start it from the untrained network's own probes.

Every reading is run in full on `siso`: the sizes of Table I, and 2,048,000 episodes. That takes
seconds on a GPU, and about an hour on a CPU core. Choose a reading by its validation error.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from ris_agents.learned.checkpoint import load_checkpoint
from ris_eval import TASKS, evaluate, train
from ris_gym.differentiable import Simulator

SISO = TASKS["siso"].scenario
EPISODES = 4000
WEIGHTS = {
    "sums, in units of a blind guess": SISO.area.guess_rmse_m**2,
    "sums, in metres": 1.0,
    "means over the elements, in metres": 1 / SISO.elements,
    "means over elements and pilots, in metres": 1 / (SISO.elements * SISO.pilots),
}
"""Means over both, in units of a blind guess, give 1.3: all but the same as sums in metres."""
READINGS = [(terms, rate, "random") for terms in WEIGHTS for rate in (1e-3, 1e-4)]
READINGS += [(terms, rate, "k-means") for terms in list(WEIGHTS)[1::2] for rate in (1e-3, 1e-4)]
NO_CODEBOOK = "no codebook"
READINGS += [(NO_CODEBOOK, 1e-3, "random")]


def trial(reading: tuple[str, float, str]) -> str:
    """One row of the table."""
    terms, rate, start = reading
    agent = "lstm" if terms == NO_CODEBOOK else "vqc"
    settings = {"learning_rate": rate, "codebook_start": start}
    settings["codebook_weight"] = WEIGHTS.get(terms, 0)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "network.safetensors")
        made = train(agent, "siso", out=out, preset="paper", settings=settings)
        tested = evaluate(out, "siso", EPISODES, references=True)
        policy = load_checkpoint(out)[0].requires_grad_(False)
    choices = policy.rollout(Simulator("siso", "test").draw(EPISODES), agent == "vqc").choices
    played = [pick.indices.ravel() for each in choices for pick in each.picks.values()]
    used = len(np.unique(np.concatenate(played))) if played else ""
    errors = f"{made.validation_rmse_m:.2f} | {tested.rmse_m:.2f} | {tested.rescored_rmse_m:.2f}"
    return f"| {terms} | {rate:g} | {start if played else ''} | {used} | {errors} |"


def main(jobs: int) -> None:
    print("| Codebook terms | Rate | Start | Codewords in use | Validation | Test | Posterior |")
    print("|---|--:|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for row in pool.map(trial, READINGS):
            print(row, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
