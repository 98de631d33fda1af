"""The room's accuracy on test episodes: `python -m benchmarks.room_accuracy [PART ...]`.

The parts are `table`, `ml` and `rooms`. All three take about five minutes of one core.
"""

import sys
from typing import Any

import numpy as np

import ris_eval
import ris_gym
from benchmarks.room_sites import OTHER_ROOMS
from ris_gym.channels import channel_model

PERCENTILES = (50, 75, 85, 90)
TABLE_II_CM = {
    "pso": (0.0025, 366.7, 424.2, 529.3),
    "ga": (3.6, 7.5, 13.0, 43.4),
    "guided-pso": (0.0005, 0.0016, 276.4, 381.2),
    "ga-pso": (0.0005, 0.0016, 0.4492, 29.1),
    "gradient": (127.0, 353.3, 410.1, 445.2),
}
"""From Aguiar, Paulino and Pessoa (arXiv:2405.01928)."""
ML_LIMITS_M = {"room": 1e-3, "room-8": 1e-3, "room-noisy": 0.02, "room-multipath": 0.02}
EPISODES, ML_EPISODES = 1000, 10_000
LOST_M = 0.3


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(title: str, *names: str) -> None:
    print(f"\n{title}\n")
    print_row(*names)
    print_row(*["---"] * len(names))


def optimiser_row(label: str, name: str, **fields: Any) -> None:
    errors_m = ris_eval.evaluate(name, "room", EPISODES, **fields).errors_m
    centimetres = 100 * np.percentile(errors_m, PERCENTILES)
    figures = (np.format_float_positional(x, 3, fractional=False, trim="-") for x in centimetres)
    print_row(label, *figures, f"{np.mean(errors_m > LOST_M):.1%}")


def ml_row(label: str, task: str, **fields: Any) -> None:
    """`ml` beside an efficient estimator: one whose errors are Gaussian, at the bound."""
    result, limit_m = ris_eval.evaluate("ml", task, ML_EPISODES, **fields), ML_LIMITS_M[task]
    scenario, close = result.scenario, result.errors_m < limit_m
    ris = ris_gym.load_codebook(None, scenario).ris[: scenario.pilots, None]
    bound_m = ris_gym.position_error_bound(scenario, ris, result.positions[close])
    ratio = np.sqrt(np.mean(result.errors_m[close] ** 2) / np.mean(bound_m**2))
    model, bs = channel_model(scenario), np.ones((scenario.pilots, 1))
    parts = np.array_split(result.positions, 100)
    fisher = np.concatenate([model.fisher_information(ris, bs, part) for part in parts])
    draws = np.random.default_rng(0).chisquare(1, (100, len(fisher), 2))
    efficient = np.mean((draws / np.linalg.eigvalsh(fisher)).sum(axis=-1) < limit_m**2)
    print_row(
        label, f"{limit_m * 1e3:g} mm", f"{close.mean():.2%}", f"{efficient:.2%}", f"{ratio:.2f}"
    )


_OPTIMISER_COLUMNS = (*(f"{each}th" for each in PERCENTILES), "Lost")
_ML_COLUMNS = ("Limit", "Under it", "Efficient", "RMSE / bound")


def table() -> None:
    print_header(f"Errors in cm, {EPISODES:,} episodes", "Method", *_OPTIMISER_COLUMNS)
    for name, paper in TABLE_II_CM.items():
        optimiser_row(f"`{name}`", name)
        print_row("the paper's", *paper, "")
    optimiser_row("`ml`", "ml")


def ml() -> None:
    print_header(f"ml, {ML_EPISODES:,} episodes", "Task", *_ML_COLUMNS)
    for task in ML_LIMITS_M:
        ml_row(f"`{task}`", task)


def rooms() -> None:
    print_header(f"ml in other rooms, {ML_EPISODES:,} episodes", "Room, as task", *_ML_COLUMNS)
    for room, fields in OTHER_ROOMS.items():
        for task in ML_LIMITS_M:
            ml_row(f"{room}, `{task}`", task, **fields)
    print_header(
        f"ga-pso in other rooms, in cm, {EPISODES:,} episodes", "Room", *_OPTIMISER_COLUMNS
    )
    for room, fields in OTHER_ROOMS.items():
        optimiser_row(room, "ga-pso", **fields)


def main(parts: list[str] | None = None) -> None:
    known = {part.__name__: part for part in (table, ml, rooms)}
    if unknown := set(parts or ()) - known.keys():
        sys.exit(f"Unknown part {unknown.pop()!r}. Expected any of: {', '.join(known)}.")
    for name in parts or known:
        known[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
