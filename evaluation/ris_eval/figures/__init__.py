"""Plots for papers, and the papers' own figures. `data/` holds the sweeps behind those.

matplotlib is an extra, so the modules that users import load it only when they draw.
"""
