"""`sweep`: running the points that are not yet done, and writing the CSV."""

import hashlib
import os
from collections import Counter, defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ris_eval.fingerprints import Fingerprint, agent_change
from ris_eval.folders import locked, say, set_aside
from ris_eval.progress import progress_bar
from ris_eval.records import load_result, save_result
from ris_eval.result import Failure, Result
from ris_eval.sweeps.backends import on_cluster, on_cores
from ris_eval.sweeps.plan import Point, read_sweep
from ris_eval.sweeps.tidy import errors_csv, summary_csv
from ris_gym.core.errors import InputError, whole_number
from ris_gym.core.storage import write_atomically


class Swept(NamedTuple):
    """The CSV that was written, and the outcome behind each of its rows."""

    csv: Path
    outcomes: list[Result | Failure]


def sweep(
    file: str | os.PathLike[str],
    jobs: int = 1,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Swept:
    """Run a sweep file on `jobs` local cores, or on the Dask `scheduler`.

    The CSV `out` is by default beside the file. Each result and checkpoint goes to `OUT.work/` as
    it is made, so running again resumes, and runs only new, changed and failed points.
    """
    if whole_number("jobs", jobs, 1) > 1 and scheduler is not None:
        raise InputError("Expected one of --jobs and --scheduler, not both.")
    points = read_sweep(Path(file))
    table = Path(file).with_suffix(".csv") if out is None else Path(out)
    if table.suffix.lower() != ".csv":
        raise InputError(f"Expected --out to end in .csv, got {table}.")
    work, writers = table.resolve().with_suffix(".work"), {table: summary_csv}
    if any(point.sweep.lattice or point.choices.positions for point in points):
        writers[table.with_name(f"{table.stem}-errors.csv")] = errors_csv
    for path in writers:
        _check_replaceable(path, work)

    with locked(work):
        saved = _SavedResults(work)
        distinct = {point.key: point for point in points}
        outcomes: dict[str, Result | Failure] = {}
        groups: dict[str, list[Point]] = defaultdict(list)
        for key, point in distinct.items():
            if result := saved.current(point):
                outcomes[key] = result
            else:
                groups[point.group].append(point)
        for reason, count in saved.changes.items():
            say(f"Running {count:,} point{'s' * (count > 1)} of {reason}.")

        waiting = list(groups.values())
        run = on_cluster(waiting, work, scheduler) if scheduler else on_cores(waiting, work, jobs)
        with closing(run), progress_bar(Path(file).name, len(distinct), progress) as show:
            show(len(outcomes))
            for point, outcome in run:
                outcomes[point.key] = saved.keep(point, outcome)
                show(len(outcomes))

        results = [outcomes[point.key] for point in points]
        for path, write in writers.items():
            _check_replaceable(path, work)
            data = write(list(zip(points, results, strict=True)))
            write_atomically(_copy(data, work), data, overwrite=True)
            write_atomically(path, data, overwrite=True)
    return Swept(table, results)


class _SavedResults:
    """The results in a work folder, which are named ROW-KEY.json after their points."""

    def __init__(self, work: Path) -> None:
        self._work = work
        names = {file: file.stem.partition("-") for file in work.glob("*-*.json")}
        self._files = {key: file for file, (_, _, key) in names.items()}
        self._rows = {row for row, _, _ in names.values()}
        self._agent_change = cache(
            lambda name, saved: agent_change(Fingerprint.model_validate_json(saved), name)
        )
        self.changes: Counter[str] = Counter()
        """For each reason, how many points that had a result need another."""

    def current(self, point: Point) -> Result | None:
        """The point's result, if the same settings and files made it."""
        agent = point.labels["agent"]
        result = load_result(self._files[point.key]) if point.key in self._files else None
        if not isinstance(result, Result):
            if point.row in self._rows:
                self.changes[f"{agent} again, since a setting, scenario or codebook changed"] += 1
            return None
        saved = (result.fingerprint or Fingerprint()).model_dump_json()
        if change := self._agent_change(point.choices.agent, saved):
            self.changes[f"{agent} again, since {change}"] += 1
            return None
        return result

    def keep(self, point: Point, outcome: Result | Failure) -> Result | Failure:
        """Save a result, and return it as it will be read. A failure is tried again next time."""
        if isinstance(outcome, Failure):
            return outcome
        if point.key in self._files:
            set_aside(self._files[point.key])
        save_result(outcome, file := self._work / f"{point.row}-{point.key}.json")
        return load_result(file)


def _copy(data: bytes, work: Path) -> Path:
    """Where the work folder keeps a table that it has written."""
    return work / f"table-{hashlib.sha256(data).hexdigest()[:20]}.csv"


def _check_replaceable(path: Path, work: Path) -> None:
    if path.exists() and not (path.is_file() and _copy(path.read_bytes(), work).exists()):
        raise InputError(
            f"{path} exists, and {work.name} has no copy of it. Choose another --out, or remove it."
        )
