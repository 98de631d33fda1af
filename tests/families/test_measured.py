"""Measured tables, and cross-validation."""

import gymnasium as gym
import numpy as np
import pytest
import scipy.io
from conftest import CONTINUOUS, DISCRETE, EXAMPLES, play, rms, save_v73

import ris_eval
import ris_gym
from benchmarks.surveys import arc, as_csv, hall, played, room
from ris_agents import Controller
from ris_eval import evaluate
from ris_gym.physics.channel import SPLITS
from ris_gym.physics.stream import EpisodeStream


def small(readings=2):
    """Every reading differs, so that it shows where it came from."""
    generator = np.random.default_rng(0)
    powers = -90 + generator.permutation(12 * 11 * readings).reshape(12, 11, readings) / 8
    return {"positions": generator.random((12, 2)).round(3), "power_dbm": powers}


def saved(folder, arrays, **fields):
    np.savez(folder / "table.npz", **arrays)
    return ris_gym.load_scenario(folder / "table.npz", **fields)


def test_an_episode_replays_its_positions_readings_and_a_gap_is_zero(tmp_path):
    arrays = small()
    arrays["power_dbm"][:, 3], arrays["power_dbm"][:, 7, 0] = np.nan, -np.inf
    scenario = saved(tmp_path, arrays, pilots=3)
    env = gym.make_vec(DISCRETE, 200, scenario=scenario, estimator=None)
    env.reset(seed=0)
    either, second, gap = (env.step(np.full((200, 1), action))[4] for action in (10, 7, 3))
    rows = (gap["position"][:, None] == arrays["positions"]).all(axis=-1).argmax(axis=1)
    heard_dbm = [10 * np.log10(each["pilot"]) + scenario.noise_dbm for each in (either, second)]
    matches = np.isclose(heard_dbm[0][:, None], arrays["power_dbm"][rows, 10])
    assert matches.any(axis=1).all() and 70 < matches[:, 0].sum() < 130
    np.testing.assert_allclose(heard_dbm[1], arrays["power_dbm"][rows, 7, 1])
    assert not gap["pilot"].any()


def test_every_way_of_saving_gives_the_same_table(tmp_path):
    arrays = small()
    arrays["power_dbm"][2, 5] = np.nan
    digest, text = saved(tmp_path, arrays).digest, as_csv(**arrays)
    scipy.io.savemat(tmp_path / "columns.mat", {name: each.T for name, each in arrays.items()})
    save_v73(tmp_path / "v73.mat", arrays)
    header, *rows = text.splitlines()
    x, y = arrays["positions"][2]
    gaps = [f"{x},{y},beam5,{cell}" for cell in ("", "NaN", "#N/A", "-Inf")]
    (tmp_path / "shuffled.csv").write_text("\n".join([header, *rows[::-1], *gaps]))
    (tmp_path / "german.csv").write_text(text.replace(",", ";").replace(".", ","))
    (tmp_path / "numbered.csv").write_text(text.replace("beam3,", "3.0,", 1).replace("beam", ""))
    assert {ris_gym.load_scenario(path).digest for path in tmp_path.iterdir()} == {digest}


def test_heights_that_vary_are_estimated(tmp_path):
    arrays = small()
    for heights, dimensions in ((np.full(12, 1.5), 2), (np.linspace(1, 2, 12), 3)):
        positions = np.column_stack([arrays["positions"], heights])
        result = evaluate(
            "bayes", scenario=saved(tmp_path, arrays | {"positions": positions}), episodes=4
        )
        assert result.estimates.shape == (4, dimensions)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"power_dbm": np.zeros((13, 4))}, "each of 12 positions"),
        ({"power_dbm": np.full((12, 4), np.nan)}, "no signal"),
        ({"power_dbm": np.resize([-60, -999], (12, 4))}, "got -999.*NaN"),
        ({"power_dbm": np.resize([-60, -70, 0], (12, 4))}, "has zeros"),
        ({"power_dbm": np.resize([1e-9, 1e-7], (12, 4))}, "Convert to dBm"),
        ({"pilots": np.ones((12, 4), complex)}, "both"),
        ({"power_dbm": None, "pilots": np.resize([1, 2], (12, 4))}, "as `power_dbm`"),
        ({"split": np.full(12, 2)}, "train"),
    ],
)
def test_bad_tables_are_explained(tmp_path, changes, message):
    with pytest.raises(ris_gym.InputError, match=rf"table\.npz: .*{message}"):
        saved(tmp_path, {name: x for name, x in (small() | changes).items() if x is not None})


def test_only_what_was_measured_can_be_played(tmp_path):
    scenario = saved(tmp_path, small())
    assert gym.make(DISCRETE, scenario=scenario).action_space.nvec.tolist() == [11]
    with pytest.raises(ris_gym.UnsupportedTask, match="measured configurations"):
        gym.make(CONTINUOUS, scenario=scenario)
    for codebook in ("dft", ris_gym.Codebook(-np.ones((2, 4)))):
        with pytest.raises(ris_gym.UnsupportedTask, match="11 measured configurations"):
            evaluate("random", scenario=scenario, codebook=codebook)
    for field in ({"phase_bits": 1}, {"power_dbm": 9}, {"measurement": "complex"}):
        with pytest.raises(ris_gym.InputError, match=next(iter(field))):
            ris_gym.load_scenario(scenario, **field)


def test_the_belief_sees_only_the_training_part(tmp_path):
    arrays = small() | {"split": np.arange(12) % 3}
    first = evaluate("bayes", scenario=saved(tmp_path, arrays), episodes=8, split="train")
    arrays["power_dbm"][arrays["split"] > 0] -= 9
    changed = saved(tmp_path, arrays)
    second = evaluate("bayes", scenario=changed, episodes=8, split="train")
    np.testing.assert_allclose(first.estimates, second.estimates, atol=5e-3)


def test_real_pilots_are_located_with_the_whole_survey_in_whole_dbm(tmp_path):
    arrays = room(seed=1)
    arrays |= {"power_dbm": arrays["power_dbm"].round(), "split": arrays["positions"][:, 0] > 0}
    scenario = saved(tmp_path, arrays | {"split": 2 * arrays["split"]}, pilots=6)
    user = abs(arrays["positions"] - (2.5, 6)).sum(axis=1).argmin()
    truth, powers_dbm = arrays["positions"][user], arrays["power_dbm"][user, :, 0]
    powers_dbm = (powers_dbm + np.random.default_rng(0).normal(size=120)).round()
    np.savez(log := tmp_path / "log.npz", ris=np.arange(0, 120, 4), power_dbm=powers_dbm[::4])
    found = ris_eval.locate_file(log, scenario)
    assert found.flags == [""] and rms(found.estimates - truth) < 3 * found.uncertainty_m[0] < 1
    controller = Controller("bayes", scenario)
    for _ in range(6):
        controller.hear(power_dbm=powers_dbm[controller.probe().indices[0]])
    assert rms(controller.fix().position - truth) < 0.8
    held_out = ris_gym.load_scenario(scenario, whole_survey=False)
    assert rms(ris_eval.locate_file(log, held_out).estimates - truth) > 2
    with pytest.raises(ris_gym.InputError, match="no position is held out"):
        evaluate("random", scenario=controller.scenario, episodes=1)
    plain, assuming = (
        evaluate("random", scenario=scenario, episodes=20, assumed_scenario=assumed)
        for assumed in (None, controller.scenario)
    )
    np.testing.assert_array_equal(plain.errors_m, assuming.errors_m)


def test_many_pilots_on_a_rough_table_leave_the_belief_honest(tmp_path):
    heard, users = play(60, scenario=saved(tmp_path, hall(seed=1), pilots=300))
    few, many = (ris_gym.posterior(each) for each in (heard.latest(6), heard))
    scaled = np.sum((many.mean - users) ** 2, axis=1) / np.linalg.trace(many.covariance)
    assert np.mean(many.credible_level(users) <= 0.9) > 0.7 and scaled.max() < 25
    assert rms(many.mean - users) < 0.7 * rms(few.mean - users)


def test_a_reading_that_is_heard_again_tells_nothing_new(tmp_path):
    heard, _ = play(4, scenario=saved(tmp_path, hall(60, 40), pilots=50))
    once, often = (ris_gym.posterior(heard.of_pilots(np.arange(n) % 5)) for n in (5, 50))
    np.testing.assert_allclose(often.mean, once.mean, atol=0.02)
    np.testing.assert_allclose(often.covariance, once.covariance, atol=0.05)


def test_bayes_nearly_halves_the_error_of_random_on_a_power_survey(tmp_path):
    scenario = saved(tmp_path, room(seed=1), pilots=5)
    options = {"scenario": scenario, "episodes": 200, "split": "validation"}
    assert evaluate("bayes", **options).median_m < 0.55 * evaluate("random", **options).median_m


def test_an_arc_with_a_floor_and_gaps(tmp_path):
    scenario = saved(tmp_path, arc(seed=1), pilots=5, folds=5)
    (ours_m, _), (blind_m, inside) = (played(name, scenario, 300) for name in ("bayes", "random"))
    assert np.median(ours_m) < min(1, 0.75 * np.median(blind_m))
    assert 0.8 < inside.mean() < 0.98


def test_phases_help_where_they_carry_over_and_do_no_harm_elsewhere(tmp_path):
    arrays, generator = room(seed=1, phases=True), np.random.default_rng(0)

    def median_m(**fields):
        scenario = saved(tmp_path, arrays, pilots=4, random_phase=True, **fields)
        return evaluate("random", scenario=scenario, episodes=150, split="validation").median_m

    powers_only = median_m(measurement="power")
    assert median_m() < 0.8 * powers_only
    arrays["pilots"] *= np.exp(2j * np.pi * generator.random(arrays["pilots"].shape))
    assert median_m() < 1.1 * powers_only


@pytest.mark.parametrize("folds", [2, 5, 12])
def test_each_position_is_tested_in_one_fold_and_unseen_there(tmp_path, folds):
    tested = []
    for part in saved(tmp_path, small(), folds=folds).each_fold():
        seen = [{*map(tuple, EpisodeStream(part, name, 0).positions(0, 300))} for name in SPLITS]
        assert sum(map(len, seen)) == len(set.union(*seen)) == 12
        tested += seen[2]
    assert len(tested) == len(set(tested)) == 12


def test_a_cross_validation_takes_its_episodes_from_the_folds_in_turn():
    options = {"scenario": EXAMPLES / "site" / "channels.npz", "folds": 3}
    whole = evaluate("knn", episodes=20, **options)
    for fold in range(3):
        own = evaluate("knn", episodes=len(whole.errors_m[fold::3]), fold=fold, **options)
        np.testing.assert_array_equal(whole.estimates[fold::3], own.estimates)
    with pytest.raises(ris_gym.InputError, match="fold=0"):
        gym.make(DISCRETE, **options).reset()
    with pytest.raises(ris_gym.InputError, match="too few for 121 folds"):
        evaluate("knn", **options | {"folds": 121})
    with pytest.raises(ris_gym.InputError, match="simulated"):
        evaluate("random", folds=3)


def test_a_cross_validated_board_with_a_checkpoint_for_each_fold(command, tmp_path):
    (tmp_path / "lab.csv").write_text(as_csv(**small()))
    quick = {"n_envs": 8, "validation_episodes": 8}
    for fold in range(2):
        site = ris_gym.load_scenario("lab.csv", folds=2, fold=fold)
        ris_eval.train("ppo", scenario=site, out=f"{fold}.safetensors", episodes=8, settings=quick)
    agents = ["--agent", "bayes", "--agent", "{fold}.safetensors", "--agent", "0.safetensors"]
    board = ["--scenario", "lab.csv", "--folds", 2, "--episodes", 10, "--out", "board"]
    assert command("leaderboard", *board, *agents)[0] == 0
    outcomes = {x.agent: x for x in map(ris_eval.load_result, tmp_path.glob("board/*--*.json"))}
    assert "another fold" in outcomes["0.safetensors"].failure  # it trained on fold 1's users
    assert outcomes["{fold}.safetensors"].episodes == outcomes["bayes"].episodes == 10
    assert command("verify", "board")[0] == 0


def test_locate_takes_configurations_by_number_in_every_format(tmp_path):
    arrays = room(seed=1)
    scenario, chosen = saved(tmp_path, arrays), np.arange(1, 120, 8)
    powers_dbm = arrays["power_dbm"][:6, chosen, 0] + 3  # another day, with more gain
    np.savez(tmp_path / "a.npz", ris=chosen, power_dbm=powers_dbm)
    scipy.io.savemat(tmp_path / "a.mat", {"ris": chosen + 1, "power_dbm": powers_dbm})
    rows = [f"{fix},{chosen[t]},{power}" for (fix, t), power in np.ndenumerate(powers_dbm)]
    (tmp_path / "a.csv").write_text("\n".join(["fix,ris,power_dbm", *rows]))
    files = {"a.npz": 0, "a.mat": 1, "a.csv": 0}
    found = [ris_eval.locate_file(tmp_path / x, scenario, index_base=n) for x, n in files.items()]
    for each in found:
        np.testing.assert_allclose(each.estimates, found[0].estimates)
    errors_m = np.linalg.norm(found[0].estimates - arrays["positions"][:6], axis=1)
    assert np.median(errors_m) < 0.6 and found[0].flags.count("") >= 4
