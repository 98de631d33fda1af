"""Whether `locate` tells the truth: `python -m benchmarks.locate [CASE …] [--fixes N] [--seed S]`.

A fix is *sure and wrong* if it is unflagged and over five times its uncertainty off. It is *found*
if it is within the case's tolerance, flagged or not. The pilots have an unknown common phase, and
those of geometric sites come from the tests' plain model, with the level up to 6 dB off. The last
two columns are for noise alone, at the receiver's level and 30 dB above it.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import ris_gym
from benchmarks.room_sites import OTHER_ROOMS
from ris_eval import locate_file
from ris_eval.locating import Located
from tests import plain_geometric

RECORDING = Path(__file__).parents[1] / "examples" / "site" / "channels.npz"


class Case(NamedTuple):
    scenario: Any
    tolerance_m: float
    fields: dict[str, Any]
    step_db: float = 0
    """Powers are rounded to multiples of this, in dBm."""


_POWERS = {"measurement": "power"}
CASES = {
    "room": Case("room", 0.1, {}),
    "room-8": Case("room", 0.1, {"pilots": 8}),
    "room-55": Case("room", 0.1, {"power_dbm": -55}),
    "room-65": Case("room", 0.1, {"power_dbm": -65}),
    "room-70": Case("room", 0.1, {"power_dbm": -70}),
    "room-power": Case("room", 0.1, {"measurement": "power"}),
    "room-multipath": Case("room-multipath", 0.1, {}),
    "room-multipath-8": Case("room-multipath", 0.1, {"pilots": 8}),
    "office-55": Case("room", 0.1, OTHER_ROOMS["office"] | {"power_dbm": -55}),
    "recording": Case(RECORDING, 5, {"pilots": 16, "power_dbm": 45, "whole_survey": False}),
    "recording-weak": Case(RECORDING, 5, {"whole_survey": False}),
    "siso": Case("siso", 3, {"pilots": 12}),
    "siso-power": Case("siso", 3, {"pilots": 16, "measurement": "power"}),
    "siso-halfwave": Case("siso-halfwave", 3, {"pilots": 24, "power_dbm": 30}),
    "siso-halfwave-weak": Case("siso-halfwave", 3, {}),
    "miso-2ris": Case("miso-2ris", 3, {}),
    "street": Case("street", 0.5, {"power_dbm": 40}),
    "street-weak": Case("street", 0.5, {}),
    "street-multipath": Case("street-multipath", 0.5, {"power_dbm": 40}),
    "canyon": Case("canyon", 0.5, {"power_dbm": 45}),
    "canyon-weak": Case("canyon", 0.5, {}),
    "desk": Case("desk", 0.1, {"power_dbm": 10}),
    "desk-weak": Case("desk", 0.1, {}),
    "desk-power": Case(
        "desk", 0.1, {"measurement": "power", "phase_bits": 1, "pilots": 64, "power_dbm": 10}
    ),
    "desk-power-weak": Case("desk", 0.1, {"measurement": "power", "phase_bits": 1}),
    "desk-rounded": Case(
        "desk", 0.1, _POWERS | {"phase_bits": 1, "pilots": 64, "power_dbm": 40}, 1
    ),
    "room-rounded": Case("room", 0.1, _POWERS | {"power_dbm": -10}, 1),
    "siso-rounded": Case("siso", 3, _POWERS | {"pilots": 24, "power_dbm": 50}, 1),
    "recording-rounded": Case(
        RECORDING, 5, _POWERS | {"pilots": 32, "power_dbm": 75, "whole_survey": False}, 1
    ),
}


def log_of(case: Case, fixes: int, seed: int) -> tuple[ris_gym.Measurements, np.ndarray]:
    """Some fixes with random probes, and their true positions."""
    scenario = ris_gym.load_scenario(case.scenario, **case.fields | {"random_phase": True})
    generator = np.random.default_rng(seed)
    if scenario.family == "geometric":
        positions = scenario.area.uniform(generator.random((fixes, scenario.area.dimensions)))
        ris, bs = plain_geometric.random_probes(scenario, seed)
        ris = np.sign(ris.real) if scenario.phase_bits == 1 else ris
        levels_db = generator.uniform(-6, 6, fixes)
        pilots = [
            plain_geometric.noisy_pilots(scenario, ris, [place], bs, [seed, fix], level_db)[0]
            for fix, (place, level_db) in enumerate(zip(positions, levels_db, strict=True))
        ]
        ris, bs = (np.broadcast_to(each, (fixes, *each.shape)) for each in (ris, bs))
        return ris_gym.Measurements(scenario, ris, bs, np.array(pilots)), positions
    options = {"scenario": scenario, "estimator": None, "split": "validation"}
    env: Any = gym.make_vec("ris_gym/ActiveSensing-v0", fixes, **options)
    env.reset(seed=seed)
    env.action_space.seed(seed)
    for _ in range(scenario.pilots):
        info = env.step(env.action_space.sample())[-1]
    scenario = ris_gym.load_scenario(case.scenario, **case.fields)
    heard = env.measurements
    return ris_gym.Measurements(scenario, heard.ris, heard.bs, heard.pilots), info["position"]


def located(heard: ris_gym.Measurements, **changes: np.ndarray) -> Located:
    """By way of a file, in which `changes` replace variables."""
    with tempfile.TemporaryDirectory() as folder:
        variables: Any = {"pilots": heard.pilots, "ris": heard.ris, "bs": heard.bs} | changes
        np.savez(path := Path(folder, "log.npz"), **variables)
        return locate_file(path, heard.scenario, paper_model=True, layout="rows")


def rounded(heard: ris_gym.Measurements, step_db: float) -> ris_gym.Measurements:
    """The powers as a radio reports them, in steps of dBm."""
    noise_dbm = heard.scenario.noise_dbm
    levels_dbm = step_db * np.rint((10 * np.log10(heard.pilots.real) + noise_dbm) / step_db)
    return replace(heard, pilots=10 ** ((levels_dbm - noise_dbm) / 10))


def noise_like(heard: ris_gym.Measurements, amplitude: float, seed: int) -> np.ndarray:
    noise = plain_geometric.complex_normal(np.random.default_rng(seed), *heard.pilots.shape)
    return heard.scenario.receiver.hear(amplitude * noise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--fixes", type=int, default=100)
    parser.add_argument("--noise-fixes", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print("case, sure and wrong, found, unflagged, unflagged of the found, ms a fix, noise flagged")
    for name in given.cases:
        heard, positions = log_of(CASES[name], given.fixes, given.seed)
        if CASES[name].step_db:
            heard = rounded(heard, CASES[name].step_db)
        start, fixes = time.process_time(), located(heard)
        each_ms = 1e3 * (time.process_time() - start) / len(heard)
        errors_m = np.linalg.norm(fixes.estimates - positions, axis=1)
        trusted, found = np.array(fixes.flags) == "", errors_m < CASES[name].tolerance_m
        shares = [np.mean(trusted & (errors_m > 5 * fixes.uncertainty_m)), found.mean()]
        shares += [trusted.mean(), (trusted & found).sum() / max(1, found.sum())]
        row = "".join(f"{share:7.1%}" for share in shares) + f"{each_ms:6.0f}"
        for amplitude in (1, 10**1.5) if given.noise_fixes else ():
            few = heard[: given.noise_fixes]
            flags = located(few, pilots=noise_like(few, amplitude, given.seed)).flags
            row += f"{np.mean(np.array(flags) != ''):6.0%}"
        print(f"{name:20}{row}  {fixes.likely_cause or ''}", flush=True)


if __name__ == "__main__":
    main()
