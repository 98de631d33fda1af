"""Write the sample files of this folder: `python examples/site/make_samples.py FOLDER`.

The pilots are three simulated fixes on `siso`. The channels are a small simulated survey of it.
"""

import csv
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import scipy.io

from ris_gym.channels import EpisodeStream

USERS, SCHEDULE = [(-30, 20), (-20, 40), (-10, 65)], [0, 7, 27, 36, 56, 63]
folder = Path(sys.argv[1])

env = gym.make_vec("ris_gym/ActiveSensing-v0", len(USERS), estimator=None)
env.reset(seed=0, options={"position": USERS})
for codeword in SCHEDULE:
    env.step(np.full((len(USERS), 1), codeword))
arrays = {"pilots": env.measurements.pilots.round(4), "ris": env.codebook.ris[SCHEDULE]}
np.savez_compressed(folder / "pilots.npz", **arrays)
scipy.io.savemat(folder / "pilots.mat", arrays)
with (folder / "pilots.csv").open("w", newline="") as file:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(["fix", "ris", "pilot_re", "pilot_im"])
    for (fix, t), pilot in np.ndenumerate(arrays["pilots"]):
        table.writerow([fix, SCHEDULE[t], pilot.real, pilot.imag])

positions, channel = EpisodeStream(env.scenario, "train", 0).draw(0, 120)
direct, cascade = (part[:, 0] / env.scenario.gain for part in (channel.direct, channel.cascade))
np.savez_compressed(folder / "channels.npz", positions=positions, direct=direct, cascade=cascade)
