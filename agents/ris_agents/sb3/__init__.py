"""Stable-Baselines3: a batched environment for it, and its models as agents."""
