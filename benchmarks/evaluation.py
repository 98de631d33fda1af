"""The time and peak memory of `evaluate` on a million episodes."""

import resource
import sys

import ris_eval

if __name__ == "__main__":
    result = ris_eval.evaluate("random", "siso", 1_000_000)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak /= 1e6 if sys.platform == "darwin" else 1e3
    print(
        f"evaluate, random on siso, a million episodes: {result.seconds_per_episode * 1e6:.0f} s,",
        f"peak memory {peak:.0f} MB (target: under 1,000), RMSE {result.rmse_m:.3f} m",
    )
