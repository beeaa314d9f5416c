import pytest
import torch

import shiftlab as sl


@pytest.fixture(scope="module")
def data():
    return sl.load("synthetic-words", nodes=2000, classes=4, vocabulary=20)


@pytest.mark.parametrize(
    ("kind", "options", "sizes"),
    [
        ("per-class", {}, [80, 960, 960]),
        ("per-class", {"per_class": 5}, [20, 988, 992]),
        ("sparse", {}, [80, 500, 1000]),
        ("dense", {}, [1200, 400, 400]),
        ("dense", {"label_rate": 0.2}, [400, 800, 800]),
    ],
)
def test_random_splits(data, kind, options, sizes):
    split, again, other = (sl.split(data, kind, seed, **options) for seed in (1, 1, 2))
    assert [len(split.train), len(split.val), len(split.test)] == sizes
    assert len(torch.cat([split.train, split.val, split.test]).unique()) == sum(sizes)
    assert torch.equal(split.test, again.test)
    assert not torch.equal(split.train, other.train)
    assert kind == "dense" or data.y[split.train].bincount().tolist() == [sizes[0] // 4] * 4


def test_first_per_class_takes_nodes_in_order(data):
    split = sl.split(data, "first-per-class", seed=7)
    assert sorted(split.train.tolist()) == list(range(80))
    assert split.val.max() < split.test.min()


def test_mistakes_get_a_message(data):
    with pytest.raises(sl.ShiftlabError, match="Did you mean 'per-class'"):
        sl.split(data, "perclass")
    with pytest.raises(sl.ShiftlabError, match="train_mask"):
        sl.split(data, "public")
    with pytest.raises(sl.ShiftlabError, match="node 1 "):
        sl.Split([0, 1], [1], [2])
