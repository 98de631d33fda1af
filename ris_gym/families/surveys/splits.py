"""Dividing a survey's records into train, validation and test, and drawing episodes from them.

The records of one place always stay together: 0 is train, 1 validation and 2 test.
"""

import numpy as np

from ris_gym.core.errors import InputError
from ris_gym.core.randomness import Tape, derive_key
from ris_gym.families.surveys.scenario import SurveyScenario
from ris_gym.physics.channel import SPLITS
from ris_gym.physics.draws import EpisodeDraws

HELD_OUT_SHARE = 0.15
"""Of the places, for each of the validation and test splits."""
FOLD_VALIDATION_SHARE = 0.1
"""Of the places outside a fold. It is small, since folds are for surveys that have few."""
_SAME_PLACE_M = 1e-6


def default_split(positions: np.ndarray) -> np.ndarray:
    """The split (n,) of a file that has none."""
    ranks = shuffled_places(positions)
    held_out = max(1, round(HELD_OUT_SHARE * (ranks.max() + 1)))
    return np.maximum(0, 2 - ranks // held_out)


def fold_split(positions: np.ndarray, folds: int, fold: int) -> np.ndarray:
    """The split (n,) that tests on one fold. Over all the folds, each place is tested once."""
    ranks = shuffled_places(positions)
    places = np.arange(ranks.max() + 1)
    others = np.roll(places, -(fold * len(places) // folds))
    others = others[others % folds != fold]
    if folds > len(places) or len(others) < 3:
        raise InputError(
            f"{len(places)} distinct positions are too few for {folds} folds: each fold needs one "
            "to test on, one to validate on and two to train on."
        )
    validation = others[: max(1, round(FOLD_VALIDATION_SHARE * len(others)))]
    return np.where(ranks % folds == fold, 2, np.isin(ranks, validation))


class Records:
    """The rows of a survey's file, by split. Episodes draw them with replacement."""

    def __init__(self, scenario: SurveyScenario, positions: np.ndarray, split: np.ndarray) -> None:
        from scipy.spatial import KDTree

        if scenario.folds is not None:
            split = fold_split(positions, scenario.folds, scenario.fold or 0)
        self._scenario, self.positions = scenario, positions
        self.trained_on = np.flatnonzero(split == 0)
        """The rows that set the scale of observations, which a trained network needs unchanged."""
        if scenario.whole_survey:
            split = np.zeros_like(split)
        self.rows = {name: np.flatnonzero(split == i) for i, name in enumerate(SPLITS)}
        self.trees = {name: KDTree(positions[rows]) for name, rows in self.rows.items()}

    def draw(self, draws: EpisodeDraws, pinned: np.ndarray | None) -> np.ndarray:
        """The row that each episode plays, at `pinned` (episodes, D) if that is given."""
        scenario, split, uniform = self._scenario, draws.split, draws.uniform("position", 2)[:, 0]
        rows = self.rows[split]
        if scenario.whole_survey and split != "train":
            raise InputError(f"With whole_survey, no position is held out for the {split} split.")
        if scenario.folds is not None and scenario.fold is None and not scenario.whole_survey:
            raise InputError(
                "Only an evaluation goes through all the folds. Here, choose one with the field "
                f"fold, from 0 to {scenario.folds - 1} (--set fold=0)."
            )
        if len(rows) == 0:
            raise InputError(f"{scenario.file}: its `split` puts no position in {split!r}.")
        if pinned is None:
            return rows[(uniform * len(rows)).astype(int)]
        found = self.trees[split].query_ball_point(pinned, _SAME_PLACE_M, return_sorted=True)
        for position in (p for p, matches in zip(pinned, found, strict=True) if not matches):
            raise InputError(
                f"Expected a position that {scenario.name!r} records in its {split} split, "
                f"got {position.tolist()}."
            )
        return rows[[at[int(u * len(at))] for at, u in zip(found, uniform, strict=True)]]


def shuffled_places(positions: np.ndarray) -> np.ndarray:
    """A number for each record's place, (n,), in an order that a fixed seed has shuffled."""
    places, place_of = np.unique(positions, axis=0, return_inverse=True)
    ranks = Tape(derive_key("split")).uniform(0, len(places), 1)[:, 0].argsort().argsort()
    return ranks[place_of.ravel()]
