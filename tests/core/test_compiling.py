"""The cache of compiled kernels."""

import importlib
import sys

import pytest

SOURCES = {
    "toy_kernel": """
import numba
import toy_units
from ris_gym.core.compiling import kernel
from toy_physics import gain

_gain = numba.njit(gain)

@kernel(fastmath={"contract", "nsz"})
def power(x):
    return _gain(x) * toy_units.SCALE
""",
    "toy_physics": "from toy_table import TABLE\ndef gain(x):\n    return x + TABLE[1]\n",
    "toy_table": "import numpy as np\nTABLE = np.array([0.0, 1.0])\n",
    "toy_units": "SCALE = 10\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the kernel afresh, and gives its value at 2 and whether the cache supplied it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)

    def run():
        power = importlib.import_module("toy_kernel").power
        outcome = power(2.0), bool(power.stats.cache_hits)
        for name in SOURCES:
            del sys.modules[name]
        return outcome

    return run


def test_the_cache_follows_every_file_that_is_compiled_in(run, tmp_path):
    assert [run(), run()] == [(30, False), (30, True)]
    for name, old, new, expected in [
        ("toy_physics", "x +", "x -", 10),
        ("toy_table", "1.0", "5.0", -30),
        ("toy_units", "10", "20", -60),
    ]:
        (tmp_path / f"{name}.py").write_text(SOURCES[name].replace(old, new))
        assert [run(), run()] == [(expected, False), (expected, True)]


def test_a_damaged_cache_is_compiled_again(run, tmp_path):
    run()
    for pattern, kept_bytes in [("*.nbi", 0), ("*.nbi", 40), ("*.nbc", 0), ("*.nbc", 400)]:
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(file.read_bytes()[:kept_bytes])
        assert [run(), run()] == [(30, False), (30, True)]
