"""Small pieces, and settings, that several comparison methods are built from."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from shiftlab._utils import ShiftlabError
from shiftlab.nn import COMMON, Dropout, Linear, LogRange, Space, Sparse
from shiftlab.nn.matrices import Array

PATIENT: dict[str, Any] = {"normalize": "sparse", "epochs": 500, "patience": 100}
EITHER, RATES = (False, True), COMMON["dropout"]
DEEP: Space = COMMON | {"input_dropout": RATES}
LINEAR: Space = {"lr": LogRange(1e-2, 0.5), "weight_decay": LogRange(1e-7, 1e-2), "normalize": EITHER}
SLOW_STEPS: Space = {"lr": LogRange(1e-3, 5e-2), "weight_decay": LogRange(1e-5, 1e-2)}


class Perceptron(nn.Module):
    """ReLU(XW₁ + b₁)W₂ + b₂ for every node, with dropout between the maps."""

    def __init__(self, in_channels: int, hidden: int, classes: int, dropout: Dropout, bias: bool = True) -> None:
        super().__init__()
        self.encode, self.classify = Linear(in_channels, hidden, bias), Linear(hidden, classes, bias)
        self.dropout = dropout

    def forward(self, x: Sparse | Tensor) -> Tensor:
        return self.classify(self.dropout(self.encode(x).relu()))


def uniform(*shape: int, bound: float) -> nn.Parameter:
    """A parameter drawn from [−bound, bound]."""
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


@dataclass(frozen=True)
class Limit:
    """The `most` of something that a method accepts. Check it before allocating."""

    most: int
    unit: str
    remedy: str

    def __str__(self) -> str:
        return f"at most {self.most:,} {self.unit}"

    def check(self, method: str, size: float) -> None:
        if size > self.most:
            raise ShiftlabError(f"{method} takes {self}, and this graph has {int(size):,}. {self.remedy}")


def is_identity(x: Array) -> bool:
    """Whether each node has only an indicator of its own, as in a graph without features."""
    return bool(x.shape[0] == x.shape[1] == (x != 0).sum() == (x.diagonal() == 1).sum())
