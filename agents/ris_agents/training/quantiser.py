"""A learned codebook: nearest-codeword search, its gradient, and its loss."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ris_gym.core.arrays import power_of
from ris_gym.physics.hardware import rounded_to_bits

_SCORES_AT_ONCE = 2**20
_GROUPS = 40
_LLOYD_ROUNDS = 6
_CLIMBS = 3


class Quantised(NamedTuple):
    """The choice for each proposal θ̃ (..., size)."""

    probe: Tensor
    """θ̃ + SG(θ − θ̃): the codeword θ in value, and θ̃ in gradient (eqs. 17 and 18)."""
    proposal: Tensor
    indices: Tensor


class Quantiser(nn.Module):
    """Holds `count` codewords as (real, imaginary) pairs, each pair of modulus 1.

    With `phase_bits`, it compares and plays them as the surface rounds them. The table keeps their
    exact phases, so that many small steps can add up to a level.
    """

    def __init__(self, count: int, size: int, phase_bits: int | None = None) -> None:
        super().__init__()
        self.round_to(phase_bits)
        self.table = nn.Parameter(torch.randn(count, size, 2, dtype=torch.float32))
        self.normalise()

    def round_to(self, phase_bits: int | None) -> None:
        """Choose for a surface with so many bits from now on."""
        self.phase_bits = phase_bits
        self._rounded: tuple[Tensor, Tensor] | None = None

    @property
    def codewords(self) -> Tensor:
        return torch.view_as_complex(self.table)

    @torch.no_grad()
    def normalise(self) -> None:
        """Put every entry back on the unit circle (eq. 11), after an optimiser step."""
        real, imaginary = self.table.unbind(-1)
        scale = (real * real).addcmul_(imaginary, imaginary).add_(1e-24).rsqrt_()
        real.mul_(scale)
        imaginary.mul_(scale)

    def forward(self, proposal: Tensor) -> Quantised:
        indices = self.nearest(proposal)
        return Quantised(self.played(indices) + (proposal - proposal.detach()), proposal, indices)

    def played(self, indices: Tensor) -> Tensor:
        """The codewords (..., size) of these `indices`, as the surface sets them."""
        return rounded_to_bits(self._rows(indices).detach(), self.phase_bits)

    @torch.no_grad()
    def shortlist(self, proposal: Tensor, count: int) -> Tensor:
        """The indices (..., count) of the codewords nearest to `proposal`, the nearest first."""
        likeness = torch.view_as_real(proposal).flatten(-2) @ self._as_set().flatten(1).T
        return likeness.topk(min(count, len(self.table))).indices

    def losses(self, choices: Sequence[Quantised]) -> dict[str, Tensor]:
        """The two terms of eq. 20 or 21, summed over `choices` and averaged over the batch.

        ‖SG(θ̃) − θ‖² moves only the codebook, and ‖θ̃ − SG(θ)‖² only the network.
        """
        batch = max(len(choice.indices) for choice in choices)
        proposals = torch.cat([c.proposal.expand(batch, *c.proposal.shape[1:]) for c in choices])
        chosen = self._rows(
            torch.cat([c.indices.expand(batch, *c.indices.shape[1:]) for c in choices])
        )
        return {
            "codeword": _squared_distance(proposals.detach(), chosen).sum() / batch,
            "commitment": _squared_distance(proposals, chosen.detach()).sum() / batch,
        }

    def _as_set(self) -> Tensor:
        """The table as the surface sets it. It is rounded again only when it has changed."""
        if self.phase_bits is None:
            return self.table
        table, kept = self.table.detach(), self._rounded
        if kept is None or kept[0].device != table.device or not torch.equal(kept[0], table):
            rounded = rounded_to_bits(torch.view_as_complex(table), self.phase_bits)
            kept = self._rounded = table.clone(), torch.view_as_real(rounded)
        return kept[1]

    def _rows(self, indices: Tensor) -> Tensor:
        rows = functional.embedding(indices, self.table.flatten(1))
        return torch.view_as_complex(rows.unflatten(-1, (-1, 2)))

    @torch.no_grad()
    def nearest(self, proposal: Tensor, among: slice = slice(None)) -> Tensor:
        """Eq. 15, as an index into `codewords[among]`. Half the squared distance is N − Re θᴴθ̃."""
        queries = torch.view_as_real(proposal).reshape(-1, self.table[0].numel())
        table, device = self._as_set()[among].flatten(1), proposal.device.type
        if torch.is_autocast_enabled(device):
            queries, table = (
                each.to(torch.get_autocast_dtype(device)) for each in (queries, table)
            )
        # Distances, unlike products, are small near a match, where bfloat16 has digits to spare.
        shift = table.new_full((len(table),), 1.01 * self.table.shape[1])
        groups = max(size for size in range(1, _GROUPS + 1) if len(table) % size == 0)
        integers, found = torch.int16 if table.itemsize == 2 else torch.int32, []
        for chunk in queries.split(max(64, _SCORES_AT_ONCE // len(table))):
            distances = functional.linear(-chunk, table, shift).unflatten(1, (groups, -1))
            # Positive floats sort as their bits do, and a plain argmin costs more than the product.
            distances = distances.view(integers)
            column = distances.amin(1).argmin(1)
            row = distances[torch.arange(len(chunk), device=column.device), :, column].argmin(1)
            found.append(row * distances.shape[2] + column)
        return torch.cat(found).reshape(proposal.shape[:-1])

    @torch.no_grad()
    def fit(
        self,
        samples: Tensor,
        generator: torch.Generator,
        deadline: float = math.inf,
    ) -> None:
        """k-means on `samples` (n, size), seeded by squared distance so that rare ones count.

        Once `time.monotonic()` passes `deadline`, it ends with what it has.
        """
        codewords, filled, newest = self.codewords, 1, slice(1)
        codewords[0], distance = samples[0], torch.tensor(math.inf)
        while filled < len(codewords):
            count = min(len(codewords) - filled, filled, max(1, len(codewords) // 4))
            count = count if time.monotonic() < deadline else len(codewords) - filled
            closest = codewords[newest][self.nearest(samples, newest)]
            distance = distance.minimum(_squared_distance(samples, closest).cpu())
            repeats = count > len(samples)
            picks = torch.multinomial(distance + 1e-9, count, repeats, generator=generator)
            codewords[newest := slice(filled, filled + count)] = samples[picks]
            filled += count
        for _ in range(_LLOYD_ROUNDS):
            if time.monotonic() > deadline:
                break
            owners = self.nearest(samples)
            self.table.mul_(1e-2)  # a codeword that nobody chose stays where it is
            self.table.index_add_(0, owners, torch.view_as_real(samples))
            self.normalise()

    @torch.no_grad()
    def focus(self, channels: Tensor, deadline: float = math.inf) -> None:
        """Lloyd's method for gain: give each of `channels` h (n, size) a codeword of large |hθ|.

        Every channel goes to its best codeword, which then climbs its channels' sum of log |hθ|.
        Far more channels than codewords can be served, since one codeword can light several spots.
        """
        codewords, rows = self.codewords, max(1, _SCORES_AT_ONCE // len(self.table))
        for _ in range(_LLOYD_ROUNDS):
            gains = (power_of(part @ codewords.T) for part in channels.split(rows))
            owners = torch.cat([each.argmax(dim=1) for each in gains])
            for _ in range(_CLIMBS):
                heard = (channels * codewords[owners]).sum(dim=1, keepdim=True)
                pulls = channels.conj() * heard / (power_of(heard) + 1e-20)
                self.table.mul_(1e-6).index_add_(0, owners, torch.view_as_real(pulls))
                self.normalise()
            if time.monotonic() > deadline:
                break


def _squared_distance(first: Tensor, second: Tensor) -> Tensor:
    return torch.view_as_real(first - second).square().sum((-1, -2))
