"""Which cost serves which family of scenarios."""

from pkgutil import resolve_name

from ris_gym.core.errors import UnsupportedTask
from ris_gym.inference.cost import Cost
from ris_gym.physics.scenario import Scenario

_COSTS = {
    "room": "ris_gym.families.room.cost:PhaseCost",
    "far-field": "ris_gym.inference.likelihood_cost:LikelihoodCost",
}


def cost_type(scenario: Scenario) -> type[Cost]:
    """The cost to build from the scenario's measurements. It may raise `UnsupportedTask`."""
    if scenario.family not in _COSTS:
        raise UnsupportedTask('The optimisers need a channel model. On a recording, use "knn".')
    kind = resolve_name(_COSTS[scenario.family])
    kind.check(scenario)
    return kind
