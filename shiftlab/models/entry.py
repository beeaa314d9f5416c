"""What the registry says about a method or a prefix."""

from dataclasses import dataclass, field
from typing import Any

from shiftlab.informed import Informed
from shiftlab.models.base import Model
from shiftlab.shift import Shift


@dataclass(frozen=True)
class LogRange:
    low: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high


Space = dict[str, LogRange | tuple[Any, ...]]
"""For each tuned option, a range sampled on a log scale or a tuple of choices."""

TENTHS = tuple(k / 10 for k in range(1, 11))
COMMON: Space = {  # ES-GNN's Appendix A.2, and row normalisation, which it leaves open
    "lr": LogRange(1e-2, 1e-1),
    "weight_decay": LogRange(1e-6, 1e-3),
    "dropout": (0.0, *TENTHS[:8]),
    "normalize": (False, True),
}


@dataclass(frozen=True)
class Method:
    """`defaults` override those of the class and of the schedule. `shiftable`: it starts with a linear map of X."""

    model: type[Model]
    title: str
    citation: str
    idea: str
    cost: str
    defaults: dict[str, Any] = field(default_factory=dict)
    space: Space = field(default_factory=lambda: COMMON)
    shiftable: bool = True
    approximation: bool = False
    uses_graph: bool = True


@dataclass(frozen=True)
class Prefix:
    """`graph_free` holds the settings that keep a backbone which ignores the edges from using them."""

    shift: type[Shift | Informed]
    idea: str
    defaults: dict[str, Any] = field(default_factory=dict)
    space: Space = field(default_factory=dict)
    graph_free: dict[str, Any] = field(default_factory=dict)

    def defaults_on(self, method: Method) -> dict[str, Any]:
        return self.defaults | ({} if method.uses_graph else self.graph_free)

    def space_on(self, method: Method) -> Space:
        return {name: values for name, values in self.space.items() if method.uses_graph or name not in self.graph_free}
