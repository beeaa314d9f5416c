"""The scores printed in the two papers' tables."""

from importlib.resources import files

import pandas as pd


def published() -> pd.DataFrame:
    """Published, not measured, scores in [0, 1]: columns paper, table, method, dataset, score and std."""
    with files("shiftlab.data").joinpath("published.csv").open() as file:
        table = pd.read_csv(file)
    return table.assign(score=table["score"] / 100, std=table["std"] / 100)
