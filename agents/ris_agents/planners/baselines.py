"""What tracking is compared with: `spotlight`, with a simpler belief for probes and estimates."""

from ris_agents.planners.spotlight import Spotlight
from ris_gym.agent import Problem, Step
from ris_gym.core.errors import UnsupportedTask
from ris_gym.inference.belief import belief_of
from ris_gym.inference.kalman import KalmanTracker


class _Baseline(Spotlight):
    def setup(self, problem: Problem) -> None:
        if problem.scenario.frames == 1 or problem.scenario.has_data_step:
            raise UnsupportedTask(
                f"{self.estimator} locates a user who moves, so it needs frames above 1 and "
                'objective="position".'
            )
        super().setup(problem)


class FramesAlone(_Baseline):
    """Starts every frame knowing nothing."""

    estimator = "frames-alone"

    def _follow(self, step: Step) -> None:
        if step.t == 0:
            self._belief = belief_of(self.scenario)


class Kalman(_Baseline):
    """Lights, and answers with, the Gaussian of an extended Kalman filter."""

    estimator = "ekf"

    def _new_belief(self) -> None:
        self._belief = KalmanTracker(self.scenario)
