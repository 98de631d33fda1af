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
from ris_eval.pilot_log import read_pilots

SITE = EXAMPLES / "site"
CLEAN = (SITE / "pilots.csv").read_text()
ARRAYS = dict(np.load(SITE / "pilots.npz"))
SISO = ("--scenario", "siso", "--paper-model", "--calibrated")
STREET = dict(np.load(SITE / "street.npz"))
TONES = (SITE / "street.csv").read_text().splitlines()
PAIR = r"(-?\d+\.\d+),(-?\d+\.\d+)"


@pytest.fixture(scope="module")
def expected():
    ris = np.broadcast_to(ARRAYS["ris"][:, None], (3, 6, 1, 64))
    heard = ris_gym.Measurements(ris_gym.load_scenario(), ris, None, ARRAYS["pilots"])
    return ris_gym.posterior(heard).mean


def in_paper_model(path):
    return locate_file(path, "siso", calibrated=True, paper_model=True)


def measurements_of(path, scenario, **options):
    ((_, heard),) = read_pilots(path, ris_gym.load_scenario(scenario), **options).batches()
    return heard


@pytest.mark.parametrize("suffix", ["npz", "mat", "csv"])
def test_the_samples_are_located_in_every_format(command, expected, suffix):
    arguments = ("locate", SITE / f"pilots.{suffix}", *SISO)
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
    np.testing.assert_allclose(in_paper_model(tmp_path / "log.CSV").estimates, expected)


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
    status, out, err = command("locate", "log.csv", *SISO)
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
    out = command(
        "locate", "log.csv", "--scenario=miso-2ris", *SISO[2:], "--index-base=1", "--csv"
    )[1]
    first, second = csv.DictReader(io.StringIO(out))
    assert (first["fix"], second["fix"]) == ("'=1+1", "b")
    assert float(first["x_m"]) == pytest.approx(
        ris_gym.posterior(measurements).mean[0, 0], abs=1e-3
    )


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
        np.testing.assert_allclose(in_paper_model(tmp_path / "log.mat").estimates, expected[:count])


def test_square_pilots_need_the_layout(command, expected):
    np.savez("log.npz", pilots=np.tile(ARRAYS["pilots"], (2, 1)).T, ris=ARRAYS["ris"])
    arguments = ("locate", "log.npz", *SISO, "--json")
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
        in_paper_model(tmp_path / "log.npz")


@pytest.mark.parametrize("suffix", ["npz", "mat", "csv"])
def test_tones_are_read_from_every_format(suffix):
    heard = measurements_of(SITE / f"street.{suffix}", "street")
    np.testing.assert_array_equal(heard.pilots, STREET["pilots"])
    # The CSV names codewords, which another processor shapes up to a few milliradians apart.
    tolerance = 0.02 if suffix == "csv" else 1e-6
    np.testing.assert_allclose(heard.ris[2, :, 0], STREET["ris"], atol=tolerance)


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
def test_tones_as_people_save_them(tmp_path, save):
    pilots, ris = STREET["pilots"], STREET["ris"].astype(complex)
    for meant, arrays in [
        (pilots, {"pilots": pilots.T, "ris": ris.T, "power_dbm": np.array(20.0)}),
        (pilots[:1], {"pilots": pilots[0], "ris": ris}),
        (pilots[:1], {"pilots": pilots[0].T, "ris": ris}),
        (pilots[:, :1], {"pilots": pilots[:, :1], "ris": ris[:1]}),
    ]:
        save(tmp_path / "log.mat", arrays)
        np.testing.assert_array_equal(measurements_of(tmp_path / "log.mat", "street").pilots, meant)


@pytest.mark.parametrize("first", [0, 1, -16])
def test_rows_of_tones_may_come_in_any_order_and_repeat_a_codeword(tmp_path, first):
    rows = [
        f"{ris},{tone + first},{t + 1j * tone}"
        for tone in range(31, -1, -1)
        for t, ris in enumerate([5, 0, 5])
    ]
    (tmp_path / "log.csv").write_text("\n".join(["ris,Subcarrier,pilot", *rows]))
    heard = measurements_of(tmp_path / "log.csv", "street")
    np.testing.assert_array_equal(heard.pilots[0], np.arange(3)[:, None] + 1j * np.arange(32))
    np.testing.assert_array_equal(
        heard.ris[0, :, 0], ris_gym.load_codebook(None, "street").ris[[5, 0, 5]]
    )


@pytest.mark.parametrize(
    ("lines", "scenario", "message"),
    [
        (TONES[:40] + TONES[41:], "street", "Line 34: .* 31 of the 32 subcarriers"),
        (TONES[:9], "street", "32 subcarriers with no gaps, got 8"),
        (CLEAN.splitlines(), "street", "column `subcarrier`"),
        (TONES, "desk", "`subcarrier`, but the scenario has one"),
        (["ris,power_dbm", "0,-70"], "desk", "measurement=power"),
        (["ris,power,power_dbm", "0,1,-70", "1,2,-67"], SITE / "desk.toml", "Keep one"),
        (["ris,power_dbm", "0,1e6"], SITE / "desk.toml", "at most 250 dBm"),
    ],
    ids=range(7),
)
def test_bad_tones_and_levels_are_explained(tmp_path, lines, scenario, message):
    (tmp_path / "log.csv").write_text("\n".join(lines))
    with pytest.raises(ris_gym.InputError, match=message):
        measurements_of(tmp_path / "log.csv", scenario, codebook="random")


def test_powers_in_dbm_are_taken_over_the_noise(tmp_path):
    (tmp_path / "log.csv").write_text("ris;Power (dBm)\n0;-115\n1;-95,0\n")
    (tmp_path / "sent.csv").write_text("ris,power,power_dbm\n0,1,20\n1,100,20\n")
    np.savez(tmp_path / "log.npz", power_dbm=[-115, -95], ris=np.ones((2, 1024)))
    for name in ("log.csv", "sent.csv", "log.npz"):
        options = {"codebook": "random"} if name.endswith("csv") else {}
        heard = measurements_of(tmp_path / name, SITE / "desk.toml", **options)
        np.testing.assert_allclose(heard.pilots, [[1, 100]])


def test_a_smaller_surface_may_be_padded_with_zeros(tmp_path):
    ris = np.ones((30, 2, 256))
    ris[:, 1, 96:] = 0
    np.savez(tmp_path / "log.npz", pilots=STREET["pilots"], ris=ris)
    assert (measurements_of(tmp_path / "log.npz", SITE / "corner.toml").ris == 1).all()
