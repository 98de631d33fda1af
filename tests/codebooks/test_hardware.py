"""Codebooks are what the hardware sets."""

import csv

import gymnasium as gym
import numpy as np
import pytest
import scipy.io
import torch
from conftest import DISCRETE

import ris_gym
from ris_agents.training.agent import SHIPPED
from ris_agents.training.quantiser import Quantiser
from ris_eval import evaluate
from ris_gym.codebooks.builtin import CODEBOOKS


@pytest.mark.parametrize("kind", CODEBOOKS)
def test_a_codebook_holds_the_nearest_levels_and_is_what_is_played(kind):
    exact = ris_gym.load_codebook(kind, "siso").ris
    env = gym.make(DISCRETE, codebook=kind, phase_bits=2, estimator=None).unwrapped
    np.testing.assert_allclose(env.codebook.ris, 1j**env.codebook.levels, atol=1e-12)
    assert abs(np.angle(env.codebook.ris / exact)).max() <= np.pi / 4 + 1e-9
    env.reset(seed=0)
    env.step([5])
    np.testing.assert_allclose(env.measurements.ris[0, 0, 0], env.codebook.ris[5], atol=1e-6)


def test_exports_hold_the_levels_in_every_format_and_are_read_back(command):
    options = ["--task", "miso-2ris", "--set", "phase_bits=2", "--codebook-size", 6]
    for name in ("a.npz", "a.mat", "a.csv"):
        status, _, error = command("export-codebook", "shared", *options, "--out", name)
        assert status == 0 and "not for hardware" in error
    stored = np.load("a.npz")
    assert stored["levels"].dtype.kind == "i" and set(stored["levels"].ravel()) == {0, 1, 2, 3}
    assert len(np.unique(stored["ris"])) == 4 and stored["phase_bits"] == 2
    np.testing.assert_array_equal(scipy.io.loadmat("a.mat")["levels"], stored["levels"])
    with open("a.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["array"] == "ris"]
    assert [int(row["level"]) for row in rows] == stored["levels"].ravel().tolist()
    phases = [float(row["phase_rad"]) for row in rows]
    np.testing.assert_allclose(phases, stored["levels"].ravel() * np.pi / 2)
    again = ris_gym.load_codebook("a.csv", "miso-2ris")
    np.testing.assert_allclose(again.ris, stored["ris"], atol=1e-12)
    np.testing.assert_allclose(again.bs, stored["bs"], atol=1e-12)


def test_a_trained_codebook_is_exported_for_the_surface_that_is_named(command):
    assert command("export-codebook", "vqc", "--task", "siso-tight", "--out", "a.npz")[0] == 0
    assert "levels" not in np.load("a.npz")
    checkpoint = SHIPPED / "vqc--siso-tight.safetensors"
    assert command("export-codebook", checkpoint, "--set", "phase_bits=1", "--out", "b.npz")[0] == 0
    np.testing.assert_array_equal(np.load("b.npz")["levels"], np.load("a.npz")["ris"].real < 0)


def test_a_csv_with_a_missing_row_is_refused(tmp_path):
    ris_gym.load_codebook("dft", "siso", 2).save(file := tmp_path / "a.csv")
    file.write_text("\n".join(file.read_text().splitlines()[:-1]))
    with pytest.raises(ris_gym.InputError, match="row for each element"):
        ris_gym.load_codebook(file, "siso")


def test_vqc_chooses_the_nearest_of_the_codewords_as_they_are_set():
    torch.manual_seed(0)
    quantiser, proposals = (
        Quantiser(40, 6, phase_bits=1),
        torch.randn(200, 6, dtype=torch.cfloat).sgn(),
    )
    for _ in range(2):  # the table changes in training
        as_set = quantiser.codewords.real.sign().detach()
        nearest = (proposals[:, None] - as_set).abs().square().sum(-1).argmin(1)
        torch.testing.assert_close(quantiser(proposals).probe, as_set[nearest] + 0j)
        quantiser.table.data.neg_()


def test_an_agent_is_told_the_rounded_codebook():
    class Checking(ris_gym.Agent):
        def act(self, step):
            np.testing.assert_allclose(self.problem.codebook.ris.imag, 0, atol=1e-12)
            return np.zeros((len(step.observation), 1), int)

    assert evaluate(Checking, episodes=2, phase_bits=1).track == "shared codebook"
