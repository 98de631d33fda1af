"""Fig. 9 of Sohrabi, Jiang, Cui and Yu (arXiv:2112.04075), beside this folder's sweeps.

python examples/sohrabi/figure.py sohrabi.png

The gains are heavy-tailed, so each curve is drawn as its distance from its own genie.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

PILOTS, THEIR_GENIE_DB = (1, 2, 3, 5, 9), 35.65
THEIRS = {
    "lstm": ("adaptive", (25.30, 30.25, 32.96, 34.60, 35.03)),
    "dnn-learned": ("learned fixed probes", (25.29, 29.74, 32.05, 34.28, 35.00)),
    "dnn-random": ("random fixed probes", (24.21, 27.08, 29.89, 33.59, 34.92)),
}

ours_db: dict[str, dict[int, float]] = defaultdict(dict)
for table in Path(__file__).parent.glob("*.csv"):
    for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines()):
        ours_db[row["agent"]][int(row["pilots"])] = float(row["gain_db"])

figure = Figure(figsize=(6, 3.8), layout="constrained")
axes = figure.subplots()
for index, (agent, (name, gains_db)) in enumerate(THEIRS.items()):
    theirs = [THEIR_GENIE_DB - each for each in gains_db]
    ours = [ours_db["genie"][count] - ours_db[agent][count] for count in PILOTS]
    axes.plot(PILOTS, ours, f"C{index}o-", label=agent)
    axes.plot(PILOTS, theirs, f"C{index}x--", label=f"Sohrabi et al., {name}")
    print(agent, *(f"{one:.2f} ({other:.2f})" for one, other in zip(ours, theirs, strict=True)))
axes.set(xlabel="Pilots", ylabel="Gain below the genie's (dB)", xticks=PILOTS)
axes.invert_yaxis()
axes.legend()
figure.savefig(sys.argv[1], dpi=120)
