"""Spreading independent pieces of work over the cores that this process may use.

The caller cuts its work into pieces without asking how many threads there are, so no result depends
on that number. NumPy and our compiled kernels release Python's lock while they work.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from functools import lru_cache
from typing import Any, TypeVar

Piece = TypeVar("Piece")
Value = TypeVar("Value")

_AHEAD = 2
"""Each thread has at most this many pieces under way or unread, which bounds the memory."""
_spreading = threading.Lock()
"""Held while the cores are in use. A call from another of the user's threads then gets one."""
_cores: ContextVar["_Cores | None"] = ContextVar("cores", default=None)
"""Set inside a piece."""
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


def in_threads(
    function: Callable[[Piece], Value], pieces: Sequence[Piece], most: int | None = None
) -> Generator[Value, None, None]:
    """`map(function, pieces)`, in order, with at `most` so many pieces under way at once.

    A piece may call this too. Its own pieces then go to whichever cores are idle, such as those
    that the last piece of the outer call leaves. The threads end with the iterator, so a fork is
    safe. An error or Ctrl-C waits for the innermost pieces that have begun, so keep those short.
    """
    if (cores := _cores.get()) is not None:
        yield from cores.spread(function, pieces, most)
    elif len(pieces) < 2 or (count := thread_count()) == 1 or not _spreading.acquire(False):
        yield from map(function, pieces)
    else:
        try:
            with one_blas_thread():
                yield from _Cores(idle=count - 1).spread(function, pieces, most)
        finally:
            _spreading.release()


def stop_if_abandoned() -> None:
    """Call this now and then in a long piece. It ends the piece once its caller has given up."""
    if (cores := _cores.get()) is not None:
        cores.check()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold the matrix libraries to one thread. Theirs compete with ours, and round differently."""
    return _blas("scipy.linalg" in sys.modules).limit(limits=1)


class _Cores:
    """The cores of one call of `in_threads`, which it shares with the calls inside its pieces."""

    def __init__(self, idle: int) -> None:
        self._idle, self._lock, self._abandoned = idle, threading.Lock(), False

    def spread(
        self, function: Callable[[Piece], Value], pieces: Sequence[Piece], most: int | None
    ) -> Iterator[Value]:
        """Work through the pieces alone, until other cores are idle and can join in."""
        for done, piece in enumerate(pieces):
            self.check()
            with self._lock:
                extra = min(self._idle, len(pieces) - done - 1, (most or len(pieces)) - 1)
                self._idle -= extra
            if extra or _cores.get() is None:
                yield from self._in_pool(function, pieces[done:], extra)
                return
            yield function(piece)

    def _in_pool(
        self, function: Callable[[Piece], Value], pieces: Sequence[Piece], extra: int
    ) -> Iterator[Value]:
        """On the caller's core and `extra` others, each given back once it has no piece left."""
        count, unfinished = 1 + extra, len(pieces)

        def work(piece: Piece) -> Value:
            nonlocal unfinished, extra
            _cores.set(self)
            self.check()
            value = function(piece)
            with self._lock:
                unfinished -= 1
                if 0 < unfinished <= extra:
                    self._idle, extra = self._idle + 1, extra - 1
            return value

        pool, waiting = ThreadPoolExecutor(count, "ris-gym"), deque[Future[Value]]()
        try:
            for piece in pieces:  # the context carries NumPy's `errstate`
                waiting.append(pool.submit(copy_context().run, work, piece))
                if len(waiting) > _AHEAD * count:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            if _cores.get() is None:  # this is the outermost call
                self._abandoned = True
            pool.shutdown(cancel_futures=True)
            with self._lock:
                self._idle += extra

    def check(self) -> None:
        if self._abandoned:
            raise CancelledError


@lru_cache(maxsize=1)
def _blas(with_scipy: bool) -> Any:
    """NumPy's matrix library, and the second one that SciPy loads."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
