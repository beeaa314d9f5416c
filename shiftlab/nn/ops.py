"""Sparse products and per-edge operations. The speed lives here, so that models read like their equations.

Indices are 32-bit CSR, a transpose is worked out once for each pattern, and no operation holds an array of
size [entries × width].
"""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

_BAG_WIDTH = 16  # from this width on, the CPU's embedding-bag kernel beats its sparse product
_LANES = 8  # the CPU's sampled product is about ten times slower unless the width is a multiple of this
_LONG, _NARROW = 1024, 16  # rows, and columns
_CHUNK = 16_384  # entries handled at a time where whole rows must be gathered


def csr_tensor(starts: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """A torch CSR tensor, without torch's notice that the layout is in beta."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.sparse_csr_tensor(starts, columns, values, shape, check_invariants=False)


class Pattern:
    """Where the entries of a sparse matrix are. Matrices that differ only in their values share one."""

    def __init__(self, matrix: sp.csr_array, device: torch.device) -> None:
        self.shape: tuple[int, int] = matrix.shape
        self.device = device
        self._host = (matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int32, copy=False))
        self.columns, self.starts = (torch.from_numpy(part).to(device) for part in self._host)
        self._repeats: dict[int, Pattern] = {}

    def on_host(self, values: np.ndarray) -> sp.csr_array:
        return sp.csr_array((values, *self._host), shape=self.shape)

    @cached_property
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.columns))

    @cached_property
    def transpose(self) -> tuple[Pattern, Tensor]:
        """The transposed pattern, and for each of its entries the position of that entry here."""
        flipped = self.on_host(np.arange(len(self.columns), dtype=np.int32)).T.tocsr()
        return Pattern(flipped, self.device), torch.from_numpy(flipped.data).to(self.device)

    def repeated(self, copies: int) -> Pattern:
        """Separate copies of the graph, in which node i of copy h has the index i·copies + h."""
        if copies == 1:
            return self
        if copies not in self._repeats:
            ones = self.on_host(np.ones(len(self.columns), dtype=np.int8))
            tiled = sp.kron(ones, sp.eye_array(copies, dtype=np.int8), format="coo").tocsr()
            self._repeats[copies] = Pattern(tiled, self.device)
        return self._repeats[copies]

    def pair_sums(self, u: Tensor, v: Tensor) -> Tensor:
        """u_i + v_j for each entry (i, j)."""
        return _Rows.apply(u, self, True).add_(v.contiguous().index_select(0, self.columns))

    def pair_dots(self, a: Tensor, b: Tensor) -> Tensor:
        """The dot product a_i·b_j for each entry (i, j)."""
        return _PairDots.apply(a, b, self)

    def pair_distances(self, z: Tensor) -> Tensor:
        """The Euclidean distance ‖z_i − z_j‖ for each entry (i, j), with gradient 0 where it is 0."""
        return _PairDistances.apply(z, self)

    def exponentials(self, scores: Tensor) -> Sparse:
        """exp(score − largest score of its row): divided by its row sums, this is the row-wise softmax."""
        largest = _reduce_rows(self, scores.detach(), "max")
        return Sparse(self, (scores - largest.index_select(0, self.rows)).exp_())


class Sparse:
    """A sparse matrix whose product with a dense one is differentiable in both."""

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        self.pattern, self.values, self.shape = pattern, values, pattern.shape

    @classmethod
    def from_scipy(cls, matrix: sp.sparray, device: torch.device, dtype: torch.dtype) -> Sparse:
        matrix = sp.csr_array(matrix)
        if not matrix.has_sorted_indices:
            matrix = matrix.sorted_indices()
        return cls(Pattern(matrix, device), torch.from_numpy(matrix.data).to(device, dtype))

    def to_scipy(self) -> sp.csr_array:
        return self.pattern.on_host(self.values.detach().cpu().numpy())

    def to_dense(self) -> Tensor:
        at = (self.pattern.rows, self.pattern.columns)
        return self.values.new_zeros(self.shape).index_put(at, self.values)

    def with_values(self, values: Tensor) -> Sparse:
        return Sparse(self.pattern, values)

    @property
    def T(self) -> Sparse:
        return self._transposed(self.values) if self.values.requires_grad else self._constant_transpose

    def row_sums(self) -> Tensor:
        return _Rows.apply(self.values, self.pattern, False)

    def scaled_product(self, left: Tensor, right: Tensor, dense: Tensor) -> Tensor:
        """diag(left) · matrix · diag(right) · dense. It scales the entries or the dense rows, whichever are fewer."""
        if 2 * len(self.values) > dense.numel():
            return left[:, None] * (self @ (right[:, None] * dense))
        at = self.pattern
        return self.with_values(self.values * _Rows.apply(left, at, True) * right.index_select(0, at.columns)) @ dense

    def __matmul__(self, dense: Tensor) -> Tensor:
        if torch.is_grad_enabled() and (dense.requires_grad or self.values.requires_grad):
            return _Product.apply(self.values, dense, self)
        return self._times(dense)

    def _transposed(self, values: Tensor) -> Sparse:
        pattern, order = self.pattern.transpose
        return Sparse(pattern, values.index_select(0, order))

    @cached_property
    def _constant_transpose(self) -> Sparse:
        return self._transposed(self.values.detach())

    @cached_property
    def _tensor(self) -> Tensor:
        return csr_tensor(self.pattern.starts, self.pattern.columns, self.values.detach(), self.shape)

    def _times(self, dense: Tensor) -> Tensor:
        dense = dense.detach().contiguous()
        if dense.is_cpu and dense.shape[1] >= _BAG_WIDTH:
            at, weights = self.pattern, self.values.detach()
            return F.embedding_bag(
                at.columns, dense, at.starts, mode="sum", per_sample_weights=weights, include_last_offset=True
            )
        return self._tensor @ dense


Matrix = TypeVar("Matrix", bound=Sparse | Tensor)


def project(x: Sparse | Tensor, weight: Tensor) -> Tensor:
    """x @ weight. A CPU makes a long, narrow product several times faster as its transpose."""
    if isinstance(x, Tensor) and x.is_cpu and x.dim() == 2 and len(x) >= _LONG and weight.shape[1] < _NARROW:
        return (weight.T.contiguous() @ x.T).T.contiguous()
    return x @ weight


def dropout(x: Matrix, rate: float, training: bool) -> Matrix:
    """Dropout on a dense tensor, or on the stored values of a sparse matrix."""
    if not training or rate == 0:
        return x
    if isinstance(x, Sparse):
        return x.with_values(dropout(x.values, rate, training))  # type: ignore[return-value]
    assert isinstance(x, Tensor)
    return x * _keep_mask(x, rate) if x.is_cpu else F.dropout(x, rate)  # type: ignore[return-value]


def dropout_draws(count: int, rate: float) -> tuple[Tensor, int, float]:
    """Random integers on the CPU, the least of them that is kept, and the factor for what is kept.

    torch's CPU dropout draws a double for each element. One 64-bit draw serves eight elements here,
    or four where the rate needs finer steps than 1/256.
    """
    kind, levels = (torch.int8, 2**8) if (rate * 2**8) % 1 == 0 else (torch.int16, 2**16)
    dropped = min(round(rate * levels), levels - 1)
    words = torch.empty(count * kind.itemsize // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    return words.view(kind)[:count], dropped - levels // 2, levels / (levels - dropped)


def _keep_mask(like: Tensor, rate: float) -> Tensor:
    draws, least, factor = dropout_draws(like.numel(), rate)
    return draws.to(like.dtype).view(like.shape).ge_(least).mul_(factor)


def _reduce_rows(pattern: Pattern, values: Tensor, how: str) -> Tensor:
    return torch.segment_reduce(values, how, offsets=pattern.starts, unsafe=True)


def _sampled(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    if padding := -a.shape[1] % _LANES:
        a, b = F.pad(a, (0, padding)), F.pad(b, (0, padding))
    out = csr_tensor(pattern.starts, pattern.columns, a.new_zeros(len(pattern.columns)), pattern.shape)
    torch.sparse.sampled_addmm(out, a.detach().contiguous(), b.detach().contiguous().T, beta=0, out=out)
    return out.values()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, dense: Tensor, matrix: Sparse) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(dense if values.requires_grad else None)
        return matrix._times(dense)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        for_values, for_dense, _ = ctx.needs_input_grad
        grad = grad.contiguous()
        return (
            _sampled(ctx.matrix.pattern, grad, *ctx.saved_tensors) if for_values else None,
            ctx.matrix.T._times(grad) if for_dense else None,
            None,
        )


class _Rows(torch.autograd.Function):
    """Sums the entries of each row or, with `spread`, hands each its row's value. Either is the other's gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, pattern: Pattern, spread: bool) -> Tensor:
        ctx.pattern, ctx.spread, x = pattern, spread, x.contiguous()
        return x.index_select(0, pattern.rows) if spread else _reduce_rows(pattern, x, "sum")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Rows.apply(grad, ctx.pattern, not ctx.spread), None, None


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, pattern: Pattern) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(a, b)
        return _sampled(pattern, a, b).clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        a, b = ctx.saved_tensors
        weights = Sparse(ctx.pattern, grad.contiguous())
        return weights @ b, weights.T @ a, None


class _PairDistances(torch.autograd.Function):
    # Differences are taken directly: ‖a‖² + ‖b‖² − 2a·b cancels badly for the near-equal rows that matter.
    @staticmethod
    def forward(ctx: Any, z: Tensor, pattern: Pattern) -> Tensor:
        chunks = zip(pattern.rows.split(_CHUNK), pattern.columns.split(_CHUNK), strict=True)
        distances = torch.cat([z.index_select(0, i).sub_(z.index_select(0, j)).norm(dim=1) for i, j in chunks])
        ctx.pattern = pattern
        ctx.save_for_backward(z, distances)
        return distances

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        z, distances = (saved.double() for saved in ctx.saved_tensors)
        weights = Sparse(ctx.pattern, torch.where(distances > 0, grad / distances, 0))
        degrees = weights.row_sums() + weights.T.row_sums()
        return (degrees[:, None] * z - weights @ z - weights.T @ z).to(grad.dtype), None
