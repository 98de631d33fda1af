"""Scenario files, imperfect hardware, assumed scenarios, and moving a site."""

import json
import math
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import CONTINUOUS, DISCRETE, EXAMPLES, play, rms

import ris_gym
from ris_eval import evaluate
from ris_gym.families.catalog import SCENARIOS
from ris_gym.physics.hardware import reflection

COURTYARD = EXAMPLES / "site" / "courtyard.toml"


def dip(phase):
    return 0.3 + 0.7 * ((math.sin(phase - 1.35) + 1) / 2) ** 1.6


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_printed_scenario_loads_as_itself(command, name):
    status, text, _ = command("scenario", name)
    assert status == 0 and "# Transmit power" in text
    Path("site.toml").write_text("\ufeff" + text, newline="\r\n", encoding="utf-8")
    assert ris_gym.load_scenario("site.toml") == SCENARIOS[name]


def test_a_file_extends_a_built_in_scenario(tmp_path):
    (tmp_path / "Mine.TOML").write_text('extends = "miso-1ris"\nPilots = 3\n[BS]\nantennas = 2')
    scenario = ris_gym.load_scenario(tmp_path / "Mine.TOML", power_dbm=1)
    assert scenario.name == "Mine"
    assert scenario.differences(SCENARIOS["miso-1ris"]) == ["pilots", "power_dbm", "bs"]
    assert scenario.bs.spacing_wavelengths == SCENARIOS["miso-1ris"].bs.spacing_wavelengths


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "siso"\npilotz = 3', "Did you mean 'pilots'"),
        ('extends = "siso"\n[bs]\nantenas = 3', "Did you mean 'bs.antennas'"),
        (
            'extends = "siso"\n[[surfaces]]\nposition = [-40, 0, 0]\ncolums = 3',
            "'surfaces.0.columns'",
        ),
        ('extend = "siso"', "extends"),
        ('extends = "sisso"', "Did you mean 'siso'"),
        ('family = "far-field"\npilots = 3', "'area' is missing"),
        ('extends = "siso"\n[[surfaces]]\nposition = [-20, 40, -20]', "area .* surfaces.0"),
        ('extends = "room"\nfrequency_hz = 3.5', "frequency_hz=3.5"),
        ('extends = "siso"\npower_dbm = 1e6', "power_dbm"),
        ('extends = "siso"\nformat_version = 2', "format_version"),
        ("pilots = = 3", "line 1"),
    ],
)
def test_a_bad_file_is_named_with_its_field(tmp_path, text, message):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(ris_gym.InputError, match=rf"site\.toml: .*{message}"):
        ris_gym.load_scenario(tmp_path / "site.toml")


def test_a_site_is_evaluated_and_trained_on_with_no_code(command):
    site = ("--scenario", COURTYARD, "--set", "phase_bits=2")
    assert command("train", "vqc", *site, "--episodes=600", "--with=codewords=8", "--out=a")[0] == 0
    for agent in ("a", "random", "genie"):
        status, out, _ = command("evaluate", agent, *site, "--episodes", 50, "--json")
        assert status == 0 and json.loads(out)["rmse_m"] < 5  # a blind guess gives 9
    assert (
        f"--scenario {COURTYARD} --set phase_bits=2 --out" in command("evaluate", "vqc", *site)[2]
    )


def moved(scenario, turn_deg, shift):
    cos, sin = math.cos(math.radians(turn_deg)), math.sin(math.radians(turn_deg))
    rotation = np.array([[cos, sin], [-sin, cos]])

    def move(points):
        return np.asarray(points)[..., :2] @ rotation + shift

    def part(item, key):
        return item | {
            key: (*move(item[key]), *item[key][2:]),
            "axis_deg": item["axis_deg"] + turn_deg,
        }

    fields = scenario.model_dump()
    corners = move([(x, y) for x in scenario.area.x for y in scenario.area.y])
    x, y = zip(corners.min(0), corners.max(0), strict=True)
    fields["area"] |= {"x": x, "y": y}
    if scenario.family == "room":
        fields["bs_position"] = tuple(move(fields["bs_position"]))
        fields["walls"] = [part(wall, "first_tile") for wall in fields["walls"]]
    else:
        fields["bs"] = part(fields["bs"], "position")
        fields["surfaces"] = [part(surface, "position") for surface in fields["surfaces"]]
    return ris_gym.load_scenario(fields), move


@pytest.mark.parametrize(
    ("name", "fields", "turn_deg", "tolerance_m"),
    [
        ("miso-2ris", {}, 0, 1e-4),
        ("miso-2ris", {}, 90, 0.02),
        ("siso", {"surfaces": [{"position": (-40, 40, 0), "tilt_deg": 35}]}, 180, 0.02),
        ("miso-2ris", {"rician_factor": np.inf, "power_dbm": 60}, 37, 1e-3),
        ("room", {}, 270, 1e-6),
    ],
)
def test_estimates_move_with_the_site(name, fields, turn_deg, tolerance_m):
    measurements, _ = play(12, scenario=name, **fields)
    elsewhere, move = moved(measurements.scenario, turn_deg, (1000, -250))
    same = ris_gym.Measurements(elsewhere, measurements.ris, measurements.bs, measurements.pilots)
    assert rms(ris_gym.estimate(same) - move(ris_gym.estimate(measurements))) < tolerance_m


def test_a_flat_surface_s_rows_lie_where_the_docs_say():
    def pilot(**surface):
        site = {"surfaces": [{"position": (-40, 40, 0), **surface}], "rician_factor": np.inf}
        env = gym.make(CONTINUOUS, estimator=None, direct_link=False, power_dbm=200, **site)
        env.reset(seed=0)
        return env.step(np.linspace(0, 1, 5))[4]["pilot"]

    flat = pilot(rows=5, columns=1, axis_deg=100, tilt_deg=90)
    assert flat == pytest.approx(pilot(rows=1, columns=5, axis_deg=10))


def test_the_amplitude_follows_the_phase_with_gradients():
    scenario = ris_gym.load_scenario("siso", element_amplitude=dip)
    phases = torch.linspace(-3.1, 3.1, 40, dtype=float, requires_grad=True)
    expected = [dip(phase) * np.exp(1j * phase) for phase in phases.tolist()]
    np.testing.assert_allclose(
        reflection(scenario, np.exp(1j * phases.detach().numpy())), expected, atol=1e-4
    )
    reflection(scenario, torch.exp(1j * phases)).abs().sum().backward()
    slopes = [(dip(phase + 1e-5) - dip(phase - 1e-5)) / 2e-5 for phase in phases.tolist()]
    np.testing.assert_allclose(phases.grad, slopes, atol=0.01)


def test_the_posterior_knows_of_the_amplitude():
    measurements, positions = play(400, element_amplitude=dip, power_dbm=45)
    assert 0.85 < np.mean(ris_gym.posterior(measurements).credible_level(positions) <= 0.9) < 0.95


@pytest.mark.parametrize(
    ("fields", "within_m"),
    [
        ({"element_amplitude": dip, "codebook": "dft", "codebook_size": 32}, 1e-3),
        ({"phase_bits": 2, "codebook": "beams"}, 1e-3),
        ({"failed_fraction": 0.1}, 0.03),
        ({"measurement": "power"}, 1e-3),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else None,
)
def test_the_room_s_estimator_is_right_for_each_field(fields, within_m):
    assert (
        np.mean(evaluate("random", "room", 30, split="validation", **fields).errors_m < within_m)
        > 0.89
    )


def test_an_assumed_scenario_is_all_that_agent_and_estimator_see():
    class Witness(ris_gym.Agent):
        def act(self, step):
            assert step.measurements.scenario == self.problem.scenario == SCENARIOS["siso"]
            return step.rng.integers(64, 1)

    misplaced = [SCENARIOS["siso"].surfaces[0].model_dump() | {"position": (-40, 44, 0)}]
    options = {"episodes": 500, "surfaces": misplaced}
    wrong, right = (
        evaluate(Witness(), assumed_scenario="siso", **options),
        evaluate("random", **options),
    )
    np.testing.assert_array_equal(wrong.positions, right.positions)
    assert "assuming siso" in wrong.task and wrong.scenario.surfaces[0].position[1] == 44
    assert np.mean(wrong.estimates - wrong.positions, axis=0)[1] < -2 and right.rmse_m < 3
    with pytest.raises(ris_gym.InputError, match="same antennas"):
        evaluate("random", assumed_scenario="miso-1ris")


@pytest.mark.parametrize(
    "options",
    [
        {"surfaces": [{"position": (-40, 40, 0), "rows": 64, "columns": 64}], "pilots": 2},
        {"codebook_size": 100_000},
    ],
)
def test_large_sites_work(options):
    env = gym.make(DISCRETE, **options)
    env.reset(seed=0, options={"position": (-30, 66)})  # 28 m from a blind guess
    for codeword in np.linspace(0, env.action_space.nvec - 1, env.unwrapped.scenario.pilots):
        info = env.step(codeword.astype(int))[4]
    assert info["error_m"] < 18
    with pytest.raises(ris_gym.InputError, match="at most"):
        gym.make(DISCRETE, surfaces=[{"position": (-40, 40, 0), "rows": 512}], codebook_size=10**5)
