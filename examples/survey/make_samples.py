"""Writes arc.csv, a synthetic survey, and later.csv, three fixes at the same site.

Run it from the repository's root: python -m examples.survey.make_samples
"""

from pathlib import Path

import numpy as np

from benchmarks.surveys import arc, as_csv

HERE = Path(__file__).parent

survey, later = arc(), arc(seed=1)
(HERE / "arc.csv").write_text(as_csv(survey["positions"].round(2), survey["power_dbm"][:, ::3, :1]))
rows = ["fix,ris,power_dbm"]
for fix in (12, 30, 45):
    x, y = later["positions"][fix]
    powers = enumerate(later["power_dbm"][fix, ::3, 0])
    rows += [f"at {x:.1f} {y:.1f},beam{n},{p}" for n, p in powers if n % 2 and np.isfinite(p)]
(HERE / "later.csv").write_text("\n".join([*rows, ""]))
