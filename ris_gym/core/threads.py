"""Spreading independent pieces of work over the cores that this process may use.

The caller cuts its work into pieces without asking how many threads there are, so no result depends
on that number. NumPy and our compiled kernels release Python's lock while they work.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import lru_cache
from typing import Any, TypeVar

Piece = TypeVar("Piece")
Value = TypeVar("Value")

_AHEAD = 2
"""Each thread has at most this many pieces under way or unread, which bounds the memory."""
_spreading = threading.Lock()
"""Held while the cores are in use. Any other call, nested or from another thread, gets one."""
_importer = os.getpid()


def thread_count() -> int:
    """The cores in this process's affinity, and at most OMP_NUM_THREADS.

    A process that was forked, or started by `multiprocessing`, is taken to be one of several that
    share the cores, as the workers of vector environments and of Dask are. It gets one thread.
    """
    workers = sys.modules.get("multiprocessing")
    if os.getpid() != _importer or (workers and workers.parent_process()):
        return 1
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(limit) or cores) if limit.isdecimal() else cores


def in_threads(function: Callable[[Piece], Value], pieces: Sequence[Piece]) -> Iterator[Value]:
    """`map(function, pieces)`, in order. The threads end with the iterator, so a fork is safe.

    An error or Ctrl-C waits only for the pieces that have begun, so keep each one short.
    """
    count = min(len(pieces), thread_count()) if len(pieces) > 1 else 1
    if count == 1 or not _spreading.acquire(blocking=False):
        yield from map(function, pieces)
        return
    try:
        with _blas("scipy.linalg" in sys.modules).limit(limits=1):
            yield from _in_pool(function, pieces, count)
    finally:
        _spreading.release()


def _in_pool(
    function: Callable[[Piece], Value], pieces: Sequence[Piece], count: int
) -> Iterator[Value]:
    pool, waiting = ThreadPoolExecutor(count, "ris-gym"), deque[Future[Value]]()
    try:
        for piece in pieces:  # the context carries NumPy's `errstate`
            waiting.append(pool.submit(copy_context().run, function, piece))
            if len(waiting) > _AHEAD * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@lru_cache(maxsize=1)
def _blas(with_scipy: bool) -> Any:
    """The matrix libraries, whose own threads would compete with ours. SciPy loads a second one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
