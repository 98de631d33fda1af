"""`ris-gym trace`, with Sionna RT itself. It is the outside check of the geometric model."""

import numpy as np
import pytest
from conftest import EXAMPLES, random_probes

import ris_gym
from ris_eval import evaluate
from ris_gym.families.tracing.scene import TracedScene
from ris_gym.physics.stream import EpisodeStream

CANYON, SITE = "simple_street_canyon", EXAMPLES / "trace" / "street_canyon.toml"
SURFACE = {"position": (0, 0, 5), "axis_deg": 170, "columns": 8, "rows": 8, "tilt_deg": 15}
KNOWN = {"clock_bias": False, "random_phase": False, "gain_spread_db": 0, "power_dbm": 150}
QUICK = {"rays": 2000, "depth": 2}


@pytest.fixture(scope="module", autouse=True)
def rt():
    try:
        TracedScene("empty", 28e9, 0, 100)
    except ris_gym.UnsupportedTask as error:
        pytest.skip(str(error))
    import sionna.rt

    return sionna.rt


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    "fields",
    [
        {"direct_link": False},
        {"subcarriers": 1, "area": {"x": (-1, 1), "y": (0.5, 2), "z": 4}, "direct_link": False},
        {"bs": {"antennas": 4, "axis_deg": 60}, "subcarriers": 4},
        {
            "bs": {"antennas": 2},
            "direct_link": False,
            "surfaces": [SURFACE, {"position": (3, 17, 4), "axis_deg": 10, "columns": 3}],
        },
    ],
    ids=["tones", "near", "antennas", "unequal"],
)
def test_an_empty_scene_gives_the_pilots_of_the_geometric_model(tmp_path, fields):
    site = ris_gym.load_scenario("street", **{"surfaces": [SURFACE]} | KNOWN | fields)
    assert ris_gym.trace("empty", site, 6, tmp_path / "a.npz", **QUICK).kept == 6
    traced, (ris, bs) = ris_gym.load_scenario(tmp_path / "a.npz"), random_probes(site)
    assert not traced.as_modelled().differences(site)
    users, pilots = EpisodeStream(traced, "train", 0).positions(0, 8), []
    for stream in (EpisodeStream(each, "train", 0) for each in (traced, site)):
        channel = stream.draw(0, 8, users).channel
        probes = zip(ris.reshape(len(ris), -1), bs, strict=True)
        pilots.append(np.array([stream.model.signal(channel, *probe) for probe in probes]))
    assert relative_error(*pilots) < 0.01


def test_each_element_has_the_gains_that_sionna_gives_an_antenna_there(tmp_path, rt):
    """Sionna places and traces the 64 antennas itself, with every reflection in the street."""
    surface = {"position": (0, -8, 6), "axis_deg": 180}
    fields = {"surfaces": [surface], "element_pattern": "isotropic", "subcarriers": 2}
    site = ris_gym.load_scenario(SITE, **fields)
    ris_gym.trace(CANYON, site, 5, tmp_path / "a.npz", rays=2000, depth=1)
    ours = np.load(tmp_path / "a.npz")

    scene = rt.load_scene(rt.scene.simple_street_canyon)
    scene.frequency, antenna = 28e9, {"pattern": "iso", "polarization": "V"}
    scene.tx_array = rt.PlanarArray(num_rows=8, num_cols=8, **antenna)
    scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, **antenna)
    scene.add(rt.Transmitter("ris", position=surface["position"], orientation=(np.pi / 2, 0, 0)))
    for number, end in enumerate([site.bs.position, ours["positions"][0].tolist()]):
        scene.add(rt.Receiver(f"end-{number}", position=end))
    solver = rt.PathSolver()
    paths = solver(scene, 1, 1000, 2000, synthetic_array=False)
    tones = paths.cfr(ours["tone_offsets_hz"], normalize_delays=False, out_type="numpy")
    # Its elements run down each column from the top, and ours along each row from the bottom.
    hops = tones.reshape(2, 8, 8, 2)[:, :, ::-1].swapaxes(1, 2).reshape(2, 64, 2)
    assert relative_error(ours["cascade"][0, 0, 0], hops[0] * hops[1]) < 0.03
    assert paths.valid.numpy().sum() > 3 * 2 * 64  # it is not the line of sight alone


def test_the_result_is_the_same_for_any_chunk_and_after_an_interruption(tmp_path):
    site = ris_gym.load_scenario(SITE, area={"y": (0, 14)}, subcarriers=4)
    whole = ris_gym.trace(CANYON, site, 30, tmp_path / "whole.npz", **QUICK)
    stored = np.load(tmp_path / "whole.npz")
    assert whole.kept + whole.indoors == 30 and whole.indoors > 3
    assert 8 < stored["positions"][:, 1].max() < 9.572  # the facade

    def interrupt(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ris_gym.trace(CANYON, site, 30, tmp_path / "parts.npz", chunk=7, show=interrupt, **QUICK)
    with pytest.raises(ris_gym.InputError, match="unfinished run"):
        ris_gym.trace(CANYON, site, 30, tmp_path / "parts.npz", seed=1, **QUICK)
    assert ris_gym.trace(CANYON, site, 30, tmp_path / "parts.npz", chunk=7, **QUICK).resumed == 7
    for name, array in np.load(tmp_path / "parts.npz").items():
        assert relative_error(array, stored[name]) < 1e-5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["parts.npz", "whole.npz"]


def test_only_a_surface_indoors_keeps_the_users_indoors(tmp_path):
    """The built-in street has its BS, and the users beyond y = 9.57, in the northern building."""
    site = ris_gym.load_scenario("street", subcarriers=1)
    outdoors = ris_gym.trace(CANYON, site, 14, tmp_path / "a.npz", **QUICK)
    assert outdoors.indoors > 2 and outdoors.is_bs_walled_in
    hall = ris_gym.load_scenario(site, surfaces=[{"position": (0, 20, 6), "axis_deg": 0}])
    indoors = ris_gym.trace(CANYON, hall, 14, tmp_path / "b.npz", **QUICK)
    assert indoors.indoors == 0 and not indoors.is_bs_walled_in


def test_the_geometric_belief_locates_users_in_the_traced_street(command):
    arguments = ["--scenario", SITE, "--users", 30, "--rays", 2000, "--depth", 2, "--out", "a.npz"]
    status, output, _ = command("trace", CANYON, *arguments)
    assert status == 0 and "30 of 30 users" in output
    options = {"scenario": "a.npz", "assumed_scenario": "geometry", "split": "train"}
    assert evaluate("spotlight", episodes=12, **options).median_m < 0.5
    assert "already exists" in command("trace", CANYON, *arguments)[2]


@pytest.mark.parametrize(
    ("scene", "scenario", "fields", "message"),
    [
        ("street_canyon", SITE, {}, "simple_street_canyon"),
        ("broken.xml", SITE, {}, "cannot load broken.xml"),
        (CANYON, "siso", {}, "geometric"),
        (CANYON, SITE, {"area": {"y": (12, 14)}}, "inside buildings"),
        (CANYON, SITE, {"subcarriers": 16_000, "subcarrier_spacing_hz": 1e3}, "at most 1.2 GB"),
    ],
)
def test_mistakes_are_explained(monkeypatch, tmp_path, scene, scenario, fields, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.xml").write_text("<scene")
    with pytest.raises(ris_gym.InputError, match=message):
        ris_gym.trace(scene, ris_gym.load_scenario(scenario, **fields), 50, "a.npz", **QUICK)
    assert [path.name for path in tmp_path.iterdir()] == ["broken.xml"]
