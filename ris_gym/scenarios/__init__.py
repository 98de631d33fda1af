"""Scenarios: immutable, validated descriptions of a site and its radio."""

from ris_gym.scenarios.base import Area, Scenario
from ris_gym.scenarios.catalog import SCENARIOS
from ris_gym.scenarios.far_field import FarFieldScenario
from ris_gym.scenarios.loading import ScenarioLike, load_scenario, scenario_with
from ris_gym.scenarios.room import RoomScenario

__all__ = [
    "SCENARIOS",
    "Area",
    "FarFieldScenario",
    "RoomScenario",
    "Scenario",
    "ScenarioLike",
    "load_scenario",
    "scenario_with",
]
