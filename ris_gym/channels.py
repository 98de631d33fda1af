"""Drawing episodes without an environment."""

from ris_gym.physics.stream import EpisodeStream

__all__ = ["EpisodeStream"]
