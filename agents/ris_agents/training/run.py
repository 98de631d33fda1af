"""A training run: its budget, its logs, the choice of checkpoint, and resuming after a kill."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ris_agents.training.budget import Budget
from ris_agents.training.hardware import describe_hardware
from ris_agents.training.header import CHECKPOINT, Provenance, current_settings, describe_checkpoint
from ris_agents.training.tensor_files import read_header, read_tensors, write_tensors
from ris_agents.training.trainer import Trainer
from ris_gym.core.errors import InputError
from ris_gym.families.loading import load_scenario

SAVE_EVERY_SECONDS = 10.0
VALIDATIONS = 20
_VALIDATING_SHARE = 0.15
"""Under a time limit, validations are left out once they have taken this share of the time."""
_STATE, _STATE_FILE = "training state", "state.safetensors"


@dataclass
class _Counters:
    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validation_episodes: int = 0
    validated_at: float = 0.0
    best_loss: float | None = None


def run_folder(out: Path) -> Path:
    """Where a run keeps its TensorBoard curves and the state that `resume` reads."""
    return out.with_name(out.name + ".run")


def interrupted_settings(out: str | os.PathLike[str]) -> dict[str, Any] | None:
    """The recipe of the run that `resume` would go on with, if there is one."""
    if not Path(out).name or not (state := run_folder(Path(out)) / _STATE_FILE).exists():
        return None
    return current_settings(read_header(state, _STATE)["recipe"])


class Run:
    """Trains towards the checkpoint `out`, which always holds the best policy validated so far."""

    def __init__(
        self,
        trainer: Trainer,
        out: str | os.PathLike[str],
        *,
        resume: bool = False,
        start_from: str | os.PathLike[str] | None = None,
        command: str = "",
    ) -> None:
        self._out, self._counters = Path(out), _Counters()
        self.budget: Budget | None = None
        """That of the interrupted run, if there is one."""
        if not self._out.name or self._out.is_dir():
            raise InputError(f"{out} is a folder. Expected the path of a file to write.")
        self._state = run_folder(self._out) / _STATE_FILE
        resuming = resume and self._state.exists()
        if not resuming and (self._out.exists() or self._state.exists()):
            reason = "has no saved state to resume" if resume else "needs --resume to go on"
            raise InputError(
                f"A run already exists at {out}, and {reason}. To start again, choose another "
                f"--out, or remove it and {self._state.parent}."
            )
        self._trainer = trainer
        parent = None if start_from is None or resuming else self._take_weights(start_from)
        self._origin = Provenance(
            command=command, hardware=describe_hardware(trainer.device), started_from=parent
        )
        trainer.episode = self._inherited("episodes")
        if resuming:
            self._restore()

    def train(
        self, budget: Budget, report: Callable[[float, str], None], started: float | None = None
    ) -> None:
        """Spend what is left of `budget`, calling `report(share spent, note)` after each step.

        `started` is the `time.monotonic()` at which the set-up began. Its time counts too.
        """
        from torch.utils.tensorboard import SummaryWriter

        trainer, counters = self._trainer, self._counters
        if self.budget is not None and budget != self.budget:
            counters.validated_at = min(counters.validated_at, 0.99 * self._spent(budget))
        self.budget, note, squares = budget, "", list[float]()
        report(self._spent(budget), note)
        self._save_state()
        wall = (time.monotonic() if started is None else started) - counters.seconds
        cpu = time.process_time() - counters.cpu_seconds
        saved, first = counters.seconds, self._inherited("episodes")
        seconds, validating = 60 * (budget.minutes or math.inf), 0.0
        with SummaryWriter(str(self._state.parent), purge_step=counters.episodes or None) as log:
            while counters.validated_at < 1:
                spent = self._spent(budget)
                left = (budget.episodes or 2**62) - counters.episodes
                to_build = max(1.0, (seconds - counters.seconds) / 2)
                has_time = (
                    budget.minutes is None or validating <= _VALIDATING_SHARE * spent * seconds
                )
                is_due = has_time and spent >= counters.validated_at + 1 / VALIDATIONS
                if not trainer.complete and trainer.finish_building(spent, left, to_build):
                    squares = []
                elif spent >= 1 or (is_due and counters.steps):
                    note = self._validate(log, squares)
                    counters.validated_at, squares = spent, []
                    validating += time.monotonic() - wall - counters.seconds
                else:
                    squares.append(trainer.step(left, counters.steps, spent))
                    counters.steps += 1
                counters.episodes = trainer.episode - first
                counters.seconds = time.monotonic() - wall
                counters.cpu_seconds = time.process_time() - cpu
                if counters.seconds - saved >= SAVE_EVERY_SECONDS or not squares:
                    self._save_state()
                    saved = counters.seconds
                report(spent, note)
        if not self._out.exists():
            raise InputError(
                f"No checkpoint is at {self._out}: it was removed, or the run diverged."
            )

    def _spent(self, budget: Budget) -> float:
        return budget.spent(self._counters.episodes, self._counters.seconds)

    def _inherited(self, total: str) -> Any:
        return getattr(self._origin.started_from, total, 0)

    def _validate(self, log: Any, squares: list[float]) -> str:
        """Log the curves, and write the checkpoint unless an earlier policy was clearly better."""
        counters, trainer = self._counters, self._trainer
        result = trainer.validate(self._validation_size())
        curves = {"validation/rmse_m": result.rmse_m, "validation/median_m": result.median_m}
        figure = {"validation_rmse_m": result.rmse_m}
        if result.rate is not None:
            curves, figure = {"validation/rate": result.rate}, {"validation_rate": result.rate}
        curves |= {f"codewords_in_use/{name}": n for name, n in result.codewords_used.items()}
        if squares:
            mean = sum(squares) / len(squares)
            curves |= {"train/rmse_m": mean**0.5} if result.rate is None else {"train/rate": mean}
        for name, value in curves.items():
            log.add_scalar(name, value, counters.episodes)
        log.flush()
        best = math.inf if counters.best_loss is None else counters.best_loss
        if trainer.complete and result.loss < best + result.margin:
            totals = {
                name: getattr(counters, name) + self._inherited(name)
                for name in ("episodes", "seconds", "cpu_seconds")
            }
            made = self._origin.model_copy(update=totals | figure)
            trainer.save(self._out, made)
            counters.best_loss = min(best, result.loss)
        used = "".join(f", {n} {name} codewords" for name, n in result.codewords_used.items())
        return self._origin.model_copy(update=figure).validation + used

    def _validation_size(self) -> int:
        """About a twentieth of the episodes between validations, and fixed for the whole run."""
        if not self._counters.validation_episodes:
            self._counters.validation_episodes = min(
                50_000, max(256, self._counters.episodes // 20)
            )
        return self._counters.validation_episodes

    def _save_state(self) -> None:
        trainer = self._trainer
        header = {
            "scenario": trainer.scenario.model_dump(mode="json"),
            "recipe": trainer.recipe.model_dump(mode="json"),
            "origin": self._origin.model_dump(mode="json"),
            "budget": self.budget and asdict(self.budget),
            "counters": asdict(self._counters),
            "complete": trainer.complete,
        }
        write_tensors(self._state, _STATE, header, trainer.tensors())

    def _restore(self) -> None:
        header, tensors = read_tensors(self._state, _STATE)
        trainer = self._trainer
        if not isinstance(header.get("scenario"), dict):  # a name could be that of code to run
            raise InputError(f"{self._state}: expected its scenario to be a table of fields.")
        changed = trainer.scenario.differences(load_scenario(header["scenario"]))
        recipe = trainer.recipe.model_dump(mode="json")
        stored = current_settings(header["recipe"])
        changed += [name for name, value in stored.items() if recipe.get(name) != value]
        if changed:
            raise InputError(
                f"Cannot resume {self._out} with another {', '.join(changed)}. "
                f"It was started by: {header['origin']['command']}"
            )
        trainer.restore(tensors)
        self._origin, self.budget = Provenance(**header["origin"]), Budget(**header["budget"])
        self._counters, trainer.complete = _Counters(**header["counters"]), header["complete"]
        trainer.episode = self._counters.episodes + self._inherited("episodes")

    def _take_weights(self, path: str | os.PathLike[str]) -> Provenance:
        """Copy a checkpoint's network, and return what made that checkpoint."""
        provenance = describe_checkpoint(path)[1].provenance
        read_tensors(path, CHECKPOINT)  # a damaged file gets its own message
        try:
            self._trainer.take_weights(path)
        except (RuntimeError, InputError):
            raise InputError(
                f"Cannot start from {path}: its network has another shape. "
                f"It was made by: {provenance.command}"
            ) from None
        return provenance
