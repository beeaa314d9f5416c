"""The benchmark graphs, from the formats in which they are published."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components
from torch_geometric.data import Data
from torch_geometric.io import read_planetoid_data

from shiftlab.data.names import remember
from shiftlab.nn.matrices import adjacency_matrix, edge_list


def planetoid(paths: list[Path]) -> Data:
    """Pickled matrices, which are safe to open only because their hashes were checked."""
    return read_planetoid_data(str(paths[0].parent), paths[0].name.split(".")[1])


def npz(paths: list[Path]) -> Data:
    """The packaging of Platonov et al. (2023). Masks become [nodes, splits], as in PyG."""
    with np.load(paths[0]) as file:
        return Data(
            x=torch.from_numpy(file["node_features"]).float(),
            y=torch.from_numpy(file["node_labels"]).long(),
            edge_index=torch.from_numpy(file["edges"].T),
            **{f"{part}_mask": torch.from_numpy(file[f"{part}_masks"].T) for part in ("train", "val", "test")},
        )


def twitch(paths: list[Path]) -> Data:
    """Lists of feature indices; columns that no user has are dropped, and the rest are named by their index."""
    edges, features, targets = paths
    y = pd.read_csv(targets).sort_values("new_id")["mature"].to_numpy(dtype=np.int64)
    lists = json.loads(features.read_bytes())
    nodes, words = np.array([(int(node), word) for node, words in lists.items() for word in words]).T
    used, columns = np.unique(words, return_inverse=True)
    x = torch.zeros(len(y), len(used))
    x[nodes, columns] = 1
    data = Data(x=x, y=torch.tensor(y), edge_index=torch.tensor(pd.read_csv(edges).to_numpy().T))
    return _named(data, "indices", "", [str(index) for index in used])


def _named(data: Data, kind: str, column: str, names: list[str]) -> Data:
    """Name the features, so that a model trained on this graph can find them in another."""
    data.feature_names = names
    remember(data, [(kind, column, name) for name in names], {}, {})
    return data


def abstracts(paths: list[Path]) -> Data:
    """Line i of two files holds node i's text and class, which may be blank. The features are a 0/1 bag of words."""
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import

    texts, edges, classes = (path.read_text(encoding="utf-8").splitlines() for path in paths)
    words = CountVectorizer(binary=True, dtype=np.float32)
    data = Data(
        x=torch.from_numpy(words.fit_transform(texts).toarray()),
        y=torch.tensor([int(label or -1) for label in classes]),
        edge_index=torch.tensor(np.loadtxt(edges, dtype=np.int64).T),
        texts=[text.strip() for text in texts],
    )
    return _named(data, "words", "text", words.get_feature_names_out().tolist())


def airports(paths: list[Path]) -> Data:
    """There are no features, so each node gets an indicator of its own, as in `read_graph`."""
    edges, labels = np.loadtxt(paths[0], dtype=np.int64), pd.read_csv(paths[1], sep=" ", index_col="node")["label"]
    return Data(
        x=torch.eye(len(labels)),
        y=torch.tensor(labels.to_numpy()),
        edge_index=torch.tensor(np.stack([labels.index.get_indexer(ends) for ends in edges.T])),
        node_ids=[str(airport) for airport in labels.index],
        feature_names=[],
    )


def polblogs_full(paths: list[Path]) -> Data:
    """The whole file. It has no features, so a node's row of one-way links stands in, as it is stored."""
    with np.load(paths[0]) as file:
        links = sp.csr_array((file["adj_data"], file["adj_indices"], file["adj_indptr"]), file["adj_shape"])
        return Data(x=torch.from_numpy(links.toarray()), y=torch.tensor(file["labels"]), edge_index=edge_list(links))


def polblogs(paths: list[Path]) -> Data:
    """The largest connected component, with its undirected adjacency rows as features."""
    whole = polblogs_full(paths)
    adjacency = adjacency_matrix(whole.edge_index, whole.num_nodes)
    component = connected_components(adjacency)[1]
    keep = np.flatnonzero(component == np.bincount(component).argmax())
    adjacency = adjacency[keep][:, keep]
    return Data(x=torch.from_numpy(adjacency.toarray()), y=whole.y[keep], edge_index=edge_list(adjacency))
