"""`locate_file`: from a file of measured pilots to positions."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ris_eval.pilot_log import PilotLog, read_pilots
from ris_gym.core.errors import InputError
from ris_gym.core.randomness import EpisodeRandom, derive_key
from ris_gym.estimators import find_estimator, load_estimator, locate
from ris_gym.families.loading import ScenarioLike, load_scenario
from ris_gym.inference.diagnosis import POOR_FIT, TOO_FEW, diagnose, likely_mistake
from ris_gym.inference.point import Estimator, check_locatable, count_probes, fewest_probes
from ris_gym.physics.measurements import Measurements

FORMAT_VERSION = 1
_SAMPLE_ROUNDS = (3, 5, 8, 16, 32)
"""How many fixes each round of the search for a likely cause takes. Few files need a second."""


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
    likely_cause: str | None = None
    """A slip in logging that explains the file far better. With one, every fix is flagged."""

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
    `calibrated` says that the radio has the scenario's phase reference and exact level, and
    `paper_model` admits a family that describes no real site. A fix that cannot give a position
    is flagged. If none can, that is an error.
    """
    site = load_scenario(scenario).for_real_pilots()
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
            refusals.append(str(error))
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
    if cause := likely_mistake(_sample(log, np.flatnonzero(flags != TOO_FEW)), calibrated):
        flags[flags == ""] = POOR_FIT
    labels = [fix.label for fix in log.fixes]
    return Located(labels, estimates, uncertainty_m, misfit, list(map(str, flags)), cause)


def _sample(log: PilotLog, places: np.ndarray) -> list[Measurements]:
    """A bounded number of these fixes, from all over the file, in batches that grow."""
    ends = np.cumsum(_SAMPLE_ROUNDS)
    rounds = np.split(np.random.default_rng(0).permutation(places), ends)[:-1]
    return [heard for some in rounds for _, heard in log.batches(some)]
