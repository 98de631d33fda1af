"""Imports, extras and plug-ins."""

import os
import shutil
import subprocess
import sys
import tomllib

import gymnasium as gym
import pytest
from conftest import DISCRETE, EXAMPLES

import ris_gym
from ris_eval import evaluate
from ris_gym.core import extras

FIRST_IMPORTS = """
import importlib, pkgutil, sys
import ris_gym
names = [m.name for m in pkgutil.iter_modules(ris_gym.__path__, "ris_gym.")]
for name in [*names, "ris_agents", "ris_eval.runner"]:
    for loaded in [each for each in sys.modules if each.startswith("ris_gym.")]:
        del sys.modules[loaded]
    importlib.import_module(name)
"""


def test_any_part_can_be_the_first_import():
    assert subprocess.run([sys.executable, "-c", FIRST_IMPORTS]).returncode == 0


@pytest.mark.parametrize("has_home", [True, False])
def test_kernels_work_where_the_install_cannot_be_written(tmp_path, has_home):
    skipped = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ris_gym.__path__[0], tmp_path / "ris_gym", ignore=skipped)
    for blocked in (
        package / "families" / "room" / "__pycache__",
        *[tmp_path / "home"] * (not has_home),
    ):
        blocked.touch()  # a file in the folder's place stops root too, unlike a permission
    program = (
        "import gymnasium; env = gymnasium.make('ris_gym:ris_gym/NLoSSolver-v0'); env.reset()\n"
        "assert env.step(env.action_space.sample())[4]['costs'].min() > 0"
    )
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    variables = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | homes
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=variables, check=True)
    assert bool(list(tmp_path.glob("home/**/kernel*.nbi"))) == has_home


def test_the_extras_named_in_messages_are_those_of_the_package():
    project = tomllib.loads((EXAMPLES.parent / "pyproject.toml").read_text("utf-8"))["project"]
    for extra, packages in extras.EXTRAS.items():
        declared = {each.split(">=")[0] for each in project["optional-dependencies"][extra]}
        assert set(packages.values()) <= declared


@pytest.mark.parametrize(
    ("arguments", "package"),
    [
        ("evaluate ppo", "stable-baselines3 sb3-contrib"),
        ("train vqc --out a", "tensorboard"),
        ("figures", "matplotlib"),
        ("render random --out a.gif", "matplotlib"),
    ],
)
def test_a_missing_extra_gives_the_command(command, monkeypatch, arguments, package):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    status, _, err = command(*arguments.split())
    assert status == 2 and f"pip install {package}" in err
    env = gym.make(DISCRETE, render_mode="rgb_array")
    env.reset()
    with pytest.raises(ris_gym.InputError, match="pip install matplotlib"):
        env.unwrapped.render()


def test_every_route_to_the_example_plugin_gives_the_same_agent(command, monkeypatch, tmp_path):
    source = EXAMPLES / "plugin"
    project = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["project"]
    ((group, points),) = project["entry-points"].items()
    ((name, target),) = points.items()
    (metadata := tmp_path / "diagonal_sweep-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
    for folder in (tmp_path, source):
        monkeypatch.syspath_prepend(folder)
    routes = (name, target, f"{source}/diagonal_sweep.py:DiagonalSweep")
    assert len({evaluate(route, "miso-1ris", 20).rmse_m for route in routes}) == 1
    assert name in command("list")[1]


def test_a_required_option_is_asked_for(command):
    status, _, err = command("locate", EXAMPLES / "site" / "pilots.csv")
    assert status == 2 and "Missing option" in err
