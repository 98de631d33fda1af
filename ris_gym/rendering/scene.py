"""What an environment hands over to be drawn."""

from typing import NamedTuple

import numpy as np

from ris_gym.inference.posterior import Posterior
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario


class Scene(NamedTuple):
    """One episode, as it stands. It holds the true position, so no agent may see it."""

    scenario: Scenario
    measurements: Measurements
    """With a batch of one."""
    step: int
    steps: int
    position: np.ndarray
    estimate: np.ndarray | None
    candidates: np.ndarray | None = None
    """In the solver environment: the last ones proposed, (n, D)."""
    trail: np.ndarray | None = None
    """For a user who moves: where they were in the latest frames, (n, D)."""
    belief: Posterior | None = None
    """For a user who moves: the posterior given the earlier frames too."""
