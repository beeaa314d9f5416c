"""A study's results as one flat table, with a row for each run. The book's lie here, beside the papers' scores."""

import json
from pathlib import Path

import pandas as pd

from shiftlab._utils import as_text, refuse_unknown, replacing
from shiftlab.analysis import percentage

BOOK = Path(__file__).parent
_ABSENT = "<NA>"  # an empty cell is an empty text
_LABELS = ("graph", "model")  # a user may choose any text for these


def names() -> list[str]:
    """The book's studies."""
    return sorted(path.name.removesuffix(".csv.gz") for path in BOOK.glob("*.csv.gz"))


def of_the_book(study: str) -> pd.DataFrame:
    refuse_unknown("study", names(), study)
    return read(BOOK / f"{study}.csv.gz")


def read(path: Path) -> pd.DataFrame:
    converters = {"options": json.loads, **dict.fromkeys(_LABELS, _label)}
    return pd.read_csv(path, converters=converters, keep_default_na=False, na_values=[_ABSENT])


def _label(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def write(runs: pd.DataFrame, path: Path) -> None:
    """The same runs give the same bytes, also where the name ends in .gz."""
    labels = {column: runs[column].map(str).map(as_text) for column in _LABELS}
    options = [json.dumps(settings, default=repr) for settings in runs["options"]]
    compression = {"method": "gzip", "mtime": 0} if path.suffix == ".gz" else None
    with replacing(path) as scratch:
        runs.assign(**labels, options=options).to_csv(
            scratch, index=False, na_rep=_ABSENT, lineterminator="\n", compression=compression
        )


def published() -> pd.DataFrame:
    """Published, not measured, scores in [0, 1]: columns paper, table, method, dataset, score and std."""
    table = pd.read_csv(BOOK / "published.csv")
    return table.assign(score=table["score"] / 100, std=table["std"] / 100)


def printed_scores() -> pd.Series:
    """The same scores by paper, table, method and dataset, with each method under the name that our tables give it."""
    scores = published().set_index(["paper", "table", "method", "dataset"])["score"]
    return scores.rename({"Sparse PCA": "PCA"})  # the paper's text and citation describe ordinary PCA


def beside_published(runs: pd.DataFrame, paper: str, number: int) -> tuple[pd.DataFrame, list[str]]:
    """The cells of `notebook.scoreboard`, in Markdown, and a note for each reduced budget."""
    printed = printed_scores()
    means = (100 * runs.groupby(["graph", "model"])["test"].mean()).round(1)
    cells: dict[str, dict[str, str]] = {}
    notes = []
    for (graph, method), own in runs.groupby(["graph", "model"], sort=False):
        lost = [f"{count} {status}" for status, count in own["status"].value_counts().items() if status != "ok"]
        score = percentage(own["test"])
        mean = f"**{score}**" if means[graph, method] == means[graph].max() else score
        text = ", ".join([mean, *lost] if own["test"].notna().any() else lost)
        if budget := own.iloc[0].get("budget"):
            text += "‡"
            notes.append(f"{method} on {graph}: {budget}")
        if (key := (paper, number, method.rstrip("†"), graph.lower())) in printed:
            text += f" ({100 * printed[key]:.1f})"
        cells.setdefault(graph, {})[method] = text
    return pd.DataFrame(cells).rename_axis("Method"), notes
