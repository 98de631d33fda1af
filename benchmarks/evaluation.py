"""The time and peak memory of `evaluate` on a million episodes, in a process of its own."""

import subprocess
import sys

PROGRAM = """
import resource, sys, ris_eval
result = ris_eval.evaluate("random", "siso", 1_000_000)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
peak /= 1e6 if sys.platform == "darwin" else 1e3
print(f"evaluate, random on siso, a million episodes: {result.seconds_per_episode * 1e6:.0f} s,",
      f"peak memory {peak:.0f} MB (target: under 1,000), RMSE {result.rmse_m:.3f} m")
"""


def main() -> None:
    sys.stdout.flush()
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)


if __name__ == "__main__":
    main()
