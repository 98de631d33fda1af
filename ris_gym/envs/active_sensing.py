"""`ActiveSensing-v0` and `ActiveSensingContinuous-v0`."""

from typing import Any

from gymnasium.vector import AutoresetMode

from ris_gym.envs.sensing_core import SensingCore
from ris_gym.envs.shells import BatchedEnv, SingleEnv, batch_of


class ActiveSensingEnv(SingleEnv):
    """Locate a user by setting the surfaces before each pilot.

    ## Action
    `MultiDiscrete`: the BS codeword (only with several antennas), then one codeword for each RIS.
    With `actions="discrete"`, a `Discrete` that counts through their combinations.

    ## Observation
    A flat `Box(-1, 1)`. By default: the pilots and actions so far, and the progress.

    ## Reward
    Sums over the episode to 1 for an exact estimate, and to about 0 for a blind guess. With
    `objective="rate"`, it is the data beam's rate over the genie's. With `frames`, each frame
    earns as much as an episode would.

    ## Start
    The next episode of the stream that the split and seed name. `options` may hold `position`
    to pin the user, and `episode` to jump.

    ## End
    A frame has `pilots` steps, and then one for the data beam if the objective is the rate. Only at
    its end does `info` have `position`, and `estimate` and `error_m`, or `rate`, `gain` and
    `genie_rate`. The episode terminates after `frames` frames.

    ## Arguments
    `scenario`, `codebook`, `codebook_size`, `actions`, `estimator`, `observation`, `reward`,
    `split`, `assumed_scenario`, and any scenario field. See `docs/environments.md`.
    """

    continuous = False

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(SensingCore((), self.continuous, **options), render_mode)


class ActiveSensingContinuousEnv(ActiveSensingEnv):
    """`ActiveSensingEnv` with no codebook: the action is every phase over π, a `Box(-1, 1)`."""

    continuous = True


class ActiveSensingVectorEnv(BatchedEnv):
    """`ActiveSensingEnv`, natively batched. Slot j of n, in round r, is episode r·n + j."""

    continuous = False

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        core = SensingCore(batch_of(num_envs), self.continuous, **options)
        super().__init__(core, render_mode, autoreset_mode)


class ActiveSensingContinuousVectorEnv(ActiveSensingVectorEnv):
    """`ActiveSensingContinuousEnv`, natively batched."""

    continuous = True
