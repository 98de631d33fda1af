"""Whether the belief can be trusted: `python -m benchmarks.sites [tasks|random] [EPISODES]`.

`tasks` gives the share of users inside the belief's 90% region, under random play, on every
simulated task that locates a standing user. It should be 87–93%, and at least 85% with scatterers.

`random` draws geometric sites that nothing was tuned on, and sets the power so that the weakest
surface's path has 20 dB a pilot for the median user. The RMSE should be within 15% of the bound.
A user is *lost* whose error is over five times their own bound. The last column has the same
site with four scatterers, which the bound leaves out.
"""

import sys
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np

import ris_gym
from ris_eval import TASKS
from ris_gym.channels import pilot_law

SNR_DB = 20
_BATCH = 100


def played(
    scenario: ris_gym.Scenario, name: str, episodes: int, split: str
) -> dict[str, np.ndarray]:
    """Each episode's error, bound and credible level, under random actions."""
    count, rows = min(episodes, _BATCH), []
    env = gym.make_vec(f"ris_gym/{name}-v0", count, scenario=scenario, estimator=None, split=split)
    env.action_space.seed(0)
    for batch in range(-(-episodes // count)):
        env.reset(seed=None if batch else 0)
        for _ in range(scenario.pilots):
            users = env.step(env.action_space.sample())[-1].get("position")
        heard = env.measurements
        posterior = ris_gym.posterior(heard)
        bounds_m = ris_gym.position_error_bound(scenario, heard.ris, users, heard.bs)
        errors_m = np.linalg.norm(posterior.mean - users, axis=1)
        rows.append([errors_m, bounds_m, posterior.credible_level(users)])
    return dict(zip(("errors_m", "bounds_m", "levels"), np.hstack(rows), strict=True))


def coverage(levels: np.ndarray) -> str:
    """With the half-width of its 95% interval, if it is really 90%."""
    return f"{np.mean(levels <= 0.9):.1%} ± {1.96 * 0.3 / len(levels) ** 0.5:.1%}"


def random_site(seed: int, dimensions: int, direct: bool, tones: int, clock: bool) -> Any:
    """A yard with surfaces on three of its sides, and the BS on a mast in front of them all."""
    generator = np.random.default_rng(seed)
    uniform, half_m = generator.uniform, generator.uniform(2, 5)
    # A lone surface fixes a position only with the help of a delay, or of a known height.
    has_range = tones > 1 and (direct or not clock)
    count = generator.integers(1 if has_range or dimensions == 2 else 2, 4)
    surfaces = [
        {
            "position": (*(half_m + uniform(2.5, 4)) * np.array(side), uniform(4, 6)),
            "axis_deg": axis_deg + uniform(-10, 10),
            "tilt_deg": uniform(0, 15),
            "columns": int(generator.integers(8, 17)),
            "rows": int(generator.integers(8, 17)),
        }
        for side, axis_deg in [((0, -1), 180), ((1, 0), 270), ((0, 1), 0)][:count]
    ]
    site = ris_gym.load_scenario(
        "street",
        name=f"site {seed}",
        frequency_hz=uniform(6e9, 40e9),
        area={"x": (-half_m, half_m), "y": (-half_m, half_m), "z": [1, (0.5, 2)][dimensions - 2]},
        bs={
            "position": (-half_m - uniform(2, 8), uniform(-1, 1), uniform(5, 8)),
            "antennas": int(generator.integers(1, 5)),
            "axis_deg": uniform(0, 180),
        },
        surfaces=surfaces,
        direct_link=direct,
        subcarriers=tones,
        subcarrier_spacing_hz=uniform(3e6, 8e6),
        clock_bias=clock,
        gain_spread_db=0,  # the bound is for gains of 1
        pilots=8 + 4 * int(count),
    )
    return ris_gym.load_scenario(site, power_dbm=site.power_dbm + SNR_DB - _weakest_db(site))


def _weakest_db(site: ris_gym.Scenario) -> float:
    """The weakest surface's power in a pilot, over all tones, under random phases."""
    generator, users, powers = np.random.default_rng(0), site.area.spread(64), []
    shapes = (16, site.surface_count, site.elements), (16, site.antennas)
    ris, bs = (np.exp(2j * np.pi * generator.random(shape)) for shape in shapes)
    for alone in np.eye(site.surface_count):
        powers.append(pilot_law(site).beam_power(ris * alone[:, None], bs, users).mean(axis=0))
    return 10 * np.log10(np.median(powers, axis=1).min())


def tasks(episodes: int, split: str) -> None:
    print("| Task | In the 90% region |\n|---|--:|")
    for name, task in TASKS.items():
        site = task.scenario
        if task.evaluations is None and site.frames == 1 and site.objective == "position":
            levels = played(site, "ActiveSensing", episodes, split)["levels"]
            print(f"| `{name}` | {coverage(levels)} |", flush=True)


def random(episodes: int, split: str) -> None:
    columns = "Site | D | Antennas | Surfaces | Direct | Tones | Clock bias | RMS bound (m)"
    print(f"| {columns} | RMSE / bound | Lost | In the 90% region | With scatterers |")
    print("|--:" * 12 + "|")
    kinds = product((2, 3), (True, False), ((1, True), (16, True), (16, False)))
    for seed, (dimensions, direct, (tones, clock)) in enumerate(kinds, 100 * (split == "test")):
        site = random_site(seed, dimensions, direct, tones, clock)
        errors_m, bounds_m, levels = played(
            site, "ActiveSensingContinuous", episodes, split
        ).values()
        bound_m, rmse_m = np.sqrt(np.mean(np.square([bounds_m, errors_m]), axis=1))
        cells = [seed, dimensions, site.antennas, site.surface_count, direct, tones, clock]
        cells += [f"{bound_m:.3f}", f"{rmse_m / bound_m:.2f}", np.sum(errors_m > 5 * bounds_m)]
        site = ris_gym.load_scenario(site, scatterers=4)
        scattered = played(site, "ActiveSensingContinuous", episodes, split)["levels"]
        cells += [coverage(levels), coverage(scattered)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main(arguments: list[str]) -> None:
    """The word `validation` takes other episodes and sites, for use while tuning."""
    parts = {"tasks": tasks, "random": random}
    episodes = [int(word) for word in arguments if word.isdigit()] or [1000]
    if unknown := {word for word in arguments if not word.isdigit()} - {*parts, "validation"}:
        sys.exit(f"Unknown part {unknown.pop()!r}. Expected tasks, random, validation or a number.")
    for name in [word for word in arguments if word in parts] or parts:
        parts[name](episodes[0], "validation" if "validation" in arguments else "test")
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
