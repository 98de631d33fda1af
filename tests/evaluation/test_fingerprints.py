"""A score belongs to exactly the agent, code and data that made it."""

import json
import py_compile
import shutil
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from conftest import EXAMPLES
from safetensors.numpy import save_file

import ris_gym
from ris_agents import load_agent
from ris_eval import evaluate, load_result, load_task, save_result
from ris_eval.fingerprints import agent_change
from ris_eval.leaderboard import Contest, open_folder
from ris_eval.records import to_record

STORED = Path(__file__).parents[1] / "stored" / "v1"
AGENT = """
import importlib, pathlib, sys
import numpy as np, ris_gym
HERE = pathlib.Path(__file__).parent
{}
class A(ris_gym.Agent):
    def act(self, step):
        {}
        return np.full((len(step.observation), 1), STRIDE * step.t)
"""
WAYS = {
    "config.py": ("from config import STRIDE", ""),
    "late.py": ("", "from late import STRIDE"),
    "named.py": ("", "STRIDE = importlib.import_module('named').STRIDE"),
    "parts/deep.py": ("from parts.deep import STRIDE", ""),
    "lib/added.py": ("sys.path.append(str(HERE / 'lib')); from added import STRIDE", ""),
    "weights.txt": ("", "STRIDE = int((HERE / 'weights.txt').read_text()[-2:])"),
}


class Striding(ris_gym.Agent):
    def __init__(self, stride):
        self.stride = stride

    def act(self, step):
        return np.full((len(step.observation), 1), self.stride * step.t)


def write_agent(folder, stride, file="config.py"):
    """The texts of two strides have one length, so that a `.pyc` would pass for either."""
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / "agent.py").write_text(AGENT.format(*WAYS[file]))
    (folder / file).write_text(f"STRIDE = {stride:2}")
    return f"{folder / 'agent.py'}:A"


def score(agent):
    return evaluate(agent, episodes=4).rmse_m


@pytest.mark.parametrize("file", WAYS)
def test_twins_share_no_module_and_an_edit_is_seen(tmp_path, file):
    first, second = write_agent(tmp_path / "a", 12, file), write_agent(tmp_path / "b", 0, file)
    loaded = load_agent(first), load_agent(second)
    assert list(map(score, loaded)) == [score(Striding(12)), score(Striding(0))]
    made = evaluate(first, episodes=4).fingerprint
    assert set(made.agent) == {"agent.py", file} and agent_change(made, first) is None
    shutil.copytree(tmp_path / "a", tmp_path / "moved")
    assert agent_change(made, f"{tmp_path}/moved/agent.py:A") is None
    write_agent(tmp_path / "a", 11, file)
    assert agent_change(made, first) == f"{file} changed"
    assert score(first) == score(Striding(11))


def test_an_agent_keeps_its_modules_outside_evaluate_and_the_caller_keeps_its_own(
    tmp_path, monkeypatch
):
    callers = ModuleType("late")
    callers.__file__, callers.STRIDE = str(tmp_path / "late.py"), 5
    monkeypatch.setitem(sys.modules, "late", callers)
    agents = [load_agent(write_agent(tmp_path / str(n), n, "late.py")) for n in (1, 2)]
    step = SimpleNamespace(t=1, observation=[0])
    assert [agent.act(step).item() for agent in agents * 2] == [1, 2, 1, 2]
    assert sys.modules["late"] is callers


def test_weights_count_though_compiled_code_reads_them_and_a_log_does_not(tmp_path):
    reads = "import safetensors.numpy as st; STRIDE = st.load_file(HERE / f'{1}.safetensors')['s']"
    logs = "(HERE / 'log').write_text('a'); (HERE / 'log').read_text()"
    (tmp_path / "agent.py").write_text(AGENT.format(reads, logs))
    save_file({"s": np.array([3])}, tmp_path / "1.safetensors")
    made = evaluate(f"{tmp_path}/agent.py:A", episodes=2).fingerprint
    assert set(made.agent) == {"agent.py", "1.safetensors"}


def save_stride(file, stride):
    if file.suffix == ".safetensors":
        save_file({"s": np.array([stride])}, file)
    else:
        file.write_text(f"STRIDE = {stride}" if file.suffix == ".py" else str(stride))


READS = {
    "for update": ("STRIDE = int(open(HERE / '3.txt', 'r+').read())", "3.txt"),
    "in a thread": (
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "STRIDE = int(Pool().submit(np.loadtxt, HERE / '3.txt').result())",
        "3.txt",
    ),
    "named in settings": (
        "import json, safetensors.numpy as st\n"
        "STRIDE = st.load_file(HERE / json.loads((HERE / 'my.json').read_text())['w'])['s']",
        "3.safetensors",
    ),
    "from its .pyc": (
        "import importlib.machinery as m\n"
        "exec(m.SourceFileLoader('c', str(HERE / 'c.py')).get_code('c'))",
        "c.py",
    ),
    "if it exists": ("STRIDE = 9 if (HERE / '9.txt').exists() else 3", "9.txt"),
    "if it opens": (
        "try: STRIDE = int((HERE / '9').read_text())\nexcept OSError: STRIDE = 3",
        "9",
    ),
    "Path.glob": ("STRIDE = int(max(HERE.glob('*.txt')).stem)", "9.txt"),
    "Path.rglob": ("STRIDE = int(max(HERE.rglob('*.txt')).stem)", "9.txt"),
    "glob": ("import glob; STRIDE = int(max(glob.glob(f'{HERE}/?.t*'))[-5])", "9.txt"),
    "walk": ("import os; STRIDE = 3 + 6 * ('9' in next(os.walk(HERE))[2])", "9"),
    "iterdir": ("STRIDE = sum(file.stem.isdigit() for file in HERE.iterdir())", "9.txt"),
}


@pytest.mark.parametrize("way", READS)
def test_data_counts_however_it_is_found_or_read(tmp_path, way):
    reads, changed = READS[way]
    (tmp_path / "agent.py").write_text(AGENT.format(reads, ""))
    (tmp_path / "my.json").write_text('{"w": "3.safetensors"}')
    for file in ("3.txt", "3.safetensors", "c.py"):
        save_stride(tmp_path / file, 3)
    py_compile.compile(
        tmp_path / "c.py", invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH
    )
    before = evaluate(agent := f"{tmp_path}/agent.py:A", episodes=4)
    if way not in ("walk", "iterdir"):
        (tmp_path / "notes.md").touch()
    assert agent_change(before.fingerprint, agent) is None
    save_stride(tmp_path / changed, 9)
    assert agent_change(before.fingerprint, agent) and score(agent) != before.rmse_m


@pytest.mark.skipif(sys.platform == "win32", reason="makes symbolic links")
def test_a_link_that_points_to_another_checkpoint_is_a_change(tmp_path):
    for name in ("vqc", "ppo"):
        shutil.copy(STORED / f"{name}.safetensors", tmp_path)
    (link := tmp_path / "best.safetensors").symlink_to("vqc.safetensors")
    made = evaluate(link, episodes=2).fingerprint
    assert agent_change(made, str(link)) is None
    link.unlink()
    link.symlink_to("ppo.safetensors")
    assert agent_change(made, str(link)) == "best.safetensors changed"


def test_a_zip_is_refused_with_the_call_that_scores_it():
    with pytest.raises(ris_gym.InputError, match=r"SB3Agent\(PPO.load\('my.zip'\), normaliser=…"):
        load_agent("my.zip")


def test_an_agents_own_codebook_file_counts(tmp_path):
    ris_gym.load_codebook().save(tmp_path / "own.npz")
    text = AGENT.format("STRIDE = 1", "") + "    codebook = HERE / 'own.npz'"
    (tmp_path / "agent.py").write_text(text)
    assert "own.npz" in evaluate(f"{tmp_path}/agent.py:A", episodes=2).fingerprint.agent


def test_a_package_an_object_and_a_checkpoint_have_fingerprints(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    write_agent(package := tmp_path / "my_lab", 3)
    (package / "__init__.py").touch()
    (package / "agent.py").write_text(AGENT.format("from .config import STRIDE", ""))
    made = evaluate("my_lab.agent:A", episodes=2).fingerprint
    assert agent_change(made, "my_lab.agent:A") is None
    (package / "config.py").write_text("STRIDE =  4")
    assert agent_change(made, "my_lab.agent:A") == "my_lab/config.py changed"
    assert score("my_lab.agent:A") == score(Striding(4))

    files = evaluate(Striding(1), episodes=2).fingerprint.agent
    assert {Path(file).name for file in files} >= {"test_fingerprints.py", "conftest.py"}

    checkpoint = shutil.copy(STORED / "vqc.safetensors", str(tmp_path / "mine.safetensors"))
    made = evaluate(checkpoint, episodes=2).fingerprint
    assert agent_change(made, checkpoint) is None
    shutil.copy(STORED / "ppo.safetensors", checkpoint)
    assert agent_change(made, checkpoint) == "mine.safetensors changed"


def test_a_leaderboard_runs_again_what_has_changed_and_loses_nothing(tmp_path, capsys):
    agents = [write_agent(tmp_path / "a", 12), write_agent(tmp_path / "b", 0)]
    site, told, book = tmp_path / "site.toml", tmp_path / "told.toml", tmp_path / "book.npz"
    for file in (site, told):
        file.write_text('extends = "siso"')
    ris_gym.load_codebook().save(book)

    with open_folder(tmp_path / "board") as folder:

        def run(**options):
            contest = Contest(load_task(scenario=site), 4, **options)
            folder.run(contest, agents, named=True)
            scores = {x.agent: x.rmse_m for x in folder.outcomes.values() if x.task == contest.name}
            assert len(scores) == sum(x.task == contest.name for x in folder.outcomes.values())
            return [scores[agent] for agent in agents], capsys.readouterr().err

        assert run()[0] == pytest.approx([score(Striding(12)), score(Striding(0))], rel=1e-4)
        assert run()[1].count("Kept") == 2
        write_agent(tmp_path / "b", 7)
        scores, said = run()
        assert scores[1] == pytest.approx(score(Striding(7)), rel=1e-4)
        assert "config.py changed" in said and said.count("Kept") == 1
        site.write_text('extends = "siso"\npower_dbm = 5')
        assert "power_dbm changed" in run()[1]

        options = {"codebook": str(book), "assumed_scenario": str(told)}
        assert run(**options)[0] == run(**options)[0]
        ris_gym.load_codebook("random", size=64).save(book, overwrite=True)
        assert "codebook file changed" in run(**options)[1]
        told.write_text('extends = "siso"\npower_dbm = 5')
        assert "assumed scenario changed" in run(**options)[1]

        with pytest.raises(ris_gym.InputError, match="Another run"), open_folder(folder.path, True):
            pass
    assert len([load_result(file) for file in folder.path.glob("outdated/*")]) == 1 + 2 + 2 + 2


def test_other_channels_outdate_a_result_and_a_move_does_not(tmp_path):
    result = evaluate("knn", scenario=EXAMPLES / "site" / "channels.npz", episodes=30)
    file = shutil.copy(result.scenario.file, tmp_path)
    assert Contest(load_task(scenario=file)).change_since(result) is None
    save_result(evaluate("knn", scenario=file, episodes=30), tmp_path / "a.json")
    arrays = dict(np.load(file))
    np.savez(file, **arrays | {"cascade": 2 * arrays["cascade"]})
    assert Contest(load_task(scenario=file)).change_since(result) == "the channel file"
    np.testing.assert_array_equal(load_result(tmp_path / "a.json").positions, result.positions)


def test_the_committed_results_are_current():
    result = load_result(EXAMPLES.parent / "evaluation" / "results" / "siso--vqc.json")
    assert Contest(load_task("siso")).change_since(result) is None
    assert agent_change(result.fingerprint, result.agent) is None


@pytest.mark.parametrize("options", [{}, {"positions": [(-9, 9), (-20, 30)]}])
def test_a_saved_result_gives_its_positions_and_estimates(tmp_path, options):
    result = evaluate("random", episodes=9, **options)
    save_result(result, tmp_path / "new.json")
    record = to_record(result, compact=True) | {"format_version": 1}
    del record["offsets_m"], record["fingerprint"]
    (tmp_path / "old.json").write_text(json.dumps(record))
    for name in ("new.json", "old.json"):
        loaded = load_result(tmp_path / name)
        np.testing.assert_array_equal(loaded.positions, result.positions)
        np.testing.assert_allclose(loaded.estimates, result.estimates, atol=1e-3)

    (tmp_path / "old.json").write_text(json.dumps(record | {"agent": "bayes"}))
    assert np.isnan(load_result(tmp_path / "old.json").estimates).all()
    (tmp_path / "old.json").write_text(json.dumps(record | {"agent": "mine.py:Mine"}))
    with pytest.raises(ris_gym.InputError, match="without its estimates"):
        _ = load_result(tmp_path / "old.json").estimates
