"""Work that is spread over threads: how many there are, and that no result depends on it."""

import multiprocessing
import os
import threading
from concurrent.futures import CancelledError
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ris_eval import evaluate
from ris_gym import Agent, load_scenario
from ris_gym.core import threads
from ris_gym.core.threads import in_threads, thread_count
from ris_gym.physics.family import channel_model
from ris_gym.physics.stream import EpisodeStream


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 2, 4, 6}, raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(("limit", "count"), [("", 4), ("1", 1), ("3,1", 3), ("64", 4), ("0", 4)])
def test_the_count_follows_the_affinity_and_the_variable(four_cores, monkeypatch, limit, count):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert thread_count() == count


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_worker_process_keeps_to_one_thread(four_cores, method):
    assert list(in_threads(abs, [-1, -2])) == [1, 2]
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(thread_count) == 1


def test_pieces_run_at_once_and_nothing_spreads_inside_them_while_all_cores_work(four_cores):
    together, before = threading.Barrier(4, timeout=30), threading.active_count()

    def blas():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def work(piece):
        together.wait()
        inner = set(in_threads(lambda _: threading.get_ident(), range(3)))
        together.wait()
        return piece, inner == {threading.get_ident()}, blas() <= {1}

    with threadpool_limits(2):
        usual = blas()
        assert list(in_threads(work, range(12))) == [(piece, True, True) for piece in range(12)]
        assert blas() == usual
    assert threading.active_count() == before


def test_a_piece_spreads_over_the_cores_that_the_others_leave(four_cores):
    together = threading.Barrier(3, timeout=30)

    def work(piece):  # the barrier opens only if three threads come to it at once
        return sorted(in_threads(lambda _: together.wait(), range(3))) if piece else None

    assert list(in_threads(work, [False, True])) == [None, [0, 1, 2]]


@pytest.mark.parametrize("is_nested", [True, False])
def test_an_error_ends_the_other_pieces_from_inside(four_cores, is_nested):
    begun, ended = threading.Event(), []

    def work(piece):
        if piece == 0:
            begun.wait(30)
            raise ZeroDivisionError
        try:
            for _ in (in_threads if is_nested else map)(lambda _: begun.set(), range(10**7)):
                if not is_nested:
                    threads.stop_if_abandoned()
        except CancelledError:
            ended.append(piece)

    with pytest.raises(ZeroDivisionError):
        list(in_threads(work, range(2)))
    assert ended == [1]


def test_an_interruption_drops_the_pieces_that_have_not_begun(four_cores):
    begun = []

    def work(piece):
        begun.append(piece)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(work, range(1000)))
    assert len(begun) < 20
    assert threading.get_ident() not in in_threads(lambda _: threading.get_ident(), range(2))


@pytest.mark.parametrize(
    ("agent", "task", "episodes", "fields"),
    [
        ("bayes", "siso", 110, {"pilots": 3}),
        ("contrast", "street", 70, {"pilots": 2, "subcarriers": 4}),
        ("random", "siso", 40, {"pilots": 2, "frames": 6}),
        ("bayes", "siso", 70, {"pilots": 1, "frames": 6}),
        ("dnn-learned", "siso", 200, {}),  # its estimator is a method of the agent
        ("ppo", "siso", 200, {}),
        ("knn", "siso", 100, {}),
        ("ml", "room", 70, {}),
    ],
)
def test_results_do_not_depend_on_the_threads(monkeypatch, agent, task, episodes, fields):
    results = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        results.append(evaluate(agent, task, episodes, references=True, **fields))
    one, three = results
    np.testing.assert_array_equal(one.errors_m, three.errors_m)
    assert (one.rescored_rmse_m, one.bound_rmse_m) == (three.rescored_rmse_m, three.bound_rmse_m)


def test_a_users_agent_plays_its_batches_in_turn_on_the_callers_thread(four_cores):
    class Counting(Agent):
        def setup(self, problem):
            self.seen = []

        def act(self, step):
            self.seen.append((threading.get_ident(), step.t))
            return np.zeros((len(step.observation), 1), int)

    evaluate(agent := Counting(), "siso", 12, batch_size=4, pilots=2)
    assert agent.seen == [(threading.get_ident(), t) for t in (0, 1) * 3]


def test_a_users_estimator_stays_on_the_callers_thread(four_cores):
    seen = set()

    def centre(heard, rng):
        seen.add(threading.get_ident())
        return np.tile(heard.scenario.area.centre, (len(heard), 1))

    evaluate("random", "siso", 12, batch_size=4, estimator=centre)
    assert seen == {threading.get_ident()}


def test_a_users_model_draws_on_the_callers_thread(four_cores, monkeypatch):
    hall = load_scenario(f"{Path(__file__).parents[2]}/examples/own_model.py:SITE", pilots=2)
    model, seen = channel_model(hall), set()
    draw = type(model).draw

    def noted(*arguments):
        seen.add(threading.get_ident())
        return draw(*arguments)

    monkeypatch.setattr(type(model), "draw", noted)
    EpisodeStream(hall, "train", 0).draw(0, 1024)
    evaluate("random", scenario=hall, episodes=4, batch_size=2)
    assert seen == {threading.get_ident()}
