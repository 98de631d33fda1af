"""`locate_file`: from a file of measured pilots to positions."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ris_eval.pilot_log import read_pilots
from ris_gym.core.errors import InputError
from ris_gym.core.randomness import EpisodeRandom, derive_key
from ris_gym.estimators import find_estimator, load_estimator, locate
from ris_gym.families.loading import ScenarioLike, load_scenario
from ris_gym.inference.diagnosis import diagnose
from ris_gym.inference.point import Estimator, check_locatable, count_probes, fewest_probes

FORMAT_VERSION = 1
TOO_FEW = "too few pilots"


@dataclass(frozen=True, eq=False)
class Located:
    """One entry for each fix, in file order."""

    fixes: list[str]
    """The labels of a CSV's `fix` column, or else the rows' numbers from 0."""
    estimates: np.ndarray
    """(fixes, D), in metres."""
    uncertainty_m: np.ndarray
    misfit: np.ndarray
    flags: list[str]
    """Empty, a flag of `diagnose`, or `TOO_FEW`, for which the estimate is the area's centre."""

    def to_dict(self) -> dict[str, Any]:
        """Every attribute under its own name, in types that JSON holds."""
        fields = {name: np.asarray(value).tolist() for name, value in vars(self).items()}
        return {"format_version": FORMAT_VERSION, **fields, "flagged": list(map(bool, self.flags))}


def locate_file(
    path: str | os.PathLike[str],
    scenario: ScenarioLike,
    estimator: str | Estimator = "default",
    *,
    calibrated: bool = False,
    paper_model: bool = False,
    **reading: Any,
) -> Located:
    """Estimate and judge every fix.

    `reading` may hold `codebook`, `codebook_size`, `index_base` and `layout`.
    A fix that cannot give a position is flagged. If none can, that is an error.
    """
    site = load_scenario(scenario)
    if site.unphysical and not paper_model:
        raise InputError(
            f"{site.unphysical}. For pilots that were simulated in that model, add --paper-model "
            "(paper_model=True in Python)."
        )
    log = read_pilots(path, site, **reading)
    count, area, refusals = len(log.fixes), log.scenario.area, []
    estimates, (uncertainty_m, misfit) = np.empty((count, area.dimensions)), np.empty((2, count))
    flags = np.full(count, "", object)
    for places, measurements in log.batches():
        named = site.default_estimator if estimator == "default" else estimator
        needed = fewest_probes(find_estimator(named), site)
        try:
            measurements.check_values()
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        try:
            check_locatable(measurements, needed)
        except InputError as error:
            refusals.append(error)
        usable = count_probes(measurements, needed) >= needed
        given = None
        if estimator != "default":
            rng = EpisodeRandom(derive_key("locate"), places[0], len(places))
            given = locate(load_estimator(estimator, measurements.scenario), measurements, rng)
        verdict = diagnose(measurements, calibrated, given)
        estimates[places] = np.where(usable[:, None], verdict.estimates, area.moments()[0])
        uncertainty_m[places] = np.where(usable, verdict.uncertainty_m, area.guess_rmse_m)
        misfit[places] = verdict.misfit
        flags[places] = np.where(usable, verdict.flags, TOO_FEW)
    if (flags == TOO_FEW).all():
        raise InputError(f"{path}: {refusals[0]}")
    return Located([fix.label for fix in log.fixes], estimates, uncertainty_m, misfit, list(flags))
