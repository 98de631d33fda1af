"""Ctrl-C: stopping promptly, and never taking it for an agent's failure."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
"""The exit status of a command that Ctrl-C stopped."""
_GRACE_SECONDS = 1.0
"""How long a command may take to tidy up, before it is ended wherever it is."""


@contextmanager
def unmasked_interrupts() -> Iterator[None]:
    """Raise KeyboardInterrupt for an error that one caused, as Numba's SystemError is."""
    try:
        yield
    except Exception as error:
        causes: list[BaseException] = [error]
        while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
            causes.append(cause)
        if any(isinstance(each, KeyboardInterrupt) for each in causes):
            raise KeyboardInterrupt from None
        raise


@contextmanager
def stopping_on_ctrl_c() -> Iterator[None]:
    """For a command: Ctrl-C gives status 130 within a second or so, whatever is running.

    Python raises KeyboardInterrupt only once compiled code returns, and a library may swallow it.
    So a thread hears of the signal too, and ends the process if the block does not end by itself.
    """
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    pressed, ended = threading.Event(), threading.Event()

    def watch() -> None:
        while number := listener.recv(1):
            if number[0] == signal.SIGINT:
                pressed.set()
                if not ended.wait(_GRACE_SECONDS):
                    os._exit(INTERRUPTED)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    before = signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
    try:
        yield
    except KeyboardInterrupt:
        pressed.set()
    finally:
        signal.set_wakeup_fd(before)
        ended.set()
        bell.shutdown(socket.SHUT_WR)
        watcher.join()
        bell.close()
        listener.close()
        if pressed.is_set():
            sys.exit(INTERRUPTED)
