"""Saved models of earlier formats, brought up to today's. Each keeps the answers that it gave."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from shiftlab import registry
from shiftlab.baselines import SIMPLE
from shiftlab.data.names import node_ids
from shiftlab.nn import Graph
from shiftlab.own_graph.recognising import Labels

Content = dict[str, Any]


def upgraded(content: Content) -> Content:
    if content["format"] == 1:
        content = _from_format_1(content)
    return _from_format_2(content) if content["format"] <= 2 else content


def _parts(name: str) -> tuple[str, str]:
    """A name's prefix, with its hyphen, and the rest."""
    prefix, _, rest = name.partition("-")
    return (f"{prefix}-", rest) if prefix in registry.PREFIXES else ("", name)


def _from_format_1(content: Content) -> Content:
    """A name that shiftlab did not have then was the user's, and no model got weights without `weighted`."""
    _, name = _parts(content["name"])
    options = content["options"] | {"weighted": bool(content["options"].get("weighted"))}
    return content | {"options": options, "own": name in SIMPLE or name not in registry.BUILT_IN}


def _from_format_2(content: Content) -> Content:
    """Such a model was not calibrated, took weights as they came, and kept any labels that it read."""
    (prefix, name), options, state = _parts(content["name"]), dict(content["options"]), dict(content["state"])
    if prefix in ("shift-", "flip-") and not options.pop("z_scaling", True):
        options |= {"original_scale": None, "shifted_scale": 1.0}
    stored = None
    if content["own"]:
        name = f"my-{name}" if name in registry.BUILT_IN else name
    else:
        options["weighted"] = bool(options.get("weighted"))
        if name == "es-gnn-pairwise":
            options.setdefault("caution", 0.0)
            state["_extra_state"] = {}
        elif "y" in (memory := dict(state.get("_extra_state", {}))):
            stored = {key: memory.pop(key) for key in ("nodes", "y", "ids", "edges")}
            counts = stored["y"].bincount(minlength=len(content["classes"]))
            state["_extra_state"] = memory | {"prior": counts.clamp(min=1) / len(stored["y"])}
    read_directed = content["vocabulary"]["options"].get("directed")
    return content | {
        "name": prefix + name,
        "options": options,
        "state": state,
        "typical_weight": None,
        "needs_one_way": bool(read_directed and options.get("directed") and not content["own"]),
        "calibration": {},
        "labelled_share": 0.0,
        "some_edges": None,
        "stored_labels": stored,
    }


def labels_of(stored: Content, data: Data, graph: Graph, given: Labels) -> Labels | None:
    """The labels in an earlier file, on the nodes of this graph; None if it holds other nodes.

    They are found by id. Without ids they keep their numbers, provided that most of their edges are still there.
    """
    at, (i, j) = stored["nodes"].numpy(), stored["edges"]
    if stored["ids"] and "node_ids" in data:
        places = pd.Series(range(graph.num_nodes), node_ids(data)).groupby(level=0).first()
        at = places.reindex(stored["ids"], fill_value=-1).to_numpy()
    elif max([at.max(), *j]) >= graph.num_nodes or (i and (graph.adjacency[i, j] != 0).mean() < 0.5):
        return None
    found = Labels(torch.tensor(at[at >= 0]), stored["y"][torch.from_numpy(at >= 0)])
    now = np.full(graph.num_nodes, -1)
    now[given.nodes.numpy()] = given.y.numpy()
    then, now = found.y.numpy(), now[found.nodes.numpy()]
    relabelled = ((now >= 0) & (now != then)).sum() > (now >= 0).sum() / 4
    return None if relabelled or not len(found.nodes) else found
