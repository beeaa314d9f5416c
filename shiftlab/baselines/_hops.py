"""Other neighbourhoods than those of A: in one direction, or several edges away."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from shiftlab.nn import Graph
from shiftlab.nn.matrices import listed_weights

_ROWS = 512  # rows of a power of A held at a time


def _arrow_weights(graph: Graph) -> np.ndarray:
    """`edge_weight` holds the mean of an edge's two directions, and `edge_listed` says how it divides."""
    weights = listed_weights(graph.source.edge_index, graph.source.edge_weight)
    if "edge_listed" not in graph.source:
        return weights
    listed, (i, j) = graph.source.edge_listed.cpu().numpy(), graph.arrows.numpy()
    weights, listed = weights[listed != 0], listed[listed != 0]
    back = sp.csr_array((listed, (i, j)), graph.adjacency.shape)[j, i]
    return np.where(back == 0, weights, weights * 2 * listed / (listed + back))


def neighbourhoods(graph: Graph, directed: bool, weighted: bool = False) -> dict[str, sp.csr_array]:
    """A; or, if `directed`, one matrix whose row i holds the edges into i, and one for those out of it."""
    A = (graph.weighted if weighted else graph).adjacency
    if not directed:
        return {"": A}
    i, j = graph.arrows.numpy()
    values = _arrow_weights(graph) if weighted else np.ones(len(i), bool)
    out = sp.csr_array((values[i != j], (i[i != j], j[i != j])), A.shape).astype(np.float32)
    return {"in_": out.T.tocsr(), "out_": out}


def rings(adjacency: sp.csr_array, radius: int) -> Iterator[sp.csr_array]:
    """For r = 0, ..., radius, the boolean matrix of the pairs at distance exactly r."""
    step = adjacency.astype(bool)
    ring = reached = sp.eye_array(step.shape[0], dtype=bool, format="csr")
    yield ring
    for _ in range(radius):
        reached = reached + ring
        ring = (ring @ step) > reached
        yield ring


def well_connected(adjacency: sp.csr_array, length: int, partners: int) -> sp.csr_array:
    """The 0/1 matrix of distinct nodes joined by at least `length` walks of `length` edges.

    Each node picks the `partners` with the most walks, leaving out all that tie for the first place not taken,
    so that node order plays no part. A pair stays if either end picks it.
    """
    blocks = []
    for first in range(0, adjacency.shape[0], _ROWS):
        walks = adjacency[first : first + _ROWS]
        for _ in range(length - 1):
            walks = walks @ adjacency
        for row in range(walks.shape[0]):
            entries = slice(*walks.indptr[row : row + 2])
            counts = walks.data[entries]
            counts[walks.indices[entries] == first + row] = 0
            if len(counts) > partners:
                counts[counts <= np.partition(counts, -partners - 1)[-partners - 1]] = 0
        walks.eliminate_zeros()
        blocks.append(walks >= length)
    picked = sp.vstack(blocks, format="csr")
    return (picked + picked.T).astype(np.float32)


def pairs_within(adjacency: sp.csr_array, hops: int) -> float:
    """An upper bound, found in linear time, on the ordered pairs joined by a walk of `hops` edges."""
    ends = np.ones(adjacency.shape[0])
    for _ in range(hops):
        ends = np.minimum(adjacency @ ends, len(ends))
    return float(ends.sum())
