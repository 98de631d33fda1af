"""The belief's say in the last two probes of `vqc`, when the network has lost its user.

That happens in about one episode of fifty, and those make up much of the mean squared error. The
belief then has peaks far apart, and some codeword usually tells them apart. It is seldom one near
the network's proposal, so the shortlist is spread over the whole codebook.
"""

import numpy as np
import torch

from ris_agents.learned.policy import Choice
from ris_agents.planners.bayes import best_combination, expected_mix_ups
from ris_agents.training.quantiser import Quantiser
from ris_gym.agent import Step
from ris_gym.core.arrays import chunks
from ris_gym.inference.tracking import episode_belief

_SAMPLES = 128
_LOST_SHARES = {1: 0.025, 2: 0.12}
"""By the pilots left: a user is lost if the belief keeps this share of the area's variance."""


def rescued(choice: Choice, quantiser: Quantiser, count: int, step: Step) -> Choice:
    """`choice`, but each lost user's surfaces play the best of a shortlist of `count` codewords.

    The network's own codeword is on it. The BS keeps its codeword.
    """
    heard = step.measurements
    scenario, layout = heard.scenario, heard.scenario.probe_layout
    share = _LOST_SHARES.get(scenario.pilots - step.t)
    if share is None or step.t == 0:
        return choice
    shifts = step.rng.random(1 + scenario.area.dimensions)
    positions = episode_belief(scenario).update(heard).sample(_SAMPLES, shifts)
    lost = np.flatnonzero(positions.var(axis=1).sum(axis=1) > share * scenario.area.guess_rmse_m**2)
    indices, size = choice.picks["ris"].indices.clone(), len(quantiser.table)
    others = torch.linspace(0, size - 1, min(count - 1, size)).round().long()
    bs = choice.probe.get("bs", torch.ones(1, 1)).expand(len(heard), -1)[:, None].numpy()
    for part in chunks(len(lost), count * (_SAMPLES + layout.coefficients), 2**20):
        rows = lost[part]
        own = indices[rows]
        shortlist = torch.cat([own[..., None], others.expand(*own.shape, -1)], dim=-1)
        options = layout.slots(list(quantiser.played(shortlist).numpy().swapaxes(0, 1)), bs[rows])
        cost = expected_mix_ups(heard[rows], positions[rows])
        best = best_combination(cost, options, np.zeros((len(rows), len(options)), int))
        of_surfaces = torch.from_numpy(best[:, -layout.surfaces :, None])
        indices[rows] = shortlist.gather(2, of_surfaces)[..., 0]
    return choice.with_ris(quantiser.played(indices), indices)
