"""Whether a chapter's stored outputs are still what its code and the library give, without executing it.

An executed chapter keeps a fingerprint: digests of its code and of the studies that it reads, and the results of a few
seeded probes of the library. They train for three steps only, too few to magnify the rounding in which CPUs differ.
"""

import re
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

import nbformat
import numpy as np

import shiftlab as sl
from shiftlab import analysis, registry
from shiftlab.cli.figures import FINGERPRINT
from shiftlab.course.notebooks import split_title, tags
from shiftlab.studies import tables
from shiftlab.studies.definitions import catalogue
from shiftlab.studies.engine.provenance import digest, model_defaults
from shiftlab.studies.tables import printed_scores

if TYPE_CHECKING:
    from torch_geometric.data import Data

_TOLERANCE = 1e-3
_LONG = ("auto-heg", "gen", "mo-sfl-mlp", "sf-mlp")  # these optimise for many steps before their first epoch


@cache
def _graph() -> "Data":
    return sl.load("synthetic-words", nodes=90, classes=3, vocabulary=120, words_per_node=6)


def _rounded(*values: Any) -> list[float]:
    return [float(f"{float(value):.6g}") for value in values]


@cache
def _model(name: str) -> list[float]:
    with warnings.catch_warnings(action="ignore", category=sl.ShiftlabWarning):  # three steps may well learn nothing
        run = sl.fit(name, _graph(), device="cpu", epochs=3, select="last")
    return _rounded(run.history["loss"].sum(), run.logits().std())


@cache
def _measures() -> list[float]:
    words, spectrum = _graph(), sl.load("synthetic-homophily", nodes=90, features=12, degree=6.0)
    noisy, interval = sl.add_fake_edges(words, 0.5), analysis.estimate([0.61, 0.64, 0.72])
    return _rounded(
        *(sl.homophily(graph)[kind] for graph in (words, spectrum, noisy) for kind in ("edge", "class_insensitive")),
        sl.z_value(words, sl.split(words)),
        analysis.dirichlet_energy(spectrum.x, spectrum.edge_index),
        interval.low,
    )


@cache
def _records(study: str) -> str:
    return digest(tables.of_the_book(study).drop(columns="options").to_dict("list"))


@cache
def _verdicts() -> str:
    return digest([(row["claim"], row["verdict"], row["note"], row["runs"]) for row in sl.studies.judge()])


def fingerprint(notebook: nbformat.NotebookNode) -> dict[str, Any]:
    """What a chapter's outputs depend on. The install cell is left out, as publishing rewrites it."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and "install" not in tags(cell)]
    code = "\n\n".join(split_title(cell)[1] for cell in cells)
    found: dict[str, Any] = {"code": digest(code)}
    if "shiftlab" not in code:
        return found
    # "auto" is also a device and an option's value, and as a model it only chooses among the others.
    prefixed = [f"{p}-{name}" for p in registry.PREFIXES for name, m in registry.METHODS.items() if m.shiftable]
    models = sorted(name for name in (*registry.METHODS, *prefixed) if f'"{name}"' in code and name != "auto")
    found |= {"graphs and measures": _measures(), "defaults": digest(*map(model_defaults, models))}
    found |= {name: _model(name) for name in models if not name.endswith(_LONG)}
    if re.search(r"\b(recorded|results)\(", code):
        starts = tuple(re.findall(r'f"([a-z][\w-]*-)\{', code))  # of a name that an f-string completes
        named = [study for study in catalogue.STUDIES if f'"{study}"' in code or study.startswith(starts)]
        found["records"] = digest(*map(_records, named or catalogue.STUDIES))
    if re.search(r"\b(published|scoreboard)\(", code):
        found["published"] = digest(sorted(printed_scores().items()))
    if re.search(r"\bjudge\(", code):
        found["verdicts"] = _verdicts()
    return found


def changes(notebook: nbformat.NotebookNode) -> list[str]:
    """The parts of its fingerprint that have changed since a chapter was executed."""
    then, now = notebook.metadata.get(FINGERPRINT, {}), fingerprint(notebook)

    def same(a: Any, b: Any) -> bool:
        numbers = isinstance(a, list) and isinstance(b, list) and len(a) == len(b)
        return np.allclose(a, b, rtol=_TOLERANCE, atol=0) if numbers else a == b

    return sorted(part for part in {*then, *now} - {"warnings"} if not same(then.get(part), now.get(part)))
