"""Loading and validating scenarios."""

import json

import pydantic
import pytest

import ris_gym
from ris_gym.families.catalog import SCENARIOS


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios_survive_json(name):
    for scenario in (SCENARIOS[name], ris_gym.load_scenario(name, rician_factor=float("inf"))):
        assert ris_gym.load_scenario(json.loads(scenario.model_dump_json())) == scenario


def test_scenarios_are_immutable():
    with pytest.raises(pydantic.ValidationError):
        ris_gym.load_scenario("siso").pilots = 3


def test_a_mapping_changes_only_the_keys_that_it_names():
    changed = ris_gym.load_scenario("siso", bs={"antennas": 8})
    assert changed.differences(SCENARIOS["miso-1ris"]) == []
    assert changed.differences(SCENARIOS["siso"]) == ["bs"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"pilot": 3}, "Did you mean 'pilots'"),
        ({"pilots": 0}, "pilots=0"),
        ({"pilots": 2.5}, "integer"),
        ({"pilots": True}, "expected a number"),
        ({"pilots": 10**9}, "1024"),
        ({"power_dbm": float("nan")}, "finite"),
        ({"rician_factor": -1}, "rician_factor"),
        ({"rician_factor": float("nan")}, "rician_factor"),
        ({"measurement": "phase"}, "'complex' or 'power'"),
        ({"area": {"x": (3, 1)}}, "low < high"),
        ({"area": {"x": (-45, -5), "z": 0}}, "surfaces.0"),
        ({"surfaces": [{"position": (-40, 0, 0), "rows": 10**5}]}, "at most 16,384"),
        ({"surfaces": [{"rows": 4}]}, "surfaces.0.position"),
    ],
)
def test_bad_fields_are_named(fields, message):
    with pytest.raises(ris_gym.InputError, match=message):
        ris_gym.load_scenario("siso", **fields)
