import sys
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest
from hypothesis import settings

import ris_gym  # noqa: F401
from ris_eval.cli import main
from ris_gym.physics.family import pilot_law
from ris_gym.physics.receiver import with_noise

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

EXAMPLES = Path(__file__).parents[1] / "examples"
FAR_FIELD = ("siso", "siso-halfwave", "miso-1ris", "miso-2ris", "miso-3ris")
DISCRETE, CONTINUOUS = "ris_gym/ActiveSensing-v0", "ris_gym/ActiveSensingContinuous-v0"
SOLVER = "ris_gym/NLoSSolver-v0"


def random_probes(scenario, seed=0):
    """One schedule of random phases: ris (T, K, N) and bs (T, M)."""
    generator = np.random.default_rng(seed)
    shapes = ((scenario.surface_count, scenario.elements), (scenario.antennas,))
    return [np.exp(2j * np.pi * generator.random((scenario.pilots, *shape))) for shape in shapes]


def law_moments(scenario, ris, bs, positions):
    """The mean (..., T) and covariance (..., T, T) that the law gives one schedule's pilots."""
    law, (*leading, dimensions) = pilot_law(scenario), np.shape(positions)
    points = np.reshape(positions, (1, -1, dimensions))
    mean, scatter = law.moments(law.prepare(ris[None], bs[None]), points)
    covariance = with_noise(np.zeros((*mean.shape, len(ris))) + (0 if scatter is None else scatter))
    return mean.reshape(*leading, -1), covariance.reshape(*leading, len(ris), -1)


def play(count, shared=False, repeat=False, **options):
    """The measurements and positions of random play, with one schedule for all if `shared`."""
    env = gym.make_vec(DISCRETE, count, estimator=None, split="validation", **options)
    env.reset(seed=0)
    env.action_space.seed(0)
    for t in range(env.scenario.pilots):
        if t == 0 or not repeat:
            action = env.action_space.sample()
        info = env.step(np.tile(action[0], (count, 1)) if shared else action)[-1]
    return env.measurements, info["position"]


def rms(offsets):
    return np.sqrt(np.mean(np.sum(offsets**2, axis=-1)))


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `ris-gym` in a scratch folder, and gives its status, output and error output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ris-gym", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def save_v73(path, arrays):
    """A MATLAB v7.3 file: HDF5 behind a text header, with the axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            stored = np.atleast_2d(array).T
            if np.iscomplexobj(stored):
                stored = np.rec.fromarrays([stored.real, stored.imag], names="real,imag")
            file.create_dataset(name, data=stored).attrs["MATLAB_class"] = np.bytes_("double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
