"""Readings of Algorithm 1 of arXiv:2503.19046, on `siso`: `python -m benchmarks.paper_recipe`.

The text leaves open whether the codebook terms are summed or averaged, the position's unit, Adam's
rate, and how the codebook starts. Adam ignores the scale of a loss, so the first two only set one
number: the weight of the codebook terms against the squared error in m². To be quick, the screen
narrows the networks and the batches. `--full` keeps those of Table I.
"""

import sys
import tempfile
from pathlib import Path

from ris_agents.learned.checkpoint import load_checkpoint
from ris_agents.learned.trainer import PolicyTrainer
from ris_agents.training.hardware import choose_device
from ris_eval import TASKS, train

SISO = TASKS["siso"].scenario
NARROW = {"state_size": 128, "sensing_width": 128, "codewords": 1000, "batch_size": 128}
TERMS = {
    "sums, in metres": 1.0,
    "means, in metres": 1 / (SISO.elements * SISO.pilots),
    "means, in units of a blind guess": SISO.area.guess_rmse_m**2 / (SISO.elements * SISO.pilots),
}
READINGS = [
    *((terms, 1e-3, "random") for terms in TERMS),
    ("sums, in metres", 1e-3, "k-means"),
    ("means, in metres", 1e-3, "k-means"),
    ("means, in metres", 1e-4, "random"),
]


def trial(settings: dict[str, object], episodes: int) -> str:
    """The head's validation RMSE, and how many codewords are in use."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "vqc.safetensors")
        train("vqc", "siso", out=out, preset="paper", settings=settings, episodes=episodes)
        policy = load_checkpoint(out)[0]
    trainer = PolicyTrainer(SISO, policy.recipe, choose_device("cpu"))
    trainer.policy, trainer.complete = policy, True
    result = trainer.validate(4000)
    return f"{result.rmse_m:.2f} | {result.codewords_used['ris']}"


def main(full: bool) -> None:
    print(
        "| Terms | Rate | Codebook's start | RMSE (m) | Codewords in use |\n|---|--:|---|--:|--:|"
    )
    for terms, rate, start in READINGS:
        reading = {"codebook_weight": TERMS[terms], "learning_rate": rate, "codebook_start": start}
        outcome = trial(reading, 2_048_000) if full else trial(NARROW | reading, 100_000)
        print(f"| {terms} | {rate:g} | {start} | {outcome} |", flush=True)


if __name__ == "__main__":
    main("--full" in sys.argv)
