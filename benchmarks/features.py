"""What ten times the tones, elements, frames or fixes cost on the newer kinds of site.

`python -m benchmarks.features [WORD …]` runs the rows whose names hold one of the words. Times are
the processor's. Tables that are built once for a scenario are timed apart, as the set-up.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym

import ris_gym
from benchmarks.envs import BARE, DISCRETE, vector
from ris_eval.runner import Evaluation
from ris_eval.tasks import load_task
from ris_gym.inference.diagnosis import diagnose

HALL = f"{Path(__file__).parents[1]}/examples/own_model.py:SITE"
Run = Callable[[], object]


def elements(name: str, scale: int) -> dict[str, Any]:
    """The scenario with about `scale` times the elements, in a surface of the same shape."""
    surface = ris_gym.load_scenario(name).model_dump()["surfaces"][0]
    sides = {side: round(surface[side] * scale**0.5) for side in ("columns", "rows")}
    return {"scenario": name, "surfaces": [surface | sides]}


def tones(name: str, scale: int) -> dict[str, Any]:
    """The scenario with `scale` times the tones, in the same band."""
    site = ris_gym.load_scenario(name).model_dump()
    spacing = site["subcarrier_spacing_hz"] / scale
    count = site["subcarriers"] * scale
    return {"scenario": name, "subcarriers": count, "subcarrier_spacing_hz": spacing}


def frames(name: str, scale: int) -> dict[str, Any]:
    return {"scenario": name, "frames": 16 * scale}


def played(agent: str, episodes: int, options: dict[str, Any]) -> Run:
    return partial(Evaluation(agent, load_task(**options), 0, "validation").run, episodes)


def stepped(options: dict[str, Any]) -> Run:
    return vector(64, 1, **options, **BARE)[0]


def located(fixes: int, options: dict[str, Any]) -> Run:
    """What `locate` does once it has read its file."""
    env = gym.make_vec(DISCRETE, fixes, **options, **BARE)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(env.scenario.pilots):
        env.step(env.action_space.sample())
    diagnose(env.measurements[:1])
    return partial(diagnose, env.measurements)


CASES: dict[str, Callable[[int], Run]] = {
    "street, steps: tones": lambda s: stepped(tones("street", s)),
    "street, steps: elements": lambda s: stepped(elements("street", s)),
    "street, spotlight: tones": lambda s: played("spotlight", 4, tones("street", s)),
    "street, spotlight: elements": lambda s: played("spotlight", 8, elements("street", s)),
    "street, bayes: tones": lambda s: played("bayes", 2, tones("street", s)),
    "street-walk, spotlight: frames": lambda s: played("spotlight", 2, frames("street-walk", s)),
    "street-walk, spotlight: tones": lambda s: played("spotlight", 2, tones("street-walk", s)),
    "street-link, spotlight: tones": lambda s: played("spotlight", 4, tones("street-link", s)),
    "street-link, spotlight: elements": lambda s: played(
        "spotlight", 2, elements("street-link", s)
    ),
    "locate, street: fixes": lambda s: located(4 * s, {"scenario": "street"}),
    "locate, street: tones": lambda s: located(4, tones("street", s)),
    "locate, room: fixes": lambda s: located(4 * s, {"scenario": "room"}),
    "plug-in, spotlight: elements": lambda s: played("spotlight", 4, elements(HALL, s)),
}


def timed(run: Run) -> tuple[Any, float]:
    started = time.process_time()
    return run(), time.process_time() - started


def main() -> None:
    print(f"{'Ten times this':36}{'ms':>9}{'time ×':>9}{'its set-up, s':>15}")
    for name, make in CASES.items():
        if not any(word in name for word in sys.argv[1:] or [""]):
            continue
        (small := make(1))()  # loads the compiled code
        large, setup = timed(partial(make, 10))
        short, long = timed(small)[1], timed(large)[1]
        print(f"{name:36}{short * 1e3:9.1f}{long / short:9.1f}{setup:15.1f}", flush=True)


if __name__ == "__main__":
    main()
