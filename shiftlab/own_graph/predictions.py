"""A trained model's answers, under the user's own ids and class names."""

import os

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from shiftlab._utils import ShiftlabError, as_text, replacing
from shiftlab.baselines._hops import neighbourhoods
from shiftlab.data.names import class_names, node_ids
from shiftlab.nn import Graph
from shiftlab.nn.matrices import completed, known_labels
from shiftlab.own_graph.saving import SavedModel, why_bound
from shiftlab.training import Run, resolve_device


def prediction_table(
    run: Run | SavedModel, data: Data, probabilities: bool = False, device: str | torch.device = "auto"
) -> pd.DataFrame:
    """One row a node of `data`: its `id`, its `label` (empty when unknown), the `predicted` class and the `confidence`.

    `run` comes from `fit` or `load_model`. `data` may be the graph that it was trained on, in any order, or a grown
    or different one: features are matched by name. The confidence is the calibrated probability of the answer.
    `probabilities=True` adds each class's, in a column `p_CLASS`. A graph that did not come from `read_graph` has
    numbers for names.

    `label_used` marks the nodes whose labels the model trained on or read, so that their answers prove nothing. It is
    given for a run's own graph, and for any graph if the model reads labels.
    """
    if not isinstance(run, Run | SavedModel):
        raise ShiftlabError(f"Expected the result of fit or load_model, not {type(run).__name__}.")
    data = completed(data)
    if isinstance(run, Run):
        model = SavedModel.of(run)
        logits, used = _answers(run, model, data)
    else:
        model = run
        logits, labels = model._applied(data, resolve_device(device))
        used = labels.nodes if labels else None

    shares, answers = model._calibrated.probabilities(logits), model._calibrated.standings(logits).argmax(dim=1)
    table = pd.DataFrame({"id": node_ids(data)})
    table["label"] = "" if data.y is None else class_names(data, known_labels(data).tolist())
    table["predicted"] = np.array(model.class_names, dtype=object)[answers.numpy()]
    table["confidence"] = shares[torch.arange(len(shares)), answers].numpy()
    if probabilities:
        table = table.join(pd.DataFrame(shares.numpy(), columns=[f"p_{name}" for name in model.class_names]))
    return table if used is None else table.assign(label_used=table.index.isin(used.numpy()))


def _answers(run: Run, model: SavedModel, data: Data) -> tuple[Tensor, Tensor | None]:
    """The logits, and the nodes whose labels went into them. On its own graph, a run needs no rebuilding."""
    outcome = run._outcome
    graph = model._graph_of(data, outcome.prepared.graph.device)
    position = {name: at for at, name in enumerate(node_ids(outcome.prepared.data))}
    order = np.array([position.get(name, -1) for name in node_ids(data)])
    if _is_own_graph(run, graph, order):
        trained = np.isin(order, outcome.task.train.nodes.cpu().numpy())
        return run.logits()[order], torch.from_numpy(np.flatnonzero(trained))
    if reason := why_bound(outcome.recipe):
        raise ShiftlabError(f"This run was trained on another graph, and {reason}")
    logits, labels = model._applied(data, graph.device, graph)
    return logits, labels.nodes if labels else None


def _is_own_graph(run: Run, graph: Graph, order: np.ndarray) -> bool:
    """Whether `graph` is the run's own, with node k of it in the place `order[k]`."""
    own, model = run._outcome.prepared.graph, run._outcome.model
    if not np.array_equal(np.sort(order), np.arange(own.num_nodes)):
        return False
    if ("edge_weight" in graph.source) != ("edge_weight" in own.source) and model.typical_weight is not None:
        return False
    if model.typical_weight is not None:
        graph, own = graph.in_unit(1.0), own.in_unit(1.0)
    weighted = model.weighted and model.typical_weight is not None and (own.source.edge_weight >= 0).all()
    *_, edges = neighbourhoods(graph, model.directed, weighted).values()
    *_, own_edges = neighbourhoods(own, model.directed, weighted).values()
    pairs = (graph.features, own.features[order]), (edges, own_edges[order][:, order])
    return not any(given.shape != known.shape or (given != known).sum() for given, known in pairs)


def write_predictions(table: pd.DataFrame, path: str | os.PathLike[str]) -> int:
    """Write a `prediction_table` as CSV. Returns how many cells had to be marked as text for spreadsheets."""
    names = table[["id", "label", "predicted"]]
    guarded = names.map(as_text)
    with replacing(path) as scratch:
        table.assign(**guarded).to_csv(scratch, index=False, float_format="%.4f")
    return int((guarded != names).to_numpy().sum())
