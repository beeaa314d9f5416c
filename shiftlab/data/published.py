"""The scores printed in the two papers' tables."""

from importlib.resources import files

import pandas as pd


def published() -> pd.DataFrame:
    """Published, not measured, scores in [0, 1]: columns paper, table, method, dataset, score and std."""
    with files("shiftlab.data").joinpath("published.csv").open() as file:
        table = pd.read_csv(file)
    return table.assign(score=table["score"] / 100, std=table["std"] / 100)


def printed_scores() -> pd.Series:
    """The same scores by paper, table, method and dataset, with each method under the name that our tables give it."""
    scores = published().set_index(["paper", "table", "method", "dataset"])["score"]
    return scores.rename({"Sparse PCA": "PCA"})  # the paper's text and citation describe ordinary PCA
