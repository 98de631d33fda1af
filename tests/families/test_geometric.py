"""The geometric family against reference values, a plain implementation and Monte Carlo."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import plain_geometric as plain
import pytest
from conftest import CONTINUOUS
from scipy import special, stats

import ris_gym
from ris_gym import InputError, UnsupportedTask, load_scenario, position_error_bound
from ris_gym.channels import EpisodeStream, channel_model, pilot_law

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "geometric.json").read_text())
STEADY = {"clock_bias": False, "random_phase": False, "gain_spread_db": 0}
UNEVEN = {
    "frequency_hz": 26e9,
    "subcarriers": 8,
    "subcarrier_spacing_hz": 15e6,
    "pilots": 6,
    "power_dbm": 30,
    "bs": {"position": (-12, 10, 7), "antennas": 4, "axis_deg": 60},
    "surfaces": [
        {"position": (0, 0, 5), "axis_deg": 170, "columns": 12, "rows": 8, "tilt_deg": 15},
        {"position": (3, 17, 4), "axis_deg": 10, "columns": 6, "rows": 6},
    ],
}
SMALL = {
    "area": {"x": (-2, 2), "y": (3, 6), "z": 1.5},
    "surfaces": [{"position": (0, 0, 4), "axis_deg": 180, "columns": 8, "rows": 8}],
    "subcarriers": 8,
    "subcarrier_spacing_hz": 20e6,
    "pilots": 8,
    "power_dbm": 38,
}
L_SHAPE = [(-2, 3), (2, 3), (2, 4), (-1, 4), (-1, 6), (-2, 6)]


def signals(scenario, ris, bs, user, count=1):
    """The package's noiseless pilots (count, T, F) of one user."""
    stream = EpisodeStream(scenario, "train", 0)
    channel = stream.draw(0, count, np.tile(np.array(user, float), (count, 1))).channel
    pilots = [stream.model.signal(channel, ris[t].ravel(), bs[t]) for t in range(len(ris))]
    return np.stack(pilots, axis=1).reshape(count, len(ris), -1)


def plainly_heard(scenario, users, seed=0):
    """Measurements from the plain model, under random probes."""
    ris, bs = plain.random_probes(scenario, seed)
    probes = (np.broadcast_to(each, (len(users), *each.shape)) for each in (ris, bs))
    return ris_gym.Measurements(scenario, *probes, plain.noisy_pilots(scenario, ris, users, bs))


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_values(name):
    scenario = load_scenario("street", **UNEVEN) if name == "uneven" else load_scenario(name)
    t, k = np.arange(1, scenario.pilots + 1), np.arange(1, scenario.surface_count + 1)
    ris = np.exp(0.37j * t[:, None, None] * k[:, None] * np.arange(scenario.elements) ** 2)
    bs, known = np.exp(0.9j * np.outer(t, np.arange(scenario.antennas))), REFERENCE[name]
    expected = np.array([known["first_subcarrier"], known["last_subcarrier"]]) @ [1, 1j]
    ours = signals(load_scenario(scenario, **STEADY), ris, bs, known["user"])[0]
    theirs = plain.path_signals(scenario, ris, bs, known["user"]).sum(axis=0)
    np.testing.assert_allclose(theirs[:3, [0, -1]].T, expected, rtol=1e-7)
    np.testing.assert_allclose(ours, theirs, atol=2e-5 * abs(theirs).max())
    assert plain.bound_m(scenario, ris, bs, known["user"]) == pytest.approx(known["bound_m"], 1e-4)
    bound_m = position_error_bound(scenario, ris, known["user"], bs)
    assert bound_m == pytest.approx(known["bound_m"], 1e-4)


@pytest.mark.parametrize(
    "fields",
    [
        {"clock_bias": False},
        {"subcarriers": 1},
        {"subcarriers": 3, "direct_link": False},
        {"subcarriers": 2001, "subcarrier_spacing_hz": 120e3},
        {"element_pattern": "isotropic", "area": {"z": 1.2}},
        {"bs": UNEVEN["bs"] | {"spacing_wavelengths": 3}, "power_dbm": 90},
        {"surfaces": [each | {"spacing_wavelengths": 0.3} for each in UNEVEN["surfaces"][::-1]]},
    ],
)
def test_pilots_and_bounds_match_the_plain_model(fields):
    scenario = load_scenario("street", **UNEVEN | fields)
    (ris, bs), user = plain.random_probes(scenario), scenario.area.spread(2)[1]
    expected = plain.path_signals(scenario, ris, bs, user).sum(axis=0)
    ours = signals(load_scenario(scenario, **STEADY), ris, bs, user)[0]
    np.testing.assert_allclose(ours, expected, atol=min(0.01, 2e-5 * abs(expected).max()))
    bound_m = position_error_bound(scenario, ris, user, bs)
    assert bound_m == pytest.approx(plain.bound_m(scenario, ris, bs, user), 2e-3)


def test_the_bounds_of_keykhosravi_and_others():
    """arXiv:2011.02391. Their noise is per tone, and their power is spread over the tones."""
    scenario = load_scenario(
        "street",
        frequency_hz=30e9,
        subcarriers=3000,
        subcarrier_spacing_hz=120e3,
        pilots=256,
        noise_dbm=-174 + 8 + 10 * np.log10(120e3),
        element_pattern="isotropic",
        bs={"position": (5, 5, 0)},
        surfaces=[{"position": (0, 0, 0), "axis_deg": 180, "columns": 64, "rows": 64}],
        area={"x": (-25, 0), "y": (0, 25), "z": (-11, -9)},
    )
    users = [(-r / 2**0.5, r / 2**0.5, -10) for r in (1, 5, 10, 20, 35)]
    bounds_m = position_error_bound(scenario, plain.random_probes(scenario)[0], users)
    np.testing.assert_allclose(bounds_m, [0.0889, 0.0518, 0.0893, 0.320, 1.29], rtol=0.1)


def test_a_flat_surface_mirrors():
    """The BS is 3 m to the left of the surface and 1 m above, so the beam goes right and down."""
    scenario = load_scenario("desk", area={"x": (-4, 4), "y": (3, 5), "z": (0, 3)}, **STEADY)
    users = [(x, 4, z) for x in np.arange(-4, 4.1, 0.5) for z in np.arange(0, 3.1, 0.5)]
    stream = EpisodeStream(scenario, "train", 0)
    channel = stream.draw(0, len(users), np.array(users)).channel
    assert users[abs(stream.model.signal(channel, np.ones(1024, complex), None)).argmax()] == (
        3,
        4,
        0.5,
    )


def test_an_aimed_surface_adds_every_element_in_phase():
    scenario, user = load_scenario("desk", **STEADY), np.array([0.3, 1.1, 1.7])
    ris, bs = channel_model(scenario).aim(user[None])
    lone = plain.path_signals(scenario, np.eye(1, 1024)[None], bs, user)
    assert abs(signals(scenario, ris, bs, user)) == pytest.approx(1024 * abs(lone), 1e-4)


def test_the_clock_is_uniform_and_each_gain_has_its_own_phase_and_level():
    scenario, user = load_scenario("street", **SMALL | {"power_dbm": 80}), (1, 4)
    ris, bs = plain.random_probes(scenario)
    heard, paths = (
        signals(scenario, ris, bs, user, 1500),
        plain.path_signals(scenario, ris, bs, user),
    )
    gains = np.array([np.linalg.pinv(paths[..., i].T) @ heard[..., i].T for i in (3, 4)])
    clocks = -np.angle(gains[1] / gains[0]) / (2 * np.pi) % 1
    np.testing.assert_allclose(np.exp(2j * np.pi * (clocks[0] - clocks[1])), 1, atol=1e-4)
    levels_db, apart = 20 * np.log10(abs(gains[0])), np.angle(gains[0, 0] / gains[0, 1])
    assert stats.kstest(clocks[0], "uniform").pvalue > 1e-3
    assert stats.kstest(apart, "uniform", (-np.pi, 2 * np.pi)).pvalue > 1e-3
    assert stats.kstest(levels_db.ravel(), "norm", (0, 2)).pvalue > 1e-3
    assert abs(np.corrcoef(levels_db)[0, 1]) < 0.1


@pytest.mark.parametrize(
    "fields",
    [
        {"scatterers": 2},
        {"scatterers": 3, "scatterer_rcs_m2": 0.5, "direct_link": False},
        {"rician_factor": 2, "direct_link": False},
        {"rician_factor": 5, "bs": {"antennas": 3}},
        {"failed_fraction": 0.3},
    ],
)
def test_scatter_has_the_plain_models_distribution(fields):
    scenario, user = load_scenario("street", **SMALL | STEADY | fields), (1, 4)
    (ris, bs), generator = plain.random_probes(scenario), np.random.default_rng(0)
    clean = plain.path_signals(scenario, ris, bs, user).sum(axis=0)
    ours = signals(scenario, ris, bs, user, 3000) - clean
    theirs = (
        np.array([plain.signal(scenario, ris, bs, user, generator) for _ in range(300)]) - clean
    )
    summaries = (
        lambda extra: (abs(extra) ** 2).sum(axis=(1, 2)),
        lambda extra: (extra * clean.conj()).real.sum(axis=(1, 2)),
        lambda extra: np.angle((extra[..., 1:] * extra[..., :-1].conj()).sum(axis=(1, 2))).round(2),
        lambda extra: abs(extra[:, 0, 0] - extra[:, 1, 0]),
    )
    for summary in summaries:
        assert stats.ks_2samp(summary(ours), summary(theirs)).pvalue > 1e-3


@pytest.mark.parametrize("corners", [L_SHAPE, L_SHAPE[::-1], [*L_SHAPE, L_SHAPE[0]]])
def test_users_are_uniform_over_a_polygon(corners):
    scenario = load_scenario("street", area={"polygon": corners})
    x, y, z = EpisodeStream(scenario, "test", 0).positions(0, 24_000).T
    counts = np.histogram2d(x, y, (8, 6), [(-2, 2), (3, 6)])[0]
    assert not counts[2:, 2:].any() and scenario.area.volume == pytest.approx(12)
    assert stats.chisquare(counts[counts > 0]).pvalue > 1e-3 and np.count_nonzero(counts) == 24
    assert stats.kstest(z, "uniform", (0.5, 2)).pvalue > 1e-3
    with pytest.raises(InputError, match="inside the area's polygon"):
        gym.make(CONTINUOUS, scenario=scenario, estimator=None).reset(
            options={"position": (1, 5, 1)}
        )


@pytest.mark.parametrize(
    "fields",
    [
        {"area": {"polygon": L_SHAPE, "z": 1.5}},
        {"clock_bias": False, "bs": {"antennas": 2}},
        {"subcarriers": 1, "power_dbm": 38},
        {"subcarriers": 2048, "subcarrier_spacing_hz": 120e3},
        {"measurement": "power"},
        UNEVEN | {"direct_link": False, "power_dbm": 45},
    ],
)
def test_the_plain_models_users_are_located_at_the_bound(fields):
    scenario = load_scenario("street", **SMALL | fields)
    users = scenario.area.spread(2 if scenario.tones > 100 else 12)
    heard = plainly_heard(scenario, users)
    bounds_m = position_error_bound(scenario, heard.ris[0], users, heard.bs[0])
    ratios = np.linalg.norm(ris_gym.estimate(heard) - users, axis=1) / bounds_m
    assert np.median(ratios) < 1.3 and ratios.max() < 4 and np.median(bounds_m) < 0.15


@pytest.mark.parametrize("power_dbm", [15, 22])
def test_the_posterior_is_that_of_the_true_spread_of_levels(power_dbm):
    """With one path, the phase averages to a Bessel function, and the level is summed over."""
    fields = {"direct_link": False, "clock_bias": False, "power_dbm": power_dbm}
    scenario = load_scenario("street", **SMALL | fields)
    heard, points = plainly_heard(scenario, scenario.area.spread(20)), scenario.area.lattice(16, 12)
    paths = np.array(
        [plain.path_signals(scenario, heard.ris[0], heard.bs[0], x)[0] for x in points]
    )
    levels = 10 ** (stats.norm.ppf((np.arange(41) + 0.5) / 41, 0, 2) / 20)[:, None, None]
    match = 2 * levels * abs(np.einsum("btf,stf->bs", heard.pilots, paths.conj()))
    exact = match + np.log(special.i0e(match)) - levels**2 * (abs(paths) ** 2).sum(axis=(1, 2))
    exact = special.softmax(special.logsumexp(exact, axis=0), axis=1)
    ours = pilot_law(scenario).likelihood(heard)(np.tile(points, (20, 1, 1))).log_density
    assert abs(special.softmax(ours, axis=1) - exact).sum(axis=1).mean() / 2 < 0.03


def test_regions_cover_among_scatterers_that_share_the_users_delay():
    fields = {"subcarriers": 32, "subcarrier_spacing_hz": 2e6, "power_dbm": 55, "scatterers": 4}
    scenario = load_scenario("street", **SMALL | fields)
    users = scenario.area.spread(80)
    levels = ris_gym.posterior(plainly_heard(scenario, users)).credible_level(users)
    assert np.mean(levels <= 0.9) >= 0.85


@pytest.mark.parametrize("estimator", ["pso", "ga", "ga-pso"])
def test_the_optimisers_find_the_posteriors_peak(estimator):
    fields = {"area": {"polygon": L_SHAPE, "z": (1, 2)}, "power_dbm": 45}
    scenario = load_scenario("street", **SMALL | fields)
    heard = plainly_heard(scenario, scenario.area.spread(1))
    found, posterior = ris_gym.estimate(heard, estimator), ris_gym.posterior(heard)
    assert scenario.area.contains(found).all()
    assert np.linalg.norm(found - posterior.mean) < np.trace(posterior.covariance[0]) ** 0.5


def test_the_uncertainty_shows_that_range_is_open():
    """One distant surface, no direct path and no clock give the direction, and little else."""
    area = {"x": (-3, 3), "y": (8, 20), "z": (1, 5)}
    fields = {"area": area, "direct_link": False, "power_dbm": 50}
    scenario, user = load_scenario("street", **SMALL | fields), np.array([[1.0, 14, 3]])
    covariance = ris_gym.posterior(plainly_heard(scenario, user)).covariance[0]
    variances, directions = np.linalg.eigh(covariance)
    ray = user[0] - scenario.surfaces[0].position
    assert variances[2] ** 0.5 > 2 and variances[1] ** 0.5 < 0.1
    assert abs(directions[:, 2] @ ray) > 0.999 * np.linalg.norm(ray)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"bs": {"position": (-15, -2, 8)}}, "bs is behind every surface"),
        ({"area": {"y": (-1, 14)}}, r"user at \(.*, -1, .*\) would be behind every surface"),
        ({"area": {"polygon": [(0, 4), (4, 8), (4, 4), (0, 8)]}}, "crosses itself"),
        ({"area": {"polygon": [(0, 4), (1, 5), (2, 6)]}}, "polygon"),
        ({"area": {"polygon": [(0, 4), (1, 5)]}}, "polygon"),
        ({"area": {"z": (2, 1)}}, "low < high"),
        ({"area": {"y": (0, 4), "z": 6}}, "within 2 wavelengths"),
        ({"subcarriers": 512}, "wide.* c / bandwidth"),
        ({"frequency_hz": 28}, "frequency_hz"),
    ],
)
def test_senseless_sites_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        load_scenario("street", **fields)


def test_users_beside_the_surface_of_a_large_site_are_found():
    scenario = load_scenario("street", area={"x": (-500, 500), "y": (2, 1000)}, power_dbm=35)
    users = np.random.default_rng(0).uniform((-8, 3, 0.5), (8, 12, 2.5), (16, 3))
    heard = plainly_heard(scenario, users)
    errors_m = np.linalg.norm(ris_gym.estimate(heard) - users, axis=1)
    assert (errors_m < 5 * position_error_bound(scenario, heard.ris[0], users)).all()


@pytest.mark.parametrize(("side_m", "clock_bias"), [(2e3, False), (1e5, True)])
def test_a_site_too_large_to_search_is_refused_before_any_pilot(side_m, clock_bias):
    area = {"x": (-side_m / 2, side_m / 2), "y": (4, side_m)}
    with pytest.raises(UnsupportedTask, match="too large to search"):
        gym.make(CONTINUOUS, scenario="street", area=area, clock_bias=clock_bias)


@pytest.mark.parametrize("fields", [(), ("--set", f"area.polygon={json.dumps(L_SHAPE)}")])
def test_the_printed_scenario_loads_as_itself(command, fields):
    Path("site.toml").write_text(command("scenario", "street", *fields)[1], encoding="utf-8")
    changes = {"area": {"polygon": L_SHAPE}} if fields else {}
    assert load_scenario("site.toml") == load_scenario("street", **changes)
