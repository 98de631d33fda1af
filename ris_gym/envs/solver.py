"""`NLoSSolver-v0`."""

from typing import Any

from gymnasium.vector import AutoresetMode

from ris_gym.envs.shells import BatchedEnv, SingleEnv, batch_of
from ris_gym.envs.solver_core import SolverCore


class NLoSSolverEnv(SingleEnv):
    """Find a user by asking for the cost of positions.

    ## Action
    A flat `Box(-1, 1)`: x₀, y₀, x₁, y₁, … of `candidates` positions, scaled to the area and
    clipped to it. If the height is unknown, each also has a z.

    ## Observation
    A flat `Box(-1, 1)`: the candidates' log-costs, the best x and y so far, the best log-cost,
    and the progress. `info["costs"]` has the exact costs.

    ## Reward
    The fall in the logarithm of the best cost, which starts from the pilots' energy.

    ## Start
    The next episode of the stream that the split and seed name, with its pilots taken under the
    fixed schedule. `options` may hold `position` to pin the user, and `episode` to jump.

    ## End
    Terminates when another step would pass `evaluations`. Only then does `info` have `position`,
    `estimate` (the best point) and `error_m`.

    ## Arguments
    `scenario`, `codebook`, `codebook_size`, `candidates`, `evaluations`, `split`, and any scenario
    field. See `docs/solver.md`.
    """

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(SolverCore((), **options), render_mode)


class NLoSSolverVectorEnv(BatchedEnv):
    """`NLoSSolverEnv`, natively batched. Slot j of n, in round r, is episode r·n + j."""

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        super().__init__(SolverCore(batch_of(num_envs), **options), render_mode, autoreset_mode)
