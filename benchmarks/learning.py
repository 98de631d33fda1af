"""The time to a given error, against release 0.1.0: `python -m benchmarks.learning [AGENT ...]`.

The release trains on `siso` with its defaults. Today's code then trains with its own defaults, on
twice as many episodes each time, until its RMSE is no larger. Times are the processor's, on one
thread. It needs the git history.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from ris_eval import evaluate

ROOT, RELEASE = Path(__file__).parents[1], "98ed52c"
RELEASE_EPISODES, FEWEST_EPISODES, VALIDATION_EPISODES = 2_048_000, 256_000, 20_000


def trained(code: Path, agent: str, episodes: int, out: Path) -> tuple[float, float]:
    """Train with the packages in `code`. Returns the command's seconds, and the RMSE in metres."""
    paths = [code, code / "agents", code / "evaluation", os.environ.get("PYTHONPATH", "")]
    variables = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "OMP_NUM_THREADS": "1"}
    words = ["train", agent, "--device=cpu", f"--episodes={episodes}", f"--out={out}"]
    before = os.times()
    subprocess.run(
        [sys.executable, "-m", "ris_eval", *words],
        cwd=code,
        env=os.environ | variables,
        capture_output=True,
        check=True,
    )
    after = os.times()
    seconds = sum(after[2:4]) - sum(before[2:4])  # the children's user and system time
    rmse_m, head_m = (
        evaluate(out, "siso", VALIDATION_EPISODES, split="validation", estimator=each).rmse_m
        for each in ("posterior", "head")
    )
    which = "today" if code == ROOT else RELEASE
    print(f"{agent:6}{which:9}{episodes:10,}{seconds:9.0f}{rmse_m:8.3f}{head_m:8.3f}", flush=True)
    return seconds, rmse_m


def compare(agent: str, release: Path) -> None:
    then, target_m = trained(release, agent, RELEASE_EPISODES, release / f"{agent}-then")
    episodes = FEWEST_EPISODES
    while episodes <= RELEASE_EPISODES:
        now, rmse_m = trained(ROOT, agent, episodes, release / f"{agent}-{episodes}")
        if rmse_m <= target_m:
            print(f"{agent} gets there {then / now:.1f} times as fast (target 1.7)", flush=True)
            return
        episodes *= 2
    print(f"{agent} does not get there")


def main(agents: list[str]) -> None:
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    print(f"{'':15}{'episodes':>10}{'seconds':>9}{'RMSE':>8}{'head':>8}")
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        for agent in agents:
            compare(agent, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:] or ["lstm", "vqc"])
