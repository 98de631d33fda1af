"""The files of pilots that `ris-gym locate` reads."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from conftest import EXAMPLES, play, save_v73

import ris_gym
from ris_eval import locate_file

SITE = EXAMPLES / "site"
CLEAN = (SITE / "pilots.csv").read_text()
ARRAYS = dict(np.load(SITE / "pilots.npz"))
PAIR = r"(-?\d+\.\d+),(-?\d+\.\d+)"


@pytest.fixture(scope="module")
def expected():
    ris = np.broadcast_to(ARRAYS["ris"][:, None], (3, 6, 1, 64))
    return ris_gym.estimate(
        ris_gym.Measurements(ris_gym.load_scenario(), ris, None, ARRAYS["pilots"])
    )


@pytest.mark.parametrize("suffix", ["npz", "mat", "csv"])
def test_the_samples_are_located_in_every_format(command, expected, suffix):
    arguments = ("locate", SITE / f"pilots.{suffix}", "--scenario", "siso")
    record = json.loads(command(*arguments, "--json")[1])
    np.testing.assert_allclose(record["estimates"], expected)
    errors = np.linalg.norm(expected - [(-30, 20), (-20, 40), (-10, 65)], axis=1)
    assert (errors < 3 * np.array(record["uncertainty_m"])).all() and not any(record["flags"])
    rows = list(csv.DictReader(io.StringIO(command(*arguments, "--csv")[1])))
    assert [[float(row["x_m"]), float(row["y_m"])] for row in rows] == record["estimates"]
    assert f"{expected[2, 1]:.3f}" in command(*arguments)[1]


def joined(template):
    text = re.sub(PAIR, lambda match: template.format(*map(float, match.groups())), CLEAN)
    return text.replace("pilot_re,pilot_im", "pilot")


@pytest.mark.parametrize(
    "text",
    [
        joined("{}{:+}i"),
        joined("({}{:+}j)"),
        joined("{} + {}i"),
        joined("{}{:+}i").replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ","),
        re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Run 7, RIS measurements\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("fix,ris,pilot_re,pilot_im", "Fix, Codeword, Pilot (Real), PILOT IMAG"),
        CLEAN.replace("\n", ",\n"),
    ],
    ids=range(11),
)
def test_csv_as_people_save_it(tmp_path, expected, text):
    (tmp_path / "log.CSV").write_bytes(text.encode())
    np.testing.assert_allclose(locate_file(tmp_path / "log.CSV", "siso").estimates, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (re.sub(PAIR, r"\1,", CLEAN, count=1), "Line 2: `pilot_im` is empty"),
        (re.sub(PAIR, r"\1,NaN", CLEAN, count=1), "Line 2: .*finite number, got 'NaN'"),
        (re.sub(PAIR, r"n/a,\2", CLEAN, count=1), "Line 2: .*'n/a'"),
        (re.sub(PAIR, r"(\1),\2", CLEAN, count=1), "Line 2: .*finite number"),
        (CLEAN.replace("0,7,", "#REF!,#REF!,"), "Line 3: .*#REF!"),
        (CLEAN.replace(".", ","), "semicolons"),
        (CLEAN.replace(",", ";").replace(".", ",", 1), "thousands"),
        (CLEAN.replace(",63,", ",64,"), "Line 7: .* from 0 to 63"),
        (CLEAN.replace(",7,", ",7.5,"), "Line 3"),
        (CLEAN.replace(",0,", ",1,"), "--index-base"),
        (CLEAN.replace("pilot_im", "other"), "column `pilot_im`"),
        (CLEAN.replace("fix,", "user,"), "`user`"),
        (CLEAN.split("\n", 1)[1], "header"),
        (CLEAN.split("\n", 1)[0], "no rows"),
    ],
    ids=range(14),
)
def test_bad_csv_is_explained(command, text, message):
    Path("log.csv").write_text(text)
    status, out, err = command("locate", "log.csv", "--scenario", "siso")
    assert (status, out) == (2, "") and re.search(rf"log\.csv: .*{message}", err)


def test_csv_with_several_surfaces_ragged_fixes_and_indices_from_one(command):
    measurements, _ = play(2, scenario="miso-2ris")
    codebook, rows = ris_gym.load_codebook(None, "miso-2ris"), ["fix,bs,ris2,ris1,pilot"]
    for t, (episode, label) in [(t, pair) for t in range(6) for pair in enumerate(["=1+1", "b"])][
        :-1
    ]:
        bs = abs(codebook.bs - measurements.bs[episode, t]).sum(1).argmin()
        ris = abs(codebook.ris[:, None] - measurements.ris[episode, t]).sum(2).argmin(0)
        rows.append(f"{label},{bs + 1},{ris[1] + 1},{ris[0] + 1},{measurements.pilots[episode, t]}")
    Path("log.csv").write_text("\n".join(rows))
    out = command("locate", "log.csv", "--scenario=miso-2ris", "--index-base=1", "--csv")[1]
    first, second = csv.DictReader(io.StringIO(out))
    assert (first["fix"], second["fix"]) == ("'=1+1", "b")
    assert float(first["x_m"]) == pytest.approx(ris_gym.estimate(measurements)[0, 0], abs=1e-4)


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
def test_arrays_as_people_save_them(tmp_path, expected, save):
    pilots, ris = ARRAYS["pilots"], ARRAYS["ris"]
    for count, arrays in [
        (3, {"Pilots": pilots.T, "RIS": ris.T}),
        (3, {"pilots": pilots, "ris": np.stack([ris] * 3)}),
        (3, {"pilots": pilots, "ris": np.stack([ris] * 3).T}),
        (1, {"pilots": pilots[:1].T, "ris": ris}),
        (1, {"pilots_re": pilots[0].real, "pilots_im": pilots[0].imag, "ris": ris}),
    ]:
        save(tmp_path / "log.mat", arrays)
        np.testing.assert_allclose(
            locate_file(tmp_path / "log.mat", "siso").estimates, expected[:count]
        )


def test_square_pilots_need_the_layout(command, expected):
    np.savez("log.npz", pilots=np.tile(ARRAYS["pilots"], (2, 1)).T, ris=ARRAYS["ris"])
    arguments = ("locate", "log.npz", "--scenario", "siso", "--json")
    status, _, err = command(*arguments)
    assert status == 2 and "--layout" in err
    np.testing.assert_allclose(
        json.loads(command(*arguments, "--layout=columns")[1])["estimates"][3:], expected
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ris": np.angle(ARRAYS["ris"])}, "modulus 1"),
        ({"ris": ARRAYS["ris"][:5]}, "T × 64"),
        ({"pilots": ARRAYS["pilots"] * 0}, "all zero"),
        ({"pilots": ARRAYS["pilots"] * np.nan}, "finite"),
    ],
)
def test_bad_arrays_are_explained(tmp_path, changes, message):
    np.savez(tmp_path / "log.npz", **ARRAYS | changes)
    with pytest.raises(ris_gym.InputError, match=rf"log\.npz: .*{message}"):
        locate_file(tmp_path / "log.npz", "siso")
