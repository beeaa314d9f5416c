"""WRGAT's relations, which link nodes whose surroundings have similar degrees."""

import math

import numpy as np
import scipy.sparse as sp

from shiftlab.models.hops import rings

_PAIRS = 2048  # pairs warped at a time


def candidate_pairs(adjacency: sp.csr_array) -> np.ndarray:
    """Each node with the next log₂n in order of degree, as [2, pairs]. Ties go by the neighbours' total degree."""
    degrees = adjacency.sum(axis=1)
    order = np.lexsort((adjacency @ degrees, degrees))
    gaps = range(1, math.ceil(math.log2(len(order))) + 1)
    return np.hstack([np.stack([order[:-gap], order[gap:]]) for gap in gaps])


def warping_distances(counts: sp.csr_array, degrees: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Dynamic time warping between pairs of rows of `counts`; infinite where either is empty.

    A row lists how many nodes have each of the ascending `degrees`. Matching c nodes of degree d with c′ of degree d′
    costs ((max(d, d′) + ½)/(min(d, d′) + ½) − 1)·max(c, c′).
    """
    counts = counts.sorted_indices()
    lengths, sizes = np.diff(counts.indptr), degrees[counts.indices] + 0.5
    short, long = np.take_along_axis(pairs, lengths[pairs].argsort(axis=0), axis=0)
    distances = np.full(len(short), np.inf)
    for length in np.unique(lengths[short][lengths[short] > 0]):
        group = np.flatnonzero(lengths[short] == length)
        for chunk in np.array_split(group[lengths[long[group]].argsort()], -(-len(group) // _PAIRS)):
            last = lengths[long[chunk]] - 1
            across = counts.indptr[long[chunk]] + np.minimum(np.arange(last.max() + 1)[:, None], last)
            d, c = sizes[across], counts.data[across]
            table = np.full((len(across) + 1, len(chunk)), np.inf)  # one row of each pair's table, with a border
            table[0] = 0
            for at in counts.indptr[short[chunk]] + np.arange(length)[:, None]:
                cost = (np.maximum(d, sizes[at]) / np.minimum(d, sizes[at]) - 1) * np.maximum(c, counts.data[at])
                total = cost.cumsum(axis=0)  # a path enters the row somewhere, then pays for every cell along it
                table[1:] = total + np.minimum.accumulate(np.minimum(table[1:], table[:-1]) + cost - total)
                table[0] = np.inf
            distances[chunk] = table[last + 1, np.arange(len(chunk))]
    return distances


def structural_relations(adjacency: sp.csr_array, radius: int, resolution: int | None) -> list[sp.coo_array]:
    """For r = 0, ..., radius, the weights exp(−f_r), normalised over each sender, which is the column.

    f_r sums the warping distances of the rings 0 to r. Degrees are rounded to `resolution` steps a doubling.
    """
    n, degrees, pairs = adjacency.shape[0], adjacency.sum(axis=1, dtype=np.float64), candidate_pairs(adjacency)
    if resolution is not None:
        rounded = np.exp2(np.round(np.log2(np.maximum(degrees, 1)) * resolution) / resolution).round()
        degrees = np.where(degrees > 0, rounded, 0)
    levels, level = np.unique(degrees, return_inverse=True)
    one_hot = sp.csr_array((np.ones(n), (np.arange(n), level)))
    f, relations = np.zeros(pairs.shape[1]), []
    for ring in rings(adjacency, radius):
        f = f + warping_distances(ring @ one_hot, levels, pairs)
        pairs, f = pairs[:, np.isfinite(f)], f[np.isfinite(f)]
        (receiver, sender), both = np.hstack([pairs, pairs[::-1]]), np.tile(f, 2)
        nearest = np.full(n, np.inf)
        np.minimum.at(nearest, sender, both)
        w = np.exp(nearest[sender] - both)
        w[w < 1e-12] = 0  # the edge still counts; weights near underflow would slow every product
        relations.append(sp.coo_array((w / np.bincount(sender, w, n)[sender], (receiver, sender)), shape=(n, n)))
    return relations
