"""Users' own modules and `Data` objects with `fit` and `shifted`."""

import copy

import pytest
import torch
import torch.nn.functional as F
from graphs import awkward
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

import shiftlab as sl
from shiftlab.own_model import adapters

S = 0.3


class Plain(nn.Linear):
    def forward(self, x, edge_index):
        return super().forward(x)


class Net(nn.Module):
    def __init__(self, layer, features, classes=3, **options):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.first, self.second = layer(features, 8, **options), layer(8, classes)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu_(), edge_index)


LAYERS = {"linear": Plain, "gcn": GCNConv, "gat": GATConv, "sage": SAGEConv}
RECEIVES_X = {"linear": "first", "gcn": "first.lin", "gat": "first.lin", "sage": "first.lin_r"}


def gradients(model, x, data):
    model.zero_grad()
    out = model(x, data.edge_index)
    F.cross_entropy(out, data.y).backward()
    return out.detach(), {name: parameter.grad.clone() for name, parameter in model.named_parameters()}


def by_the_paper(model, names, data):
    """Eqs. 6 and 7 taken literally: feed X + s, and subtract the constant d after each projection."""
    model = copy.deepcopy(model)
    for name in names:
        model.get_submodule(name).register_forward_hook(lambda m, _, out: out - S * m.weight.detach().sum(dim=1))
    return gradients(model, data.x + S, data)


@pytest.mark.parametrize("kind", ["linear", "gcn", "gat"])
def test_the_shift_is_exact_on_a_layer_that_receives_x(kind):
    data, model = awkward(), Net(LAYERS[kind], 9).double()
    data.x[:, 0] = 1  # an empty row puts GAT on the kink of its LeakyReLU, where rounding picks the gradient
    plain = gradients(model, data.x, data)
    with sl.shifted(model.get_submodule(RECEIVES_X[kind]), S):
        ours = gradients(model, data.x, data)
    torch.testing.assert_close(ours, by_the_paper(model, [RECEIVES_X[kind]], data))
    assert torch.equal(ours[0], plain[0])
    assert [name for name in plain[1] if not torch.equal(ours[1][name], plain[1][name])] == [
        f"{RECEIVES_X[kind]}.weight"
    ]
    torch.testing.assert_close(gradients(model, data.x, data), plain)


@pytest.mark.parametrize(("aggr", "isolated", "exact"), [("mean", 0, True), ("mean", 1, False), ("sum", 0, False)])
def test_sage_is_exact_with_a_mean_and_no_isolated_node(aggr, isolated, exact):
    data, model = awkward(edges=60), Net(SAGEConv, 9, aggr=aggr).double()
    data = data.subgraph(torch.arange(data.num_nodes - 1 + isolated))
    assert data.has_isolated_nodes() == isolated
    with sl.shifted(model.first.lin_l, S), sl.shifted(model.first.lin_r, S):
        ours = gradients(model, data.x, data)[1]
    paper = by_the_paper(model, ["first.lin_l", "first.lin_r"], data)[1]
    assert all(torch.allclose(ours[name], paper[name]) for name in ours) == exact


@pytest.mark.parametrize("kind", LAYERS)
def test_fit_trains_a_module_in_place_and_shifted_revives_its_dead_weights(easy, kind):
    easy.x = F.pad(easy.x, (0, 1))  # a feature that no node has
    plain, moved, untrained = (Net(LAYERS[kind], 91) for _ in range(3))
    options = {"split": "dense", "epochs": 15, "lr": 0.05, "weight_decay": 0.0, "device": "cpu"}
    runs = [sl.fit(plain, easy, **options)]
    with sl.shifted(moved.get_submodule(RECEIVES_X[kind])):
        runs.append(sl.fit(moved, easy, **options))
    for run, module in zip(runs, (plain, moved), strict=True):
        assert run.model is module and run.test > 0.7
        assert torch.equal(run.predict(), module(easy.x, easy.edge_index).argmax(dim=1))
    before, kept, revived = (m.get_submodule(RECEIVES_X[kind]).weight[:, -1] for m in (untrained, plain, moved))
    assert torch.equal(kept, before) and not torch.equal(revived, before)


def test_lazy_layers_get_their_weights(easy):
    assert sl.fit(Net(SAGEConv, -1), easy, "dense", epochs=15, lr=0.05).test > 0.7


def test_a_module_that_works_in_place_leaves_the_data_alone(easy):
    easy.x, model = easy.x + 1, Net(Plain, 90)
    before = easy.x.clone()
    model.register_forward_pre_hook(lambda _, inputs: (inputs[0].mul_(0.5), inputs[1]))
    sl.fit(model, easy, epochs=1)
    assert torch.equal(easy.x, before)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.Linear(90, 3), r"fit calls forward\(x, edge_index\), but Linear has forward\(input\)"),
        (Plain(90, 4), r"must return logits \[150, 3\], not \[150, 4\]"),
    ],
)
def test_a_module_of_the_wrong_shape_gets_a_message(easy, model, message):
    with pytest.raises(sl.ShiftlabError, match=message):
        sl.fit(model, easy)


def test_features_too_large_to_be_dense_are_refused(easy, monkeypatch):
    monkeypatch.setattr(adapters, "MAX_DENSE_CELLS", 150 * 90 - 1)
    with pytest.raises(sl.ShiftlabError, match="150 × 90 is beyond the limit"):
        sl.fit(Plain(90, 3), easy)


TYPES = [torch.float16, torch.bfloat16, torch.float64, torch.uint8, torch.int16, torch.int32, torch.int64]


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_fit_takes_any_number_type_and_masks_of_one_or_two_dimensions(easy, dtype, own):
    part = torch.arange(150) // 50
    masks = {f"{name}_mask": part == k for k, name in enumerate(("train", "val", "test"))}
    clean = Data(easy.x, easy.edge_index, y=easy.y, **masks)
    other = Data(**{name: tensor.to(dtype) for name, tensor in clean})
    other.train_mask = torch.stack([torch.zeros(150), clean.train_mask], dim=1).to(dtype)
    runs = [sl.fit(Net(GCNConv, 90) if own else "gcn", data, seed=1, epochs=2, device="cpu") for data in (clean, other)]
    torch.testing.assert_close(runs[0].logits(), runs[1].logits())


class Asking(Plain):
    def forward(self, x, edge_index, edge_attr, edge_weight=None):
        self.seen = {
            tuple(edge): (attr, None if edge_weight is None else float(edge_weight[k]))
            for k, (edge, attr) in enumerate(zip(edge_index.T.tolist(), edge_attr.tolist(), strict=True))
        }
        return super().forward(x, edge_index)


def test_a_forward_gets_the_values_of_edges_that_it_asks_for(easy, recwarn):
    easy.edge_index = torch.tensor([[5, 2, 0, 7], [1, 0, 2, 7]])
    easy.edge_attr, easy.edge_weight = torch.tensor([10, 20, 30, 40]), torch.tensor([-1.0, 2.0, 4.0, 9.0])
    seen = sl.fit(Asking(90, 3), easy, epochs=1, directed=False).model.seen
    assert seen == {(5, 1): (10, -1), (1, 5): (10, -1), (2, 0): (20, 3), (0, 2): (30, 3)}
    assert not [warning for warning in recwarn if "is ignored" in str(warning.message)]
    with pytest.raises(sl.ShiftlabError, match="needs an edge_attr"):
        sl.fit(Asking(90, 3), easy, weighted=False)
    with pytest.raises(sl.ShiftlabError, match="cannot use edge weights"):
        sl.fit(Plain(90, 3), easy, weighted=True)
