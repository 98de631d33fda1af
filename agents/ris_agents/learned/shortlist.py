"""The belief's say in the last probe of `vqc`.

A network now and then loses its user, and the belief then has two peaks. Among the codewords near
the network's proposal there is usually one that tells them apart.
"""

import numpy as np
import torch

from ris_agents.learned.policy import Choice
from ris_agents.planners.bayes import best_combination, expected_errors
from ris_agents.training.quantiser import Quantiser
from ris_gym.agent import Step
from ris_gym.core.arrays import chunks
from ris_gym.inference.tracking import episode_belief

_SAMPLES = 128


def best_nearby(choice: Choice, quantiser: Quantiser, count: int, step: Step) -> Choice:
    """`choice`, with each surface given the best of the `count` codewords nearest to its proposal.

    They are judged as the agent `bayes` judges them. The BS keeps its codeword.
    """
    heard, pick = step.measurements, choice.picks["ris"]
    scenario, layout = heard.scenario, heard.scenario.probe_layout
    shifts = step.rng.random(1 + scenario.area.dimensions)
    positions = episode_belief(scenario).update(heard).sample(_SAMPLES, shifts)
    proposals, chosen = pick.proposal.expand(len(heard), -1, -1), []
    bs = choice.probe.get("bs", torch.ones(1, 1)).expand(len(heard), -1)[:, None].numpy()
    for rows in chunks(len(heard), count * (_SAMPLES + layout.coefficients), 2**20):
        near = quantiser.shortlist(proposals[rows], count)
        options = layout.slots(list(quantiser.played(near).numpy().swapaxes(0, 1)), bs[rows])
        cost = expected_errors(heard[rows], positions[rows], shortlist=1)
        best = best_combination(cost, options, np.zeros((len(near), len(options)), int))
        of_surfaces = torch.from_numpy(best[:, -layout.surfaces :, None])
        chosen.append(near.gather(2, of_surfaces)[..., 0])
    indices = torch.cat(chosen)
    return choice.with_ris(quantiser.played(indices), indices)
