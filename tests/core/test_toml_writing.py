"""Records written as TOML."""

import math
import tomllib

import pytest

import ris_gym
from ris_gym.core.files.toml import to_toml
from ris_gym.core.records import Frozen
from ris_gym.families.catalog import SCENARIOS


class Inner(Frozen):
    corners: tuple[tuple[float, float], ...] = ((0, 1.5), (1e-7, -2))
    """In metres."""
    height: float | None = None


class Middle(Frozen):
    parts: tuple[Inner, ...] = (Inner(), Inner(corners=(), height=2))


class Outer(Frozen):
    middle: Middle = Middle()
    """A table,
    on two lines."""
    several: tuple[Middle, ...] = (Middle(), Middle(parts=()))
    absent: Inner | None = None
    none_yet: tuple[Inner, ...] = (Inner(),)
    name: str = 'Hall "3" \\ Küche 📡\n# no comment'
    limit: float | None = math.inf


def test_any_kind_of_field_is_read_back():
    record = Outer(none_yet=())
    text = to_toml(record)
    fields = tomllib.loads(text)
    assert fields.pop("format_version") == 1 and Outer(**fields) == record
    assert "# on two lines.\n" in text and "# absent is unset\n" in text


def test_a_none_that_would_be_read_back_as_something_else_is_refused():
    with pytest.raises(ris_gym.InputError, match="limit is None"):
        to_toml(Outer(limit=None))


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_is_read_back(tmp_path, name):
    (tmp_path / "mine.toml").write_text(to_toml(SCENARIOS[name]), encoding="utf-8")
    assert ris_gym.load_scenario(tmp_path / "mine.toml") == SCENARIOS[name]
