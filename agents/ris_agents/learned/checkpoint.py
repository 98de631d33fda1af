"""Checkpoints: a policy, the scenario that it was trained on, and how it was made."""

import math
import os
from typing import Any

import torch

from ris_agents.learned.policy import Policy
from ris_agents.learned.recipe import Recipe
from ris_agents.learned.tensor_files import read_header, read_tensors, write_tensors
from ris_gym.arrays import phasor
from ris_gym.errors import InputError
from ris_gym.scenarios import Scenario, load_scenario
from ris_gym.scenarios.base import Frozen
from ris_gym.validation import validated

_KIND = "checkpoint"
_PHASE_STEP = math.pi / 2**15


class Provenance(Frozen):
    """What made a checkpoint. The totals include any checkpoint that it started from."""

    command: str
    episodes: int = 0
    seconds: float = 0.0
    """Wall-clock time."""
    cpu_seconds: float = 0.0
    hardware: str = ""
    validation_rmse_m: float | None = None
    """Of the position head."""
    started_from: "Provenance | None" = None


class Header(Frozen):
    """All of a checkpoint but its tensors."""

    scenario: dict[str, Any]
    recipe: Recipe
    provenance: Provenance


def save_checkpoint(path: str | os.PathLike[str], policy: Policy, provenance: Provenance) -> None:
    """Write the weights in float32, and each codebook as 16-bit phases."""
    tensors = dict(policy.state_dict())
    for name, quantiser in policy.quantisers.items():
        del tensors[f"quantisers.{name}.table"]
        levels = torch.round(quantiser.codewords.detach().angle() / _PHASE_STEP)
        tensors[f"codebook.{name}"] = ((levels + 2**15) % 2**16 - 2**15).to(torch.int16)
    scenario = policy.scenario.model_dump(mode="json")
    header = Header(scenario=scenario, recipe=policy.recipe, provenance=provenance)
    write_tensors(path, _KIND, header.model_dump(mode="json"), tensors)


def describe_checkpoint(path: str | os.PathLike[str]) -> tuple[Scenario, Header]:
    """A checkpoint's scenario and header, without reading its tensors."""
    return _parsed(path, read_header(path, _KIND))


def load_checkpoint(path: str | os.PathLike[str]) -> tuple[Policy, Provenance]:
    """The policy, on the CPU. Torch's global random state is left as it was."""
    record, tensors = read_tensors(path, _KIND)
    scenario, header = _parsed(path, record)
    with torch.random.fork_rng(devices=[]):
        policy = Policy(scenario, header.recipe)
    for name in policy.quantisers:
        phases = tensors.pop(f"codebook.{name}", torch.empty(0)) * _PHASE_STEP
        tensors[f"quantisers.{name}.table"] = torch.view_as_real(phasor(phases))
    try:
        policy.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(f"{path}: its tensors do not fit its configuration. {error}") from error
    return policy, header.provenance


def _parsed(path: str | os.PathLike[str], record: dict[str, Any]) -> tuple[Scenario, Header]:
    try:
        header = validated(Header, record, "checkpoint field")
        return load_scenario(header.scenario), header
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
