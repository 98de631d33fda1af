"""The optimisers of Aguiar, Paulino and Pessoa (arXiv:2405.01928).

Each is a record of its settings, and an estimator: `estimator=Ga(step_m=0.01)`.
"""

from ris_gym.search.genetic import Ga
from ris_gym.search.gradient import Gradient
from ris_gym.search.guided import GuidedPso
from ris_gym.search.hybrid import GaPso
from ris_gym.search.optimiser import Optimiser
from ris_gym.search.swarm import Pso

__all__ = ["Ga", "GaPso", "Gradient", "GuidedPso", "Optimiser", "Pso"]
