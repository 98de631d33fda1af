"""Estimators: stateless functions from measurements to positions."""

from ris_gym.estimators.registry import ESTIMATORS, Estimator, estimate, load_estimator, locate

__all__ = ["ESTIMATORS", "Estimator", "estimate", "load_estimator", "locate"]
