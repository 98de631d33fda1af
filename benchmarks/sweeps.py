"""The same sweep through the command, on one job and on two."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

SWEEP = """
episodes = 2000
[grid]
agent = "bayes"
seed = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
"""


def main() -> None:
    spent = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.toml").write_text(SWEEP)
        for jobs in (1, 2):
            words = ["sweep", "sweep.toml", f"--jobs={jobs}", f"--out={jobs}.csv"]
            started = time.perf_counter()
            command = [sys.executable, "-m", "ris_eval", *words]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            spent.append(time.perf_counter() - started)
    one, two = spent
    print(f"Sweep: {one:.1f} s on one job, {two:.1f} s on two: {one / two:.2f}× (target 1.7)")


if __name__ == "__main__":
    main()
