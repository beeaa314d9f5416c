"""Measurements on trained models, and honest summaries of repeated runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy import stats
from torch import Tensor, nn
from torch_geometric.data import Data

from shiftlab._utils import ShiftlabError, refuse_unknown
from shiftlab.data.splits import Split
from shiftlab.data.statistics import feature_types
from shiftlab.methods.es_gnn import ESGNN
from shiftlab.nn import device_of, roc_auc
from shiftlab.own_model.adapters import called
from shiftlab.own_model.tracing import feature_weights, following, gradient_rows
from shiftlab.training import Run, fit, jackknife, prepare

__all__ = [
    "EdgeSplit",
    "Estimate",
    "bias_variance",
    "block_contrast",
    "correlations",
    "dirichlet_energy",
    "edge_splits",
    "estimate",
    "fake_edge_scores",
    "gains",
    "gradient_history",
    "paired",
    "paper_table",
    "summarise",
    "unseen",
]

OUTCOMES = {1: "gain", 0: "not significant", -1: "loss"}
MARKDOWN = str.maketrans({sign: f"\\{sign}" for sign in "\\`*_$<[&~"})  # for str.translate: text stays text
LATEX = str.maketrans({sign: f"\\char{ord(sign)}{{}}" for sign in "\\^~"} | {sign: f"\\{sign}" for sign in "&%$#_{}"})


@dataclass(frozen=True)
class Estimate:
    """A mean over `runs` runs, their standard deviation, and the mean's 95% interval.

    One run has no spread, so its `std` is NaN, and so is an interval that rests on reruns alone.
    """

    mean: float
    std: float
    low: float
    high: float
    runs: int

    @property
    def sign(self) -> int:
        """+1 or −1 if the whole interval lies on that side of zero; 0, not significant, otherwise."""
        return int(self.low > 0) - int(self.high < 0)


def estimate(values: ArrayLike) -> Estimate:
    """Summarise repeated measurements, with Student's t interval. It speaks of further reruns on the same graph."""
    series = pd.Series(np.asarray(values, dtype=float)).dropna()
    margin = stats.t.ppf(0.975, len(series) - 1) * series.sem()
    mean = float(series.mean())
    return Estimate(mean, float(series.std()), float(mean - margin), float(mean + margin), len(series))


def summarise(table: pd.DataFrame, by: str | list[str] = "model", value: str = "test") -> pd.DataFrame:
    """The `estimate` of a column in each group: columns mean, std, low, high and runs."""
    groups = table.groupby(by, sort=False)[value]
    return pd.DataFrame([vars(estimate(values)) for _, values in groups], index=groups.size().index)


def gains(runs: pd.DataFrame, a: str, b: str, by: Sequence[str] = ("graph",), value: str = "test") -> pd.DataFrame:
    """Model `a` minus model `b` in a study's results: one `gain` for each seed that both have in each group `by`."""
    keys = [*by, "seed"]
    refuse_unknown("model in these runs:", runs["model"].unique(), a, b)
    both = runs[runs["model"].isin([a, b])]
    if both.duplicated([*keys, "model"]).any():
        raise ShiftlabError("Gaps need one run for each model and seed. Pass the runs of one graph and one setting.")
    for _, pair in both.groupby(list(by)) if by else [((), both)]:
        _metric(pair)
    first, second = (both[both["model"] == name].set_index(keys)[value] for name in (a, b))
    return (first - second).reindex(first.index).dropna().rename("gain").reset_index()


def _metric(runs: pd.DataFrame) -> str:
    """The one metric of these runs, if they name it. A run without a score has none."""
    metrics = sorted({name for name in runs.get("metric", ()) if isinstance(name, str) and name})
    if len(metrics) > 1:
        raise ShiftlabError(f"Scores in {' and '.join(metrics)} cannot be compared. Train all with one metric.")
    return "".join(metrics)


def paired(table: pd.DataFrame, a: str, b: str, value: str = "test") -> Estimate:
    """Model `a` minus model `b` in a table from `compare`, seed by seed."""
    return estimate(gains(table, a, b, (), value)["gain"])


def unseen(table: pd.DataFrame, a: str, b: str | None = None) -> Estimate:
    """Model `a`'s test score in a table from `compare`, or its gap to `b`, with an interval for nodes not yet seen.

    It adds the luck of the test nodes, found by the jackknife, to the spread between runs.
    """
    if not jackknife.has_columns(table):
        raise ShiftlabError("These runs have no column 'jackknife'. Pass a table from compare, with all its columns.")
    reruns = paired(table, a, b) if b else estimate(table.loc[table["model"] == a, "test"])
    scored = table.dropna(subset="test")
    first, second = (scored[scored["model"] == name].set_index("seed") for name in (a, b or a))
    if (seeds := first.index.intersection(second.index)).empty or a == b:
        return reruns
    margin = jackknife.margin(first.loc[seeds], second.loc[seeds] if b else None)
    return replace(reruns, low=reruns.mean - margin, high=reruns.mean + margin)


def leaderboard(runs: pd.DataFrame, against: str | None = None, value: str = "test") -> pd.DataFrame:
    """One row a model, for runs from `compare` or a study; with several graphs, one row a graph and model.

    The columns are the `mean`, `std` and 95% interval (`low`, `high`) of the scores, in [0, 1], and the number of
    `runs`. With `against`, `gap`, `gap low` and `gap high` give the difference from that model, paired by seed, and
    `outcome` calls it a gain, a loss or not significant; two metrics are never paired. Models keep their order: a
    ranking by test score would invite a choice.

    `about` says what the intervals speak of. That is "unseen nodes" for test scores with a `jackknife` column, as
    `compare` and your own studies give. For any others, such as the book's records, it is "reruns" on the same nodes.
    """
    if missing := [column for column in ("model", "seed", value) if column not in runs]:
        raise ShiftlabError(f"These runs have no column {missing[0]!r}. Pass a table from compare or from a study.")
    if "graph" in runs and runs["graph"].nunique() > 1:
        boards = {graph: leaderboard(own, against, value) for graph, own in runs.groupby("graph", sort=False)}
        return pd.concat(boards, names=["graph"])
    if runs.empty or runs.duplicated(["model", "seed"]).any():
        raise ShiftlabError("A leaderboard needs one run for each model and seed. Select the rows of one setting.")
    models, of_nodes = runs["model"].unique(), value == "test" and jackknife.has_columns(runs)
    board = summarise(runs, "model", value)
    if of_nodes:
        scores = [unseen(runs, model) for model in models]
        board[["low", "high"]] = np.clip([(score.low, score.high) for score in scores], 0, 1)
    if against is not None:
        gaps = [unseen(runs, model, against) if of_nodes else paired(runs, model, against, value) for model in models]
        board[["gap", "gap low", "gap high"]] = [(gap.mean, gap.low, gap.high) for gap in gaps]
        board["outcome"] = [OUTCOMES[gap.sign] if gap.runs > 1 else "" for gap in gaps]
        board.loc[against, "outcome"] = "baseline"
    return board.assign(about="unseen nodes" if of_nodes else "reruns")


def percentage(values: Iterable[float]) -> str:
    """Scores in [0, 1] as a percentage: the mean ± one standard deviation."""
    runs = estimate(list(values))
    return f"{100 * runs.mean:.1f}" + (f" ± {100 * runs.std:.1f}" if runs.runs > 1 else "")


def paper_table(runs: pd.DataFrame, *, latex: bool = False) -> str:
    """The table that papers print, in Markdown or LaTeX (booktabs), for runs from a study or from `compare`.

    Models are rows and graphs are columns. Each column's best mean is bold, and a score is marked "ns" unless
    `leaderboard` calls its gap to that one a loss. A note below says so, and gives the metric and the number of runs.
    """
    leaderboard(runs)  # refuses a table that mixes several settings
    escapes = LATEX if latex else MARKDOWN | {ord("|"): r"\|"}
    bold, mark = (r"\textbf{{{}}}", r"\textsuperscript{ns}") if latex else ("**{}**", "<sup>ns</sup>")
    scored = runs.assign(graph=runs.get("graph", "Test")).dropna(subset="test")
    if scored.empty:
        raise ShiftlabError("None of these runs has a test score.")
    graphs = dict(list(scored.groupby("graph", sort=False)))
    metrics = {graph: _metric(own) or "score" for graph, own in graphs.items()}
    is_mixed = len(set(metrics.values())) > 1
    columns = {}
    for graph, own in graphs.items():
        scores = own.groupby("model")["test"]
        best, cells = str(scores.mean().idxmax()), scores.agg(percentage)
        cells = cells.where(leaderboard(own, best)["outcome"].isin(["loss", "baseline"]), cells + mark)
        cells[best] = bold.format(cells[best])
        heading = f"{graph} ({metrics[graph]})" if is_mixed else str(graph)
        columns[heading.translate(escapes)] = cells
    table = pd.DataFrame(columns, runs["model"].unique()).fillna("").rename(lambda name: str(name).translate(escapes))

    counts = scored.groupby(["graph", "model"]).size()
    count = str(counts.min()) if counts.nunique() == 1 else f"{counts.min()} to {counts.max()}"
    spread = "one run" if count == "1" else f"the mean ± one standard deviation of {count} runs"
    metric = "scores" if is_mixed else next(iter(metrics.values()))
    note = (
        f"Test {metric} in percent: {spread}. The best mean of a column is bold. "
        "ns: the gap to it is not significant at the 5% level, with runs paired by seed."
    )
    if latex:
        return f"{table.to_latex()}\n{{\\footnotesize {note.translate(LATEX)}}}\n".replace("±", r"$\pm$")
    return f"{table.to_markdown(disable_numparse=True)}\n\n{note}"


def gradient_history(model: str | nn.Module, data: Data, split: Split, **options: Any) -> pd.DataFrame:
    """Train, and record the size of the first layer's loss gradient for each type of feature (Figure 5).

    One row for each `epoch` and `type` (T1 to T4): the `mean` and `std`, over the type's features, of the
    norm of that feature's row of ∇W. W is whatever multiplies X in a forward pass, as SAGE's two matrices do.
    Weight decay is not included. `options` go to `fit`.
    """
    weights: dict[tuple[str, str], int] = {}
    norms = []
    edges = prepare(data, "cpu").graph.arrows  # one pass finds the layers, and any weights will do for it
    ones = None if data.edge_weight is None else torch.ones(edges.shape[1])
    example = Data(data.x.to_dense(), edges, edge_weight=ones)

    def record(epoch: int, network: nn.Module) -> None:
        if epoch == 1:
            with following(network.eval()) as calls:
                called(network, example.to(device_of(network)), classes=1)
            weights.update(feature_weights(network, calls, data.num_features))
        norms.append(gradient_rows(network, weights))

    fit(model, data, split, callback=record, **options)
    return by_type(norms, feature_types(data, split))


def by_type(norms: list[Tensor], types: Tensor) -> pd.DataFrame:
    """The table of `gradient_history`, from each epoch's norms and the features' types."""
    sizes, frames = torch.stack(norms).numpy(), []
    for kind in types.unique().tolist():
        own = sizes[:, types.numpy() == kind]
        columns = {"epoch": range(1, len(own) + 1), "type": f"T{kind}", "mean": own.mean(1), "std": own.std(1)}
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


@dataclass(frozen=True)
class EdgeSplit:
    """One ES-GNN layer: the weights `a_r` + `a_ir` = 1 of each message `edge_index[0]` → `edge_index[1]`,
    and the channels `z_r` and `z_ir` [nodes, hidden/2] after it."""

    edge_index: Tensor
    a_r: Tensor
    a_ir: Tensor
    z_r: Tensor
    z_ir: Tensor


def edge_splits(run: Run) -> list[EdgeSplit]:
    """Look inside a trained ES-GNN: one `EdgeSplit` a layer, on the CPU, without dropout."""
    if not isinstance(run.model, ESGNN):
        raise ShiftlabError("Only ES-GNN splits edges. Pass a run of es-gnn or one of its variants.")
    edges = run._outcome.task.graph.A.pattern
    edge_index = torch.stack([edges.columns, edges.rows]).long().cpu()
    with run._outcome.inspected():
        steps = list(run.model.propagate(run._outcome.task.graph))
    return [EdgeSplit(edge_index, *(t.cpu() for t in (s.A_r.values, s.A_ir.values, s.z_r, s.z_ir))) for s in steps]


def fake_edge_scores(layer: EdgeSplit, data: Data) -> dict[str, float]:
    """How well a layer finds the edges from `add_fake_edges`. An edge is cut when a_R is below one half.

    `fake_cut` and `real_cut` are the shares cut, and mean little apart. `auc` is the chance that a fake edge
    gets a lower a_R than a real one, so 0.5 is guessing. Without fake edges, `fake_cut` and `auc` are NaN.
    """
    if "fake" not in data or not torch.equal(layer.edge_index.flip(0), data.edge_index):
        raise ShiftlabError("Pass the graph from add_fake_edges on which this model was trained.")
    cut = (layer.a_r < 0.5).double()
    auc = roc_auc(torch.stack([layer.a_r, torch.zeros_like(layer.a_r)], dim=1), data.fake.long())
    return {"fake_cut": float(cut[data.fake].mean()), "real_cut": float(cut[~data.fake].mean()), "auc": float(auc)}


def correlations(z: Tensor) -> np.ndarray:
    """Absolute Pearson correlations between the columns of `z`; NaN for a constant column, which has none."""
    return pd.DataFrame(z.detach().cpu().double().numpy()).corr().abs().to_numpy()


def block_contrast(correlation: np.ndarray) -> dict[str, float]:
    """How block-wise the correlations of [Z_R ‖ Z_IR] are.

    The mean correlation `within_r`, `within_ir` and `between` the channels; the `contrast`, which is the mean
    of the first two minus the third; and the number of constant units, `dead_r` and `dead_ir`. Those are left
    out, so a dead channel gives NaN and never counts as disentangled.
    """
    half, dead = len(correlation) // 2, np.isnan(np.diag(correlation))
    pairs = np.where(np.eye(len(correlation), dtype=bool), np.nan, correlation)
    blocks = (pairs[:half, :half], pairs[half:, half:], pairs[:half, half:])
    r, ir, between = (float(pd.Series(block.ravel()).mean()) for block in blocks)  # pandas skips NaN
    means = {"within_r": r, "within_ir": ir, "between": between, "contrast": (r + ir) / 2 - between}
    return means | {"dead_r": int(dead[:half].sum()), "dead_ir": int(dead[half:].sum())}


def dirichlet_energy(h: Tensor, edge_index: Tensor) -> float:
    """The mean of ‖h_i − h_j‖² over edges, after scaling each row of `h` to length 1.

    A GCN's states grow with the root of the degree however smooth they are, so only directions are compared.
    The energy is 0 when neighbours point the same way, and about 2 when they are unrelated.
    """
    h = nn.functional.normalize(h.double(), eps=1e-300)
    return float((h[edge_index[0]] - h[edge_index[1]]).square().sum(dim=1).mean())


def bias_variance(logits: Tensor, y: Tensor) -> dict[str, float]:
    """Split the mean cross-entropy of several models, `logits` [models, nodes, classes], into two parts.

    `bias` is the loss of their normalised geometric mean, and `variance` the mean KL divergence from that to
    each model. With this mean, and not the arithmetic one, the two add up to the loss exactly.
    """
    log_p = logits.double().log_softmax(dim=2)
    centre = log_p.mean(dim=0).log_softmax(dim=1)
    variance = (centre.exp() * (centre - log_p)).sum(dim=2).mean()
    return {"bias": float(nn.functional.nll_loss(centre, y)), "variance": float(variance)}
