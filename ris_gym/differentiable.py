"""The simulator on torch, for training a network through the channel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ris_gym.core.errors import InputError, whole_number
from ris_gym.families.loading import ScenarioLike, load_scenario
from ris_gym.physics.channel import Episodes
from ris_gym.physics.family import channel_model
from ris_gym.physics.hardware import round_phases
from ris_gym.physics.link import Link, link_of
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream


@dataclass(frozen=True)
class Batch:
    """One frame of some episodes. Its pilots and rates are differentiable in the probes."""

    scenario: Scenario
    positions: torch.Tensor
    """The true positions in metres, float32 (batch, D). It is for the loss, not for the policy."""
    channel: Any
    """The drawn channel, as a named tuple of tensors."""

    def pilot(self, t: int, ris: torch.Tensor, bs: torch.Tensor | None = None) -> torch.Tensor:
        """Pilot t over σ, (batch,) or (batch, F), as the environments would report it.

        `ris` is (batch, K, N), or (K, N) for the whole batch. `bs` is (batch, M) or (M,), and is
        needed only with several antennas. Both are complex, and of modulus 1.
        """
        t = whole_number("the pilot index t", t, 0, self.scenario.pilots - 1)
        pilot = channel_model(self.scenario).measure(self.channel, t, *self._as_set(ris, bs))
        return pilot.to(torch.complex64 if pilot.is_complex() else torch.float32)

    def link(self, ris: torch.Tensor, bs: torch.Tensor | None = None) -> Link:
        """The `rate` and `gain`, each (batch,), of a data beam that is given as to `pilot`."""
        link = link_of(channel_model(self.scenario), self.channel, *self._as_set(ris, bs))
        return Link(*(part.float() for part in link))

    @cached_property
    def genie_beam(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The genie's `ris` and `bs`, as `link` takes them: for the loss, not for the policy."""
        scenario, device = self.scenario, self.positions.device
        channel = self.channel._make(part.numpy(force=True) for part in self.channel)
        ris, bs = channel_model(scenario).best_beam(channel)
        ris = ris.reshape(len(ris), scenario.surface_count, scenario.elements)
        return torch.tensor(ris, device=device), None if bs is None else torch.tensor(
            bs, device=device
        )

    @cached_property
    def genie_link(self) -> Link:
        """What that beam earns."""
        return self.link(*self.genie_beam)

    def _as_set(
        self, ris: torch.Tensor, bs: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        scenario, precision = self.scenario, self.channel[0].dtype
        self._check("ris", ris, (scenario.surface_count, scenario.elements))
        if bs is not None or scenario.probe_layout.bs_size:
            bs = self._check("bs", bs, (scenario.antennas,)).to(precision)
        return round_phases(scenario, ris.flatten(-2).to(precision)), bs

    def _check(self, name: str, probe: torch.Tensor | None, shape: tuple[int, ...]) -> torch.Tensor:
        batched = (len(self.positions), *shape)
        if (
            probe is None
            or not probe.is_complex()
            or probe.shape not in (shape, (1, *shape), batched)
        ):
            got = None if probe is None else f"{probe.dtype} {tuple(probe.shape)}"
            raise InputError(f"Expected {name} to be complex, {batched} or {shape}, got {got}.")
        return probe


class Simulator:
    """Draws the episodes of one stream, in order, as torch tensors on `device`.

    Episode i is the one that the environments and `evaluate` have for the same split and seed.
    Further keywords are scenario fields.
    """

    def __init__(
        self,
        scenario: ScenarioLike = "siso",
        split: str = "train",
        seed: int = 0,
        device: str | torch.device = "cpu",
        **fields: Any,
    ) -> None:
        self.scenario = load_scenario(scenario, **fields)
        self.device = torch.device(device)
        self._stream = EpisodeStream(self.scenario, split, seed)
        self.pilot_scale = self._stream.model.pilot_scale
        """The typical size of a complex pilot. Divide by it before a network sees one."""
        self._episode = 0

    @property
    def episode(self) -> int:
        """The index of the next episode. Set it to rewind or resume."""
        return self._episode

    @episode.setter
    def episode(self, index: int) -> None:
        self._episode = whole_number("the episode", index, 0)

    def draw(self, count: int, positions: np.ndarray | None = None) -> Batch:
        """The next `count` episodes, with their users moved to `positions` (count, D) if given.

        If the user moves, this is their first frame.
        """
        return next(self.draw_frames(count, positions))

    def draw_frames(self, count: int, positions: np.ndarray | None = None) -> Iterator[Batch]:
        """Like `draw`, with a batch for each frame. Each is drawn when it is asked for."""
        count = whole_number("the number of episodes", count, 1)
        if positions is not None:
            positions = self.scenario.area.checked(positions)
            if positions.shape != (shape := (count, positions.shape[-1])):
                raise InputError(f"Expected positions of shape {shape}: {positions.shape}.")
        frames = self._stream.frames(self.episode, count, positions)
        self.episode += count
        return map(self._as_batch, frames)

    def _as_batch(self, episodes: Episodes) -> Batch:
        positions, channel = episodes
        return Batch(
            self.scenario,
            torch.as_tensor(positions, dtype=torch.float32, device=self.device),
            channel._make(torch.as_tensor(part, device=self.device) for part in channel),
        )
