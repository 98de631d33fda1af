"""Replaying a training step on a GPU.

A step is over a thousand small kernels, and Python takes far longer to launch them than the GPU
takes to run them. A *CUDA graph* records the launches once, and repeats them in one call.
"""

import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

Outputs = TypeVar("Outputs")


class _Recording(NamedTuple):
    graph: Any
    inputs: Sequence[Tensor]
    outputs: Any


class Replayer(Generic[Outputs]):
    """Calls functions of tensors, and on a GPU replays those that it has seen before."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.is_replaying = device.type == "cuda"
        """It becomes false once a function is seen to need the CPU, as NumPy code does."""
        self._tried: set[Hashable] = set()
        self._recordings: dict[Hashable, _Recording] = {}

    def __call__(
        self, kind: Hashable, function: Callable[[], Outputs], inputs: Sequence[Tensor]
    ) -> Outputs:
        """What `function()` gives. The next call may overwrite it.

        Functions of one `kind` must do the same work, and differ only in the values of the
        `inputs` that they read. Any other tensor that they read must be updated in place.
        """
        if not self.is_replaying:
            return function()
        with torch.cuda.device(self._device):
            if kind not in self._tried:
                self._tried.add(kind)
                return self._try(function)
            if kind not in self._recordings:
                self._recordings[kind] = self._record(function, inputs)
            graph, recorded_inputs, outputs = self._recordings[kind]
            for recorded, new in zip(recorded_inputs, inputs, strict=True):
                recorded.copy_(new)
            graph.replay()
        return outputs

    def _try(self, function: Callable[[], Outputs]) -> Outputs:
        """Call it with torch set to refuse any wait for the GPU, which a graph cannot record."""
        mode = torch.cuda.get_sync_debug_mode()
        try:
            with warnings.catch_warnings(action="ignore"):  # torch calls this mode a prototype
                torch.cuda.set_sync_debug_mode("error")
            return function()
        except RuntimeError:  # one with another cause is raised again below
            self.is_replaying = False
        finally:
            torch.cuda.set_sync_debug_mode(mode)
        return function()

    def _record(self, function: Callable[[], Outputs], inputs: Sequence[Tensor]) -> _Recording:
        """Only one recording plays at a time, so they all share their working memory."""
        pool = next((each.graph.pool() for each in self._recordings.values()), None)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), pool, torch.cuda.Stream()):
            outputs = function()
        return _Recording(graph, inputs, outputs)
