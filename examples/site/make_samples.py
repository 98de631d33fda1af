"""Write the sample files of this folder: `python examples/site/make_samples.py FOLDER`.

Each log has three simulated fixes. `street.*` has complex pilots on 32 subcarriers, `desk.csv` has
powers in dBm, and `pilots.*` is in the paper's model `siso`. `channels.npz` is a survey of `siso`.
"""

import csv
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import scipy.io

import ris_gym
from ris_gym.channels import EpisodeStream

folder = Path(sys.argv[1])


def listen(scenario, users, schedule, codebook=None):
    """The pilots of these users under one schedule of codewords, and those codewords."""
    options = {"scenario": scenario, "pilots": len(schedule), "codebook": codebook}
    env = gym.make_vec("ris_gym/ActiveSensing-v0", len(users), estimator=None, **options)
    env.reset(seed=0, options={"position": users})
    for codeword in schedule:
        env.step(np.full((len(users), 1), codeword))
    return env.measurements.pilots, env.codebook.ris[schedule]


def write_arrays(name, **arrays):
    np.savez_compressed(folder / f"{name}.npz", **arrays)
    scipy.io.savemat(folder / f"{name}.mat", arrays)


def write_table(name, header, rows):
    with (folder / f"{name}.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


schedule = list(range(30))  # the four widest levels of the default codebook
pilots, ris = listen("street", [(-6, 6, 1.5), (1, 9, 1), (5, 5, 2)], schedule)
pilots = pilots.astype(complex).round(2)
write_arrays("street", pilots=pilots, ris=ris.astype(np.complex64))
rows = [(fix, schedule[t], tone, y.real, y.imag) for (fix, t, tone), y in np.ndenumerate(pilots)]
write_table("street", ["fix", "ris", "subcarrier", "pilot_re", "pilot_im"], rows)

desk, schedule = ris_gym.load_scenario(Path(__file__).with_name("desk.toml")), list(range(64))
powers, _ = listen(desk, [(-0.4, 0.8, 1.2), (0.1, 1, 1.6), (0.5, 0.7, 1.4)], schedule, "random")
dbm = (10 * np.log10(powers.real.astype(float)) + desk.noise_dbm).round(1)
write_table("desk", ["fix", "ris", "power_dbm"], [(*at, each) for at, each in np.ndenumerate(dbm)])

schedule = [0, 7, 27, 36, 56, 63]
pilots, ris = listen("siso", [(-30, 20), (-20, 40), (-10, 65)], schedule)
write_arrays("pilots", pilots=(pilots := pilots.round(4)), ris=ris)
rows = [(fix, schedule[t], y.real, y.imag) for (fix, t), y in np.ndenumerate(pilots)]
write_table("pilots", ["fix", "ris", "pilot_re", "pilot_im"], rows)

siso = ris_gym.load_scenario("siso")
positions, channel = EpisodeStream(siso, "train", 0).draw(0, 120)
direct, cascade = (part[:, 0] / siso.gain for part in (channel.direct, channel.cascade))
np.savez_compressed(folder / "channels.npz", positions=positions, direct=direct, cascade=cascade)
