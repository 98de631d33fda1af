"""The belief's say in the last probes of `vqc`.

The codeword nearest to the network's proposal is not always the most telling one, so the belief
picks the last probe among its neighbours. And in about one episode of fifty the network loses its
user. The belief then has peaks far apart, and looks all over the codebook for a probe that tells
them apart.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ris_agents.learned.policy import Choice
from ris_agents.planners.bayes import Cost, best_combination, expected_errors, expected_mix_ups
from ris_agents.training.quantiser import Quantiser
from ris_gym.agent import Step
from ris_gym.core.arrays import chunks
from ris_gym.inference.tracking import episode_belief
from ris_gym.physics.measurements import Measurements

_SAMPLES = 128
_LOST_SHARES = {1: 0.025, 2: 0.12}
"""By the pilots left: a user is lost if the belief keeps this share of the area's variance."""
_SPREAD_CODEWORDS = 256
"""How many more codewords, from all over the codebook, are tried for a lost user."""


def revised(choice: Choice, quantiser: Quantiser, count: int, step: Step) -> Choice:
    """`choice`, as the belief revises it from a shortlist of the `count` nearest codewords.

    A lost user's list also has codewords from all over the codebook. Only the surfaces' codewords
    change, and only in the last two pilots.
    """
    heard, pick = step.measurements, choice.picks["ris"]
    scenario, left = heard.scenario, heard.scenario.pilots - step.t
    if left not in _LOST_SHARES or step.t == 0:
        return choice
    shifts = step.rng.random(1 + scenario.area.dimensions)
    positions = episode_belief(scenario).update(heard).sample(_SAMPLES, shifts)
    is_lost = positions.var(axis=1).sum(axis=1) > _LOST_SHARES[left] * scenario.area.guess_rmse_m**2
    indices, size = pick.indices.clone(), len(quantiser.table)
    bs = choice.probe.get("bs", torch.ones(1, 1)).expand(len(heard), -1)[:, None].numpy()

    def choose_for(
        episodes: np.ndarray, others: Tensor, judge: Callable[[Measurements, np.ndarray], Cost]
    ) -> None:
        """Give these episodes the best of their nearest codewords and of the `others`."""
        layout = scenario.probe_layout
        entries = (count + len(others)) * (_SAMPLES + layout.coefficients)
        for rows in (episodes[part] for part in chunks(len(episodes), entries, 2**20)):
            near = quantiser.shortlist(pick.proposal[rows], count)
            listed = torch.cat([near, others.expand(*near.shape[:-1], -1)], dim=-1)
            options = layout.slots(list(quantiser.played(listed).numpy().swapaxes(0, 1)), bs[rows])
            start = np.zeros((len(rows), len(options)), int)
            best = best_combination(judge(heard[rows], positions[rows]), options, start)
            of_surfaces = torch.from_numpy(best[:, -layout.surfaces :, None])
            indices[rows] = listed.gather(2, of_surfaces)[..., 0]

    spread = torch.linspace(0, size - 1, min(_SPREAD_CODEWORDS, size)).round().long()
    choose_for(np.flatnonzero(is_lost), spread, expected_mix_ups)
    if left == 1:
        choose_for(np.flatnonzero(~is_lost), spread[:0], partial(expected_errors, shortlist=1))
    return choice.with_ris(quantiser.played(indices), indices)
