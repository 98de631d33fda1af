"""Running agents in another process, so that one that crashes costs only its own result.

The process can also be stopped at any moment, even inside compiled code, and it never outlives
the one that started it. The two talk over private pipes.
"""

import ctypes
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Self, TypeVar

from ris_eval.interrupts import INTERRUPTED, unmasked_interrupts
from ris_gym.core.errors import InputError, UnsupportedTask

Value = TypeVar("Value")

_POLL_SECONDS = 0.1
_INTERRUPTED_STATUSES = (INTERRUPTED, -signal.SIGINT, 0xC000013A)  # the last is Windows's
_PR_SET_PDEATHSIG = 1
_THREAD_LIMITS = [f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS", "NUMBA")]
_START = """
import signal, sys
if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
sys.path[:], sys.argv[1:] = sys.argv[1:], []
from ris_eval.workers import serve
serve()
"""
"""Ctrl-C ends a worker at once and in silence, from before its slow imports."""


class ProcessDied(InputError):
    """The worker's process ended in the middle of a job."""


class Worker:
    """One process, which is started when it is first needed, and again after a crash."""

    def __init__(self, one_thread: bool = False) -> None:
        limits = [*_THREAD_LIMITS, "VECLIB_MAXIMUM_THREADS"] if one_thread else []
        self._environment = os.environ | dict.fromkeys(limits, "1") | {"PYTHONIOENCODING": "utf-8"}
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def run(
        self,
        job: Callable[[Callable[[int], None]], Value],
        waiting: Callable[[int], None] = lambda done: None,
    ) -> Value:
        """The value of `job(report)`. If it fails, an `InputError` says why in one line.

        Several times a second, `waiting` gets the last number that the job gave to `report`.
        """
        try:
            kind, value = self._outcome(job, waiting)
        except BaseException:
            self.stop()
            raise
        if kind == "value":
            return value
        raise UnsupportedTask(value) if kind == "unsupported" else InputError(value)

    def start(self) -> None:
        """Start the process now, so that it makes its imports while the caller does other work."""
        if self._process is None or self._process.poll() is not None:
            self._start()

    def stop(self) -> None:
        """End the process, whatever it is doing."""
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with suppress(OSError):
                process.stdin.close()  # type: ignore[union-attr]
            process.wait()

    def _outcome(self, job: Any, waiting: Callable[[int], None]) -> tuple[str, Any]:
        self.start()
        process, done = self._process, 0
        assert process is not None and process.stdin is not None
        with suppress(OSError):  # If it has just died, the loop below says so.
            _send(process.stdin, job)
        while (status := process.poll()) is None:
            with suppress(queue.Empty):
                kind, value = pickle.loads(self._replies.get(timeout=_POLL_SECONDS))
                if kind != "progress":
                    return kind, value
                done = value
            waiting(done)
        if status in _INTERRUPTED_STATUSES:
            raise KeyboardInterrupt
        if status >= 0:
            raise ProcessDied(f"Its process ended with status {status}.")
        hint = " It may have run out of memory." * (-status == signal.SIGKILL)
        raise ProcessDied(
            f"Its process died of signal {-status} ({signal.strsignal(-status)}).{hint}"
        )

    def _start(self) -> None:
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-P", "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
        )
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        arguments = (self._process.stdout, self._replies)
        threading.Thread(target=_receive, args=arguments, daemon=True).start()


def serve() -> None:
    """The worker's side: run jobs until the other process closes the pipe, or is killed."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What an agent prints is neither a reply nor a result.
    if sys.platform == "linux":  # This works even while compiled code keeps other threads waiting.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        _receive(requests, jobs)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    import ris_eval.runner  # noqa: F401  Every job needs it, and the first may not have come yet.
    from ris_eval.failures import describe_failure

    while True:
        try:
            with unmasked_interrupts():
                job = pickle.loads(jobs.get())
                reply = "value", job(lambda done: _send(replies, ("progress", done)))
        except KeyboardInterrupt:
            os._exit(INTERRUPTED)
        except BaseException as error:
            kind = "unsupported" if type(error) is UnsupportedTask else "failed"
            reply = kind, describe_failure(error)
        _send(replies, reply)


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(pickle.dumps(message)))
    pipe.flush()


def _receive(pipe: IO[bytes], messages: queue.SimpleQueue[bytes]) -> None:
    """Pass on each message's bytes until the pipe closes. Their reader imports what they need."""
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))
