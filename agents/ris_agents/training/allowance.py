"""An episode's allowance of pilots and power, and the range that a flexible network covers."""

from typing import Any, NamedTuple

from ris_gym.physics.scenario import Scenario

ALLOWANCE_FIELDS = {"pilots", "power_dbm", "noise_dbm"}
LEAST_EXTRA_DB, MOST_EXTRA_DB = -10.0, 20.0


class Allowance(NamedTuple):
    """What an episode may spend, as a network that was trained on some scenario sees it."""

    pilots: int
    extra_db: Any = 0.0
    """How much stronger the pilots are than in that scenario. In training, a tensor (batch,)."""


def allowance_of(scenario: Scenario, trained: Scenario) -> Allowance:
    """The allowance of `scenario`, for a network that was trained on `trained`."""
    over_noise_db = [each.power_dbm - each.noise_dbm for each in (scenario, trained)]
    return Allowance(scenario.pilots, over_noise_db[0] - over_noise_db[1])


def flexible_pilots(trained: Scenario) -> range:
    """2 to 12, widened to take in the scenario's own number."""
    return range(min(2, trained.pilots), max(12, trained.pilots) + 1)


def is_in_flexible_range(scenario: Scenario, trained: Scenario) -> bool:
    pilots, extra_db = allowance_of(scenario, trained)
    in_power = LEAST_EXTRA_DB <= round(extra_db, 6) <= MOST_EXTRA_DB
    return in_power and pilots in flexible_pilots(trained)
