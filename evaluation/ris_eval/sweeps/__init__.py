"""Sweeps: grids of evaluations, with training where it is needed."""
