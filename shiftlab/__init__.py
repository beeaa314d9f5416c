"""Why graph neural networks fail: Shift-GNN and ES-GNN, rebuilt and tested.

The names below are imported on first use, so that the command line starts without loading torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Diverged": "errors",
    "GraphUnavailable": "errors",
    "Run": "training",
    "ShiftlabError": "errors",
    "Split": "data.splits",
    "add_fake_edges": "data.noise",
    "compare": "comparison",
    "diagnose": "diagnosis",
    "feature_directions": "informed",
    "feature_types": "data.statistics",
    "fit": "training",
    "homophily": "data.statistics",
    "load": "data.catalogue",
    "majority_rate": "data.statistics",
    "prediction_table": "predictions",
    "prepare": "task",
    "published": "data.published",
    "read_graph": "data.tables",
    "shifted": "shift",
    "split": "data.splits",
    "z_value": "data.statistics",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shiftlab' has no attribute {name!r}")
    return getattr(import_module(f"shiftlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
