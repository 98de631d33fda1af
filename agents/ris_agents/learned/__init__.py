"""The agents that are trained through the differentiable channel: VQ-C and its baselines."""
