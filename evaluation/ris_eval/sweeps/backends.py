"""Running a sweep's points on this machine's cores, or on a Dask cluster.

Either way a point runs in a `Worker`, so one that kills its process costs one row. The points of a
group share a checkpoint, and so run one after another.
"""

import logging
import queue
import threading
import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ris_eval.folders import say
from ris_eval.result import Failure, Result
from ris_eval.sweeps.jobs import run_point
from ris_eval.sweeps.plan import Point
from ris_eval.workers import ProcessDied, Worker
from ris_gym.core.errors import InputError
from ris_gym.core.extras import require

Groups = Sequence[Sequence[Point]]
Finished = tuple[Point, Result | Failure]

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 2
"""How long a Dask worker keeps its process for the sweep's next group."""
_ONE_THREAD_EACH = (
    "Expected Dask workers with one thread each, because a worker runs its points in one process. "
    "Start them with: dask worker ADDRESS --nthreads 1 --nworkers N"
)
_idle: dict[str, tuple[Worker, threading.Timer]] = {}
"""On a Dask worker, by sweep: its process between two groups, and the timer that will end it."""


def on_cores(groups: Groups, work: Path, count: int) -> Generator[Finished, None, None]:
    """The outcomes as they finish, from `count` processes. Closing the iterator ends them."""
    waiting, stopped = iter(groups), threading.Event()
    finished: queue.SimpleQueue[Finished | BaseException] = queue.SimpleQueue()

    def check(done: int) -> None:
        if stopped.is_set():
            raise CancelledError

    def attend() -> None:
        try:
            with Worker(one_thread=True) as worker:
                for point in chain.from_iterable(waiting):  # each thread takes the next free group
                    check(0)
                    finished.put((point, _outcome(worker, point, work, check)))
        except BaseException as error:
            finished.put(error)

    with ThreadPoolExecutor(count) as threads:
        try:
            for _ in range(min(count, len(groups))):
                threads.submit(attend)
            for _ in range(sum(map(len, groups))):
                if isinstance(outcome := finished.get(), BaseException):
                    raise outcome
                yield outcome
        finally:
            stopped.set()


def on_cluster(groups: Groups, work: Path, address: str) -> Generator[Finished, None, None]:
    """The outcomes as their groups finish. A dead worker's groups go to another."""
    require("cluster", "--scheduler")
    from distributed import Client, KilledWorker, as_completed

    with ExitStack() as stack:
        log = logging.getLogger("distributed.client")  # It logs a lost connection as a traceback.
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        try:
            client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        stack.enter_context(client)
        try:
            if any(threads > 1 for threads in client.nthreads().values()):
                raise InputError(_ONE_THREAD_EACH)
            if groups and not client.nthreads():
                say(f"Waiting for a worker to join {address}")
            run = partial(_on_dask_worker, work=work, sweep=uuid.uuid4().hex)
            futures = {client.submit(run, group, pure=False): group for group in groups}
            for future in as_completed(futures, loop=client.loop):
                group = futures[future]
                try:
                    yield from zip(group, future.result(), strict=True)
                except KilledWorker:
                    reason = "Each Dask worker that ran it died."
                    yield from ((point, _failure(point, reason)) for point in group)
        except (CancelledError, OSError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and client.status == "running":
                raise
            raise InputError(
                f"Lost the Dask scheduler at {address}. Run the sweep again to resume."
            ) from error


def _on_dask_worker(group: Sequence[Point], work: Path, sweep: str) -> list[Result | Failure]:
    from distributed import Status, get_worker

    host = get_worker()
    if host.state.nthreads > 1:
        raise InputError(_ONE_THREAD_EACH)
    task = host.state.tasks[host.get_current_task()]

    def check(done: int) -> None:
        """Dask cannot stop a running task when the sweep or the scheduler has gone."""
        if task.state == "cancelled" or host.status in (Status.closing, Status.closed):
            raise CancelledError

    def retire() -> None:
        with suppress(KeyError):
            _idle.pop(sweep)[0].stop()

    try:
        worker, timer = _idle.pop(sweep)
        timer.cancel()
    except KeyError:
        worker = Worker(one_thread=True)
    # On a shared machine, another program may have been the cause of a death.
    outcomes = [_outcome(worker, point, work, check, tries=2) for point in group]
    _idle[sweep] = worker, (timer := threading.Timer(_IDLE_SECONDS, retire))
    timer.start()
    return outcomes


def _outcome(
    worker: Worker, point: Point, work: Path, check: Callable[[int], None], tries: int = 1
) -> Result | Failure:
    try:
        return worker.run(partial(run_point, point, work), check)
    except InputError as error:  # it must not cost the others their rows
        if isinstance(error, ProcessDied) and tries > 1:
            return _outcome(worker, point, work, check, tries - 1)
        return _failure(point, str(error))


def _failure(point: Point, reason: str) -> Failure:
    return Failure(agent=point.labels["agent"], task=point.task.name, failure=reason)
