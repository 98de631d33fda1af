"""Checkpoints: a policy, the scenario that it was trained on, and how it was made."""

import math
import os
from typing import Any

import torch

from ris_agents.learned.belief_policy import BeliefPolicy
from ris_agents.learned.policy import Policy, PolicyBase
from ris_agents.learned.recipe import Recipe
from ris_agents.training.header import (
    CHECKPOINT,
    Header,
    Provenance,
    checked,
    current_settings,
    describe_checkpoint,
)
from ris_agents.training.tensor_files import read_tensors, write_tensors
from ris_gym.core.arrays import phasor
from ris_gym.core.errors import InputError

_PHASE_STEP = math.pi / 2**15


def save_checkpoint(
    path: str | os.PathLike[str], policy: PolicyBase, provenance: Provenance
) -> None:
    """Write the weights, and each codebook as 16-bit phases.

    The layers that may be trained in bfloat16 are stored in float16, which has more digits.
    """
    tensors = dict(policy.state_dict())
    for name, layer in policy.named_modules():
        if type(layer) is torch.nn.Linear:
            tensors[f"{name}.weight"] = layer.weight.half()
    for name, quantiser in policy.quantisers.items():
        del tensors[f"quantisers.{name}.table"]
        levels = torch.round(quantiser.codewords.detach().angle() / _PHASE_STEP)
        tensors[f"codebook.{name}"] = ((levels + 2**15) % 2**16 - 2**15).to(torch.int16)
    scenario = policy.scenario.model_dump(mode="json")
    header = Header(
        scenario=scenario, recipe=policy.recipe.model_dump(mode="json"), provenance=provenance
    )
    write_tensors(path, CHECKPOINT, header.model_dump(mode="json"), tensors)


def load_checkpoint(path: str | os.PathLike[str]) -> tuple[Any, Provenance]:
    """The `Policy` or `BeliefPolicy`, on the CPU. Torch's global random state is left as it was."""
    scenario, header = describe_checkpoint(path)
    tensors = read_tensors(path, CHECKPOINT)[1]
    recipe = checked(path, Recipe, current_settings(header.recipe))
    with torch.random.fork_rng(devices=[]):
        policy = (BeliefPolicy if recipe.belief else Policy)(scenario, recipe)
    for name in policy.quantisers:
        phases = tensors.pop(f"codebook.{name}", torch.empty(0)).float() * _PHASE_STEP
        tensors[f"quantisers.{name}.table"] = torch.view_as_real(phasor(phases))
    try:
        policy.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(f"{path}: its tensors do not fit its configuration. {error}") from error
    return policy, header.provenance
