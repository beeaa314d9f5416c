"""A quick, fair race on one graph: the list of `auto`, the papers' methods, and controls without edges."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data
from tqdm import tqdm

from shiftlab import registry
from shiftlab._utils import ShiftlabError
from shiftlab.baselines.auto import SHORTLIST, SMALL, Candidate, candidates
from shiftlab.data.splits import Split
from shiftlab.diagnosis.facts import has_rare_class
from shiftlab.diagnosis.trial import BASELINE, CONTROL, DECAYS, NO_EDGES, Trial
from shiftlab.nn import for_rare_classes
from shiftlab.training import Prepared, Recipe, prepare, train
from shiftlab.training.choosing import Contest, suited
from shiftlab.training.comparison import seed_list

REMEDIES: dict[str, tuple[str, dict[str, Any]]] = {
    **{registry.title(name): (name, candidate.options) for name, candidate in SHORTLIST.items()},
    CONTROL: ("gcn", {"weight_decay": 5e-2}),
    "Shift-GCN": ("shift-gcn", {}),
    "Informed-MLP*": ("informed-mlp", {"strength": "auto"}),
    "Informed-GCN*": ("informed-gcn", {"strength": "auto"}),
    "ES-GNN-pairwise*": ("es-gnn-pairwise", {"caution": "auto"}),
}
EXTENSIONS = "* This book's extensions, which are in neither paper."
EPOCHS, PATIENCE = 200, 50


def _scoring(prepared: Prepared, splits: list[Split], metric: str | None) -> dict[str, Any]:
    """With a rare class: class weights and, unless one was chosen, a metric that a constant answer does badly on."""
    if not has_rare_class(prepared.y[prepared.y >= 0].bincount().tolist()):
        return {"metric": metric} if metric else {}
    if metric is None and prepared.metric == "accuracy":
        both = all(len(prepared.y[nodes].unique()) > 1 for split in splits for nodes in (split.val, split.test))
        metric = for_rare_classes(prepared.classes) if both else "macro-f1"
    return {"metric": metric or prepared.metric, "class_weight": "balanced"}


def _contenders(prepared: Prepared, auto: Recipe) -> dict[str, tuple[Recipe, Candidate]]:
    """Each has the limits that it has in `auto`. The others run on a small graph, and the baseline on any."""
    limits = SHORTLIST | candidates(prepared.graph)
    entries = {label: entry for label, entry in REMEDIES.items() if entry[0] != "informed-mlp" or entry[0] in limits}
    entries |= {f"{CONTROL} {decay}": ("gcn", {"weight_decay": decay}) for decay in DECAYS}
    del entries[CONTROL]
    contenders = {
        label: (suited(name, options, auto, prepared), limits.get(name, Candidate({}, SMALL)))
        for label, (name, options) in entries.items()
    }
    return contenders | {BASELINE: (contenders[BASELINE][0], Candidate({}))}


def _race(prepared: Prepared, contenders: dict[str, Any], split: Split, seed: int) -> pd.DataFrame:
    contest = Contest(lambda recipe, _: train(recipe, prepared, split, seed))
    contest.enter_all(contenders, prepared, progress=False)
    return pd.DataFrame(contest.rows).dropna().assign(seed=seed)


def try_remedies(
    data: Data,
    kind: str | None = None,
    seeds: int | Iterable[int] = 5,
    device: str = "auto",
    progress: bool = False,
    metric: str | None = None,
) -> Trial:
    """Train every contender at its defaults, on the same splits and seeds and with the same budget of epochs.

    The control's weight decay is the one of `DECAYS` with the best mean validation score.
    """
    seeds, prepared = seed_list(seeds), prepare(data, device)
    splits = [prepared.split(kind, seed) for seed in seeds]
    options = {"epochs": EPOCHS, "patience": PATIENCE} | _scoring(prepared, splits, metric)
    auto = Recipe.of("auto", options, registry.BUILT_IN)
    metric = auto.schedule.metric or prepared.metric
    for split in splits:
        prepared.check(split, metric)
    bare = copy.copy(prepared.data)
    bare.edge_index, bare.edge_weight, bare.edge_attr = bare.edge_index[:, :0], None, None
    bare, contenders = prepare(bare, device), _contenders(prepared, auto)
    controls = {registry.title(m) + NO_EDGES: (suited(m, {}, auto, bare), Candidate({})) for m in ("linear", "trees")}
    races, constants = [], []
    bar = tqdm(seeds, unit="seed", leave=False, disable=None if progress else True)
    for seed, split in zip(bar, splits, strict=True):
        races += [_race(prepared, contenders, split, seed), _race(bare, controls, split, seed)]
        y = prepared.y[split.test]
        answer = torch.eye(prepared.classes)[y.mode().values].expand(len(y), -1)
        constants.append(float(prepared.task(prepared.graph, split, metric, False).score(answer, y)))
    runs = pd.concat(races).assign(metric=metric).astype({"epoch": int})
    runs = runs[runs.groupby("model")["seed"].transform("size") == len(seeds)]  # one that failed once is out
    if BASELINE not in set(runs["model"]):
        raise ShiftlabError("The GCN could not be trained on this graph. The warnings say why.")
    recipes = {label: recipe for label, (recipe, _) in contenders.items()}
    if (decayed := runs["model"].str.startswith(CONTROL)).any():
        best = runs[decayed].groupby("model")["val"].mean().round(9).idxmax()
        runs, recipes[CONTROL] = runs[~decayed | (runs["model"] == best)].replace({best: CONTROL}), recipes[best]
    return Trial(runs.reset_index(drop=True), float(np.mean(constants)), recipes)
