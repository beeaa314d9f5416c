import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from graphs import awkward, dense_adjacency, graphs
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from torch import nn
from torch_geometric.nn import Linear as PyGLinear

import shiftlab as sl
from shiftlab.analysis import gradient_history
from shiftlab.nn.graph import Graph
from shiftlab.nn.model import Linear


def padded(X, W, s):
    """Eqs. 6 and 7, literally."""
    d = (s * W).sum(dim=0).detach()
    return torch.cat([X + s, torch.ones(len(X), 1)], dim=1) @ torch.cat([W, -d[None]])


def layer_and_input(kind, data):
    layer = kind(data.num_features, 4, bias=False).double()
    if kind is Linear:
        return layer, Graph.from_tensors(data.x, data.edge_index).x, lambda t: t
    return layer, data.x, lambda t: t.T


kinds = st.sampled_from([Linear, nn.Linear, PyGLinear])


@given(graphs, kinds, st.sampled_from([-1.0, 0.1, 100.0]), st.sampled_from([1.0, 0.4]))
def test_gradient_equals_the_padded_equations(data, kind, s, scale):
    layer, x, as_written = layer_and_input(kind, data)
    rest = lambda h: F.cross_entropy((dense_adjacency(data) @ h).tanh(), data.y)  # noqa: E731
    with sl.shifted(layer, s, scale):
        out = layer(x)
        rest(out).backward()

    W = as_written(layer.weight).detach().clone().requires_grad_()
    literal = padded(data.x, W, s)
    rest(literal).backward()
    assert torch.equal(out, layer(x))
    torch.testing.assert_close(out, literal, rtol=0, atol=1e-11)
    torch.testing.assert_close(as_written(layer.weight.grad), scale * W.grad, rtol=1e-9, atol=1e-9)


def test_a_layer_called_twice_and_left_as_it_was():
    layer, x = nn.Linear(3, 2), torch.eye(3)
    with pytest.raises(KeyError), sl.shifted(layer, s=2.0):
        (layer(x).relu_().sum() * 0 + layer(x).sum() + layer(x[0]).sum()).backward()
        raise KeyError
    assert torch.equal(layer.weight.grad[0], (x + 2).sum(dim=0) + x[0] + 2)
    layer.zero_grad()
    layer(x).sum().backward()
    assert torch.equal(layer.weight.grad[0], x.sum(dim=0))


@pytest.mark.parametrize(("layer", "says"), [(nn.ReLU(), "conv.lin"), (PyGLinear(-1, 3), "lazy")])
def test_other_layers_are_refused(layer, says):
    with pytest.raises(sl.ShiftlabError, match=says), sl.shifted(layer):
        pass


def test_t4_gets_exactly_no_gradient_until_it_is_shifted():
    data = sl.load("synthetic-words", nodes=300, degree=1.5, words_per_node=5)
    split = sl.split(data, per_class=3)
    plain, shift = (gradient_history(name, data, split, epochs=4) for name in ("gcn", "shift-gcn"))
    assert (plain.query("type == 'T4'")["mean"] == 0).all()
    assert (plain.query("type != 'T4'")["mean"] > 0).all()
    assert (shift.query("type == 'T4'")["mean"] > 0).tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("shift-gcn", {}),
        ("flip-gcn", {}),
        ("flip-gcn", {"shifted_scale": 1}),
        ("shift-gcn", {"move": "plane"}),
        ("shift-gcn", {"layer": 2}),
        ("shift-gcn", {"s": 1}),
        ("shift-gcn", {"alternate": False}),
        ("shift-gcn", {"move": "features"}),
        ("shift-gcn", {"shifted_scale": 1}),
        ("shift-gcn", {"s": -0.5, "original_scale": 0.1, "shifted_scale": 0.01}),
    ],
)
def test_training_follows_a_literal_dense_loop(name, options):
    data, split = awkward(features=20, density=0.1), sl.Split([0, 1, 2, 3], [4, 5], [6, 7])
    settings = {"dropout": 0.0, "hidden": 4, "weight_decay": 0.05, "select": "last", "device": "cpu"}
    start = sl.fit("gcn", data, split, epochs=1, lr=1e-30, **settings).model
    run = sl.fit(name, data, split, epochs=6, **settings, **options)

    o, X, S = run.options, data.x.float(), Graph.from_tensors(data.x.float(), data.edge_index).S.to_dense()
    first, second = copy.deepcopy(start).layers
    weights = [first.linear.weight, second.linear.weight]
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.01, weight_decay=0.05)

    def project(k, h, in_shifted_space):
        W = weights[k]
        if k + 1 != o["layer"]:
            return h @ W
        if o["move"] != "both":
            return (h + o["s"]) @ W if o["move"] == "features" else h @ W - o["s"] * W.detach().sum(dim=0)
        return padded(h, W, o["s"]) if in_shifted_space else h @ W

    def logits(space):
        return S @ project(1, (S @ project(0, X, space) + first.bias).relu(), space) + second.bias

    for step in range(6):
        space = o["move"] == "both" and (step % 2 == 1 or not o["alternate"])
        optimizer.zero_grad()
        F.cross_entropy(logits(space)[split.train], data.y[split.train]).backward()
        if scale := o["shifted_scale" if space else "original_scale"]:
            for W in weights:
                W.grad *= scale
        elif space:
            weights[o["layer"] - 1].grad *= (X[split.train] != 0).any(dim=0).float().mean()
        optimizer.step()
    assert o["s"] == {"flip-gcn": -1}.get(name, options.get("s", 0.1))
    torch.testing.assert_close(run.logits(), logits(False), rtol=1e-3, atol=1e-4)


@given(graphs, kinds)
def test_informed_gradient_is_that_of_features_shifted_node_by_node(data, kind):
    layer, x, as_written = layer_and_input(kind, data)
    U, G = sl.feature_directions(data, rank=3), torch.randn(data.num_nodes, 4, dtype=torch.float64)
    with sl.shifted(layer, 7.0, directions=U):
        out = layer(x)
        out.backward(G)
    assert torch.equal(out, layer(x))
    torch.testing.assert_close(as_written(layer.weight.grad), (data.x + 7 * data.x @ U @ U.T).T @ G)


@pytest.mark.parametrize("hops", [0, 2])
@pytest.mark.parametrize("features", [12, 60])
@pytest.mark.parametrize("centre_first", [False, True])
def test_directions_are_the_principal_components_of_tf_idf(hops, features, centre_first):
    data = awkward(nodes=40, features=features, edges=60)
    S = Graph.from_tensors(data.x, data.edge_index).S.to_dense().matrix_power(hops).numpy()
    rows = TfidfTransformer().fit_transform(data.x.numpy()).toarray()
    pca = PCA(4, svd_solver="full").fit(S @ (rows - centre_first * rows.mean(axis=0)))
    expected = pca.components_.T * pca.singular_values_ / pca.singular_values_[0]
    U = sl.feature_directions(data, rank=4, hops=hops, centre_first=centre_first).numpy()
    np.testing.assert_allclose(U @ U.T, expected @ expected.T, atol=1e-8)


def test_informed_mlp_uses_no_graph_unless_given_hops(easy):
    rewired = sl.add_fake_edges(easy, 2.0)

    def same(**options):
        runs = [sl.fit("informed-mlp", graph, epochs=4, strength=100, **options) for graph in (easy, rewired)]
        return torch.equal(runs[0].logits(), runs[1].logits())

    assert same()
    assert not same(hops=1)


def test_the_prefix_takes_the_steps_of_shifted(easy):
    first_gradients = []
    keep = lambda _, model: first_gradients.append(model.layers[0].weight.grad.clone())  # noqa: E731
    fixed = {"strength": 100}
    for name, options in (("mlp", {}), ("informed-mlp", fixed), ("informed-mlp", fixed | {"alternate": False})):
        sl.fit(name, easy, device="cpu", epochs=1, callback=keep, **options)
    plain, alternating, always = first_gradients
    U = sl.feature_directions(easy)
    assert torch.equal(alternating, plain)
    torch.testing.assert_close(always, plain + 100 * U @ U.T @ plain)


def test_strength_zero_is_the_backbone(easy):
    assert torch.equal(
        sl.fit("informed-gcn", easy, epochs=4, strength=0).logits(), sl.fit("gcn", easy, epochs=4).logits()
    )
