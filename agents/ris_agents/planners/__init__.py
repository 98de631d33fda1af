"""Agents that need no training: they choose each probe from the posterior and the model."""
