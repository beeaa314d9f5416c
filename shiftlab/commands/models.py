"""`shiftlab models`."""

from argparse import Namespace

import pandas as pd

from shiftlab.commands import print_json, print_table
from shiftlab.models.recipe import Recipe
from shiftlab.models.registry import METHODS, PREFIXES, title


def run(args: Namespace) -> None:
    rows = [
        {
            "name": name,
            "title": title(name),
            "idea": method.idea,
            "citation": method.citation,
            "cost": method.cost,
            "approximation": method.approximation,
            "prefixes": list(PREFIXES) if method.shiftable else [],
            "options": Recipe.of(name, {}).options,
        }
        for name, method in METHODS.items()
    ]
    if args.json:
        print_json(rows)
        return
    print_table(pd.DataFrame(rows)[["name", "title", "idea"]])
    print("† An approximation of the published method.\n")
    print_table(pd.DataFrame([{"prefix": f"{name}-", "idea": prefix.idea} for name, prefix in PREFIXES.items()]))
    print("\n'shiftlab models --json' adds each model's options and their defaults.")
