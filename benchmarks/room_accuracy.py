"""The room's accuracy on test episodes: `python -m benchmarks.room_accuracy [PART ...]`.

The parts are `table`, `ml` and `rooms`. All three take about three minutes of one core.
"""

import sys
from typing import Any

import numpy as np

import ris_eval
import ris_gym
from benchmarks.room_sites import OTHER_ROOMS
from ris_eval.figures.room import LOST_CM, PERCENTILES, percentile_rows
from ris_eval.figures.sources import PACKAGED
from ris_gym.physics.family import pilot_law

ML_LIMITS_M = {"room": 1e-3, "room-8": 1e-3, "room-noisy": 0.02, "room-multipath": 0.02}
EPISODES, ML_EPISODES = 1000, 10_000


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
    print_row(label, *figures, f"{np.mean(100 * errors_m > LOST_CM):.1%}")


def ml_row(label: str, task: str, **fields: Any) -> None:
    """`ml` beside an efficient estimator: one whose errors are Gaussian, at the bound."""
    result, limit_m = ris_eval.evaluate("ml", task, ML_EPISODES, **fields), ML_LIMITS_M[task]
    scenario, close = result.scenario, result.errors_m < limit_m
    ris = ris_gym.load_codebook(None, scenario).ris[: scenario.pilots, None]
    bound_m = ris_gym.position_error_bound(scenario, ris, result.positions[close])
    ratio = np.sqrt(np.mean(result.errors_m[close] ** 2) / np.mean(bound_m**2))
    law, bs = pilot_law(scenario), np.ones((1, scenario.pilots, 1))
    parts = np.array_split(result.positions, 100)
    fisher = np.concatenate([law.information(ris[None], bs, part) for part in parts])
    draws = np.random.default_rng(0).chisquare(1, (100, len(fisher), 2))
    efficient = np.mean((draws / np.linalg.eigvalsh(fisher)).sum(axis=-1) < limit_m**2)
    print_row(
        label, f"{limit_m * 1e3:g} mm", f"{close.mean():.2%}", f"{efficient:.2%}", f"{ratio:.2f}"
    )


_OPTIMISER_COLUMNS = (*(f"{each}th" for each in PERCENTILES), "Lost")
_ML_COLUMNS = ("Limit", "Under it", "Efficient", "RMSE / bound")


def table() -> None:
    header, *rows = percentile_rows(PACKAGED.joinpath)
    print_header("Errors in cm (the paper's), from the results of the sweep room.toml", *header)
    for row in rows:
        print_row(*row)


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
