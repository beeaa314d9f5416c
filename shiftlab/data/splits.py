"""Training, validation and test nodes, under the protocols of the two papers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor
from torch_geometric.data import Data

from shiftlab._utils import ShiftlabError, refuse_unknown, warn
from shiftlab._utils.options import Count, Rate, Seed, distribute, require
from shiftlab.nn.matrices import completed, labels

_PARTS = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class Split:
    """Three disjoint sets of node indices. Boolean masks and lists are converted to index tensors."""

    train: Tensor
    val: Tensor
    test: Tensor

    def __post_init__(self) -> None:
        for part in _PARTS:
            nodes = torch.as_tensor(getattr(self, part)).cpu()
            if nodes.dim() != 1 or (nodes.is_floating_point() and len(nodes)):
                raise ShiftlabError(f"The {part} nodes must be a list of indices or a one-dimensional mask.")
            nodes = nodes.nonzero().flatten() if nodes.dtype == torch.bool else nodes.long()
            if len(nodes) == 0:
                raise ShiftlabError(f"The split has no {part} nodes. Label more nodes or choose another split.")
            object.__setattr__(self, part, nodes)
        nodes, counts = torch.cat([self.train, self.val, self.test]).unique(return_counts=True)
        if (counts > 1).any():
            raise ShiftlabError(f"The split overlaps: node {int(nodes[counts > 1][0])} is listed more than once.")

    def __repr__(self) -> str:
        return f"Split({', '.join(f'{part}={len(getattr(self, part))} nodes' for part in _PARTS)})"


def split(data: Data, kind: str | None = None, seed: int = 0, **options: Any) -> Split:
    """Divide the labelled nodes of `data`. Without a `kind`, the graph's usual split is used.

    - `public`: the one stored split. `given`: stored split number `seed`, wrapping round. A missing
      validation or test mask is made from the labelled nodes in no mask or, if they are few, from training nodes.
    - `first-per-class`, `per-class`: the first, or random, `per_class` nodes of each class for training;
      the rest of each class is halved.
    - `sparse`: `per_class` random nodes of each class, then 500 for validation and 1,000 for testing.
    - `dense`: a random `label_rate` of the nodes for training, and the rest halved.
    - `stratified`: 60/20/20 within each class, adapted so that even the smallest class has a training node.
    """
    kind = default_kind(data) if kind is None else kind
    refuse_unknown("split", KINDS, kind)
    require("seed", seed, Seed)
    options = distribute(options, f"the {kind} split", KINDS[kind])[0]
    return KINDS[kind](completed(data), Generator().manual_seed(int(seed)), **options)


def default_kind(data: Data) -> str:
    return getattr(data, "default_split", "given" if "train_mask" in data else "dense")


def describe(data: Data, kind: str | None, nodes: Split) -> str:
    """One sentence on a split of this `kind`."""
    train, val, test = (len(getattr(nodes, part)) for part in _PARTS)
    return f"The {kind or default_kind(data)} split has {train:,} training, {val:,} validation and {test:,} test nodes."


def _stored(data: Data) -> dict[str, Tensor]:
    """The masks that `data` has, each as [nodes, splits]."""
    masks = {part: getattr(data, f"{part}_mask", None) for part in _PARTS}
    masks["val"] = getattr(data, "valid_mask", None) if masks["val"] is None else masks["val"]
    if masks["train"] is None:
        raise ShiftlabError("This graph stores no train_mask. Use the dense, sparse or per-class split.")
    for part, mask in masks.items():
        if mask is not None and (mask.dim() not in (1, 2) or len(mask) != data.num_nodes):
            raise ShiftlabError(f"{part}_mask has shape {list(mask.shape)}; it needs one row for each node.")
    return {part: mask.bool().cpu().reshape(len(mask), -1) for part, mask in masks.items() if mask is not None}


def _given(data: Data, rng: Generator) -> Split:
    parts = {part: mask[:, rng.initial_seed() % mask.shape[1]] for part, mask in _stored(data).items()}
    if missing := [part for part in _PARTS if part not in parts]:
        y = labels(data)
        free = _shuffled((~torch.stack(list(parts.values())).any(dim=0) & (y >= 0)).nonzero().flatten(), rng)
        if enough := len(free) >= max(len(missing), int(parts["train"].sum()) / 5):
            free = free[y[free].argsort(stable=True)]
            parts |= {part: free[k :: len(missing)] for k, part in enumerate(missing)}
        for part in () if enough else missing:
            parts[part] = torch.from_numpy(spare(parts["train"].nonzero().flatten().numpy(), y.numpy()))
            parts["train"] = parts["train"].index_fill(0, parts[part], False)
        source = "the labelled nodes in no mask" if enough else "every fifth training node of each class"
        names = " or ".join(f"{part}_mask" for part in missing)
        warn(f"This graph has no {names}, so the split uses {source} instead.", getattr(data, "_told", None))
    return Split(**parts)


def spare(train: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Every fifth training node of each class, from its second on."""
    return np.concatenate([train[:0], *(train[y[train] == c][1::5] for c in np.unique(y[train]))])


def _public(data: Data, rng: Generator) -> Split:
    if (count := _stored(data)["train"].shape[1]) > 1:
        raise ShiftlabError(f"This graph has no public split, but {count} stored ones. Use the given split.")
    return _given(data, rng)


def _shuffled(nodes: Tensor, rng: Generator | None) -> Tensor:
    return nodes if rng is None else nodes[torch.randperm(len(nodes), generator=rng)]


def _members(data: Data, rng: Generator | None) -> list[Tensor]:
    y = labels(data)
    return [_shuffled((y == c).nonzero().flatten(), rng) for c in y[y >= 0].unique()]


def _by_class(data: Data, rng: Generator | None, per_class: int | None) -> tuple[Tensor, list[Tensor]]:
    """The training nodes, and what is left of each class."""
    members, size = _members(data, rng), per_class or getattr(data, "labels_per_class", 20)
    return torch.cat([nodes[:size] for nodes in members]), [nodes[size:] for nodes in members]


def _per_class(data: Data, rng: Generator | None, *, per_class: Count | None = None) -> Split:
    train, rest = _by_class(data, rng, per_class)
    val, test = zip(*(nodes.tensor_split([len(nodes) // 2]) for nodes in rest), strict=True)
    return Split(train, torch.cat(val), torch.cat(test))


def _first_per_class(data: Data, rng: Generator, *, per_class: Count | None = None) -> Split:
    return _per_class(data, None, per_class=per_class)


def _sparse(data: Data, rng: Generator, *, per_class: Count | None = None) -> Split:
    train, by_class = _by_class(data, rng, per_class)
    rest = _shuffled(torch.cat(by_class), rng)
    if len(rest) <= 500:
        raise ShiftlabError(
            f"The sparse split needs over 500 labelled nodes beyond the training set, and this graph has "
            f"{len(rest)}. Use the per-class or dense split."
        )
    return Split(train, rest[:500], rest[500:1500])


def _dense(data: Data, rng: Generator, *, label_rate: Rate = 0.6) -> Split:
    nodes = _shuffled((labels(data) >= 0).nonzero().flatten(), rng)
    size = round(label_rate * len(nodes))
    return Split(*nodes.tensor_split([size, (size + len(nodes)) // 2]))


def _stratified(data: Data, rng: Generator) -> Split:
    """Validation and test get 40% of a class: at least one node each, but never all."""
    members = _members(data, rng)
    sizes = [min(max(round(0.4 * len(nodes)), 2), len(nodes) - 1) for nodes in members]
    held, train = zip(*(nodes.tensor_split([size]) for nodes, size in zip(members, sizes, strict=True)), strict=True)
    if len(rest := torch.cat(held)) < 2:
        raise ShiftlabError(
            f"{sum(map(len, members))} labelled nodes are too few to split: each of the {len(members)} classes needs "
            f"one for training, and validation and test one each. Label at least {len(members) + 2}."
        )
    return Split(torch.cat(train), rest[0::2], rest[1::2])


_MAKERS: list[Callable[..., Split]] = [_public, _given, _first_per_class, _per_class, _sparse, _dense, _stratified]
KINDS = {make.__name__[1:].replace("_", "-"): make for make in _MAKERS}
