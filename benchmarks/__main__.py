"""Run every speed benchmark, or those named: `python -m benchmarks envs training`."""

import sys
from importlib import import_module

NAMES = (
    "envs",
    "agents",
    "posterior",
    "evaluation",
    "scaling",
    "startup",
    "training",
    "sweeps",
    "room",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"Unknown benchmark {unknown.pop()!r}. Expected any of: {', '.join(NAMES)}.")
for name in sys.argv[1:] or NAMES:
    import_module(f"benchmarks.{name}").main()
    print()
