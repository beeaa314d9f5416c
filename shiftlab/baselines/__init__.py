"""The methods that the two papers compare against, and the simple ones that they leave out. `methods.csv` lists them.

A class's `defaults` and search `space`, if it has any, are those of its `Method`. Defaults start from the authors' for
Cora, where there are any. Depths and budgets are cut to suit a CPU, and some rates are chosen on Cora's validation set.
"""

import csv
from importlib import import_module
from importlib.resources import files

from shiftlab.nn import COMMON, Method


def _method(row: dict[str, str]) -> Method:
    """A dagger marks an approximation, and a cost may name the limits of the model's module, as in {LIMIT}."""
    module, name = row["model"].split(".")
    names = vars(import_module(f"{__name__}.{module}"))
    model, title, cost = names[name], row["title"].rstrip("†"), row["cost"].format_map(names)
    defaults, space = getattr(model, "defaults", {}), getattr(model, "space", COMMON)
    return Method(model, title, row["citation"], row["idea"], cost, defaults, space, approximation="†" in row["title"])


def listed(group: str) -> dict[str, Method]:
    rows = csv.DictReader(files(__name__).joinpath("methods.csv").read_text("utf-8").splitlines())
    return {row["name"]: _method(row) for row in rows if row["group"] == group}
