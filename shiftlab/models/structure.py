"""GEN's estimate of a graph from noisy observations of it."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import expit, logit
from torch import Tensor

from shiftlab.ops import Sparse

_CELLS = 2**22  # similarities held at a time
_TINY = 1e-12


def nearest_neighbours(x: Sparse | Tensor, k: int) -> sp.csr_array:
    """The symmetric 0/1 graph that links each row to the k others of highest cosine similarity, if that is above 0."""
    n = x.shape[0]
    rows = x.to_scipy() if isinstance(x, Sparse) else x.detach().cpu().numpy()
    lengths = np.sqrt((rows * rows).sum(axis=1))
    rows = sp.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ rows
    like = x.values if isinstance(x, Sparse) else x
    unit = Sparse.from_scipy(rows, like.device, like.dtype) if sp.issparse(rows) else torch.from_numpy(rows).to(like)
    blocks, step = [], max(1, _CELLS // max(x.shape))
    for first in range(0, n, step):
        if isinstance(unit, Sparse):
            similarity = (unit @ torch.from_numpy(rows[first : first + step].toarray()).to(like).T).T.contiguous()
        else:
            similarity = unit[first : first + step] @ unit.T
        similarity.diagonal(first).zero_()
        values, columns = (part.cpu().numpy() for part in similarity.topk(min(k, n), dim=1))
        i, place = np.nonzero(values > 0)
        blocks.append(sp.csr_array((np.ones(len(i), dtype=bool), (i, columns[i, place])), shape=(len(values), n)))
    picked = sp.vstack(blocks, format="csr")
    return (picked + picked.T).astype(np.float32)


def pair_counts(seen: sp.coo_array, z: np.ndarray, classes: int, observations: int) -> np.ndarray:
    """How many ordered pairs of nodes have the classes (r, s) and were seen e times, as [r, s, e]."""
    counts = np.zeros((classes, classes, observations + 1))
    np.add.at(counts, (z[seen.row], z[seen.col], seen.data.astype(np.int64)), 1)
    sizes = np.bincount(z, minlength=classes)
    counts[:, :, 0] = np.outer(sizes, sizes) - np.diag(sizes) - counts.sum(axis=2)
    return counts


def posterior(alpha: float, beta: float, omega: np.ndarray, observations: int) -> np.ndarray:
    """Q[r, s, e]: the chance of an edge between nodes of the classes r and s that were seen together e times.

    An observation shows a true edge with chance α and a false one with chance β. Ω is the prior for each class pair.
    """
    e = np.arange(observations + 1)
    evidence = e * np.log(alpha / beta) + (observations - e) * np.log((1 - alpha) / (1 - beta))
    return expit(logit(omega)[:, :, None] + evidence)


def maximise(Q: np.ndarray, counts: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The α, β and Ω that are likeliest given Q."""
    share = np.linspace(0, 1, counts.shape[2])
    alpha, beta = ((w * share).sum() / max(w.sum(), _TINY) for w in (Q * counts, (1 - Q) * counts))
    omega = (Q * counts).sum(axis=2) / np.maximum(counts.sum(axis=2), 1)
    alpha, beta, omega = (np.clip(p, _TINY, 1 - _TINY) for p in (alpha, beta, omega))
    return alpha, beta, omega


def estimate(observed: list[sp.csr_array], z: np.ndarray, classes: int, threshold: float) -> sp.csr_array:
    """The observed pairs whose posterior exceeds `threshold`, after expectation–maximisation.

    Q depends on a pair only through its classes and its count, so the iteration runs on a small table.
    """
    seen, N = sum(observed[1:], observed[0]).tocoo(), len(observed)
    counts = pair_counts(seen, z, classes, N)
    Q = np.broadcast_to(np.linspace(0, 1, N + 1), counts.shape)
    for _ in range(1000):
        Q, before = posterior(*maximise(Q, counts), N), Q
        if np.abs(Q - before).max() < 1e-4:
            break
    kept = Q[z[seen.row], z[seen.col], seen.data.astype(np.int64)] > threshold
    return sp.csr_array((np.ones(kept.sum(), dtype=np.float32), (seen.row[kept], seen.col[kept])), shape=seen.shape)
