"""Training, validation and test nodes, under the protocols of the two papers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor
from torch_geometric.data import Data

from shiftlab._utils import ShiftlabError, refuse_unknown
from shiftlab._utils.options import Count, Rate, Seed, distribute, require
from shiftlab.data.twins import twin_groups
from shiftlab.nn.matrices import adjacency_matrix, completed, feature_matrix, labels

_PARTS = ("train", "val", "test")
_SPELLINGS = {"train": ("train",), "val": ("val", "valid"), "test": ("test",)}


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

    - `public`: the one stored split. `given`: stored split number `seed`, wrapping round. A split is stored as
      `train_mask`, `val_mask` and `test_mask`, or as `train_idx` and so on. Missing validation nodes come from the
      training nodes. Missing test nodes are the other labelled nodes or, if those are few, training nodes too.
    - `first-per-class`, `per-class`: the first, or random, `per_class` nodes of each class for training;
      the rest of each class is halved.
    - `sparse`: `per_class` random nodes of each class, then 500 for validation and 1,000 for testing.
    - `dense`: a random `label_rate` of the nodes for training, and the rest halved.
    - `stratified`: 60/20/20 within each class, adapted so that even the smallest class has a training node.
      Twins, which repeat each other's features or neighbours, stay in one part. This is the usual split of a graph
      that stores none.
    """
    kind = default_kind(data) if kind is None else kind
    refuse_unknown("split", KINDS, kind)
    require("seed", seed, Seed)
    options = distribute(options, f"the {kind} split", KINDS[kind])[0]
    return KINDS[kind](completed(data), Generator().manual_seed(int(seed)), **options)


def for_search(data: Data, kind: Split | str | None, seeds: Sequence[int]) -> list[Split]:
    """A split for each seed, all with the test nodes of the first, so that a search on any of them sees no test node.

    Where the kind would give a seed other test nodes, the first split's training and validation nodes are dealt again.
    """
    if isinstance(kind, Split):
        return [kind] * len(seeds)
    first, *others = (split(data, kind, seed) for seed in seeds)
    if all(torch.equal(other.test, first.test) for other in others):
        return [first, *others]
    return [first, *(_dealt_again(completed(data), first, seed) for seed in seeds[1:])]


def _dealt_again(data: Data, first: Split, seed: int) -> Split:
    """Each class keeps its number of training nodes, as nearly as its twins allow."""
    y, twins = labels(data), twin_heads(data)
    pool = torch.cat([first.train, first.val])
    heads = _shuffled(twins[pool].unique(), Generator().manual_seed(int(seed)))
    wanted = y[twins[first.train].unique()].bincount().tolist()
    chosen = torch.cat([heads[y[heads] == c][:size] for c, size in enumerate(wanted)])
    trains = torch.isin(twins[pool], chosen)
    return Split(pool[trains], pool[~trains], first.test)


def default_kind(data: Data) -> str:
    return getattr(data, "default_split", "given" if stored_names(data) else "stratified")


def stored_names(data: Data) -> dict[str, str]:
    """For each part that `data` stores, the attribute that holds it."""
    found: dict[str, str] = {}
    for part, spellings in _SPELLINGS.items():
        for word in spellings:
            for name in (f"{word}_mask", f"{word}_idx", f"{word}_index", f"idx_{word}"):
                if name in data:
                    found.setdefault(part, name)
    return found


def stored(data: Data) -> dict[str, Tensor]:
    """The stored parts, each as a mask [nodes, splits]."""
    masks = {}
    for part, name in stored_names(data).items():
        given = torch.as_tensor(data[name]).cpu()
        if name.endswith("_mask") or given.dtype == torch.bool:
            if given.dim() not in (1, 2) or len(given) != data.num_nodes:
                raise ShiftlabError(f"{name} has shape {list(given.shape)}; it needs one row for each node.")
            masks[part] = given.bool().reshape(len(given), -1)
        else:
            masks[part] = torch.isin(torch.arange(data.num_nodes), given)[:, None]
            if given.dim() != 1 or masks[part].sum() != len(given.unique()):
                raise ShiftlabError(f"{name} must be one list of node numbers, from 0 to {data.num_nodes - 1}.")
    if not masks:
        raise ShiftlabError("This graph stores no train_mask. Use the stratified, dense, sparse or per-class split.")
    return masks


def _given(data: Data, rng: Generator) -> Split:
    masks = {part: mask[:, rng.initial_seed() % mask.shape[1]] for part, mask in stored(data).items()}
    if len(masks) == len(_PARTS):
        return Split(**masks)
    y, twins = labels(data), twin_heads(data)
    free = ~torch.stack(list(masks.values())).any(dim=0) & (y >= 0)
    masks.setdefault("train", free)
    parts = {part: mask.nonzero().flatten() for part, mask in masks.items()}
    free = _shuffled(_scorable(free & ~masks["train"], y, parts["train"]), rng)
    free = free[y[free].argsort(stable=True)]

    def from_training() -> Tensor:
        train = parts["train"]
        heads = spare(twins[train].unique().numpy(), y.numpy())
        held = torch.isin(twins[train], torch.from_numpy(heads))
        parts["train"] = train[~held]
        return train[held]

    if "val" not in parts:
        parts["val"] = from_training()
        if len(parts["val"]) == 0:  # one training node a class, as in the karate club
            parts["val"], free = free[0::2], free[1::2]
    if "test" not in parts:
        parts["test"] = free if 5 * len(free) >= len(parts["train"]) else from_training()
    return Split(**parts)


def _scorable(free: Tensor, y: Tensor, train: Tensor) -> Tensor:
    """The `free` nodes, without labels that stand for "unknown": a class that never trains, or one value for all."""
    nodes = (free & torch.isin(y, y[train])).nonzero().flatten()
    return nodes if len(y[nodes].unique()) > 1 else nodes[:0]


def spare(train: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Every fifth training node of each class, from its second on."""
    return np.concatenate([train[:0], *(train[y[train] == c][1::5] for c in np.unique(y[train]))])


def _public(data: Data, rng: Generator) -> Split:
    count = max(mask.shape[1] for mask in stored(data).values())
    if count > 1:
        raise ShiftlabError(f"This graph has no public split, but {count} stored ones. Use the given split.")
    return _given(data, rng)


def twin_heads(data: Data) -> Tensor:
    """For each labelled node, the first labelled one among its twins. A crowd of a tenth of the labels is no twins."""
    groups = twin_groups(feature_matrix(data.x), adjacency_matrix(data.edge_index, data.num_nodes))
    known = np.flatnonzero(labels(data).numpy() >= 0)
    _, first, group, sizes = np.unique(groups[known], return_index=True, return_inverse=True, return_counts=True)
    heads = np.arange(len(groups))
    heads[known] = np.where(sizes[group] > max(len(known) / 10, 2), known, known[first[group]])
    return torch.from_numpy(heads)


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
    """Validation and test get 40% of a class: at least one node each, but never all. A node brings its twins."""
    twins, train, held = twin_heads(data), [], []
    members = _members(data, rng)
    for nodes in members:
        heads = nodes[twins[nodes] == nodes]
        size = min(max(round(0.4 * len(heads)), 2), max(len(heads) - 1, 0))
        held.append(heads[:size])
        train.append(heads[size:])
    rest = torch.cat(held)
    if len(rest) < 2:
        raise ShiftlabError(
            f"{sum(map(len, members))} labelled nodes are too few to split: each of the {len(members)} classes needs "
            f"one for training, and validation and test one each. Label at least {len(members) + 2}."
        )
    followers = (twins != torch.arange(len(twins))).nonzero().flatten()
    parts = torch.cat(train), rest[0::2], rest[1::2]
    return Split(*(torch.cat([heads, followers[torch.isin(twins[followers], heads)]]) for heads in parts))


KINDS: dict[str, Callable[..., Split]] = {
    "public": _public,
    "given": _given,
    "first-per-class": _first_per_class,
    "per-class": _per_class,
    "sparse": _sparse,
    "dense": _dense,
    "stratified": _stratified,
}
