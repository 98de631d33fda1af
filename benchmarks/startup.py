"""The time from launch to exit of imports and commands, against `import gymnasium`."""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.timing import median_seconds

SITE = Path(__file__).parents[1] / "examples" / "site"


def main() -> None:
    folder, serial = tempfile.TemporaryDirectory(), count()
    command = [sys.executable, "-m", "ris_eval"]

    def run(*words: object) -> None:
        unique = [str(word).replace("NEW", f"{folder.name}/{next(serial)}") for word in words]
        subprocess.run(unique, check=True, capture_output=True)

    sweep = Path(folder.name, "sweep.toml")
    sweep.write_text('episodes = 1\n[grid]\nagent = "random"')
    codes = ("import gymnasium", "import ris_gym")
    jobs = {code: partial(run, sys.executable, "-c", code) for code in codes}
    make = "import gymnasium; gymnasium.make('ris_gym:ris_gym/ActiveSensing-v0')"
    jobs["gym.make"] = partial(run, sys.executable, "-c", make)
    for line in (
        ["--help"],
        ["list"],
        ["scenario", "siso"],
        ["evaluate", "random", "--episodes=1"],
        ["evaluate", "vqc", "--episodes=1"],
        ["evaluate", "ml", "--episodes=1", "--task=room"],
        ["leaderboard", "--task=siso", "--agent=random", "--episodes=1", "--out=NEW"],
        ["sweep", sweep, "--out=NEW.csv"],
        ["train", "lstm", "--episodes=1", "--out=NEW"],
        ["render", "random", "--out=NEW.gif"],
        ["locate", SITE / "pilots.npz", "--scenario", "siso", "--paper-model"],
    ):
        name = " ".join(word for word in line[:2] if isinstance(word, str) and "=" not in word)
        jobs[f"ris-gym {name}"] = partial(run, *command, *line)
    quick = {name: jobs.pop(name) for name in (*codes, "ris-gym --help")}
    with folder:
        spent = median_seconds(quick, rounds=9) | median_seconds(jobs, rounds=1)
    print(f"{'Start-up':28}{'s':>7}{'× gymnasium':>13}{'target':>8}")
    for name, seconds in spent.items():
        target = 2 if name in list(quick)[1:] else ""
        print(f"{name:28}{seconds:7.2f}{seconds / spent[codes[0]]:13.2f}{target:>8}")


if __name__ == "__main__":
    main()
