"""Running what a grid still lacks: its searches, and then its runs.

All state is in the records, which are also a search's journal, so resuming is the same as starting.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout
from tqdm import tqdm

from shiftlab.studies import tables
from shiftlab.studies.engine import store
from shiftlab.studies.engine.grid import Cell, Job, Step, Tuning
from shiftlab.studies.engine.provenance import digest
from shiftlab.studies.engine.store import Record
from shiftlab.studies.engine.work import failure
from shiftlab.studies.engine.workers import Workers
from shiftlab.training.search import Trial

Records = Mapping[str, Record]


def _trial(record: Record) -> Trial:
    curve = json.loads(record["measured"] or "{}").get("curve", [])
    proposed = json.loads(record["proposed"] or "{}")
    return Trial(proposed, record["status"], float(record["val"] or 0), curve, int(record["seed"]))


def _finished(tuning: Tuning, records: Records) -> list[Trial]:
    return [_trial(records[key]) for key in takewhile(records.__contains__, tuning.keys)]


def _job(tuning: Tuning, step: Step) -> Job:
    setup = tuning.setup.using(**step.proposed)
    return Job(digest(setup.identity, step.offset, "rescored"), setup, step.offset, step.number, step.proposed)


def _finals(tuning: Tuning, trials: list[Trial]) -> list[Job]:
    return [_job(tuning, step) for steps in tuning.finals(trials).values() for step in steps]


def pending(tuning: Tuning, records: Records, busy: set[str]) -> list[Job]:
    """The jobs that could start now."""
    trials = _finished(tuning, records)
    if len(trials) == tuning.trials:
        return [job for job in _finals(tuning, trials) if job.key not in records and job.key not in busy]
    key = tuning.keys[len(trials)]
    if key in busy:
        return []
    step = tuning.next_trial(trials)
    splits = 1 if tuning.pruned else tuning.splits
    return [replace(_job(tuning, step), key=key, splits=splits, earlier=step.earlier)]


def chosen(tuning: Tuning, records: Records) -> dict[str, Any] | None:
    """The best options; None until the search is complete."""
    trials = _finished(tuning, records)
    if len(trials) < tuning.trials:
        return None
    try:
        means = tuning.means(trials, lambda step: _trial(records[_job(tuning, step).key]).val)
    except KeyError:
        return None
    return trials[next(iter(means))].proposed if means else {}


def failures(tuning: Tuning, records: Records) -> int:
    """How many of a search's runs crashed. Each counts as a score of 0, and may have changed the choice."""
    keys = [*tuning.keys, *(job.key for job in _finals(tuning, _finished(tuning, records)))]
    return sum(records[key]["status"] == "failed" for key in keys if key in records)


def misled(tuning: Tuning, records: Records) -> list[str]:
    """The keys from the first crashed trial on. The later ones were proposed in the belief that it scored 0."""
    statuses = [trial.status for trial in _finished(tuning, records)]
    return tuning.keys[statuses.index("failed") :] if "failed" in statuses else []


_POLL_SECONDS = 5  # how soon a worker that joins a cluster gets work
_ATTEMPTS = 3  # of a run whose worker dies under it


def _final_jobs(cell: Cell, records: Records) -> list[Job]:
    """A cell's runs; none until its tuning is complete."""
    return _jobs(cell, chosen(cell.tuning, records) if cell.tuning else {})


def _jobs(cell: Cell, best: dict[str, Any] | None) -> list[Job]:
    if best is None:
        return []
    setup = cell.setup.using(**best | cell.fixed)
    return [Job.run(setup, cell.first_seed + k) for k in range(cell.runs)]


def _ready(cells: list[Cell], records: Records, busy: set[str]) -> Iterator[Job]:
    """The jobs that could start now, in the grid's order. Complete cells are dropped from `cells`."""
    for cell in list(cells):
        if jobs := _final_jobs(cell, records):
            missing = [job for job in jobs if job.key not in records]
            if not missing:
                cells.remove(cell)
            yield from (job for job in missing if job.key not in busy)
        elif cell.tuning:
            yield from pending(cell.tuning, records, busy)


def _trial_keys(cells: Sequence[Cell]) -> set[str]:
    return {key for cell in cells if cell.tuning for key in cell.tuning.keys}


def progress(cells: Sequence[Cell], records: Records) -> tuple[int, int]:
    """How many runs and trials are recorded, and how many the grid has. The re-scoring of trials is not counted."""
    trials = _trial_keys(cells)
    finals = [job for cell in cells for job in _final_jobs(cell, records)]
    done = len(trials & records.keys()) + sum(job.key in records for job in finals)
    return done, len(trials) + sum(cell.runs for cell in cells)


def table_path(folder: Path, name: str) -> Path:
    return folder / "tables" / f"{name}.csv"


def run(name: str, cells: Sequence[Cell], folder: Path, workers: Workers, device: str, retry: bool = False) -> None:
    """Record every missing run in `folder`/`name`.csv, and then write the study's flat table.

    A second runner on the folder waits for this one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lock, path = FileLock(folder / ".lock"), folder / f"{name}.csv"
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        print(f"Waiting for another study that is writing to {folder}.", file=sys.stderr)
        held = lock.acquire()
    with held:
        store.open_for_appending(path)
        records = store.read(folder)
        table_path(folder, name).unlink(missing_ok=True)  # an interrupted study must not leave an outdated one
        if retry:
            stale = {key for cell in cells if cell.tuning for key in misled(cell.tuning, records)}
            records = {key: r for key, r in records.items() if key not in stale and r["status"] != "failed"}
        done, total = progress(cells, records)
        trials = _trial_keys(cells)
        with tqdm(desc=name, initial=done, total=total, unit="run", smoothing=0, disable=None) as bar:
            for record in _fill(list(cells), records, workers, device):
                store.append(path, record)
                records[record["key"]] = record
                rescoring = record["trial"] and record["key"] not in trials
                if not rescoring:
                    bar.update()
        tables.write(collect(cells, records), table_path(folder, name))


def _fill(cells: list[Cell], records: Records, workers: Workers, device: str) -> Iterator[Record]:
    """Yield each record as its run ends. The caller adds it to `records` before asking for the next."""
    running: dict[Future[Record], Job] = {}
    deaths: Counter[str] = Counter()
    while True:
        slots = workers.slots
        while len(running) < slots:
            busy = {started.key for started in running.values()}
            job = next(_ready(cells, records, busy), None)
            if job is None:
                break
            running[workers.submit(job, device)] = job
        if not running:
            return
        for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
            job = running.pop(future)
            if not workers.died(future):
                yield future.result()
                continue
            deaths[job.key] += 1  # without a record, the job is handed out again
            if deaths[job.key] == _ATTEMPTS:
                yield failure(job, RuntimeError(f"Its worker died {_ATTEMPTS} times, perhaps for want of memory."))


def collect(cells: Sequence[Cell], records: Records) -> pd.DataFrame:
    """One row for each run of the grid. Its `status` is ok, diverged, failed or missing."""
    searches = {tuple(cell.tuning.keys): cell.tuning for cell in cells if cell.tuning}  # many cells share one
    outcomes = {keys: (chosen(s, records), failures(s, records)) for keys, s in searches.items()}
    rows = []
    for cell in cells:
        best, lost = outcomes[tuple(cell.tuning.keys)] if cell.tuning else ({}, 0)
        jobs = _jobs(cell, best)
        for k, seed in enumerate(range(cell.first_seed, cell.first_seed + cell.runs)):
            record = records.get(jobs[k].key, {}) if jobs else {}
            row = {"graph": cell.setup.graph, **cell.labels, "seed": seed, "status": record.get("status", "missing")}
            row |= {name: float(record.get(name) or "nan") for name in ("val", "test", "epoch", "seconds")}
            row |= {"metric": record.get("metric", ""), "trials": cell.tuning.trials if cell.tuning else 0}
            row |= {"failed_trials": lost, "options": jobs[k].setup.settings if jobs else {}}
            rows.append(row | json.loads(record.get("measured") or "{}"))
    return pd.DataFrame(rows)


def losses(runs: pd.DataFrame) -> str:
    """What crashed in `collect`ed runs, as a sentence; empty if nothing did."""
    trials = runs.query("seed == seed.min()")["failed_trials"].sum()
    counts = {"runs": (runs["status"] == "failed").sum(), "tuning trials": trials}
    lost = " and ".join(f"{count} of the {what}" for what, count in counts.items() if count)
    return f"{lost} failed" if lost else ""
