"""Keeping the package's networks in float32, whatever default the user has given torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def single_precision() -> Iterator[None]:
    """Make float32 torch's default inside a block or a decorated function.

    Converting a network afterwards would not do: a seed draws other weights in float64.
    """
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(default)
