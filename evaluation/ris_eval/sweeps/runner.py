"""`sweep`: running the points that are not yet done, and writing the CSV."""

import hashlib
import os
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ris_eval.progress import progress_bar
from ris_eval.records import load_result, save_result
from ris_eval.result import Failure, Result
from ris_eval.sweeps.backends import on_cluster, on_cores
from ris_eval.sweeps.jobs import run_group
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
    if points[0].sweep.lattice is not None:
        writers[table.with_name(f"{table.stem}-errors.csv")] = errors_csv
    for path in writers:
        _check_replaceable(path, work)

    keys, failures = [point.key for point in points], {}
    groups: dict[str, list[Point]] = defaultdict(list)
    for key, point in dict(zip(keys, points, strict=True)).items():
        if not (work / f"{key}.json").exists():
            groups[point.group].append(point)
    run, waiting = partial(run_group, work=work), list(groups.values())
    finished = on_cluster(run, waiting, scheduler) if scheduler else on_cores(run, waiting, jobs)
    done = len(points) - sum(map(len, waiting))
    with progress_bar(Path(file).name, len(points), progress) as show:
        show(done)
        for outcomes in finished:
            for key, outcome in outcomes.items():
                if isinstance(outcome, Failure):
                    failures[key] = outcome
                else:
                    save_result(outcome, work / f"{key}.json", overwrite=True)
            show(done := done + len(outcomes))

    results = [failures.get(key) or load_result(work / f"{key}.json") for key in keys]
    for path, write in writers.items():
        _check_replaceable(path, work)
        data = write(list(zip(points, results, strict=True)))
        write_atomically(_copy(data, work), data, overwrite=True)
        write_atomically(path, data, overwrite=True)
    return Swept(table, results)


def _copy(data: bytes, work: Path) -> Path:
    """Where the work folder keeps a table that it has written."""
    return work / f"table-{hashlib.sha256(data).hexdigest()[:20]}.csv"


def _check_replaceable(path: Path, work: Path) -> None:
    if path.exists() and not (path.is_file() and _copy(path.read_bytes(), work).exists()):
        raise InputError(
            f"{path} exists, and {work.name} has no copy of it. Choose another --out, or remove it."
        )
