"""ES-GNN's equations on the CPU: the compiled `passes`, as operations that torch can differentiate.

Each does in a few passes what takes torch dozens. `methods/es_gnn.py` states the same mathematics in torch, which is
what runs on a GPU. The arrays are NumPy's, which on Linux asks for huge pages where they are large.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from shiftlab.compiled import passes
from shiftlab.compiled.lanes import CACHE_LINE, WIDTH
from shiftlab.nn import Dropout, Pattern, dropout_draws

_Indices = tuple[Array, Array]  # where each row starts, and the columns


def propagate(
    edges: Pattern, h: Tensor, scores: Iterable[Any], eps: tuple[float, float], dropout: Dropout, both: bool
) -> tuple[Tensor, ...]:
    """From h = XW + b through Eqs. 1 to 3, one layer for each `EdgeScore`, to the last Z_R and, if `both`, Z_IR."""
    weights, rate = [w for score in scores for w in (score.g, score.c)], dropout.rate * dropout.training
    return _Propagate.apply(edges, eps, rate, both, torch.is_grad_enabled(), h, *weights)


def aggregate(edges: Pattern, a_r: Tensor, z: Tensor, z0: Tensor, eps: tuple[float, ...]) -> Tensor:
    """Eq. 3 for one channel or two, as `eps` has entries. States are [nodes, channels, units]."""
    return _Aggregate.apply(a_r, z, z0, eps, edges)


def disagreement_form(edges: Pattern, y: Tensor, z: Tensor) -> Tensor:
    """Σ (1 − y_i·y_j)·‖z_i − z_j‖² over the edges, each of which must be there in both directions."""
    return _DisagreementForm.apply(y, z, edges)


def _indices(edges: Pattern, *rows: Tensor) -> _Indices:
    if any(edges.shape != (len(tensor),) * 2 for tensor in rows):  # the loops check no bounds
        raise ValueError(f"Expected one row for each node of a {edges.shape} matrix.")
    return edges.starts.numpy().view(np.uint32), edges.columns.numpy().view(np.uint32)  # unsigned: no test for −1


def _sent(edges: Pattern) -> passes.Sent:
    flipped, order = edges.transpose
    return passes.Sent(*_indices(flipped), order.numpy().view(np.uint32))


def _empty(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """An array whose blocks do not straddle more cache lines than they must."""
    raw = np.empty(math.prod(shape) * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % CACHE_LINE)


def _zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    zeros = _empty(shape, dtype)
    zeros.view(np.uint8).fill(0)
    return zeros


def _blocks(rows: Array) -> Array:
    """The last axis, padded with zeros and cut into blocks."""
    *outer, units = rows.shape
    if units % WIDTH:
        padded = _zeros((*outer, units + -units % WIDTH), rows.dtype)
        padded[..., :units] = rows
        rows = padded
    return np.ascontiguousarray(rows).reshape(*outer, -1, WIDTH)


def _rows(blocks: Array, units: int, *shape: int) -> Tensor:
    """Undoes `_blocks`, and gives the result a `shape` if there is one."""
    rows = blocks.reshape(*blocks.shape[:-2], -1)[..., :units]
    return torch.from_numpy(rows.reshape(shape or rows.shape))


def _array(tensor: Tensor) -> Array:
    return tensor.detach().numpy()


def _drop(like: Array, rate: float) -> passes.Drop:
    if rate == 0:
        return passes.Drop(np.zeros(like.shape, np.int16), np.int16(0), like.dtype.type(1))
    draws, least, factor = dropout_draws(like.size, rate)
    return passes.Drop(
        np.asarray(draws.numpy(), np.int16).reshape(like.shape), np.int16(least), like.dtype.type(factor)
    )


def _rectified(h: Array, rate: float) -> tuple[Array, np.floating]:
    """dropout(ReLU(h)) in blocks, and the factor by which dropout multiplied what it kept."""
    blocks = _blocks(h)
    out = _empty(blocks.shape, h.dtype)
    if rate == 0:
        torch.clamp(torch.from_numpy(blocks), min=0, out=torch.from_numpy(out))
        return out, h.dtype.type(1)
    draws, least, factor = _drop(h, rate)
    passes.rectify(blocks.ravel(), passes.Drop(_blocks(draws).ravel(), least, factor), out.ravel())
    return out, factor


def _save(ctx: Any, *arrays: Array) -> None:
    ctx.save_for_backward(*map(torch.from_numpy, arrays))  # as tensors, they are freed by the backward pass


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, edges: Pattern, eps: tuple, rate: float, both: bool, saving: bool, h: Tensor, *weights: Tensor
    ) -> tuple[Tensor, ...]:
        at, nodes, units = _indices(edges, h), len(h), h.shape[1] // 2
        z0, ctx.factor = _rectified(_array(h).reshape(nodes, 2, units), rate)
        z, dtype, ctx.edges = z0, z0.dtype, edges
        saved: list[Array] = []
        for k in range(0, len(weights), 2):
            g, c = _blocks(_array(weights[k]).reshape(2, 2, units)), _array(weights[k + 1]).reshape(1)
            (alpha, a_r), degrees = np.empty((2, len(at[1])), dtype), np.empty((nodes, 2), dtype)
            passes.score_sums(*at, z, g, c, alpha)
            passes.shares(np.tanh(alpha, out=alpha), _drop(alpha, rate), a_r)
            last = k + 2 == len(weights)  # its channels get an array each, since different operations read them
            outs = _empty((1 + both, nodes, 1, *z.shape[2:]) if last else (1, *z.shape), dtype)
            own_eps = np.array(eps[: 1 + both] if last else eps, dtype)
            passes.aggregate(*at, layer := passes.Layer(a_r, own_eps, degrees, z, z0, outs[0], outs[-1]))
            saved += [g, alpha, *layer] if saving else []
            z = outs[0]
        _save(ctx, *saved)
        return tuple(_rows(out[:, 0], units) for out in outs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        saved, (nodes, units) = [tensor.numpy() for tensor in ctx.saved_tensors], grads[0].shape
        at, sent, each = _indices(ctx.edges), _sent(ctx.edges), 2 + len(passes.Layer._fields)
        z0, for_outs = passes.Layer(*saved[2:each]).z0, [_blocks(_array(grad)[:, None]) for grad in grads]
        for_z0 = _zeros(z0.shape, z0.dtype)
        for_weights: list[Tensor] = []
        for k in reversed(range(0, len(saved), each)):
            g, slopes, layer = saved[k], saved[k + 1], passes.Layer(*saved[k + 2 : k + each])
            for_a, for_z, for_g = np.zeros_like(slopes), _empty(z0.shape, z0.dtype), np.zeros_like(g)
            passes.aggregate_backward(at[0], sent, layer, for_outs[0], for_outs[-1], for_a, for_z, for_z0)
            for_c = passes.shares_backward(*at, slopes, for_a, layer.z, g, for_z, for_g)
            for_weights[:0] = _rows(for_g, units, 2, -1), torch.from_numpy(np.array(for_c, z0.dtype))
            for_outs = [for_z]
        passes.rectify_backward(z0.ravel(), ctx.factor, for_z0.ravel(), for_z.ravel())
        return *[None] * 5, _rows(for_z, units, nodes, -1), *for_weights


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a_r: Tensor, z: Tensor, z0: Tensor, eps: tuple[float, ...], edges: Pattern) -> Tensor:
        at, state, start = _indices(edges, z, z0), _blocks(_array(z)), _blocks(_array(z0))
        out, degrees = _empty((len(z), len(eps), *state.shape[2:]), state.dtype), np.empty((len(z), 2), state.dtype)
        layer = passes.Layer(_array(a_r.contiguous()), np.array(eps, state.dtype), degrees, state, start, out, out)
        passes.aggregate(*at, layer)
        ctx.edges = edges
        _save(ctx, *layer)
        return _rows(out, z.shape[2])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        layer, for_out, units = passes.Layer(*map(_array, ctx.saved_tensors)), _blocks(_array(grad)), grad.shape[2]
        (starts, _), dtype = _indices(ctx.edges), for_out.dtype
        for_a, for_z, for_z0 = np.zeros_like(layer.a_r), _empty(layer.z.shape, dtype), _zeros(layer.z0.shape, dtype)
        passes.aggregate_backward(starts, _sent(ctx.edges), layer, for_out, for_out, for_a, for_z, for_z0)
        return torch.from_numpy(for_a), _rows(for_z, units), _rows(for_z0, units), None, None


class _DisagreementForm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, y: Tensor, z: Tensor, edges: Pattern) -> Tensor:
        inputs = _blocks(_array(y)), _blocks(_array(z))
        for_y, for_z = (_zeros(blocks.shape, blocks.dtype) for blocks in inputs)
        value = passes.disagreement(*_indices(edges, y, z), *inputs, for_y, for_z)
        ctx.save_for_backward(_rows(for_y, y.shape[1]), _rows(for_z, z.shape[1]))
        return z.new_tensor(value)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        for_y, for_z = map(_array, ctx.saved_tensors)
        return torch.from_numpy(-2 * float(grad) * for_y), torch.from_numpy(4 * float(grad) * for_z), None
