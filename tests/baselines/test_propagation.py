"""The comparison methods with fixed graphs, against PyG's layers and dense formulas."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from graphs import assert_same_with_gradients, awkward, dense_adjacency, graphs, randomised, task_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from scipy.special import eval_jacobi
from torch.func import functional_call
from torch_geometric import nn as pyg

import shiftlab as sl
from shiftlab.baselines.deep import AEROGNN, GCNII, OrthoGCN, orthogonalised
from shiftlab.baselines.ego import ACMGCN, GIN, H2GCN
from shiftlab.baselines.filters import APPNP, GPRGNN, SGC, TEDGCN, JacobiConv, PCNet

depths = st.integers(1, 3)


def check(model, data, expected):
    assert_same_with_gradients(model(data.x, data.edge_index), expected, model.parameters())


def affine(linear, h):
    return h @ linear.weight + (0 if linear.bias is None else linear.bias)


def perceptron(mlp, h):
    return affine(mlp.classify, affine(mlp.encode, h).relu())


def symmetric(A, power=0.5):
    d = A.sum(dim=1).clamp(min=1e-30) ** -power
    return d[:, None] * A * d


def identity(data):
    return torch.eye(data.num_nodes, dtype=torch.float64)


def looped(data):
    return dense_adjacency(data) + identity(data)


@given(graphs, depths)
def test_sgc_is_sgconv(data, K):
    model = randomised(SGC(9, 3, layers=K))
    weights = {"lin.weight": model.linear.weight.T, "lin.bias": model.bias}
    check(model, data, functional_call(pyg.SGConv(9, 3, K), weights, (data.x, data.edge_index)))


@given(graphs, depths, st.sampled_from([0, 0.1, 0.9, 1]))
def test_appnp_is_pygs_and_gpr_gnn_starts_there(data, K, alpha):
    model, spread = randomised(APPNP(9, 3, hidden=4, layers=K, alpha=alpha)), pyg.APPNP(K, alpha)
    check(model, data, spread(perceptron(model.mlp, data.x), data.edge_index))
    gpr = GPRGNN(9, 3, hidden=4, layers=K, alpha=alpha).double().eval()
    expected = spread(perceptron(gpr.mlp, data.x), data.edge_index)
    torch.testing.assert_close(gpr(data.x, data.edge_index), expected, rtol=1e-6, atol=1e-7)


@given(graphs, depths)
def test_gpr_gnn_is_tagconv(data, K):
    model, S = randomised(GPRGNN(9, 3, hidden=4, layers=K)), symmetric(looped(data))
    weights = {f"lins.{k}.weight": gamma * torch.eye(3).double() for k, gamma in enumerate(model.gamma)}
    inputs = perceptron(model.mlp, data.x), S.nonzero().T, S[S != 0]
    check(model, data, functional_call(pyg.TAGConv(3, 3, K, bias=False, normalize=False), weights, inputs))


@given(graphs, depths, st.booleans())
def test_gin_is_ginconv(data, layers, learn):
    model, h = randomised(GIN(9, 3, hidden=4, layers=layers, learn_eps=learn)), data.x
    for layer in model.layers:
        weights = {"nn.weight": layer.linear.weight.T, "nn.bias": layer.bias} | ({"eps": layer.eps} if learn else {})
        h = functional_call(pyg.GINConv(torch.nn.Linear(h.shape[1], 4)), weights, (h, data.edge_index)).relu()
    check(model, data, perceptron(model.head, h))


@given(graphs, depths)
def test_gcnii_is_gcn2conv(data, layers):
    model = randomised(GCNII(9, 3, hidden=4, layers=layers, alpha=0.2, lam=1.5))
    h = h0 = affine(model.encode, data.x).relu()
    for k, layer in enumerate(model.layers, start=1):
        conv = pyg.GCN2Conv(4, 0.2, theta=1.5, layer=k)
        h = functional_call(conv, {"weight1": layer.weight}, (h, h0, data.edge_index)).relu()
    check(model, data, affine(model.classify, h))


def newton(V, iterations):
    V = V - V.mean(dim=1, keepdim=True)
    B = torch.eye(len(V), dtype=V.dtype)
    G = V @ V.T + 1e-5 * B
    for _ in range(iterations):
        B = 1.5 * B - 0.5 * B.matrix_power(3) @ G / G.norm()
    return B @ V / G.norm().sqrt()


@given(st.integers(2, 12), st.integers(2, 12), st.integers(1, 5), st.sampled_from([1e-3, 1.0]))
def test_orthogonalising_on_the_small_side_changes_nothing(rows, columns, iterations, scale):
    V = scale * torch.randn(rows, columns, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(orthogonalised(V, iterations), newton(V, iterations), rtol=1e-8, atol=1e-9)


def test_orthogonalising_drives_all_singular_values_but_one_to_1():
    V = torch.eye(64) + (torch.rand(64, 64, generator=torch.Generator().manual_seed(0)) - 0.5) / 4
    medians = [float(torch.linalg.svdvals(orthogonalised(V, t)).median()) for t in (1, 4, 8)]
    assert medians == pytest.approx([0.43, 0.95, 1.0], abs=0.04)
    assert torch.linalg.svdvals(orthogonalised(V, 8))[-1] < 1e-3


@given(graphs, depths)
def test_ortho_gcn_is_gcnconv_with_orthogonalised_weights(data, layers):
    model = randomised(OrthoGCN(9, 3, hidden=4, layers=layers, beta=0.3, ortho_weight=0.7))

    def conv(h, W, b):
        return functional_call(pyg.GCNConv(*W.shape), {"lin.weight": W.T, "bias": b}, (h, data.edge_index))

    Qs = [newton(0.3 * W + 0.7 * torch.eye(4).double(), 4) for W in model.weights]
    h = conv(data.x, model.first.linear.weight, model.first.bias).relu()
    for Q in Qs:
        h = conv(h, Q, torch.zeros(4)).relu()
    z, task = conv(h, model.last.linear.weight, model.last.bias), task_of(data)
    check(model, data, z)
    penalty = sum((Q.T @ Q - model.c * torch.eye(4).double()).square().sum() for Q in Qs)
    loss = F.cross_entropy(z[task.train.nodes], task.train.y) + 0.7 * penalty
    assert_same_with_gradients(model.loss(task), loss, model.parameters())


@given(graphs, depths, st.booleans())
def test_h2gcn_is_lgconv_on_pairs_at_distance_1_and_2(data, K, relu):
    model = randomised(H2GCN(9, 3, hidden=4, layers=K, relu=relu))
    distance = torch.from_numpy(shortest_path(dense_adjacency(data).numpy()))
    states = [(F.relu if relu else torch.clone)(affine(model.encode, data.x))]
    for _ in range(K):
        states.append(torch.cat([pyg.LGConv()(states[-1], (distance == d).nonzero().T) for d in (1, 2)], dim=1))
    check(model, data, affine(model.classify, torch.cat(states, dim=1)))


@given(graphs, depths)
def test_acm_gcn_mixes_three_channels(data, layers):
    model, h = randomised(ACMGCN(9, 3, hidden=4, layers=layers)), data.x
    for layer in model.layers:
        mean = pyg.SimpleConv("mean", combine_root="self_loop")(h, data.edge_index)
        Y = [(u @ W).relu() for u, W in zip([mean, h - mean, h], layer.linear.weight.chunk(3, dim=1), strict=True)]
        alpha = (torch.cat([y @ v for y, v in zip(Y, layer.v, strict=True)], dim=1).sigmoid() @ layer.M / 3).softmax(1)
        h = 3 * sum(alpha[:, [c]] * Y[c] for c in range(3))
    check(model, data, h)


@given(graphs, st.integers(1, 6), st.sampled_from([-0.5, 0, 2]), st.sampled_from([-0.5, 0.5, 1]))
def test_jacobiconv_applies_scipys_polynomials_to_the_spectrum(data, K, a, b):
    model = randomised(JacobiConv(9, 3, layers=K, a=a, b=b, gain=1.5))
    values, V = torch.linalg.eigh(symmetric(dense_adjacency(data)))
    y, z = affine(model.linear, data.x), 0
    for k in range(K + 1):
        J = V @ torch.from_numpy(np.diag(eval_jacobi(k, a, b, values.numpy()))) @ V.T
        z = z + (1.5 * model.eta[:k].tanh()).prod() * J @ y * model.theta[k]
    check(model, data, z)


@pytest.mark.parametrize(("b", "same"), [(-0.5, True), (0.25, False)])
def test_the_sign_in_jacobiconvs_code_matters_only_for_unequal_squares(b, same):
    data = awkward()
    models = [randomised(JacobiConv(9, 3, a=0.5, b=b, basis=basis)) for basis in ("jacobi", "code")]
    assert torch.allclose(*(model(data.x, data.edge_index) for model in models)) == same


@given(graphs, depths, st.booleans())
def test_aero_gnn_follows_its_dense_equations(data, K, deep):
    model = randomised(AEROGNN(9, 3, hidden=4, layers=K, lam=0.7, deep_encoder=deep))
    h = affine(model.encode, data.x)
    h = affine(model.refine, F.elu(h)) if deep else h
    y = (F.elu(h) @ model.w_h[0] + model.c[0])[:, None] * h
    for k in range(1, K + 1):
        damped = math.log(0.7 / k + 1 + 1e-6) * y
        h = symmetric(looped(data) * (F.softplus(F.elu(damped[:, None] + damped) @ model.a[k - 1]) + 1e-6)) @ h
        g = F.elu(torch.cat([h, damped], dim=1)) @ torch.cat([model.w_h[k], model.w_y[k - 1]]) + model.c[k]
        y = y + g[:, None] * h
    check(model, data, affine(model.classify, F.elu(y)))


def test_aero_gnn_without_attention_sums_the_powers_of_s():
    data, model = awkward(), AEROGNN(9, 3, hidden=4, layers=3).double().eval().requires_grad_(False)
    for weights in (model.a, model.w_h, model.w_y):
        weights.zero_()
    tag = pyg.TAGConv(4, 4, 3, bias=False)
    same = {f"lins.{k}.weight": torch.eye(4).double() for k in range(4)}
    y = functional_call(tag, same, (affine(model.encode, data.x), looped(data).nonzero().T))
    torch.testing.assert_close(model(data.x, data.edge_index), affine(model.classify, F.elu(y)))


@given(graphs, st.integers(-2, 4), st.sampled_from([None, 40]))
def test_ted_gcn_at_a_whole_depth_is_a_matrix_power(data, depth, terms):
    model = TEDGCN(9, 3, depth=depth, terms=terms).double().eval()
    G = (identity(data) + symmetric(looped(data))) / 2
    torch.testing.assert_close(model(data.x, data.edge_index), G.matrix_power(depth) @ affine(model.linear, data.x))


@given(graphs, st.sampled_from([-1.3, 0.4, 6.5]))
def test_ted_gcns_series_matches_its_eigendecomposition(data, depth):
    results = []
    for terms in (None, 16):
        model = TEDGCN(9, 3, depth=depth, terms=terms).double().eval()
        randomised(model.linear)
        z = model(data.x, data.edge_index)
        results.append((z, *torch.autograd.grad(z.square().sum(), model.depth)))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


@given(graphs, depths, st.sampled_from([0, 0.5, -1.0]))
def test_pcnet_tends_to_powers_times_a_matrix_exponential(data, K, t):
    model = randomised(PCNet(9, 3, hidden=4, layers=K, terms=30, t=t, b=1.2, eta=0.6))
    M, y = 1.2 * identity(data) - symmetric(looped(data), 0.6), affine(model.classify, affine(model.encode, data.x))
    filters = [identity(data), *((identity(data) - M).matrix_power(k) @ (t * M).matrix_exp() for k in range(1, K + 1))]
    expected = sum(theta * G @ y for theta, G in zip(model.theta, filters, strict=True))
    torch.testing.assert_close(model(data.x, data.edge_index), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "spared"), [("appnp", "mlp.classify.weight"), ("gpr-gnn", "gamma"), ("ted-gcn", "depth")]
)
def test_some_parameters_have_no_weight_decay(name, spared, easy):
    plain, decayed = (sl.fit(name, easy, epochs=1, weight_decay=rate).model.state_dict() for rate in (0, 100))
    assert [key for key in plain if torch.equal(plain[key], decayed[key]) and "bias" not in key] == [spared]
