"""What `fit` refuses, or says, when a score would mislead."""

import numpy as np
import torch
from torch import Tensor, nn

from shiftlab._utils import ShiftlabError
from shiftlab.data.names import class_names, node_ids
from shiftlab.data.splits import Split
from shiftlab.nn import Model
from shiftlab.own_model.adapters import UserModel
from shiftlab.training.prepared import Prepared
from shiftlab.training.recipe import Recipe
from shiftlab.training.run import Run

_ENOUGH_NODES = 5


def _marks(prepared: Prepared, nodes: Tensor) -> dict[str, tuple[int, int, float]]:
    """What tells these nodes again, by their ids: the label, the degree and a checksum of the features."""
    graph, at = prepared.graph, nodes.numpy()
    ids = node_ids(prepared.data) if len(prepared.data.get("node_ids", ())) == graph.num_nodes else None
    names = [ids[node] if ids else str(node) for node in at]
    labels = torch.tensor(prepared.class_values)[prepared.y[nodes]].tolist()
    degrees = np.diff(graph.adjacency.indptr)[at].tolist()
    checksums = (graph.features[at] @ np.cos(np.arange(graph.features.shape[1]))).round(4).tolist()
    return dict(zip(names, zip(labels, degrees, checksums, strict=True), strict=True))


def _sums(module: nn.Module) -> dict[str, float]:
    matrices = ((name, w) for name, w in module.named_parameters() if not nn.parameter.is_lazy(w) and w.dim() > 1)
    return {name: float(weight.detach().cpu().double().sum()) for name, weight in matrices}


def _trained_on(module: nn.Module) -> dict[str, tuple[int, int, float]]:
    """The nodes that `fit` has trained this module on, unless its weights have been drawn again since."""
    sums, nodes = getattr(module, "_trained_on", ({}, {}))
    return nodes if not sums or sums.items() & _sums(module).items() else {}


def note_training(run: Run) -> None:
    """Leave on the module the nodes that trained it, and the sums of the weights that they changed."""
    outcome, module = run._outcome, run.model
    prefix = "module." if isinstance(outcome.model, UserModel) else ""
    changed = {}
    for name, total in _sums(module).items():
        before = outcome.initial.get(prefix + name)
        if before is not None and not torch.equal(before.cpu(), module.get_parameter(name).cpu()):
            changed[name] = total
    _, earlier = getattr(module, "_trained_on", ({}, {}))
    module._trained_on = changed, earlier | _marks(outcome.prepared, outcome.task.train.nodes.cpu())  # type: ignore[assignment]


def refuse_seen_nodes(module: nn.Module, prepared: Prepared, split: Split) -> None:
    """A module that has trained on some nodes cannot be scored on them."""
    if not (trained := _trained_on(module)):
        vars(module).pop("_trained_on", None)
        return
    prepared.check(split, "accuracy")
    scored = _marks(prepared, torch.cat([split.val, split.test]))
    pairs = [(trained[name], mark) for name, mark in scored.items() if name in trained]
    seen = sum(then[0] == now[0] and (then[1] == now[1] or then[2] == now[2]) for then, now in pairs)
    if seen and seen >= 0.9 * len(pairs):  # in another graph, a few nodes agree by chance
        raise ShiftlabError(
            f"This module has already trained on {seen:,} of the nodes that would now score it. Build a new one for "
            "each run, or call shiftlab.register('my-net', MyNet) and fit 'my-net'. To train on, pass the same split."
        )


def numbering(prepared: Prepared) -> None:
    if prepared.values is not None:
        values = prepared.class_values
        listed = ", ".join(map(str, values[:6])) + (f" and {len(values) - 6:,} more" if len(values) > 6 else "")
        prepared.warn(
            f"The labels are {listed}, so the model has {prepared.classes} outputs, "
            "one for each of run.classes. run.predict() answers in your numbers."
        )


def unread(recipe: Recipe, model: Model, prepared: Prepared) -> None:
    """`edge_attr` may hold weights, distances or kinds of edge, and only the user knows which."""
    asks = model.asks if isinstance(model, UserModel) else {}
    ignored = prepared.data.edge_attr is not None and "edge_attr" not in asks
    if ignored and recipe.schedule.weighted is None and prepared.data.edge_weight is None:
        prepared.warn(
            "edge_attr is ignored: only a module of your own can ask for it. If it holds weights, call it edge_weight. "
            "weighted=False ignores it without this warning."
        )


def one_answer(run: Run) -> None:
    """Say if the model has learned nothing. Under a tenth of the answers due to the other classes counts as none."""
    outcome, prepared = run._outcome, run._outcome.prepared
    answers = outcome.calibration.standings(outcome.test_logits).argmax(dim=1)
    top = int(answers.bincount(minlength=1).argmax())
    given, due = int((answers != top).sum()), int((prepared.y[run.split.test] != top).sum())
    if len(answers) < _ENOUGH_NODES or 10 * given > due:
        return
    remedy = "Try more epochs, fewer layers or less weight_decay."
    if run.metric == "accuracy" and prepared.has_rare_class(run.split):
        remedy = "With a rare class, accuracy rewards that. Choose the metric macro-f1."
    name = class_names(prepared.data, prepared.class_values)[top]
    prepared.warn(f"{run.kept} predicts one class, {name!r}, for all or nearly all test nodes. {remedy}")
