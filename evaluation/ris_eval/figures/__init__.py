"""The papers' figures and ours. `data/` holds the sweeps behind them, and their results."""
