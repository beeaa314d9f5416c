"""Every method by name, with its source, its defaults and the space in which it is tuned."""


from shiftlab.errors import ShiftlabError, unknown
from shiftlab.models.baselines import BASELINES
from shiftlab.models.entry import COMMON, TENTHS, LogRange, Method, Prefix, Space
from shiftlab.models.es_gnn import ESGNN
from shiftlab.models.fagcn import FAGCN
from shiftlab.models.gat import GAT
from shiftlab.models.gcn import GCN
from shiftlab.models.mlp import MLP
from shiftlab.shift import Shift

_ES_DEFAULTS = {"lr": 0.03, "weight_decay": 5e-5, "normalize": True, "epochs": 500, "patience": 100}
_ES_SPACE: Space = COMMON | {
    "layers": tuple(range(1, 9)),
    "eps_r": TENTHS,
    "eps_ir": TENTHS,
    "icr_weight": LogRange(5e-7, 1.0),
}
METHODS = {
    "mlp": Method(MLP, "MLP", "", "Ignores the graph.", "nnz(X)·h"),
    "gcn": Method(GCN, "GCN", "Kipf and Welling 2017", "Averages each node with its neighbours.", "L·m·h"),
    "gat": Method(
        GAT,
        "GAT",
        "Veličković et al. 2018",
        "Weighs neighbours by learned attention.",
        "L·m·h",
        {"lr": 0.005},
    ),
    "fagcn": Method(
        FAGCN,
        "FAGCN",
        "Bo et al. 2021",
        "Learns a weight between −1 and 1 for each edge.",
        "L·m·h",
        space=COMMON | {"layers": tuple(range(1, 9)), "eps": TENTHS},
    ),
    "es-gnn": Method(
        ESGNN,
        "ES-GNN",
        "Guo, Huang, Yi and Zhang 2022",
        "Splits the edges between a task-relevant and an irrelevant channel.",
        "L·m·h",
        _ES_DEFAULTS,
        _ES_SPACE,
    ),
    "es-gnn-d": Method(
        ESGNN,
        "ES-GNN-d",
        "Guo, Huang, Yi and Zhang 2022",
        "ES-GNN that predicts from both channels.",
        "L·m·h",
        _ES_DEFAULTS | {"dual": True},
        _ES_SPACE,
    ),
    **BASELINES,
}
PREFIXES = {
    "shift": Prefix(Shift, "Takes every second step in a space where features and plane are shifted by s."),
    "flip": Prefix(Shift, "Shift with s = −1, the same authors' earlier method.", {"s": -1.0}),
}


def lookup(name: str) -> tuple[Prefix | None, Method]:
    """Split a name such as `shift-gcn` into its prefix and its method."""
    head, _, rest = name.lower().partition("-")
    if name.lower() in METHODS:
        return None, METHODS[name.lower()]
    if head not in PREFIXES or rest not in METHODS:
        prefixed = [f"{head}-{method}" for method in METHODS if head in PREFIXES]
        raise unknown("model", name, [*METHODS, *(prefixed or (f"{prefix}-gcn" for prefix in PREFIXES))])
    if not METHODS[rest].shiftable:
        raise ShiftlabError(f"{head}- needs a model that starts with a linear map of X; {rest} does not. Use {rest}.")
    return PREFIXES[head], METHODS[rest]


def title(name: str) -> str:
    """The name as tables and figures print it. Approximations carry a dagger."""
    prefix, method = lookup(name)
    head = f"{name.partition('-')[0].capitalize()}-" if prefix else ""
    return head + method.title + ("†" if method.approximation else "")
