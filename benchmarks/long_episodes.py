"""What ten times the pilots cost, and one episode of every family at the limit of 1,024.

All times are the processor's, so they do not depend on how many cores share the work.
"""

import time
from pathlib import Path
from typing import Any

from ris_eval import evaluate

EXAMPLES = Path(__file__).parents[1] / "examples"
RATIOS = [
    ("bayes", "siso", 6, 256, 35),
    ("bcrlb-free", "siso", 6, 160, 50),
    ("random", "miso-2ris", 24, 128, 80),
]
"""The agent, the task, its fewer pilots, the episodes at those, and the target."""
AT_THE_LIMIT: dict[str, dict[str, Any]] = {
    "siso": {"scenario": "siso"},
    "siso, powers": {"scenario": "siso", "measurement": "power"},
    "miso-2ris": {"scenario": "miso-2ris"},
    "room-multipath": {"scenario": "room-multipath"},
    "street": {"scenario": "street"},
    "street-multipath": {"scenario": "street-multipath"},
    "a recording": {"scenario": EXAMPLES / "site" / "channels.npz"},
    "a plug-in": {"scenario": f"{EXAMPLES}/own_model.py:SITE"},
}


def seconds_each(agent: str, episodes: int, **options: Any) -> tuple[float, float]:
    """The processor's time for an episode, set-up included, and the RMSE."""
    started = time.process_time()
    result = evaluate(
        agent, episodes=episodes, split="validation", estimator="posterior", **options
    )
    return (time.process_time() - started) / episodes, result.rmse_m


def ratios() -> None:
    print(f"{'Ten times the pilots':34}{'ms':>9}{'ms':>9}{'time ×':>9}{'target':>8}")
    for agent, task, pilots, episodes, target in RATIOS:
        seconds_each(agent, 1, task=task, pilots=pilots)
        short = seconds_each(agent, episodes, task=task, pilots=pilots)[0]
        long = seconds_each(agent, episodes // 8, task=task, pilots=10 * pilots)[0]
        label = f"{agent} on {task}, {pilots} pilots"
        print(f"{label:34}{short * 1e3:9.2f}{long * 1e3:9.1f}{long / short:9.1f}{target:8}")


def limit(agents: tuple[str, ...] = ("random", "spotlight")) -> None:
    print(f"{'1,024 pilots: s (error in m)':30}", *(f"{agent:>17}" for agent in agents))
    for name, options in AT_THE_LIMIT.items():
        seconds_each("random", 1, **options)
        found = (seconds_each(agent, 1, pilots=1024, **options) for agent in agents)
        print(f"{name:30}", *(f"{s:9.1f} ({error:5.3f})" for s, error in found), flush=True)


if __name__ == "__main__":
    ratios()
    limit()
