"""A user's own channel model: naming it, its worker processes, and its saved files."""

import copy
import json
import pickle
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from conftest import DISCRETE, EXAMPLES

import ris_eval
import ris_gym
from ris_gym import InputError, UnsupportedTask
from ris_gym.physics.family import BY_SCENARIO, FAMILIES, family_of, register_family

EXAMPLE = (EXAMPLES / "own_model.py").read_text()
SMALL = EXAMPLE.replace('"columns": 16, "rows": 4', '"columns": 6, "rows": 2')
DRAWS_ONLY = """
import numpy as np
from ris_gym.channels import FadingModel, Family, OwnScenario, register_family

class Fog(OwnScenario):
    family: str = "fog"

class FogModel(FadingModel):
    fading_size = 1

    def paths(self, positions, fading):
        cascade = 30 * np.exp(1j * positions @ np.arange(8).reshape(2, 4) / 8)
        return fading, cascade[..., None, :]

register_family(Family(Fog, FogModel))
SITE = Fog(area={"x": (0, 4), "y": (0, 4), "z": 0}, pilots=4, power_dbm=0, noise_dbm=0,
           surfaces=[{"position": (0, 0, 3), "columns": 4, "rows": 1}])
"""


@pytest.fixture
def forget(monkeypatch, tmp_path):
    """Works in a scratch folder. Calling it unloads every own model, as in a new process."""
    monkeypatch.chdir(tmp_path)
    before = dict(FAMILIES), dict(BY_SCENARIO), set(sys.modules)

    def unload():
        for table, kept in zip((FAMILIES, BY_SCENARIO), before, strict=False):
            table.clear()
            table.update({key: each for key, each in kept.items() if each.name != "hall"})
        for name in set(sys.modules) - before[2]:
            if name.startswith(("ris_gym_own_model", "packaged_hall")):
                del sys.modules[name]

    unload()
    yield unload
    unload()
    FAMILIES.update(before[0])
    BY_SCENARIO.update(before[1])


def written(text, name="hall.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return f"{name}:SITE"


def test_the_example_is_short_and_planning_pays_on_it():
    assert len(EXAMPLE.splitlines()) <= 60
    options = {"scenario": f"{EXAMPLES}/own_model.py:SITE", "episodes": 24, "split": "validation"}
    ours, random = (ris_eval.evaluate(x, references=True, **options) for x in ("bayes", "random"))
    assert ours.median_m < random.median_m / 2
    assert 0 < ours.bound_rmse_m < random.bound_rmse_m


def test_a_leaderboard_is_made_by_a_worker_and_read_without_the_model(command, forget):
    site = written(SMALL + '\nopen("ran", "w").close()\n')
    options = ("--scenario", site, "--set", "floor_reflection=-0.2", "--episodes", 6)
    board = ("leaderboard", *options, "--agent", "bayes", "--out", "board")
    assert command(*board)[0] == 0
    [file] = Path("board").glob("*--*.json")
    live = ris_eval.load_result(file)
    assert live.scenario.floor_reflection == -0.2

    forget()
    Path("ran").unlink()
    saved = ris_eval.load_result(file)
    assert saved.stream == live.stream and not saved.scenario.differences(live.scenario)
    np.testing.assert_array_equal(saved.estimates, live.estimates)
    assert command("table", "board")[0] == 0
    status, _, error = command("verify", "board")
    assert status == 2 and "--scenario model.py:SITE" in error
    assert not Path("ran").exists()

    assert command("verify", "board", "--scenario", site)[1].startswith("agrees")
    assert "Kept" in command(*board, "--add")[2]
    written(SMALL.replace("4 * np.pi * length", "5 * np.pi * length"))
    forget()
    assert "another version" in command("verify", "board", "--scenario", site)[2]
    assert "the model's source changed" in command(*board, "--add", "--agent", "genie")[2]


def test_a_sweep_varies_its_own_fields(forget):
    written(SMALL, "study/hall.py")
    grid = 'agent = "knn"\nscenario = "hall.py:SITE"\nfloor_reflection = [0, -0.9]\n'
    Path("study/sweep.toml").write_text(f"episodes = 4\nreferences = false\n[grid]\n{grid}")
    ris_eval.sweep("study/sweep.toml", out="out.csv")
    results = [ris_eval.load_result(file) for file in Path().rglob("*.json")]
    assert sorted(each.scenario.floor_reflection for each in results) == [-0.9, 0]
    direct = ris_eval.evaluate("knn", scenario=results[0].scenario, episodes=4)
    np.testing.assert_allclose(direct.errors_m, results[0].errors_m, rtol=1e-3)


def test_a_checkpoint_opens_without_the_model_and_follows_its_source(forget):
    site = written(SMALL)
    ris_eval.train("lstm", scenario=site, out="a.safetensors", episodes=256, progress=False)
    first = ris_eval.evaluate("a.safetensors", scenario=site, episodes=4, estimator="head")
    forget()
    with pytest.raises(UnsupportedTask, match="trained on 'hall'"):
        ris_eval.evaluate("a.safetensors", episodes=4)
    assert "hall" not in FAMILIES
    moved = written(SMALL.replace("\n", "\r\n"), "elsewhere/copy.py")
    again = ris_eval.evaluate("a.safetensors", scenario=moved, episodes=4, estimator="head")
    np.testing.assert_array_equal(again.errors_m, first.errors_m)
    with pytest.raises(UnsupportedTask, match="another source_digest"):
        ris_eval.evaluate("a.safetensors", scenario=written(SMALL + "# edited\n"), episodes=4)


def test_each_file_has_its_own_neighbours_and_they_count_as_source(forget):
    text = "from walls import LOSS\n" + SMALL.replace("= -0.5", "= LOSS")
    sites = []
    for folder, loss in (("a", -0.1), ("b", -0.7)):
        written(f"LOSS = {loss}\n", f"{folder}/walls.py")
        sites.append(ris_gym.load_scenario(written(text, f"{folder}/hall.py")))
    assert [each.floor_reflection for each in sites] == [-0.1, -0.7]
    assert sites[0].source_digest != sites[1].source_digest
    first = ris_gym.load_scenario(sites[0], pilots=2)
    assert type(first) is type(sites[0]) and first.source_digest == sites[0].source_digest
    assert pickle.loads(pickle.dumps(first)) == copy.deepcopy(first) == first


def test_no_file_can_name_code_to_run(forget):
    site = written('open("ran", "w").close()\n')
    ris_eval.save_result(ris_eval.evaluate("random", episodes=2), "result.json")
    record = json.loads(Path("result.json").read_text())
    for scenario in (site, {"family": site}, {"family": site, "source_digest": "0"}):
        Path("result.json").write_text(json.dumps(record | {"scenario": scenario}))
        with pytest.raises(InputError):
            ris_eval.load_result("result.json")
    for key in ("extends", "family"):
        Path("site.toml").write_text(f'{key} = "{site}"')
        with pytest.raises(InputError, match="Unknown"):
            ris_gym.load_scenario("site.toml")
    assert not Path("ran").exists()


def test_an_installed_package_offers_its_family_to_toml_files(command, forget, monkeypatch):
    written(SMALL, "site/packaged_hall.py")
    written("Name: hall\nVersion: 1\n", "site/hall-1.dist-info/METADATA")
    written("[ris_gym.families]\nhall = packaged_hall\n", "site/hall-1.dist-info/entry_points.txt")
    monkeypatch.syspath_prepend("site")
    Path("hall.toml").write_text(command("scenario", "packaged_hall:SITE", "--set", "pilots=3")[1])
    forget()
    site = ris_gym.load_scenario("hall.toml")
    assert site == ris_gym.load_scenario("packaged_hall:SITE", pilots=3)
    assert pickle.loads(pickle.dumps(site)) == site


def test_a_network_trains_on_a_family_that_can_aim_and_has_no_law(tmp_path):
    page = (EXAMPLES.parent / "docs" / "own-model.md").read_text("utf-8")
    exec(page.split("```python\n")[-1].split("```")[0], variables := {"__name__": "__main__"})
    site = variables["strip"]
    register_family(replace(family_of(site), law=None))
    assert ris_eval.train("lstm", scenario=site, out=tmp_path / "a", episodes=8).episodes == 8
    with pytest.raises(UnsupportedTask, match="only draws channels"):
        ris_eval.train("vqc", scenario=site, out=tmp_path / "b", settings={"shortlist": 4})


def test_a_family_without_a_law_plays_and_refuses_the_rest(forget):
    site = ris_gym.load_scenario(written(DRAWS_ONLY))
    result = ris_eval.evaluate("random", scenario=site, episodes=40, references=True)
    assert result.estimator == "knn" and result.bound_rmse_m is None
    assert result.rmse_m < site.area.guess_rmse_m / 2
    refused = [
        lambda: gym.make(DISCRETE, scenario=site, estimator="posterior"),
        lambda: gym.make(DISCRETE, scenario=site, observation="belief"),
        lambda: ris_gym.position_error_bound(site, np.ones((4, 4)), (1, 1)),
        *(
            lambda agent=agent: ris_eval.evaluate(agent, scenario=site, episodes=1)
            for agent in ("bayes", "spotlight", "hierarchical", "best-fixed", "pso", "genie")
        ),
    ]
    for attempt in refused:
        with pytest.raises(UnsupportedTask, match="only draws channels"):
            attempt()
    with pytest.raises(UnsupportedTask, match="cannot aim"):
        ris_gym.load_codebook("beams", site)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SITE = ", "HALL = ", "Unknown scenario in hall.py, 'SITE'.* HALL"),
        ("SITE = Hall", "dict", "makes no scenario"),
        ("register_family(Family(Hall, HallModel))", "", "call register_family"),
        ('= "hall"', '= "room"', "'room' is built in"),
        ('family: str = "hall"', "", "name its family"),
        ("import numpy as np", "import nompy", "hall.py: line 6: ModuleNotFoundError"),
        ("pilots=6", "pilots=0", "pilots"),
        ("gain * cascade", "gain * cascade[..., 0, :]", r"cascade \(3, 5, 1, 12\)"),
        ("gain * cascade", "np.nan * cascade", "finite"),
    ],
)
def test_mistakes_in_the_file_are_named(forget, old, new, message):
    with pytest.raises(InputError, match=message):
        gym.make(DISCRETE, scenario=written(SMALL.replace(old, new)))


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.py", "a.py:SITE"), ("a.py:SITE", "no such file"), ("no.module:SITE", "Cannot import")],
)
def test_mistakes_in_the_name_are_named(forget, name, message):
    with pytest.raises(InputError, match=message):
        ris_gym.load_scenario(name)


def test_the_manuals_law_and_aim_give_a_fading_model_its_planners():
    page = (EXAMPLES.parent / "docs" / "own-model.md").read_text("utf-8")
    variables = {"__name__": "__main__", "print": lambda *_: None}
    exec(page.split("```python\n")[-1].split("```")[0], variables)
    site = variables["strip"]
    for agent in ("bayes", "contrast"):
        result = ris_eval.evaluate(agent, scenario=site, episodes=8)
        assert result.median_m < site.area.guess_rmse_m / 4
