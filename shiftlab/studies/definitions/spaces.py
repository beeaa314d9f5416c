"""The spaces that the book's studies search. Records' keys depend on these, and not on the registry's."""

from shiftlab.nn import LogRange, Space

TENTHS = tuple(k / 10 for k in range(1, 11))
RATES, DEPTHS, EITHER = (0.0, *TENTHS[:8]), tuple(range(1, 9)), (False, True)
_COMMON: Space = {  # ES-GNN's Appendix A.2, and row normalisation, which it leaves open
    "lr": LogRange(1e-2, 1e-1),
    "weight_decay": LogRange(1e-6, 1e-3),
    "dropout": RATES,
    "normalize": EITHER,
}
_ES_GNN: Space = _COMMON | {"layers": DEPTHS, "eps_r": TENTHS, "eps_ir": TENTHS, "icr_weight": LogRange(5e-7, 1.0)}
_PLUS: Space = {  # Luo et al.'s choices, but no wider than 256
    "lr": LogRange(1e-3, 3e-2),
    "weight_decay": LogRange(1e-6, 1e-2),
    "layers": DEPTHS[:5],
    "hidden": (64, 128, 256),
    "residual": EITHER,
    "norm": ("none", "layer", "batch"),
}
_PAIRS: Space = {
    "agreement": (0.0, 0.75, 1.5, 3.0),
    "similarity": (0.0, 0.35, 0.7, 1.4),
    "offset": (-1.0, -0.3, 0.3, 1.0),
}
SPACES: dict[str, Space] = {
    **dict.fromkeys(("mlp", "gcn", "gat"), _COMMON),
    "gcn-plus": _COMMON | _PLUS,
    "sgc": {"lr": LogRange(1e-2, 0.5), "weight_decay": LogRange(1e-7, 1e-2), "normalize": EITHER, "layers": DEPTHS[:4]},
    "gen": _COMMON | {"neighbours": (3, 6, 9, 12, 15), "threshold": TENTHS[:9], "keep_edges": EITHER},
    "wrgat": _COMMON | {"input_dropout": RATES, "radius": (1, 2)},
    "h2gcn": _COMMON | {"layers": (1, 2), "relu": EITHER},
    "fagcn": _COMMON | {"layers": DEPTHS, "eps": TENTHS},
    "gpr-gnn": _COMMON
    | {"input_dropout": RATES, "alpha": (0.1, 0.2, 0.5, 0.9, 1.0), "filter_dropout": (0.0, 0.5, 0.7)},
    "es-gnn": _ES_GNN,
    "es-gnn-pairwise": _ES_GNN | _PAIRS,
}
INFORMED: dict[str, Space] = {"mlp": {"strength": (0.0, 10.0, 100.0, 1000.0), "rank": (8, 16, 32)}}
INFORMED["gcn"] = INFORMED["mlp"] | {"hops": (0, 1, 2, 4)}
