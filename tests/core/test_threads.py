"""Work that is spread over threads: how many there are, and that no result depends on it."""

import multiprocessing
import os
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ris_eval import evaluate
from ris_gym.core import threads
from ris_gym.core.threads import in_threads, thread_count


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


def test_pieces_run_at_once_and_nothing_inside_them_spreads(four_cores):
    together, before = threading.Barrier(4, timeout=30), threading.active_count()

    def blas():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def work(piece):
        together.wait()
        inner = set(in_threads(lambda _: threading.get_ident(), range(3)))
        return piece, inner == {threading.get_ident()}, blas() <= {1}

    with threadpool_limits(2):
        usual = blas()
        assert list(in_threads(work, range(12))) == [(piece, True, True) for piece in range(12)]
        assert blas() == usual
    assert threading.active_count() == before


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
    ],
)
def test_results_do_not_depend_on_the_threads(monkeypatch, agent, task, episodes, fields):
    errors = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        errors.append(evaluate(agent, task, episodes, split="validation", **fields).errors_m)
    np.testing.assert_array_equal(*errors)
