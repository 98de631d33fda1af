"""Saying in one line what went wrong in an agent."""

import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import ris_agents
import ris_gym
from ris_eval.interrupts import unmasked_interrupts
from ris_gym.core.errors import InputError

_NOT_THE_USERS = (
    "<",
    *(str(Path(file).parent) for file in (__file__, ris_agents.__file__, ris_gym.__file__)),
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
)


def describe_failure(error: BaseException) -> str:
    """The message, and for a crash its type and the last line of the user's own code."""
    if isinstance(error, InputError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)] or frames
    return f"{type(error).__name__}: {error} ({Path(own[-1].filename).name}, line {own[-1].lineno})"


@contextmanager
def agent_errors(agent: str) -> Iterator[None]:
    """For commands: a crash becomes one message, and what the agent prints is not the result."""
    try:
        with unmasked_interrupts(), redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{agent} failed with {describe_failure(error)}") from error
