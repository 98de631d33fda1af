"""Building the model of a recipe, and its weights and normalisation as plain tensors."""

import math
from typing import Any

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, PPO, SAC
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from ris_agents.sb3.aiming import Aiming
from ris_agents.sb3.recipe import SB3Recipe
from ris_agents.sb3.shaping import Shaping
from ris_agents.sb3.vec_env import SB3VecEnv
from ris_agents.training.precision import single_precision
from ris_gym.core.errors import InputError
from ris_gym.envs.active_sensing import ActiveSensingContinuousVectorEnv, ActiveSensingVectorEnv
from ris_gym.envs.shells import BatchedEnv
from ris_gym.envs.solver import NLoSSolverVectorEnv
from ris_gym.physics.scenario import Scenario

_REPLAY_ENTRIES = 2**26
_FIRST_LOG_DEVIATION = -1.3
"""Of an action that shapes a beam. The usual 0 would throw most beams outside the area."""


def make_env(
    recipe: SB3Recipe, scenario: Scenario, evaluations: int | None, count: int, **options: Any
) -> BatchedEnv:
    """The environment that the recipe's agent plays: the solver, if there is a budget."""
    options = {"codebook": recipe.codebook, "codebook_size": recipe.codebook_size, **options}
    if evaluations is not None:
        options.pop("estimator", None)
        return NLoSSolverVectorEnv(count, scenario=scenario, evaluations=evaluations, **options)
    continuous = recipe.agent == "sac" or recipe.shaping
    kind = ActiveSensingContinuousVectorEnv if continuous else ActiveSensingVectorEnv
    return kind(count, scenario=scenario, observation=recipe.observation, **options)


def nearest_divisor(size: int, wanted: int) -> int:
    """The divisor of `size`, other than 1, whose ratio to `wanted` is closest to 1."""
    small = [each for each in range(1, math.isqrt(size) + 1) if size % each == 0]
    divisors = small[1:] + [size // each for each in small]
    return min(divisors, key=lambda each: abs(math.log(each / wanted)))


@single_precision()
def make_model(recipe: SB3Recipe, batched: BatchedEnv, device: torch.device) -> Any:
    """An untrained model, with normalised observations."""
    env: VecEnv = SB3VecEnv(batched)
    if recipe.shaping and (
        recipe.observation == "history" or isinstance(batched, NLoSSolverVectorEnv)
    ):
        raise InputError('shaping needs a sensing task, and the observation "pilot" or "belief".')
    if recipe.shaping:
        env = Shaping(env, recipe.observation == "belief")
    elif recipe.agent == "sac" and recipe.aiming and not isinstance(batched, NLoSSolverVectorEnv):
        env = Aiming(env)
    env = VecNormalize(env, gamma=1, norm_reward=False)
    steps = recipe.episodes_per_update * batched.core.steps
    if steps * env.num_envs < 2:
        raise InputError("Expected at least two steps in an update: raise n_envs.")
    network: dict[str, Any] = {"net_arch": [recipe.width] * recipe.layers}
    network |= {"activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True}}
    network["optimizer_class"] = torch.optim.Adam
    if recipe.shaping and recipe.agent != "sac":
        network["log_std_init"] = _FIRST_LOG_DEVIATION
    shared: dict[str, Any] = {"gamma": recipe.gamma, "device": device, "policy_kwargs": network}
    on_policy: dict[str, Any] = {"n_steps": steps, "gae_lambda": recipe.gae_lambda, **shared}
    on_policy["ent_coef"] = recipe.ent_coef
    clipped: dict[str, Any] = {"n_epochs": recipe.n_epochs, **on_policy}
    clipped["batch_size"] = nearest_divisor(steps * env.num_envs, recipe.batch_size)
    model: Any
    if recipe.agent == "sac":
        entries = batched.single_observation_space.shape[0]  # type: ignore[index]
        model = SAC(
            "MlpPolicy",
            env,
            buffer_size=min(200_000, _REPLAY_ENTRIES // entries),
            learning_starts=0,
            batch_size=recipe.batch_size,
            tau=0.02,
            train_freq=steps,
            gradient_steps=recipe.gradient_steps,
            ent_coef=f"auto_{max(recipe.ent_coef, 1e-6)}",
            **shared,
        )
    elif recipe.agent == "a2c":
        model = A2C("MlpPolicy", env, normalize_advantage=True, use_rms_prop=False, **on_policy)
    elif recipe.agent == "ppo":
        model = PPO("MlpPolicy", env, **clipped)
    else:
        network |= {"lstm_hidden_size": recipe.lstm_hidden_size}
        model = RecurrentPPO("MlpLstmPolicy", env, **clipped)
    model.set_logger(Logger(None, []))
    return model


class Weights(torch.nn.Module):
    """A model's policy, its normalisation and SAC's entropy weight, under one `state_dict`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.policy, self._model = model.policy, model

    def state_dict(self) -> dict[str, torch.Tensor]:  # type: ignore[override]
        moments = vars(self._model.get_vec_normalize_env().obs_rms)
        tensors = {
            f"observation_{name}": torch.tensor(value, dtype=torch.float64)
            for name, value in moments.items()
        }
        if isinstance(self._model, SAC):
            tensors["log_ent_coef"] = self._model.log_ent_coef  # type: ignore[assignment]
        return super().state_dict() | tensors

    @torch.no_grad()
    def load_state_dict(self, tensors: dict[str, torch.Tensor]) -> None:  # type: ignore[override]
        own = self.state_dict()
        if {k: v.shape for k, v in own.items()} != {k: v.shape for k, v in tensors.items()}:
            raise RuntimeError("The tensors have other names or shapes.")
        moments = vars(self._model.get_vec_normalize_env().obs_rms)
        for name, tensor in own.items():
            tensor.copy_(tensors[name])
        for name in moments:
            moments[name] = own[f"observation_{name}"].numpy()
