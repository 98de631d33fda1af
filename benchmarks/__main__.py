"""Run every speed benchmark, or those named: `python -m benchmarks envs training`.

Each has a process of its own, because a child inherits its parent's peak memory.
"""

import subprocess
import sys

NAMES = (
    "belief",
    "cores",
    "long_episodes",
    "features",
    "survey_sizes",
    "envs",
    "agents",
    "posterior",
    "evaluation",
    "scaling",
    "startup",
    "training",
    "sweeps",
    "room",
    "frames",
    "street",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"Unknown benchmark {unknown.pop()!r}. Expected any of: {', '.join(NAMES)}.")
for name in sys.argv[1:] or NAMES:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
    print(flush=True)
