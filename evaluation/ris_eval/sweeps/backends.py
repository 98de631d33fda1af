"""Running jobs on this machine's cores, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ris_gym.core.errors import InputError
from ris_gym.core.extras import require

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_CONNECT_SECONDS = 10


def on_cores(run: Callable[[Job], Outcome], jobs: Sequence[Job], count: int) -> Iterator[Outcome]:
    """The outcomes as they finish, from `count` processes."""
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed

    pool = Parallel(count, return_as="generator_unordered", batch_size=1)
    try:
        yield from pool(delayed(run)(job) for job in jobs)
    except BrokenExecutor as error:
        raise InputError("A worker process was killed. Run the sweep again to resume.") from error


def on_cluster(
    run: Callable[[Job], Outcome], jobs: Sequence[Job], address: str
) -> Iterator[Outcome]:
    """The outcomes as they finish. The scheduler gives a dead worker's jobs to another."""
    require("cluster", "--scheduler")
    from distributed import Client, KilledWorker, as_completed

    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if any(threads > 1 for threads in client.nthreads().values()):
            raise InputError(
                "Expected Dask workers with one thread each, because training seeds its whole "
                "process. Start them with: dask worker ADDRESS --nthreads 1 --nworkers N"
            )
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}", file=sys.stderr)
        futures = [client.submit(run, job, pure=False) for job in jobs]
        try:
            for _, outcome in as_completed(futures, loop=client.loop, with_results=True):
                yield outcome
        except KilledWorker as error:
            raise InputError(f"A point keeps killing its workers: {error}") from error
