"""The settings of the built-in Stable-Baselines3 agents."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from ris_agents.learned.recipe import Depth, Rate, Seed, Share, Width
from ris_gym.core.records import Count, Frozen, Number, validated
from ris_gym.physics.scenario import Scenario


class SB3Recipe(Frozen):
    """Names that Stable-Baselines3 has too mean the same here. The defaults are those of `ppo`."""

    agent: Literal["ppo", "a2c", "recurrent-ppo", "sac"]
    seed: Seed = 0
    observation: Literal["history", "pilot", "belief"] = "history"
    reward: Literal["terminal", "dense"] = "terminal"
    codebook: str | None = None
    """A kind or a file, in place of the scenario's default."""
    codebook_size: Count | None = None
    aiming: bool = True
    """Whether `sac` aims beams, with four numbers for a surface, or sets each phase."""
    shaping: bool = False
    """Whether any of the agents aims and widens beams, with five numbers for a surface."""
    gamma: Share = 1.0
    width: Width = 128
    layers: Depth = 2
    lstm_hidden_size: Width = 64

    n_envs: Annotated[Count, Field(le=2**16)] = 512
    episodes_per_update: Annotated[Count, Field(le=1024)] = 2
    """For each of the `n_envs`. SB3's `n_steps` is this times the length of an episode."""
    batch_size: Annotated[Count, Field(ge=2, le=2**20)] = 1536
    """The two PPOs take the nearest size that divides the steps of an update."""
    n_epochs: Annotated[Count, Field(le=1024)] = 3
    gradient_steps: Annotated[Count, Field(le=2**16)] = 12
    """Of `sac`, in each update."""
    learning_rate: Rate = 3e-3
    """It falls linearly to zero."""
    gae_lambda: Share = 0.9
    ent_coef: Annotated[Number, Field(ge=0)] = 0.005
    """For `sac`, where its tuning of the entropy starts."""
    validation_episodes: Annotated[Count, Field(le=2**16)] = 2048
    """At most; a short run takes fewer."""


_TUNED_PILOTS = 6
_TUNED: dict[str, dict[str, Any]] = {
    "ppo": {},
    "a2c": {"n_envs": 128, "episodes_per_update": 1, "learning_rate": 2e-3, "ent_coef": 0.01},
    "recurrent-ppo": {"layers": 1, "n_envs": 256, "episodes_per_update": 1, "batch_size": 768},
    "sac": {
        "n_envs": 32,
        "episodes_per_update": 1,
        "batch_size": 256,
        "learning_rate": 1e-3,
        "ent_coef": 0.02,
        "observation": "pilot",
        "reward": "dense",
    },
}
_SHAPING: dict[str, Any] = {"shaping": True, "observation": "pilot", "ent_coef": 0, "width": 64}
_SHAPING |= {"learning_rate": 1e-3, "episodes_per_update": 1, "batch_size": 448, "n_envs": 256}
"""A codebook's beams are too coarse for data, and have no order by which to follow a user."""
_FRAMES_AHEAD = 3
"""A probe is credited with the rewards of about this many frames."""
_SOLVER = {"n_envs": 32, "episodes_per_update": 1, "batch_size": 480, "learning_rate": 3e-4}
_SOLVER |= {"ent_coef": 0, "validation_episodes": 32}

DEFAULT_EPISODES = {"ppo": 400_000, "a2c": 200_000, "recurrent-ppo": 80_000, "sac": 15_000}
SOLVER_EPISODES = 4000


def make_sb3_recipe(
    agent: str, solver: bool, changes: Mapping[str, Any], scenario: Scenario | None = None
) -> SB3Recipe:
    """An agent's tuned recipe, with some settings changed.

    Longer episodes get fewer environments, so that an update keeps its number of steps.
    """
    base = _TUNED[agent] | (_SOLVER if solver else {})
    shaping = _SHAPING | {name: base[name] for name in ("n_envs", "batch_size") if name in base}
    pilots = _TUNED_PILOTS if scenario is None else scenario.frames * scenario.pilots
    if scenario is not None and scenario.has_data_step:
        can_shape = scenario.has_position or scenario.has_one_path
        base |= {"reward": "terminal"} | (shaping if can_shape else {"aiming": False})
    elif scenario is not None and scenario.frames > 1:
        base |= shaping | {"observation": "belief"}
    if scenario is not None and scenario.frames > 1:
        base["gamma"] = 1 - 1 / (_FRAMES_AHEAD * scenario.frame_steps)
    if not solver and pilots > _TUNED_PILOTS:
        tuned = SB3Recipe.model_validate(base | {"agent": agent})
        base["n_envs"] = max(2, tuned.n_envs * _TUNED_PILOTS // pilots)
        base["validation_episodes"] = max(32, tuned.validation_episodes * _TUNED_PILOTS // pilots)
    return validated(SB3Recipe, {**base, **changes, "agent": agent}, "training setting")
