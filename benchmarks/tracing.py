"""Ray tracing: `python -m benchmarks.tracing [SITE.npz]` prints the figures of docs/ray-tracing.md.

Without a file, it traces 2,000 users in Sionna's street canyon first.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import ris_gym
from benchmarks.surveys import played

SITE = Path(__file__).parents[1] / "examples" / "trace" / "street_canyon.toml"
EPISODES = 400
ROWS = (
    ("geometry", "spotlight"),
    ("geometry", "bayes"),
    ("geometry", "random"),
    (None, "spotlight"),
    (None, "bayes"),
    (None, "knn"),
)


def traced(file):
    arguments = ["simple_street_canyon", "--scenario", SITE, "--users", "2000", "--out", file]
    subprocess.run([sys.executable, "-m", "ris_eval", "trace", *arguments], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{used.ru_utime + used.ru_stime:.0f} s of processor time, {used.ru_maxrss / 1e6:.2f} GB")
    return file


def main():
    with tempfile.TemporaryDirectory() as folder:
        file = sys.argv[1] if len(sys.argv) > 1 else traced(Path(folder, "canyon.npz"))
        scenario = ris_gym.load_scenario(file)
        print("| Belief | Agent | Median (m) | 90% (m) | Coverage |\n|---|---|--:|--:|--:|")
        for assumed, agent in ROWS:
            errors_m, inside = played(agent, scenario, EPISODES, assumed)
            figures = " | ".join(f"{each:.2f}" for each in np.quantile(errors_m, [0.5, 0.9]))
            belief = "geometric" if assumed else "fingerprints"
            print(f"| {belief} | `{agent}` | {figures} | {inside.mean():.0%} |", flush=True)


if __name__ == "__main__":
    main()
