"""Families: the kinds of world that a scenario can describe, and what serves each."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, cached_property, lru_cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from ris_gym.core.errors import InputError, UnsupportedTask, unknown_name
from ris_gym.core.sources import source_digest
from ris_gym.physics.channel import ChannelModel, RicianModel
from ris_gym.physics.gaussian_law import RicianLaw
from ris_gym.physics.law import PilotLaw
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
    """`genie(stream, first, positions)` estimates the positions from the noiseless channel.

    It is None where that channel gives the position away, so that the bound would be 0."""

    @property
    def name(self) -> str:
        """The default of its scenario's field `family`."""
        return self.scenario.model_fields["family"].default

    def part(self, name: str) -> Any:
        """One of the classes above, or None."""
        part = getattr(self, name)
        return _imported(part) if isinstance(part, str) else part

    @property
    def law_type(self) -> type[PilotLaw] | None:
        """None for a family that only draws channels."""
        is_rician = issubclass(self.part("channel"), RicianModel)
        return self.part("law") or (RicianLaw if is_rician else None)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the user's code behind it."""
        return source_digest(filter(None, (self.part(each.name) for each in fields(self))))


_imported = cache(resolve_name)
FAMILIES: dict[str, Family] = {}
"""By name, the family that was registered last."""
BY_SCENARIO: dict[type[Scenario], Family] = {}
"""All of them: two versions of a user's file may each register one name."""
_HOW_TO_LOAD = (
    "A model of your own is known once its file has been run, which a saved file cannot ask for. "
    "Name it as the scenario, as in --scenario model.py:SITE."
)


def register_family(family: Family) -> None:
    """Make a family's scenarios usable everywhere."""
    if not isinstance(family.name, str):
        raise InputError('Expected the scenario to name its family, as in family: str = "mine".')
    known = FAMILIES.get(family.name, family)
    if known != family and known.scenario.__module__.startswith("ris_gym.families."):
        raise InputError(f"The family {family.name!r} is built in. Choose another name.")
    FAMILIES[family.name] = BY_SCENARIO[family.scenario] = family
    channel_model.cache_clear()
    _pilot_law.cache_clear()


def family_named(name: Any) -> Family:
    """A family that is registered, or that an installed package offers as an entry point."""
    if isinstance(name, str) and name not in FAMILIES:
        for plugin in entry_points(group=ENTRY_POINT_GROUP, name=name):
            plugin.load()  # the module registers its family
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"{unknown_name('scenario family', name, FAMILIES)} {_HOW_TO_LOAD}")
    return FAMILIES[name]


def family_of(scenario: Scenario) -> Family:
    """The family that was registered with the scenario's class."""
    if (family := BY_SCENARIO.get(type(scenario))) is None:
        if scenario.family in FAMILIES:
            raise InputError(
                f"The scenario {scenario.name!r} was made for another version of the model "
                f"{scenario.family!r} than the one that is loaded."
            )
        raise InputError(f"The model {scenario.family!r} is not loaded. {_HOW_TO_LOAD}")
    return family


@lru_cache(maxsize=8)
def channel_model(scenario: Scenario) -> ChannelModel:
    """The channel model of a scenario, built once."""
    model = family_of(scenario).part("channel")(scenario)
    model.check()
    return model


def pilot_law(scenario: Scenario, calibrated: bool = True, /) -> PilotLaw:
    """The law of a scenario's pilots. Unless `calibrated`, their phase and level are unknown."""
    # Cached directly, calls with and without the default would each build their own law.
    return _pilot_law(scenario, calibrated)


@lru_cache(maxsize=8)
def _pilot_law(scenario: Scenario, calibrated: bool) -> PilotLaw:
    model, kind = channel_model(scenario), family_of(scenario).law_type
    if kind is None:
        raise UnsupportedTask(
            f"The family {scenario.family!r} only draws channels. With no law of its pilots, it "
            "has no posterior, bound or planner. Make its model a RicianModel, or give it a law."
        )
    return kind(model, scenario.receiver if calibrated else scenario.receiver.uncalibrated())
