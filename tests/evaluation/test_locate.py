"""`ris-gym locate`: its uncertainties and its flags."""

import json
import tracemalloc

import numpy as np
import plain_geometric
import pytest
from conftest import EXAMPLES, play, rms

import ris_gym
from benchmarks.locate import CASES, Case, located, log_of, noise_like, rounded
from ris_eval import locate_file
from ris_gym.physics.rounding import rounding_noise

SITE, FAULTS = EXAMPLES / "site", EXAMPLES.parent / "tests" / "misread"


def judged(found, positions):
    """Which fixes are unflagged, and each one's error over its uncertainty."""
    errors_m = np.linalg.norm(found.estimates - positions, axis=1)
    return np.array(found.flags) == "", errors_m / found.uncertainty_m


@pytest.mark.parametrize(
    "name", ["room-8", "recording", "siso-halfwave", "street", "desk", "desk-power"]
)
def test_good_pilots_are_trusted_with_an_honest_uncertainty(name):
    heard, positions = log_of(CASES[name], 20, seed=2)
    trusted, scaled = judged(found := located(heard), positions)
    assert trusted.mean() >= 0.9 and found.likely_cause is None
    assert 0.3 < np.median(scaled) < 1.5 and scaled[trusted].max() < 5


@pytest.mark.parametrize("name", ["desk-rounded", "room-rounded"])
def test_loud_powers_in_whole_dbm_are_trusted_with_an_honest_uncertainty(name):
    heard, positions = log_of(CASES[name], 6, seed=2)
    trusted, scaled = judged(found := located(rounded(heard, 1)), positions)
    assert trusted.all() and 0.3 < np.median(found.misfit) < 1.5
    assert 0.3 < np.median(scaled) < 1.5 and scaled.max() < 4


@pytest.mark.parametrize("step_db", [0, 0.25, 1])
def test_the_noise_of_rounding_errs_as_the_rounding_does(step_db):
    exact, _ = play(
        200, measurement="power", power_dbm=60, pilots=8, direct_link=False, codebook="random"
    )
    heard = rounded(exact, step_db) if step_db else exact
    noise = rounding_noise(heard)
    if step_db:
        variances = 2 * noise * heard.pilots
        assert 0.8 < np.mean((heard.pilots - exact.pilots) ** 2 / variances) < 1.05
    else:
        assert not noise.any()


@pytest.mark.parametrize("name", ["room-65", "room-70", "office-55"])
def test_weak_pilots_are_right_or_flagged(name):
    heard, positions = log_of(CASES[name], 12, seed=2)
    trusted, scaled = judged(found := located(heard), positions)
    assert (scaled[trusted] < 5).all() and found.likely_cause is None
    assert "poor fit" not in found.flags and {"ambiguous", "no signal"} & set(found.flags)


def test_few_pilots_in_multipath_give_no_wrong_peak():
    found = locate_file(FAULTS / "room_multipath_8.npz", "room-multipath")
    assert found.flags[0] or rms(found.estimates - (-3.29, 3.43)) < 0.05


@pytest.mark.parametrize("power_dbm", [-20, 45, 100])
def test_noise_is_no_signal_at_any_power(power_dbm):
    scenario = ris_gym.load_scenario(SITE / "channels.npz", power_dbm=power_dbm)
    found = locate_file(FAULTS / "noise.npz", scenario)
    assert found.flags == ["no signal"] * 3 and found.likely_cause is None


@pytest.mark.parametrize("name", ["recording", "siso-power", "street"])
@pytest.mark.parametrize("amplitude", [1, 30])
def test_noise_of_any_loudness_is_flagged(name, amplitude):
    heard, _ = log_of(CASES[name], 3, seed=2)
    found = located(heard, pilots=noise_like(heard, amplitude, 0))
    assert all(found.flags) and found.likely_cause is None


def test_pilots_that_are_not_over_sigma_are_named_as_the_cause(command):
    options = ("--scenario", "siso-halfwave", "--paper-model", "--json")
    status, out, err = command("locate", FAULTS / "not_over_sigma.csv", *options)
    assert status == 0 and all(json.loads(out)["flagged"])
    assert "below the noise" in json.loads(out)["likely_cause"] and "divided by σ" in err


@pytest.mark.parametrize("case", [Case("siso-halfwave", 3, {}), CASES["desk"]], ids=["far", "desk"])
def test_conjugated_pilots_and_column_order_are_named_as_the_cause(case):
    heard, _ = log_of(case, 40 if case.scenario == "siso-halfwave" else 3, seed=2)
    grid = heard.ris.reshape(*heard.ris.shape[:-1], *heard.scenario.surface_shape)
    slips = {
        "conjugated": {"pilots": heard.pilots.conj()},
        "column order": {"ris": grid.mT.reshape(heard.ris.shape)},
    }
    for cause, changes in slips.items():
        found = located(heard, **changes)
        assert cause in found.likely_cause and all(found.flags)


def test_the_far_field_is_refused_and_the_site_that_it_names_works(command):
    arguments = ("locate", SITE / "pilots.npz", "--scenario", "siso")
    status, out, err = command(*arguments)
    assert (status, out) == (2, "") and "--paper-model" in err and "scenario street" in err
    record = json.loads(command(*arguments, "--paper-model", "--json")[1])
    errors_m = np.linalg.norm(
        np.subtract(record["estimates"], [(-30, 20), (-20, 40), (-10, 65)]), axis=1
    )
    assert (errors_m < 3 * np.array(record["uncertainty_m"])).all() and not record["likely_cause"]


def test_exact_path_lengths_over_two_surfaces_with_the_bs_off_their_normals():
    scenario = ris_gym.load_scenario(SITE / "corner.toml", power_dbm=40)
    (ris, _), positions = plain_geometric.random_probes(scenario), [(-5, 6, 1.2), (6, 12, 1.9)]
    pilots = plain_geometric.noisy_pilots(scenario, ris, positions, level_db=-6)
    heard = ris_gym.Measurements(scenario, np.stack([ris] * 2), None, pilots)
    trusted, scaled = judged(found := located(heard), positions)
    assert trusted.all() and (scaled < 4).all() and (found.uncertainty_m < 0.3).all()


def test_the_samples_give_three_dimensions(command):
    street = (SITE / "street.csv", "--scenario", "street")
    desk = (SITE / "desk.csv", "--scenario", SITE / "desk.toml", "--codebook", "random")
    for arguments, first_user in [(street, (-6, 6, 1.5)), (desk, (-0.4, 0.8, 1.2))]:
        status, out, err = command("locate", *arguments, "--csv")
        header, row, *_ = (line.split(",") for line in out.splitlines())
        assert (status, err, header[1:5]) == (0, "", ["x_m", "y_m", "z_m", "uncertainty_m"])
        assert rms(np.array(row[1:4], float) - first_user) < 3 * float(row[4])


def test_a_log_names_the_configurations_of_a_measured_table(tmp_path):
    beams = {f"beam {k}": np.array([k % 3, k // 3]) * 2.0 for k in range(9)}
    generator = np.random.default_rng(0)

    def rows(place, *cells):
        for name, aim in beams.items():
            level_dbm = -50 - 4 * np.linalg.norm(place - aim) + generator.normal(0, 0.5)
            yield ",".join(map(str, [*cells, name, level_dbm]))

    survey = [row for place in 4 * generator.random((80, 2)) for row in rows(place, *place)]
    (tmp_path / "survey.csv").write_text("\n".join(["x,y,ris,power_dbm", *survey]))
    (log := tmp_path / "log.csv").write_text("\n".join(["ris,power_dbm", *rows((1, 3))]))
    found = locate_file(log, tmp_path / "survey.csv")
    assert found.flags == [""] and rms(found.estimates - (1, 3)) < 0.4
    log.write_text("ris,power_dbm\nbeam 9,-60")
    with pytest.raises(ris_gym.InputError, match=r"Line 2: .*configuration .*'beam 9'"):
        locate_file(log, tmp_path / "survey.csv")


def test_memory_does_not_grow_with_the_fixes(tmp_path):
    heard, peaks = play(192, scenario="siso-halfwave", pilots=3, shared=True)[0], []
    for count in (1, 96, 192):
        np.savez(tmp_path / "log.npz", pilots=heard.pilots[:count], ris=heard.ris[0])
        tracemalloc.start()
        locate_file(tmp_path / "log.npz", "siso-halfwave", paper_model=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_flagged_fixes_still_exit_zero(command):
    measurements, positions = play(3, scenario="room", shared=True)
    ris, pilots = measurements.ris[0, :, 0].real, measurements.pilots * [[1], [0], [1]]
    pilots[2] = pilots[2, ::-1]
    np.savez("log.npz", pilots=pilots, ris=ris.astype(np.int8))
    status, out, err = command("locate", "log.npz", "--scenario", "room", "--json")
    record = json.loads(out, parse_constant=pytest.fail)
    assert (status, record["flags"]) == (0, ["", "too few pilots", "poor fit"]) and "2 of 3" in err
    assert rms(record["estimates"][0] - positions[0]) < 1e-3
