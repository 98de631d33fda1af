"""Families: the kinds of world that a scenario can describe, and what serves each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from ris_gym.core.errors import InputError, UnsupportedTask, one_of
from ris_gym.physics.channel import ChannelModel, RicianModel
from ris_gym.physics.law import PilotLaw, RicianLaw
from ris_gym.physics.scenario import Scenario

ENTRY_POINT_GROUP = "ris_gym.families"


@dataclass(frozen=True)
class Family:
    """All that the package needs to know of one kind of world.

    Each part is a class, or its name as `module:Class`, which is imported on first use.
    """

    scenario: type[Scenario]
    """Its field `family` has the family's name as its default."""
    channel: type[ChannelModel] | str
    law: type[PilotLaw] | str | None = None
    """The law of its pilots. A `RicianModel` needs none. Otherwise, no law means no belief."""
    belief: type | str | None = None
    """A subclass of `Belief` that is faster than the plain one."""
    cost: type | str | None = None
    """What the optimisers minimise, in place of the negative log-likelihood."""
    genie: Callable[..., Any] | str | None = None
    """`genie(stream, first, positions)`: estimates from the noiseless channel, if not exact."""

    @property
    def name(self) -> str:
        return self.scenario.model_fields["family"].default

    def part(self, name: str) -> Any:
        """One of the classes above, or None."""
        part = getattr(self, name)
        return _imported(part) if isinstance(part, str) else part


_imported = cache(resolve_name)
FAMILIES: dict[str, Family] = {}


def register_family(family: Family) -> None:
    """Make a family's scenarios usable everywhere."""
    if not isinstance(family.name, str):
        raise InputError('Expected the scenario to name its family, as in family: str = "mine".')
    known = FAMILIES.get(family.name)
    if (
        known is not None
        and known != family
        and known.scenario.__module__.startswith("ris_gym.families.")
    ):
        raise InputError(f"The family {family.name!r} is built in. Choose another name.")
    FAMILIES[family.name] = family
    channel_model.cache_clear()
    pilot_law.cache_clear()


def family_named(name: Any) -> Family:
    """A family that is registered, or that an installed package offers as an entry point."""
    if isinstance(name, str) and name not in FAMILIES:
        for plugin in entry_points(group=ENTRY_POINT_GROUP, name=name):
            plugin.load()  # the module registers its family
    return FAMILIES[one_of("scenario family", name, FAMILIES)]


def family_of(scenario: Scenario) -> Family:
    return family_named(scenario.family)


@lru_cache(maxsize=8)
def channel_model(scenario: Scenario) -> ChannelModel:
    """The channel model of a scenario, built once."""
    return family_of(scenario).part("channel")(scenario)


@lru_cache(maxsize=8)
def pilot_law(scenario: Scenario, calibrated: bool = True, /) -> PilotLaw:
    """The law of a scenario's pilots. Unless `calibrated`, their phase and level are unknown."""
    model = channel_model(scenario)
    kind = family_of(scenario).part("law") or (isinstance(model, RicianModel) and RicianLaw)
    if not kind:
        raise UnsupportedTask(
            f"The family {scenario.family!r} only draws channels. With no law of its pilots, it "
            "has no posterior, bound or planner."
        )
    return kind(model, scenario.receiver if calibrated else scenario.receiver.uncalibrated())
