"""Ctrl-C, and output that cannot be written as it is."""

import io
import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import EXAMPLES

from ris_eval import evaluate
from ris_eval.cli import main
from ris_eval.records import result_files

LOCATE = "locate pilots.csv --scenario siso --paper-model --csv"
ENDLESS = """
import ctypes, os, ris_gym

class Endless(ris_gym.Agent):
    def setup(self, problem):
        os.write(2, b"busy\\n")
        mutex = ctypes.create_string_buffer(256)
        for _ in range(2):  # Compiled code that never returns, whatever signal comes.
            ctypes.{}(None).pthread_mutex_lock(mutex)

    def act(self, step): ...
"""
MASKED = """
import ris_gym

class Masked(ris_gym.Agent):
    def act(self, step):
        raise SystemError("as Numba reports it") from KeyboardInterrupt()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's mutexes")
@pytest.mark.parametrize(
    ("arguments", "library"),
    [
        ("evaluate mine.py:Endless", "CDLL"),
        ("leaderboard --task=siso --agent=mine.py:Endless --agent=random --out=.", "PyDLL"),
        ("sweep s.toml", "PyDLL"),
    ],
)
def test_ctrl_c_stops_compiled_code_and_blames_nobody(tmp_path, arguments, library):
    (tmp_path / "mine.py").write_text(ENDLESS.format(library))
    (tmp_path / "s.toml").write_text("[grid]\nagent = ['mine.py:Endless', 'random']")
    start = (
        "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import ris_eval.__main__"
    )
    words = [sys.executable, "-c", start, *arguments.split()]
    with subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "busy\n"
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=60)[1]  # It ends once no worker holds the pipe.
        finally:
            process.kill()
    assert (process.returncode, said.strip()) == (130, "")
    assert not result_files(tmp_path) and not (tmp_path / "s.csv").exists()


def test_an_interrupt_that_numba_masks_is_still_one(command):
    Path("mine.py").write_text(MASKED)
    with pytest.raises(KeyboardInterrupt):
        evaluate("mine.py:Masked", episodes=1)
    assert command("evaluate", "mine.py:Masked")[0] == 130
    assert command("leaderboard", "--task=siso", "--agent=mine.py:Masked", "--out=a")[0] == 130
    assert not result_files(Path("a"))


def status_writing_to(stream, monkeypatch, *arguments):
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", ["ris-gym", *arguments])
        patch.setattr(sys, "stdout", stream)
        patch.setattr(sys, "stderr", sys.stderr)  # Typer replaces it after a broken pipe.
        main()
    return stop.value.code


def test_output_is_utf8_whatever_the_locale(monkeypatch):
    def output(*arguments):
        stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
        assert status_writing_to(stream, monkeypatch, *arguments) == 0
        return stream.buffer.getvalue().decode("utf-8")

    assert tomllib.loads(output("scenario", "miso-2ris"))["name"] == "miso-2ris"
    assert "−55 dBm" in output("list")


@pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full")
@pytest.mark.parametrize("arguments", ["list", "scenario siso", "evaluate random --json", LOCATE])
def test_a_full_disk_or_a_closed_pipe_is_one_message(monkeypatch, capsys, arguments):
    monkeypatch.chdir(EXAMPLES / "site")
    reader, writer = os.pipe()
    os.close(reader)
    for target, cause in (("/dev/full", "No space left on device"), (writer, "Broken pipe")):
        with open(target, "w") as stream:
            assert status_writing_to(stream, monkeypatch, *arguments.split()) == 2
        assert capsys.readouterr().err == f"Error: Cannot write the output: {cause}.\n"
