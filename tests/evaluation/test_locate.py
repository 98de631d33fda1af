"""`ris-gym locate`: its uncertainties and its flags."""

import json

import numpy as np
import pytest
from conftest import EXAMPLES, play, rms

import ris_gym
from ris_eval import locate_file

SITE = EXAMPLES / "site"


@pytest.mark.parametrize(
    ("name", "fields", "count"),
    [
        ("siso", {"pilots": 9}, 400),
        ("miso-2ris", {"random_phase": True}, 300),
        ("siso", {"measurement": "power", "pilots": 16}, 200),
        ("room", {}, 60),
        ("room", {"measurement": "power"}, 30),
        ("room-multipath", {}, 60),
        (SITE / "channels.npz", {"pilots": 16, "power_dbm": 45}, 200),
    ],
    ids=str,
)
def test_uncertainty_is_honest_and_foreign_pilots_are_flagged(tmp_path, name, fields, count):
    scenario = ris_gym.load_scenario(name, **fields)
    measurements, positions = play(count, scenario=scenario)
    probes = {"ris": measurements.ris, "bs": measurements.bs}
    np.savez(tmp_path / "own.npz", pilots=measurements.pilots, **probes)
    found = locate_file(tmp_path / "own.npz", scenario)
    assert np.mean(np.array(found.flags) != "") < 0.04
    scaled = np.linalg.norm(found.estimates - positions, axis=1) / found.uncertainty_m
    assert 0.4 < np.median(scaled) < 1.5

    shuffled = np.random.default_rng(0).permutation(measurements.pilots[:20].ravel())
    np.savez(
        tmp_path / "foreign.npz",
        pilots=3 * shuffled.reshape(20, -1),
        **{k: v[:20] for k, v in probes.items()},
    )
    assert locate_file(tmp_path / "foreign.npz", scenario).flags.count("poor fit") >= 18


def test_flagged_fixes_still_exit_zero(command):
    measurements, positions = play(3, scenario="room", shared=True)
    ris, pilots = measurements.ris[0, :, 0].real, measurements.pilots * [[1], [0], [1]]
    pilots[2] = pilots[2, ::-1]
    np.savez("log.npz", pilots=pilots, ris=ris.astype(np.int8))
    status, out, err = command("locate", "log.npz", "--scenario", "room", "--json")
    record = json.loads(out, parse_constant=pytest.fail)
    assert (status, record["flags"]) == (0, ["", "too few pilots", "poor fit"]) and "2 of 3" in err
    assert rms(record["estimates"][0] - positions[0]) < 1e-3
