"""From a PyG `Data` object, in any of its usual forms, to checked NumPy and SciPy arrays."""

import copy
import re
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import to_edge_index

from shiftlab._utils import ShiftlabError
from shiftlab.nn.ops import csr_tensor

Array: TypeAlias = sp.csr_array | np.ndarray  # a matrix in host memory
_CONTINUOUS = "These models predict classes: group a continuous target into a few ranges."
_NOT_FEATURES = re.compile(r"^(y|weight|batch|fake)$|^edge_|(^|_)(mask|idx|index|ids?)($|_)")
_SPARSE_BELOW = 0.25  # above this share of non-zero features, a dense product is the faster one


def feature_matrix(x: Tensor | None) -> Array:
    """The features as CSR if they are stored sparsely or are mostly zero, and as a dense array otherwise."""
    if not isinstance(x, Tensor) or x.dim() != 2 or 0 in x.shape:
        raise ShiftlabError("data.x must be a tensor with one row a node and at least one column.")
    x = x.detach().to("cpu", torch.float64 if x.dtype == torch.float64 else torch.float32)
    if x.layout != torch.strided:
        entries = x.to_sparse_coo().coalesce()
        matrix = sp.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=x.shape)
        matrix.eliminate_zeros()
    elif (present := (matrix := x.numpy()) != 0).sum() < _SPARSE_BELOW * x.numel():
        at = np.flatnonzero(present)
        matrix = sp.csr_array((matrix.ravel()[at], np.divmod(at, x.shape[1])), shape=x.shape)
    if not np.isfinite(matrix.data if sp.issparse(matrix) else matrix).all():
        cells = sp.coo_array(matrix)
        bad = np.flatnonzero(~np.isfinite(cells.data))[0]
        raise ShiftlabError(
            f"data.x[{cells.row[bad]}, {cells.col[bad]}] is {cells.data[bad]}. Fill in or drop such values."
        )
    return matrix


def as_tensor(x: Array) -> Tensor:
    """The reverse of `feature_matrix`."""
    if isinstance(x, np.ndarray):
        return torch.from_numpy(x)
    x.sort_indices()
    starts, columns = torch.from_numpy(x.indptr).long(), torch.from_numpy(x.indices).long()
    return csr_tensor(starts, columns, torch.from_numpy(x.data), x.shape)


def adjacency_matrix(edge_index: Tensor | None, num_nodes: int) -> sp.csr_array:
    """The symmetric 0/1 adjacency matrix: direction, repeats and self-loops are dropped."""
    if not isinstance(edge_index, Tensor) or edge_index.dim() != 2 or edge_index.shape[0] != 2:
        raise ShiftlabError("data.edge_index must be a tensor of shape [2, edges].")
    ends = _whole_numbers(edge_index, "data.edge_index")
    if (outside := (ends < 0) | (ends >= num_nodes)).any():
        raise ShiftlabError(
            f"data.edge_index names node {ends[outside][0]}, but the nodes are numbered 0 to {num_nodes - 1}."
        )
    i, j = ends[:, ends[0] != ends[1]].astype(np.int32)
    one_way = sp.csr_array((np.ones(len(i), dtype=bool), (i, j)), shape=(num_nodes, num_nodes))
    return (one_way + one_way.T).astype(np.float32)


def one_way_edges(edge_index: Tensor, adjacency: sp.csr_array) -> int:
    """How many edges of its `adjacency_matrix` an `edge_index` lists in one direction only."""
    i, j = edge_index.cpu().long().numpy()
    if 2 * (i < j).sum() == 2 * (i > j).sum() == adjacency.nnz:
        return 0
    return adjacency.nnz - sp.csr_array((np.ones((i != j).sum(), bool), (i[i != j], j[i != j])), adjacency.shape).nnz


def merged_weights(adjacency: sp.csr_array, i: np.ndarray, j: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A weight for each entry of `adjacency`, from the edges i → j: repeats add up, and directions are averaged."""
    if not adjacency.nnz:
        return np.empty(0, np.float32)
    total = sp.csr_array((weights.astype(np.float64), (i, j)), shape=adjacency.shape)
    listed = sp.csr_array((np.ones(len(i), bool), (i, j)), shape=adjacency.shape).astype(np.float32)
    entries = adjacency.tocoo().coords
    return ((total + total.T)[entries] / (listed + listed.T)[entries]).astype(np.float32)


def listed_weights(edge_index: Tensor, edge_weight: Tensor) -> np.ndarray:
    """One weight for each column of `edge_index`."""
    edges = edge_index.shape[1]
    if not isinstance(edge_weight, Tensor) or tuple(edge_weight.shape) not in ((edges,), (edges, 1)):
        raise ShiftlabError(
            f"edge_weight must be a tensor with one number for each of {edges:,} edges, and has shape "
            f"{[*np.shape(edge_weight)]}. Mend it, or train with weighted=False."
        )
    return edge_weight.detach().cpu().float().numpy().ravel()


def weighted_adjacency(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> sp.csr_array:
    """`adjacency_matrix` with weights in place of its ones. An edge of weight 0 is dropped."""
    if not isinstance(edge_weight, Tensor):
        raise ShiftlabError(
            "This model uses edge weights, and the graph has no edge_weight. "
            "Name its column with --weight-column (weight_column=)."
        )
    adjacency, (i, j) = adjacency_matrix(edge_index, num_nodes), edge_index.cpu().long().numpy()
    weights = listed_weights(edge_index, edge_weight)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise ShiftlabError(
            f"Degrees need weights that are finite and not negative, and {bad.sum():,} in edge_weight are not. "
            "Drop such edges, or train with weighted=False."
        )
    adjacency.data = merged_weights(adjacency, i[i != j], j[i != j], weights[i != j])
    adjacency.eliminate_zeros()
    return adjacency


def edge_list(adjacency: sp.sparray) -> Tensor:
    """The stored entries of a matrix as an `edge_index`, in row order."""
    return torch.from_numpy(np.stack(sp.csr_array(adjacency).tocoo().coords)).long()


def undirected(edges: np.ndarray | Tensor, num_nodes: int) -> Tensor:
    """Edges [2, m] as a clean `edge_index`: each edge once in both directions, without self-loops."""
    return edge_list(adjacency_matrix(torch.as_tensor(edges), num_nodes))


def known_labels(data: Data) -> Tensor:
    """One class index a node, on the CPU; −1 where the label is unknown (negative, NaN, or a row of zeros)."""
    y, n = data.y, data.num_nodes
    if isinstance(y, Tensor) and y.dim() == 2 and len(y) == n and y.shape[1] > 1:
        y = y.double().nan_to_num(0)
        if not ((y == 0) | (y == 1)).all() or (y.sum(dim=1) > 1).any():
            raise ShiftlabError("data.y has several columns but is not one-hot. Give each node at most one class.")
        y = torch.where(y.sum(dim=1) > 0, y.argmax(dim=1), -1)
    if not isinstance(y, Tensor) or tuple(y.shape) not in ((n,), (n, 1)):
        raise ShiftlabError(f"data.y must be a tensor with one class index for each of {n} nodes.")
    values = y.double().nan_to_num(-1).reshape(-1)
    return torch.from_numpy(_whole_numbers(values, "data.y", f" {_CONTINUOUS}")).clamp(min=-1)


def labels(data: Data) -> Tensor:
    """`known_labels`, checked to be of use in training."""
    classes = known_labels(data)
    if len(found := classes[classes >= 0].unique()) < 2:
        hint = "Label nodes of at least two; a negative label means unknown."
        if getattr(data, "class_names", None) == []:
            hint = "Name the column of labels with label_column=."
        raise ShiftlabError(f"data.y holds fewer than two classes. {hint}")
    if is_continuous(found.numpy(), int((classes >= 0).sum())):
        raise ShiftlabError(f"data.y holds {len(found):,} different numbers. {_CONTINUOUS}")
    if classes.max() >= max(len(classes), 1000):
        raise ShiftlabError(f"data.y holds the class {int(classes.max())}. Number the classes 0, 1, 2 and so on.")
    return classes


def is_continuous(values: np.ndarray, labelled: int) -> bool:
    """Whether the distinct `values` of so many labels measure something, and do not name classes."""
    count = len(values)
    if (values % 1 != 0).any():
        return count > 20 or count > max(5, labelled / 2)
    span = np.ptp(values) + 1  # classes are numbered without gaps, or else have many nodes each
    scattered = (span > count > max(100, labelled / 20)) or (span / 2 > count > max(20, labelled / 10))
    return scattered or count > max(20, 0.9 * labelled)


def _whole_numbers(values: Tensor, name: str, remedy: str = "") -> np.ndarray:
    values = values.detach().cpu()
    if values.is_floating_point() and (broken := values % 1 != 0).any():
        raise ShiftlabError(f"{name} must hold whole numbers, but holds {float(values[broken][0])}.{remedy}")
    return values.long().numpy()


def seen_features(features: Array, nodes: np.ndarray) -> np.ndarray:
    """For each feature, whether it is non-zero in at least one of `nodes`."""
    return (features[nodes] != 0).sum(axis=0) > 0


def completed(data: Data) -> Data:
    """A copy of `data` under the usual names: `adj_t` as `edge_index`, and NetworkX's `weight` as `edge_weight`.

    A graph without features gets an indicator for each node.
    """
    if not isinstance(data, Data):
        raise ShiftlabError(f"Expected a PyG Data object, as load and read_graph give, not {type(data).__name__}.")
    data = copy.copy(data)
    if data.edge_index is None and isinstance(adj_t := getattr(data, "adj_t", None), Tensor):
        ends, weights = to_edge_index(adj_t.to_sparse() if adj_t.layout == torch.strided else adj_t)
        data.edge_index, data.num_nodes = ends.flip(0), len(adj_t)
        if (weights != 1).any():
            data.edge_weight = weights
        del data.adj_t
    weight = getattr(data, "weight", None)
    if data.edge_weight is None and isinstance(weight, Tensor) and weight.shape == (data.num_edges,):
        data.edge_weight = weight
    if data.x is None and (n := len(data.y) if isinstance(data.y, Tensor) and data.y.dim() else data.num_nodes):
        _refuse_misplaced_features(data, n)
        data.x, data.feature_names = as_tensor(sp.eye_array(n, dtype=np.float32, format="csr")), []
    return data


def _refuse_misplaced_features(data: Data, nodes: int) -> None:
    """`from_networkx` keeps each attribute under its own name, so a graph without `x` may still have features."""
    for name, value in data.items():
        if not isinstance(value, Tensor) or value.shape[:1] != (nodes,) or _NOT_FEATURES.search(name):
            continue
        if isinstance(data.y, Tensor) and value.shape == data.y.shape and ((value == data.y) | (data.y < 0)).all():
            continue  # the attribute that the labels were taken from
        raise ShiftlabError(
            f"This graph has no x, but its {name!r} has a row for each node. If those are the features, set "
            f"data.x = data[{name!r}].reshape({nodes}, -1).float(). To train without features, del data[{name!r}]."
        )
