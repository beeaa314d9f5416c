"""What a study is: cells, each a setup that is run once a seed, perhaps after tuning."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from shiftlab._utils.options import default_options
from shiftlab.data.splits import KINDS
from shiftlab.nn import Space
from shiftlab.studies.engine import provenance
from shiftlab.studies.engine.provenance import digest
from shiftlab.training.search import Trial, finalists, propose, ranked, rescorings


@dataclass(frozen=True)
class Own:
    """A user's graph, split or model, which travels to the workers with each job. Its `hash` stands for it."""

    hash: str
    value: Any = field(compare=False)


@dataclass(frozen=True)
class Setup:
    """The inputs of a run but its seed, which also draws the split and any fake edges.

    `probe` names a further measurement from `work.py`. `own` may supply the "graph", the "split" or the "model".
    With `same_test`, every seed has the test nodes of seed 0. With `jackknife`, a run also records what
    `leaderboard` needs to speak of unseen nodes.
    A `pinned` model keeps the defaults of format 1, so that a better default orphans none of its records.
    `held` values stand in for the defaults of those options that the model has, and a key counts them as defaults.
    """

    graph: str
    split: str
    model: str
    options: dict[str, Any] = field(default_factory=dict)
    graph_options: dict[str, Any] = field(default_factory=dict)
    split_options: dict[str, Any] = field(default_factory=dict)
    fake_edges: float = 0.0
    probe: str = ""
    same_test: bool = False
    own: dict[str, Own] = field(default_factory=dict)
    jackknife: bool = False
    pinned: bool = False
    held: dict[str, Any] = field(default_factory=dict)

    def using(self, **options: Any) -> "Setup":
        return replace(self, options=self.options | options)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The options to pass to `fit`: the named ones, the `held` ones, and any pinned default that has changed."""
        today = provenance.model_defaults(self.model)
        first = provenance.first_defaults("model", self.model) if self.pinned else {}
        changed = {}
        if first:
            for name, value in today.items():
                then = first.get(name, None if value else value)  # an option that came later is off
                if then != value:
                    changed[name] = then
        held = {name: value for name, value in self.held.items() if name in today}
        return changed | held | self.options

    @property
    def inputs(self) -> dict[str, Any]:
        """The fields that are set, so that a field added later leaves old keys as they are."""
        fields = {
            "graph": self.graph,
            "split": self.split,
            "model": self.model,
            "options": self.options,
            "graph_options": self.graph_options,
            "split_options": self.split_options,
            "fake_edges": self.fake_edges,
            "probe": self.probe,
            "same_test": self.same_test,
        }
        return {name: value for name, value in fields.items() if value}

    @cached_property
    def implied(self) -> dict[str, dict[str, Any]]:
        """What the inputs leave unsaid about the model, the graph and the split."""
        model = provenance.model_defaults(self.model) | self.settings
        graph = {} if "graph" in self.own else provenance.graph_defaults(self.graph)
        split = default_options(KINDS[self.split]) if self.split in KINDS else {}
        implied = {
            "model": _without(model, self.options),
            "graph": _without(graph, self.graph_options),
            "split": _without(split, self.split_options),
        }
        for part, own in self.own.items():
            implied[part]["hash"] = own.hash
        return implied

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that a key covers: the inputs, and what is implied otherwise than in format 1."""
        identity = self.inputs
        for part, implied in self.implied.items():
            if changed := provenance.departures(part, identity[part], implied):
                identity[f"implied {part}"] = changed
        return identity


def _without(defaults: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in defaults.items() if name not in named}


@dataclass(frozen=True)
class Job:
    """One run. A tuning trial has a number and the options that were `proposed`, and is never tested.

    A trial may take the mean validation score of several `splits`, whose seeds count up from `seed`. It may be pruned
    if it is given the `earlier` trials.
    """

    key: str
    setup: Setup
    seed: int
    trial: int | None = None
    proposed: dict[str, Any] = field(default_factory=dict)
    splits: int = 1
    earlier: Sequence[Trial] | None = None

    @classmethod
    def run(cls, setup: Setup, seed: int) -> "Job":
        return cls(digest(setup.identity, seed), setup, seed)


@dataclass(frozen=True)
class Step:
    """A run of trial `number`, on the seed `offset`. It is pruned against any `earlier` trials."""

    number: int
    proposed: dict[str, Any]
    offset: int
    earlier: Sequence[Trial] | None = None


@dataclass(frozen=True)
class Tuning:
    """A search over `space` on validation nodes.

    Trial 0 is the setup as it stands. The next ones are the `starts`: points of the space that are known to be useful.
    A `pruned` search is that of `tune`, and its trials take turns on the first `splits` seeds. Any other treats choices
    as unordered, and runs every trial to its end, on all of those seeds.
    """

    space: Space
    setup: Setup
    trials: int
    starts: tuple[dict[str, Any], ...] = ()
    splits: int = 1
    pruned: bool = False

    def next_trial(self, trials: Sequence[Trial]) -> Step:
        number = len(trials)
        if 0 < number <= len(self.starts):
            proposed = self.starts[number - 1]
        else:
            proposed = propose(self.space, trials, ordered=self.pruned)
        if self.pruned:
            return Step(number, proposed, number % self.splits, list(trials))
        return Step(number, proposed, 0)

    def finals(self, trials: Sequence[Trial]) -> dict[int, list[Step]]:
        """For each trial that may be chosen, the further runs that re-score it."""
        if not self.pruned:
            return {best: [] for best in finalists(trials)[:1]}
        return {k: [Step(k, trials[k].proposed, j) for j in offsets] for k, offsets in rescorings(trials).items()}

    def means(self, trials: Sequence[Trial], score: Callable[[Step], float]) -> dict[int, float]:
        return ranked({k: [trials[k].val, *map(score, steps)] for k, steps in self.finals(trials).items()})

    @cached_property
    def keys(self) -> list[str]:
        """One a trial. They do not depend on `trials`, so a larger budget carries on from a smaller one."""
        how: list[Any] = [*self.starts, *range(1, self.splits)]
        if self.pruned:
            how.append("pruned")
        space = json.loads(json.dumps(self.space, default=provenance.jsonable))
        return [digest(self.setup.identity, space, trial, *how) for trial in range(self.trials)]


@dataclass(frozen=True)
class Cell:
    """`runs` seeds of a setup, from `first_seed` on, with the best trial's options over its own and `fixed` over both.

    `labels` say where the cell stands in its table or figure; `model` is the row or curve.
    """

    labels: dict[str, Any]
    setup: Setup
    runs: int
    tuning: Tuning | None = None
    fixed: dict[str, Any] = field(default_factory=dict)
    first_seed: int = 0
