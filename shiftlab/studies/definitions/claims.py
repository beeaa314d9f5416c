"""The checkable claims of the two papers. Published sizes come from their tables, or from the section named."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

from shiftlab import registry
from shiftlab.studies.definitions import es_gnn, shift_gnn
from shiftlab.studies.definitions.verdicts import Claim, Side
from shiftlab.studies.tables import printed_scores

_REPORT = "30-replication-report"
_SECTIONS = {
    "shift-table-3": "the-gains-are-far-smaller-than-published",
    "shift-table-4": "beating-four-other-cures-is-no-evidence-of-a-cure",
    "shift-table-5": "most-parts-of-the-method-can-go",
    "es-head-to-head": "the-scores-after-200-trials",
}


def _lead(paper: str, table: int, a: str, b: str, graphs: Sequence[str]) -> Claim:
    """`a` beats `b` by as much as in one of the paper's tables."""
    study = f"shift-table-{table}" if paper == "shift-gnn" else "es-head-to-head"
    names = [graph.removesuffix("-full") for graph in graphs]
    one = names[0].capitalize().replace("-de", "-DE")
    place = f"on {one}" if len(graphs) == 1 else f"on average over {len(graphs)} graphs"
    printed = printed_scores()
    size = fmean(printed[paper, table, a, name] - printed[paper, table, b, name] for name in names)
    approximate = [method.title for method in registry.BUILT_IN.values() if method.approximation]
    mark = "†" if b in approximate else ""
    text = f"{a} beats {b}{mark} {place} (Table {table})"
    return Claim(paper, f"{_REPORT}#{_SECTIONS[study]}", study, text, [Side(a, graphs)], [Side(b, graphs)], size)


def _redrawn(claim: Claim) -> Claim:
    def drawn(sides: Sequence[Side]) -> list[Side]:
        return [replace(side, study="shift-controls", where={"draw": "random", "decay": "paper"}) for side in sides]

    return claim.beside("on random training nodes", drawn(claim.more), drawn(claim.less))


def _shift_tables() -> Iterator[Claim]:
    table = partial(_lead, "shift-gnn")
    for backbone in ("MLP", "GCN", "GAT", "FAGCN"):
        yield _redrawn(table(3, f"Shift-{backbone}", backbone, shift_gnn.GRAPHS))
    for backbone, graph in (("GCN", "cora"), ("GCN", "citeseer"), ("MLP", "actor"), ("MLP", "texas")):
        yield _redrawn(table(3, f"Shift-{backbone}", backbone, [graph]))
    yield table(3, "Shift-GAT", "GPR-GNN", ["cora"])
    for graphs in (shift_gnn.GRAPHS, ["cora"], ["citeseer"]):
        lead = table(3, "Shift-GCN", "GCN", graphs)
        text = f"With its authors' earlier script, {lead.text}"
        place = f"{_REPORT}#the-authors-script-hides-a-strong-weight-decay"
        lead = replace(lead, place=place, study="shift-authors-recipe", text=text, more=[Side("Script", graphs)])
        yield lead.beside("the same script with no shift", [Side("Script, no shift", graphs)], lead.less)
    for rival in ("SVD", "PCA", "SF", "MO-SFL"):
        lead = table(4, "Shift-MLP", rival, ["cora", "citeseer", "cornell", "texas"])
        yield lead.beside("the unshifted MLP", [Side("MLP")], lead.less)
    for ablation in (row for row in shift_gnn.TABLE_5 if row.startswith("(")):
        lead = table(5, "Original Shift-GCN", ablation, shift_gnn.ABLATED)
        yield replace(lead, study="shift-early-stopping") if ablation.startswith("(f)") else lead

    high_z = ["pubmed", "chameleon", "squirrel"]  # by the paper's own values of z
    low = table(3, "Shift-GCN", "GCN", [graph for graph in shift_gnn.GRAPHS if graph not in high_z])
    high = table(3, "Shift-GCN", "GCN", high_z)
    text, size = "Shift-GCN gains more where z is low (Section 5.2)", (low.published or 0) - (high.published or 0)
    yield _redrawn(replace(low, text=text, more=[*low.more, *high.less], less=[*low.less, *high.more], published=size))


def _shift_figures() -> Iterator[Claim]:
    def gcn(epsilon: float, moved: str = "features") -> list[Side]:
        return [Side("GCN", where={"moved": moved, "epsilon": epsilon})]

    claim = partial(Claim, "shift-gnn", "08-epsilon-robustness#beside-the-paper", "shift-figure-4")
    yield claim("Adding 0.1 to Cora's features helps a GCN (Section 3.4)", gcn(0.1), gcn(0.0), 0.815 - 0.790)
    yield claim("Adding 1 to Cora's features ruins a GCN (Section 3.4)", gcn(0.0), gcn(1.0), 0.790 - 0.300)
    yield claim("Shifting the plane as well rescues it (Figure 4)", gcn(1.0, "both"), gcn(1.0))

    shifted, original = ([Side("Shift-GCN", value=f"evenness_{space}")] for space in ("shifted", "original"))
    text = "The shifted space evens out the gradients of the four types of feature (Figure 5)"
    place = "09-per-hop-gradients#the-shifted-space-evens-them-out"
    yield Claim("shift-gnn", place, "shift-figure-5", text, shifted, original)
    place = f"{_REPORT}#the-variance-falls-only-for-the-gcn"
    for backbone in ("MLP", "GCN"):
        text = f"Shifting lowers the {backbone}'s variance, in nats (Theorem 1)"
        plain, moved = ([Side(method, value="variance")] for method in (backbone, f"Shift-{backbone}"))
        yield Claim("shift-gnn", place, "shift-bias-variance", text, plain, moved)


def _es_table() -> Iterator[Claim]:
    for graph in es_gnn.AS_LOADED:
        for rival in dict.fromkeys(("gcn", es_gnn.RUNNERS_UP[graph.removesuffix("-full")])):
            lead = _lead("es-gnn", 3, "ES-GNN", registry.METHODS[rival].title, [graph])
            if graph in es_gnn.WIKIPEDIA:
                released = Side("ES-GNN", [graph], {"normalize": True}, study="es-authors-settings")
                text = "with its authors' settings for Chameleon, on normalised rows"
                lead = lead.beside(text, [released], lead.less)
            yield replace(lead, study="es-polblogs-full") if graph == es_gnn.POLBLOGS else lead


def _es_figures() -> Iterator[Claim]:
    def at(method: str | tuple[str, ...], value: str = "test", graphs: Sequence[str] = (), **where: Any) -> list[Side]:
        return [Side(method, graphs, where, value)]

    rivals = tuple(registry.title(model) for model in es_gnn.CURVES if model != "es-gnn")
    claim = partial(Claim, "es-gnn", "14-homophily-spectrum#models-that-are-built-for-this", "es-figure-3")
    text = "A GCN does better at homophily 0 than at 0.3 (Figure 3)"
    yield claim(text, at("GCN", homophily=0.0), at("GCN", homophily=0.3))
    text = "ES-GNN outperforms, or matches, all its rivals at homophily 0.3 (Figure 3)"
    lead = claim(text, at("ES-GNN"), at(("MLP", *rivals)), slack=0.01, remark="to match is to trail by under 1 point")
    yield replace(lead, place="14-homophily-spectrum#the-middle-again-with-tuning", study="es-figure-3-tuned")

    claim = partial(Claim, "es-gnn", "18-fake-edges#the-missing-half-of-the-evidence", "es-figure-5-tuned")
    text = "With fake edges ES-GNN beats its rivals by 2 to 3 points on Citeseer, Pubmed and Polblogs (Figure 5)"
    remark = "against the mean of five rivals, at three of the five rates; tuning is cut short on Pubmed alone"
    lead = claim(text, at("ES-GNN"), [Side(rivals, pooled=True)], 0.025, 0.005, remark=remark)
    lead = replace(lead, place="18-fake-edges#against-all-five-baselines", study="es-figure-5-all-rivals")
    yield lead.beside("against the three built for heterophily", lead.more, [Side(rivals[2:], pooled=True)])
    noisy = partial(at, fake=es_gnn.FAKE_RATES[1:])
    fake, real = (noisy("ES-GNN", share, ["pubmed"]) for share in ("fake_cut", "real_cut"))
    removal = claim("On Pubmed ES-GNN removes 73 to 83% of the fake edges (Section 6.4)", fake, [], 0.78, 0.05)
    yield removal.beside("the share of real edges that it removes", real, [])
    sorting = claim("On Pubmed ES-GNN cuts more of the fake edges than of the real (Section 6.4)", fake, real)
    yield sorting.beside("the AUC of its shares, where guessing scores 50", noisy("ES-GNN", "auc", ["pubmed"]), [])

    others = [graph for graph in es_gnn.AS_LOADED if graph not in es_gnn.WIKIPEDIA]
    place = "22-does-splitting-help#take-the-idea-out"
    for ablation in ("ES-GNN-d", "ES-GNN w/o ES", "ES-GNN w/o ICR"):
        text = f"ES-GNN beats {ablation} (Figure 6)"
        lead = Claim("es-gnn", place, "es-figure-6-full", text, at("ES-GNN"), at(ablation))
        yield lead.beside("without Chameleon and Squirrel", at("ES-GNN", graphs=others), at(ablation, graphs=others))

    weighted = partial(at, "ES-GNN", graphs=["squirrel"], icr_form="code")
    text = "On Squirrel a middling λ beats a small and a large one (Figure 7)"
    middling, extreme = weighted(icr_weight=1e-4), weighted(icr_weight=(1e-6, 1e-2))
    yield Claim("es-gnn", f"{_REPORT}#the-weight-of-icr-matters-little", "es-figure-7-mean", text, middling, extreme)

    claim = partial(Claim, "es-gnn", "20-over-smoothing#why-es-gnn-can-go-deep", "es-figure-8-tuned")
    deep, deep_gcn, unsplit = (at(method, depth=32) for method in ("ES-GNN", "GCN", "ES-GNN, no splitting"))
    yield claim("A GCN is worse with 32 layers than with 2 (Figure 8)", at("GCN", depth=2), deep_gcn)
    yield claim("ES-GNN improves from 2 layers to 32 (Figure 8)", deep, at("ES-GNN", depth=2))
    lead = claim("At 32 layers ES-GNN beats GCN (Figure 8)", deep, deep_gcn)
    yield lead.beside("ES-GNN with no splitting", unsplit, deep_gcn)
    yield claim("Splitting is what protects ES-GNN at 32 layers (Section 6.6)", deep, unsplit)

    text = "On Chameleon the channels form blocks (Figure 4)"
    place = "17-feature-correlation#the-number-behind-the-verdict"
    yield Claim("es-gnn", place, "es-figure-9", text, at("ES-GNN", "contrast", ["chameleon"]), [])


def listed() -> list[Claim]:
    return [*_shift_tables(), *_shift_figures(), *_es_table(), *_es_figures()]
