"""`trace`: recorded channels for a geometric scenario that stands in a ray-traced scene."""

import json
import math
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ris_gym.core.errors import InputError, whole_number
from ris_gym.core.files.arrays import MAX_BYTES
from ris_gym.core.randomness import Tape, derive_key
from ris_gym.core.storage import write_atomically, writing_atomically
from ris_gym.families.geometric.scenario import GeometricScenario
from ris_gym.families.loading import ScenarioLike, load_scenario
from ris_gym.families.recorded.file import FORMAT_VERSION, as_bytes
from ris_gym.families.surveys.files import FEWEST_POSITIONS
from ris_gym.families.tracing.channels import Site
from ris_gym.families.tracing.scene import Rays, TracedScene

DEPTH, RAYS, CHUNK = 3, 20_000, 100
MULTIPATH_SCATTERERS = 4
"""The geometry that is kept expects multipath, as `street-multipath` does, unless there is none."""
_STAND_OFF_M = 1e-3
"""Rays leave a surface this far in front of it, so that it may lie exactly on a wall."""
_MOST_DEPTH, _MOST_RAYS = 10, 5_000_000


class Traced(NamedTuple):
    """What became of the users."""

    kept: int
    indoors: int
    """Left out, since they are inside buildings and no surface is."""
    unreached: int
    """Left out, since no path reaches them."""
    resumed: int
    """Of those outside buildings, how many an earlier run had traced."""
    is_bs_walled_in: bool
    """Whether the BS is inside a building and no surface is, which is seldom meant."""


def trace(
    scene: str | os.PathLike[str],
    scenario: ScenarioLike,
    users: int,
    out: str | os.PathLike[str],
    *,
    seed: int = 0,
    depth: int = DEPTH,
    rays: int = RAYS,
    chunk: int = CHUNK,
    show: Callable[[int], None] = lambda done: None,
) -> Traced:
    """Draw `users` over the scenario's area, trace every hop, and write the `.npz` file `out`.

    `scene` is one of Sionna's by name, "empty", or a Mitsuba XML file. A path bounces at most
    `depth` times, and each source sends out `rays`. After every `chunk` users, their rays are saved
    in the folder OUT.run, from which the same call resumes, and `show` is told how many are done.
    """
    site, out = Site(_traceable(load_scenario(scenario), users)), Path(out)
    settings: dict[str, Any] = {
        "seed": whole_number("the seed", seed, 0),
        "depth": whole_number("depth", depth, 0, _MOST_DEPTH),
        "rays": whole_number("rays", rays, 100, _MOST_RAYS),
    }
    chunk, geometry = whole_number("chunk", chunk, 1), site.scenario
    if out.suffix.lower() != ".npz":
        raise InputError(f"Expected a path that ends in .npz, got {out}.")
    if out.exists():
        raise InputError(f"{out} already exists. Choose another path, or remove it first.")
    world = TracedScene(os.fspath(scene), geometry.frequency_hz, depth, rays)
    area = geometry.area
    draws = Tape(derive_key("trace", seed)).uniform(0, users, area.dimensions)
    points = area.in_space(area.uniform(draws))
    fronts = np.array([each.centre + _STAND_OFF_M * each.axes[2] for each in site.surfaces])
    is_indoor_site = bool(world.encloses(fronts).any())
    is_bs_indoors = bool(world.encloses(site.antennas).all())
    points = points[is_indoor_site | ~world.encloses(points)]
    hint = " The BS is inside a building." * is_bs_indoors
    _check_enough(len(points), f"the other {users - len(points):,} are inside buildings.")

    feeds = [_surface_hop(world, site, k, site.antennas) for k in range(len(site.surfaces))]
    if not any(feed.any() for feed in feeds):
        raise InputError(f"In {scene}, no path leads from the BS to the front of a surface.{hint}")
    settings |= {"scene": world.digest, "users": users, "site": geometry.model_dump(mode="json")}
    folder = _progress_folder(out, settings)
    direct = np.zeros((len(points), geometry.antennas, geometry.tones), np.complex64)
    cascade = np.zeros((len(points), *geometry.probe_layout, geometry.tones), np.complex64)
    done = kept = resumed = 0
    positions = np.empty_like(points)
    while done < len(points):
        if not (file := folder / f"{done}.npz").exists():
            _save_rays(file, world, site, points[done : done + chunk])
            links = _load_rays(file)
        else:
            resumed += len((links := _load_rays(file))[0].gains)
        count = len(links[0].gains)
        own_direct = site.direct(links[-1]) if geometry.direct_link else direct[:count] * 0
        hops = [site.of_surface(k, links[k]) for k in range(len(feeds))]
        lit = [hop for hop, feed in zip(hops, feeds, strict=True) if feed.any()]
        reached = np.any([each.any(axis=(1, 2)) for each in (own_direct, *lit)], axis=0)
        rows = slice(kept, kept := kept + int(reached.sum()))
        positions[rows], direct[rows] = points[done : done + count][reached], own_direct[reached]
        for k, (hop, feed) in enumerate(zip(hops, feeds, strict=True)):
            cascade[rows, :, k, : hop.shape[1]] = hop[reached, None] * feed
        done += count
        show(users - len(points) + done)
    if kept < FEWEST_POSITIONS:
        shutil.rmtree(folder)
    _check_enough(kept, f"no path reaches the others.{hint}")

    if depth and not world.is_empty and not geometry.scatterers:
        geometry = geometry.model_copy(update={"scatterers": MULTIPATH_SCATTERERS})
    tones = slice(None) if geometry.tones > 1 else 0
    with writing_atomically(out) as stream:
        np.savez(
            stream,
            format_version=FORMAT_VERSION,
            positions=positions[:kept],
            direct=direct[:kept, ..., tones],
            cascade=cascade[:kept, ..., tones],
            tone_offsets_hz=site.offsets_hz,
            site_json=as_bytes(geometry.model_dump(mode="json")),
        )
    shutil.rmtree(folder)
    return Traced(
        kept, users - len(points), len(points) - kept, resumed, is_bs_indoors > is_indoor_site
    )


def _traceable(scenario: Any, users: int) -> GeometricScenario:
    if not isinstance(scenario, GeometricScenario):
        raise InputError(
            f"Only a geometric scenario can be traced, and {scenario.name!r} is of the family "
            f"{scenario.family!r}. Start from `ris-gym scenario street`."
        )
    if scenario.frames > 1:
        raise InputError("A traced user stands still, so frames must be 1.")
    each = 8 * scenario.tones * (scenario.probe_layout.coefficients + scenario.antennas) + 24
    most = math.floor(0.99 * MAX_BYTES / each)
    if whole_number("users", users, FEWEST_POSITIONS) > most:
        raise InputError(
            f"A file of channels holds at most {MAX_BYTES / 1e9:g} GB, which is {most:,} users of "
            "this site. Ask for fewer users, tones or elements."
        )
    return scenario


def _check_enough(count: int, why: str) -> None:
    if count < FEWEST_POSITIONS:
        raise InputError(f"Only {count} users are left, and {FEWEST_POSITIONS} are needed: {why}")


def _surface_rays(world: TracedScene, site: Site, index: int, targets: np.ndarray) -> Rays:
    """Traced from just in front of the surface, and then moved back to its centre."""
    surface = site.surfaces[index]
    ahead = _STAND_OFF_M * surface.axes[2]
    rays = world.rays(surface.centre + ahead, targets)
    images = ahead + rays.lengths_m[..., None] * rays.directions
    lengths_m = np.linalg.norm(images, axis=-1)
    return Rays(rays.gains, lengths_m, images / lengths_m[..., None])


def _surface_hop(world: TracedScene, site: Site, index: int, targets: np.ndarray) -> np.ndarray:
    return site.of_surface(index, _surface_rays(world, site, index, targets))


def _save_rays(file: Path, world: TracedScene, site: Site, users: np.ndarray) -> None:
    """Those of each surface, and then those of the BS unless its link is blocked."""
    links = [_surface_rays(world, site, k, users) for k in range(len(site.surfaces))]
    if site.scenario.direct_link:
        links.append(world.rays(site.bs.centre, users))
    with writing_atomically(file, overwrite=True) as stream:
        np.savez(stream, *(array for link in links for array in link))


def _load_rays(file: Path) -> list[Rays]:
    try:
        with np.load(file) as stored:
            arrays = [stored[f"arr_{number}"] for number in range(len(stored))]
    except Exception as error:  # Damaged files surface as almost any type of exception.
        raise InputError(f"{file} is damaged. Remove it, and run the command again.") from error
    return [Rays(*arrays[first : first + 3]) for first in range(0, len(arrays), 3)]


def _progress_folder(out: Path, settings: dict[str, Any]) -> Path:
    """OUT.run, which is new or was left by a run with the same settings."""
    folder = out.with_name(f"{out.name}.run")
    record = json.dumps({"format_version": 1} | settings).encode()
    if not folder.exists() or not any(folder.glob("[!.]*")):
        write_atomically(folder / "settings.json", record)
    elif not (file := folder / "settings.json").is_file() or file.read_bytes() != record:
        raise InputError(
            f"{folder} holds an unfinished run with another scene, scenario or settings. Remove "
            "it, or choose another path."
        )
    return folder
