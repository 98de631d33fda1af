"""`ris-gym plot`: what is drawn is what was measured, in a form that suits a paper."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import play

from ris_eval import evaluate, plot_beam, plot_cdf, plot_curve, plot_map, plot_site, save_result
from ris_eval import sweep as run_sweep
from ris_eval.sheets import number, read_csv

SWEEP = """
episodes = 40
[grid]
task = "siso-tight"
agent = ["random", "hierarchical"]
power_dbm = [5, 15, 25]
"""


@pytest.fixture(scope="module")
def result():
    return evaluate("random", "siso", 400)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    file = tmp_path_factory.mktemp("sweep") / "power.toml"
    file.write_text(SWEEP)
    run_sweep(file)
    return file.with_suffix(".csv")


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_curve_shows_a_sweeps_figures_intervals_and_bound(swept):
    rows = [row for row in read_csv(swept).rows if row["agent"] == "random"]

    def column(name):
        return [number(row, name) for row in rows]

    figure = plot_curve(swept)
    (axes,) = figure.axes
    assert legend(figure) == ["random", "hierarchical", "bound"]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("transmit power (dBm)", "RMSE (m)")
    lines = [each.lines[0] for each in axes.containers]
    assert lines[0].get_xydata().T.tolist() == [[5, 15, 25], column("rmse_m")]
    assert lines[2].get_ydata().tolist() == column("bound_rmse_m")
    bars = np.array(axes.containers[0].lines[2][0].get_segments())[..., 1]
    np.testing.assert_allclose(bars.T, [column("rmse_low_m"), column("rmse_high_m")])
    assert len({(line.get_marker(), line.get_linestyle()) for line in lines}) == 3  # for grey

    figure = plot_curve(swept, "snr_db", "reward")
    assert legend(figure) == ["random", "hierarchical"]
    drawn = figure.axes[0].containers[0].lines[0].get_xydata().T
    assert drawn.tolist() == [column("snr_db"), column("reward")]
    np.testing.assert_allclose(np.diff(drawn[0]), 10, atol=0.01)


def test_a_cdf_gives_the_share_at_or_below_each_error_under_the_users_names(result):
    figure = plot_cdf([replace(result, agent="_a $x$"), replace(result, agent="$\\frac{$")])
    errors, shares = figure.axes[0].lines[0].get_xydata()[1:].T
    np.testing.assert_allclose(shares, [np.mean(result.errors_m <= each) for each in errors])
    assert legend(figure)[0] == r"_a \$x\$"
    figure.draw_without_rendering()  # it would refuse the second name as mathematics


def test_a_map_puts_each_error_where_its_user_was(result):
    (mesh,) = plot_map(replace(result, errors_m=result.positions[:, 1])).axes[0].collections
    corners_y = mesh.get_coordinates()[..., 1]
    assert (corners_y[:-1, 1:] <= mesh.get_array()).all()
    assert (mesh.get_array() <= corners_y[1:, 1:]).all()


def test_a_beam_is_bright_where_users_are_heard_loudly():
    clear = {"direct_link": False, "rician_factor": np.inf, "power_dbm": 80, "pilots": 1}
    heard, users = play(50, shared=True, scenario="siso-halfwave", **clear)
    (bands,) = plot_beam(heard.scenario, heard.ris[0]).axes[0].collections
    power_db = 20 * np.log10(abs(heard.pilots[:, 0]))
    is_bright = [any(x.contains_point(user) for x in bands.get_paths()[-4:]) for user in users]
    margins_db = (power_db - bands.levels[-5]) * np.where(is_bright, 1, -1)
    assert 0 < sum(is_bright) < len(users) and margins_db.min() > -1


def test_a_site_shows_the_bs_and_the_surfaces():
    marks = {line.get_label(): line.get_xydata() for line in plot_site("miso-2ris").axes[0].lines}
    assert marks["BS"].tolist() == [[0, 0]] and marks["RIS"].tolist() == [[-40, 20], [-40, 60]]


@pytest.mark.parametrize("kind", ["curve", "cdf", "map", "beam", "site"])
def test_each_kind_is_a_vector_pdf_of_one_column(command, result, swept, kind):
    save_result(result, "a.json")
    inputs = {"curve": [swept], "beam": ["siso-tight", "--agent=random"]}.get(kind, ["a.json"])
    assert command("plot", kind, *inputs, "--out=a.pdf")[0] == 0
    pdf = Path("a.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == 3.5 * 72
    assert b"/Subtype /Image" not in pdf and b"/Type3" not in pdf
    assert command("plot", kind, *inputs, "--out=a.pdf")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("pie SWEEP", "curve"),
        ("curve SWEEP --x power", "power_dbm"),
        ("curve SWEEP --agent vqc", "hierarchical"),
        ("cdf SWEEP", "lattice"),
        ("site siso --x pilots", "takes no --x"),
        ("site siso room", "Expected one task"),
        ("beam siso --codeword 64", "63"),
        ("beam siso --agent genie", "bound"),
        ("site siso --width 0", "inches"),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(command, swept, arguments, cause):
    words = [swept if word == "SWEEP" else word for word in arguments.split()]
    status, _, err = command("plot", *words, "--out=a.pdf")
    assert status == 2 and cause in err and not Path("a.pdf").exists()
