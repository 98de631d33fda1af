"""Every file that version 1 of a format wrote still opens, with nothing lost."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import ris_eval
import ris_gym
from ris_gym.core.storage import check_format_version

STORED = Path(__file__).parents[1] / "stored" / "v1"


def stored(pattern):
    return pytest.mark.parametrize("file", sorted(STORED.glob(pattern)), ids=lambda path: path.name)


def assert_holds(loaded, written):
    """All that was `written` is in `loaded`, which may have gained fields since."""
    if isinstance(written, dict):
        for name, value in written.items():
            assert_holds(loaded[name] if isinstance(loaded, dict) else getattr(loaded, name), value)
    elif isinstance(written, list):
        for pair in zip(loaded, written, strict=True):
            assert_holds(*pair)
    else:
        assert loaded == (np.inf if written == "inf" else written)


def test_older_versions_open_and_later_ones_do_not():
    assert [check_format_version(found, 2) for found in (1, 1.0, 2)] == [1, 1, 2]
    with pytest.raises(ris_gym.InputError, match="Upgrade"):
        check_format_version(3, 2)
    for found in (0, -1, 1.5, "1", True, None, [1], np.nan, np.inf):
        with pytest.raises(ris_gym.InputError, match="whole number"):
            check_format_version(found, 2)


@stored("codebook.*")
def test_codebooks(file):
    written = np.load(file) if file.suffix == ".npz" else scipy.io.loadmat(file)
    codebook = ris_gym.load_codebook(file, "miso-2ris")
    np.testing.assert_array_equal(codebook.ris, written["ris"])
    np.testing.assert_array_equal(codebook.bs, written["bs"])


@pytest.mark.parametrize("name", ["far-field.toml", "room.toml"])
def test_scenarios(name):
    written = tomllib.loads((STORED / name).read_text(encoding="utf-8"))
    del written["format_version"]
    scenario = ris_gym.load_scenario(STORED / name)
    assert_holds(scenario, written)
    assert scenario == ris_gym.load_scenario(written["name"])


@stored("*.json")
def test_results_and_failures(file):
    written, loaded = json.loads(file.read_text(encoding="utf-8")), ris_eval.load_result(file)
    del written["format_version"]
    for name in written.pop("intervals", ()):  # These follow from errors, which were rounded.
        assert getattr(loaded, name) == pytest.approx(written.pop(name), rel=1e-4)
    assert_holds(loaded, written)


@stored("*.safetensors")
def test_checkpoints_score_what_they_scored(file):
    scored = ris_eval.load_result(file.with_name(f"{file.stem}-result.json"))
    result = ris_eval.evaluate(str(file), "siso", scored.episodes)
    np.testing.assert_allclose(result.errors_m, scored.errors_m, atol=0.01)
    for name in ("track", "control_bits", "training_episodes", "training_seconds"):
        assert getattr(result, name) == getattr(scored, name)


def test_the_sweep_file(command):
    shutil.copy(STORED / "sweep.toml", ".")
    assert command("sweep", "sweep.toml")[0] == 0
    rows = np.genfromtxt("sweep.csv", delimiter=",", names=True)
    assert (rows["pilots"].tolist(), rows["episodes"].tolist()) == ([3, 4], [8, 8])


def test_a_recording_keeps_its_digest_and_its_numbers(monkeypatch):
    """Its heights vary, which version 1 ignores. The files name it by a relative path."""
    monkeypatch.chdir(STORED / "recorded")
    scenario = ris_gym.load_scenario("hall.toml")
    assert not scenario.differences(ris_gym.load_scenario("hall.npz"))
    for agent, name in (("knn", "knn.json"), ("dnn.safetensors", "dnn.json")):
        saved = ris_eval.load_result(name)
        again = ris_eval.evaluate(agent, scenario="hall.npz", episodes=saved.episodes)
        np.testing.assert_allclose(again.errors_m, saved.errors_m, atol=1e-3)
        assert again.stream == saved.stream
