"""The built-in scenarios."""

import math
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Any

from ris_gym.families.antenna_arrays import BaseStation, Surface
from ris_gym.families.far_field.scenario import FarFieldScenario, PathLoss
from ris_gym.families.geometric.scenario import GeometricScenario
from ris_gym.families.room.scenario import RoomScenario, Wall
from ris_gym.physics.area import Area
from ris_gym.physics.scenario import Scenario

_ONE_RADIAN = 1 / (2 * math.pi)
"""The spacing, in wavelengths, at which the phase step between neighbours is 1."""


def _far_field(
    name: str,
    surfaces_y: tuple[float, ...],
    antennas: int = 1,
    columns: int = 8,
    spacing: float = _ONE_RADIAN,
    power_dbm: float = 25.0,
) -> FarFieldScenario:
    return FarFieldScenario(
        name=name,
        area=Area(x=(-35, -5), y=(5, 75), z=-20),
        pilots=6,
        power_dbm=power_dbm,
        noise_dbm=-100,
        rician_factor=10,
        bs=BaseStation(antennas=antennas, spacing_wavelengths=spacing),
        surfaces=tuple(
            Surface(
                position=(-40, y, 0),
                columns=columns,
                rows=64 // columns,
                spacing_wavelengths=spacing,
            )
            for y in surfaces_y
        ),
        direct_loss=PathLoss(at_1m_db=32.6, per_decade_db=36.7),
        reflected_loss=PathLoss(at_1m_db=30, per_decade_db=22),
    )


def _room(
    name: str, rician_factor: float, pilots: int = 32, power_dbm: float = 20, **fields: Any
) -> RoomScenario:
    return RoomScenario(
        name=name,
        area=Area(x=(-4, 4), y=(1, 10), z=1),
        pilots=pilots,
        power_dbm=power_dbm,
        noise_dbm=-174 + 10 * math.log10(120e3) + 3,
        rician_factor=rician_factor,
        frequency_hz=3.5e9,
        bs_position=(0, 5),
        walls=(
            Wall(first_tile=(-4.9, 0), axis_deg=0, tiles=50, pitch_m=0.2),
            Wall(first_tile=(5, 0.1), axis_deg=90, tiles=50, pitch_m=0.2),
        ),
        **fields,
    )


def _site(
    name: str, bs: tuple[float, ...], surfaces: list[tuple[Any, float, int]], **fields: Any
) -> GeometricScenario:
    """At 28 GHz. A square surface is given by its centre, its `axis_deg` and its side."""
    street = Area(x=(-10, 10), y=(4, 14), z=(0.5, 2.5))
    usual = {"area": street, "subcarriers": 32, "pilots": 12, "power_dbm": 20, "noise_dbm": -115}
    arrays = [
        {"position": centre, "axis_deg": axis_deg, "columns": side, "rows": side}
        for centre, axis_deg, side in surfaces
    ]
    fixed = {"name": name, "frequency_hz": 28e9, "bs": {"position": bs}, "surfaces": arrays}
    return GeometricScenario.model_validate(usual | fixed | fields)


_FACADE = ((0, 0, 6), 180, 16)


class _Catalog(Mapping[str, Scenario]):
    """Builds each scenario when it is first asked for, since checking them all slows a start."""

    def __init__(self, *recipes: partial[Any]) -> None:
        self._recipes = {recipe.args[0]: cache(recipe) for recipe in recipes}

    def __getitem__(self, name: str) -> Scenario:
        return self._recipes[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._recipes)

    def __len__(self) -> int:
        return len(self._recipes)


SCENARIOS = _Catalog(
    partial(_site, "street", (-15, 12, 8), [_FACADE]),
    partial(_site, "street-multipath", (-15, 12, 8), [_FACADE], scatterers=4),
    partial(_site, "street-walk", (-15, 12, 8), [_FACADE], pilots=2, frames=32),
    partial(
        _site, "street-link", (-15, 12, 8), [_FACADE], direct_link=False, pilots=6, objective="rate"
    ),
    partial(
        _site,
        "canyon",
        (-20, 9, 8),
        [_FACADE, ((4, 18, 6), 0, 16)],
        direct_link=False,
        power_dbm=26,
    ),
    partial(
        _site,
        "desk",
        (-3, 4, 2.5),
        [((0, 0, 1.5), 180, 32)],
        area=Area(x=(-1, 1), y=(0.5, 2), z=(1, 2)),
        direct_link=False,
        subcarriers=1,
        pilots=16,
        power_dbm=-10,
        error_scale_m=0.02,
    ),
    partial(_far_field, "siso", (40,)),
    partial(_far_field, "siso-halfwave", (40,), columns=16, spacing=0.5, power_dbm=15),
    partial(_far_field, "miso-1ris", (40,), antennas=8),
    partial(_far_field, "miso-2ris", (20, 60), antennas=8),
    partial(_far_field, "miso-3ris", (20, 40, 60), antennas=8),
    partial(_room, "room", math.inf),
    partial(_room, "room-multipath", 10),
    partial(_room, "room-tight", math.inf, pilots=12, power_dbm=-60, default_estimator="posterior"),
)

CODEWORD_LIMITS: dict[str, tuple[int | None, int | None]] = {
    **dict.fromkeys(("siso", "siso-halfwave", "siso-power", "siso-incoherent"), (10_000, None)),
    "siso-tight": (64, None),
    **dict.fromkeys(("miso-1ris", "miso-2ris", "miso-3ris"), (5000, 500)),
    **dict.fromkeys(("room", "room-multipath", "room-noisy", "room-8", "solver"), (256, None)),
    **dict.fromkeys(("room-tight", "canyon", "desk"), (4096, None)),
    **dict.fromkeys(("street", "street-multipath", "street-walk", "street-link"), (4096, None)),
}
"""For each built-in task, the most RIS and BS codewords of an agent's own.

Some agents size their codebooks by these, so they hold on a radio too."""
