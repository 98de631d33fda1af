"""The tutorials run, print what they show, draw their pictures, and make true claims."""

import csv
import re

import numpy as np
import pytest
from PIL import Image

from docs.tools.tutorials import PICTURE, TUTORIALS, run

NUMBER = re.compile(r"-?\d+\.?\d*")


def followed(name, folder):
    """The tutorial's variables. Another processor rounds differently, so numbers get some slack."""
    shown = TUTORIALS[name].read_text("utf-8")
    now, variables = run(shown, folder)
    assert re.findall(r"[^\W\d]+", now) == re.findall(r"[^\W\d]+", shown)
    new, old = ([float(each) for each in NUMBER.findall(text)] for text in (now, shown))
    assert new == pytest.approx(old, rel=0.5, abs=0.05), "run python -m docs.tools.tutorials"
    for picture in PICTURE.findall(shown):
        assert np.std(Image.open(folder / picture).convert("L")) > 10
    return variables


def test_the_first_agent_gains_by_listening(tmp_path):
    variables = followed("first-agent", tmp_path)
    assert variables["follow"].median_m < variables["sweep"].median_m / 2
    assert variables["difference"].high < 0


def test_an_own_site_gives_a_figure_and_a_table(tmp_path):
    followed("own-site", tmp_path)
    rows = csv.DictReader((tmp_path / "pilots.csv").read_text("utf-8").splitlines())
    median_m = {(row["agent"], int(row["pilots"])): float(row["median_m"]) for row in rows}
    assert len(median_m) == 6
    assert median_m["spotlight", 12] < median_m["random", 12] < median_m["random", 3]


def test_the_test_bed_finds_its_users_and_flags_the_silent_one(tmp_path):
    variables = followed("test-bed", tmp_path)
    fixes, located = variables["fixes"], variables["located"]
    assert [fix.flag for fix in fixes] == located.flags == ["", "", "", "no signal"]
    for positions in ([fix.position for fix in fixes[:3]], located.estimates[:3]):
        errors_m = np.linalg.norm(np.subtract(positions, variables["users"][:3]), axis=1)
        assert (errors_m < np.minimum(4 * located.uncertainty_m[:3], 0.3)).all()
