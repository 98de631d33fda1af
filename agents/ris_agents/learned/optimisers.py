"""The optimisers of a recipe."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim import Optimizer

from ris_agents.learned.policy import PolicyBase

_WARM_UP_STEPS = 50
_SMALLEST_MATRIX = 32


class Muon(Optimizer):
    """Momentum whose update is orthogonalised by Newton–Schulz iterations (Jordan et al., 2024).

    `torch.optim.Muon` always iterates in bfloat16, which is very slow on CPUs that lack it.
    """

    def __init__(
        self, matrices: Iterable[Tensor], lr: float, decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in (each for each in group["params"] if each.grad is not None):
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.05), 0.95)
            tall = update.shape[0] > update.shape[1]
            x = ((update.T if tall else update) / (update.norm() + 1e-20)).to(self._dtype)
            for _ in range(5):
                gram = x @ x.T
                x = torch.addmm(
                    x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
                )
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            # This factor gives the update the RMS size of one of Adam's.
            matrix.add_(x.T if tall else x, alpha=-group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


class Optimisers:
    """Updates the network and the codebooks."""

    def __init__(self, policy: PolicyBase, dtype: torch.dtype) -> None:
        self._policy, recipe = policy, policy.recipe
        self._weights = [
            weight
            for name, weight in policy.named_parameters()
            if weight.requires_grad and not name.startswith("quantisers.")
        ]
        rate, others, self.parts = recipe.learning_rate, self._weights, dict[str, Optimizer]()
        if recipe.optimiser == "muon":
            large = {w: w.ndim == 2 and min(w.shape) >= _SMALLEST_MATRIX for w in self._weights}
            if matrices := [weight for weight in large if large[weight]]:
                self.parts["muon"] = Muon(matrices, rate, recipe.weight_decay, dtype)
            rate, others = rate / 2, [weight for weight in large if not large[weight]]
        betas = (0.9, 0.99 if recipe.optimiser == "muon" else 0.999)
        self.parts["adam"] = torch.optim.Adam(others, rate, betas, fused=True)
        if policy.quantisers:
            tables = [quantiser.table for quantiser in policy.quantisers.values()]
            self.parts["codebook"] = torch.optim.Adam(tables, recipe.learning_rate, fused=True)
        self._rates = {name: part.param_groups[0]["lr"] for name, part in self.parts.items()}

    def step(self, loss: Tensor, steps_done: int, progress: float) -> None:
        """One update. A gradient that is not finite is dropped, so it cannot ruin a long run."""
        recipe = self._policy.recipe
        self._policy.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(
            self._weights, recipe.clip_norm or torch.inf, foreach=True
        )
        if not norm.isfinite():
            return
        factor = min(1, (steps_done + 1) / _WARM_UP_STEPS) * (1 - progress)
        for name, part in self.parts.items():
            part.param_groups[0]["lr"] = self._rates[name] * (
                factor if recipe.schedule == "linear" else 1
            )
            part.step()
        for quantiser in self._policy.quantisers.values():
            if quantiser.table.grad is not None:
                quantiser.normalise()
