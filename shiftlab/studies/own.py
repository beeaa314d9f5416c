"""A user's own study: their models and graphs, on the engine that runs the book's."""

import json
import os
import re
import runpy
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import Data

from shiftlab import registry
from shiftlab._utils import Count, Natural, ShiftlabError, refuse_unknown, require, warn
from shiftlab.data import splits
from shiftlab.data.catalogue import load
from shiftlab.data.splits import Split
from shiftlab.nn import Range, Space
from shiftlab.own_model.adapters import Factory
from shiftlab.studies.engine import runner, store, workers
from shiftlab.studies.engine.fingerprint import alike, fingerprint
from shiftlab.studies.engine.grid import Cell, Own, Setup, Tuning
from shiftlab.studies.engine.provenance import contents_hash, digest, jsonable
from shiftlab.training import Prepared, Recipe, prepare
from shiftlab.training.comparison import Contenders, contenders, space_of, splits_for
from shiftlab.training.search import SEEDS

Versions = dict[tuple[str, ...], set[str]]
"""For each model, graph, split or search, the forms in which it has been recorded."""


class Study:
    """`compare` on several graphs, with every run recorded as it ends, so that it can be resumed and spread over cores.

    `name` names the file of records. `graphs` lists names, or maps a label to a name or to your own `Data`.
    `models`, `split`, `trials` and `options` are as in `compare`, and `seeds` is a count. `spaces` may map a model's
    label to a search space of its own, written as for `register`. With `trials`, every seed keeps the test nodes of
    the first, so that no search sees one.
    """

    def __init__(
        self,
        name: str,
        models: Contenders,
        graphs: str | Iterable[str] | Mapping[str, str | Data],
        split: Split | str | None = None,
        seeds: int = 10,
        trials: int = 0,
        spaces: Mapping[str, Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
            raise ShiftlabError(f"A study's name is that of a file: use letters, digits and hyphens, not {name!r}.")
        require("seeds", seeds, Count)
        require("trials", trials, Natural)
        if not isinstance(graphs, Mapping):
            names = [graphs] if isinstance(graphs, str | Data) else list(graphs)
            if not all(isinstance(graph, str) for graph in names):
                raise ShiftlabError("Give each of your own graphs a label, as in graphs={'mine': data}.")
            graphs = dict(zip(names, names, strict=True))
        if not graphs:
            raise ShiftlabError("A study needs at least one graph.")
        self.name, self._plans, self._graphs = name, contenders(models, options), dict(graphs)
        self._split, self._seeds, self._trials, self._spaces = split, seeds, trials, dict(spaces or {})
        refuse_unknown("model in spaces:", self._plans, *self._spaces)

    def run(
        self,
        folder: str | os.PathLike[str] = "records",
        jobs: int = 1,
        scheduler: str | None = None,
        device: str = "auto",
        retry_failed: bool = False,
    ) -> pd.DataFrame:
        """Make the runs that `folder` lacks, in `jobs` processes or on a Dask `scheduler`, and return the `results`."""
        cells = self._cells(store.read(Path(folder)))
        with workers.start(jobs, scheduler, device) as pool:
            runner.run(self.name, cells, Path(folder), pool, device, retry_failed)
        runs = runner.collect(cells, store.read(Path(folder)))
        if lost := runner.losses(runs):
            warn(f"In {self.name}, {lost}. The column 'error' in {folder} says why; retry_failed=True tries again.")
        return runs

    def results(self, folder: str | os.PathLike[str] = "records") -> pd.DataFrame:
        """One row a run, with the columns of `results`, ready for `leaderboard`. No run is made."""
        records = store.read(store.existing(folder))
        return runner.collect(self._cells(records), records)

    def _cells(self, records: runner.Records) -> list[Cell]:
        """The grid, with a warning for what the `records` hold only as it was before."""
        before = _recorded_versions(records)
        cells = [cell for label, graph in self._graphs.items() for cell in self._on(label, graph, before)]
        for change in sorted({change for cell in cells for change in _changes(cell.setup, before)}):
            warn(f"{change} To see them, call shiftlab.studies.read_records on their folder.")
        return cells

    def _on(self, place: str, graph: str | Data, before: Versions) -> Iterator[Cell]:
        data = load(graph) if isinstance(graph, str) else graph
        prepared = prepare(data, "cpu")
        # A mistake in the split shows now, and not as a record of each run.
        drawn = splits_for(prepared, self._split, list(range(max(self._seeds, SEEDS))))
        own = {}
        if isinstance(graph, str):
            name = data.name
        else:
            name = place
            own["graph"] = Own(_graph_hash(data, prepared), data)
        if isinstance(self._split, Split):
            kind = "fixed"
            own["split"] = Own(contents_hash(vars(self._split)), self._split)
        else:
            kind = self._split or splits.default_kind(data)
        same_test = self._trials > 0 and _test_nodes_vary(drawn)
        metric = prepared.metric_for(*drawn)

        for label, (model, options) in self._plans.items():
            if metric != (prepared.metric or "accuracy") and not Recipe.of(model, options).schedule.metric:
                options = options | {"metric": metric}  # a rare class's, and the same for every seed
            prepared.check(drawn[0], Recipe.of(model, options).schedule.metric)
            setup = Setup(name, kind, model.lower(), options, same_test=same_test, own=own, jackknife=True)
            space = self._space(label, setup)
            method = registry.lookup(model)[1]
            if isinstance(method.model, Factory):
                found = fingerprint(model, _settings(options, space), prepared, drawn[0])
                recorded = [old for old in before.get(_subject(setup, "model"), ()) if alike(old, found)]
                setup = replace(setup, own=own | {"model": Own(min(recorded, default=found), method)})
            tuning = Tuning(space, setup=setup, trials=self._trials, pruned=True) if space else None
            yield Cell({"graph": place, "model": label}, setup, self._seeds, tuning)

    def _space(self, label: str, setup: Setup) -> Space:
        """What a model's search varies. Empty if it has no search."""
        if not self._trials or not registry.search_space(setup.model):
            return {}
        space = space_of(setup.model, setup.options, self._spaces.get(label))
        for name, values in space.items():
            if isinstance(values, tuple) and json.loads(json.dumps(values, default=jsonable)) != list(values):
                raise ShiftlabError(f"A record cannot hold the choices of {name}. Use numbers, text or lists of them.")
        return space


def _graph_hash(data: Data, prepared: Prepared) -> str:
    """Runs that ignored a graph's weights, direction or twins, as the first release's did, are other runs."""
    contents = data.to_dict()
    if data.edge_weight is not None or prepared.has_direction:
        contents["edges"] = "weighted or directed"
    if len(splits.twin_heads(prepared.data).unique()) < prepared.graph.num_nodes:
        contents["twins"] = "in one part"
    return contents_hash(contents)


def _test_nodes_vary(drawn: list[Split]) -> bool:
    return any(not torch.equal(split.test, drawn[0].test) for split in drawn)


def _settings(options: dict[str, Any], space: Space) -> list[dict[str, Any]]:
    """The options as they stand, and then with each choice of the space and each end of a range."""
    settings = [options]
    for name, values in sorted(space.items()):
        tried = (values.low, values.high) if isinstance(values, Range) else values
        settings += [options | {name: value} for value in tried]
    return settings


def _subject(setup: Setup, part: str) -> tuple[str, ...]:
    """What stays the same when a user edits one `part` of a setup."""
    if part == "model":
        return part, setup.graph, setup.model, digest(setup.options)
    return part, setup.graph


def _recorded_versions(records: runner.Records) -> Versions:
    versions = defaultdict(set)
    for record in records.values():
        inputs = json.loads(record["setup"] or "{}")
        setup = Setup(record["graph"], record["split"], record["model"], inputs.get("options", {}))
        for part, implied in inputs.get("implied", {}).items():
            if "hash" in implied:
                versions[_subject(setup, part)].add(implied["hash"])
        if record["trial"]:
            versions[_subject(setup, "search")].add("same test" if inputs.get("same_test") else "own tests")
    return dict(versions)


def _changes(setup: Setup, before: Versions) -> Iterator[str]:
    """Why records of this setup are passed over."""
    causes = {
        "model": f"the model {setup.model!r} are not reused: its code, its defaults or its search has changed, or "
        "another version of shiftlab recorded them",
        "graph": f"the graph {setup.graph!r} are not reused: it has changed, or its edges are now read otherwise",
        "split": f"the split of {setup.graph!r} are not reused: it has changed",
        "search": f"the searches on {setup.graph!r} are not reused: they validated on nodes that later tested",
    }
    now = {part: own.hash for part, own in setup.own.items()}
    if setup.same_test:
        now["search"] = "same test"
    for part, version in now.items():
        recorded = before.get(_subject(setup, part))
        if recorded and version not in recorded:
            yield f"The records of {causes[part]}."


def cells_in(file: str, records: runner.Records) -> dict[str, list[Cell]]:
    """Run a user's Python file, and give the cells of each `Study` in its list `STUDIES`."""
    if not Path(file).is_file():
        raise ShiftlabError(f"There is no file {file}.")
    sys.path.insert(0, str(Path(file).resolve().parent))  # as Python does for a script
    # PyG looks up a layer's module. multiprocessing gives every process one of this name, and no main guard runs.
    studies = runpy.run_path(file, run_name="__mp_main__").get("STUDIES")
    if not isinstance(studies, list | tuple) or not studies or not all(isinstance(s, Study) for s in studies):
        raise ShiftlabError(f"{file} must set STUDIES to a list of shiftlab.studies.Study objects.")
    return {study.name: study._cells(records) for study in studies}
