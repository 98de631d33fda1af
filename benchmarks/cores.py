"""`evaluate` and `leaderboard` on one core and on two, and a leaderboard with nothing to run.

Each runs in a process that is pinned to its cores, which needs Linux. `evaluate` is timed while it
plays, and `leaderboard` from launch to exit.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "evaluation" / "results"
PLAYED = [
    ("random", "siso", 50_000),
    ("bayes", "siso", 2048),
    ("random", "street", 512),
    ("spotlight", "street", 256),
    ("vqc", "siso-halfwave", 4000),
    ("lstm", "siso", 30_000),
    ("bcrlb-free", "siso", 512),
    ("knn", "room", 512),
    ("ml", "room", 4000),
    ("pso", "room", 128),
]
BOARD = ["--task=siso-halfwave", "--episodes=10000"]
BOARD += [f"--agent={name}" for name in ("random", "hierarchical", "bayes", "genie")]
PATIENCE_SECONDS = 20


def run(cores: int, *words: str, timeout: float | None = None) -> str:
    """What Python prints when it is given these words, so many cores, and no other limit."""
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    free = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    command = [sys.executable, *words]
    return subprocess.check_output(
        command, env=free, preexec_fn=pin, stderr=subprocess.DEVNULL, text=True, timeout=timeout
    )


def evaluating(agent: str, task: str, episodes: int, cores: int) -> float:
    result = f"ris_eval.evaluate({agent!r}, {task!r}, {episodes}, split='validation')"
    return episodes * float(
        run(cores, "-c", f"import ris_eval; print({result}.seconds_per_episode)")
    )


def leaderboard(words: list[str], cores: int, start: Path | None = None) -> float:
    """The time of the command, in a new folder or in a copy of `start`."""
    with tempfile.TemporaryDirectory() as folder:
        if start:
            shutil.copytree(start, folder, dirs_exist_ok=True)
        started, timeout = time.perf_counter(), PATIENCE_SECONDS if start else None
        run(cores, "-m", "ris_eval", "leaderboard", *words, f"--out={folder}", timeout=timeout)
        return time.perf_counter() - started


def main() -> None:
    if not hasattr(os, "sched_setaffinity") or len(os.sched_getaffinity(0)) < 2:
        print("Comparing one core with two needs two cores, and Linux.")
        return
    jobs: dict[str, Callable[[int], float]] = {
        f"evaluate {case[0]} on {case[1]}": partial(evaluating, *case) for case in PLAYED
    }
    jobs["leaderboard on siso-halfwave"] = partial(leaderboard, BOARD)
    print(f"{'Seconds':34}{'one core':>10}{'two':>8}{'gain':>8}{'target':>8}")
    for name, job in jobs.items():
        one, two = job(1), job(2)
        print(f"{name:34}{one:10.1f}{two:8.1f}{one / two:8.2f}{1.7:8}", flush=True)
    try:
        seconds = leaderboard(["--all", "--add"], 2, RESULTS)
        print(f"leaderboard --all --add with nothing to run: {seconds:.1f} s (target 6)")
    except subprocess.TimeoutExpired:
        print(f"leaderboard --all --add took over {PATIENCE_SECONDS} s: is a result out of date?")


if __name__ == "__main__":
    main()
