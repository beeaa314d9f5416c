"""`shiftlab train`."""

from argparse import Namespace

import pandas as pd
from tqdm import tqdm

from shiftlab.commands import print_json, print_table, settings
from shiftlab.comparison import seed_list
from shiftlab.data.catalogue import load
from shiftlab.errors import ShiftlabError
from shiftlab.models import registry
from shiftlab.models.recipe import Recipe
from shiftlab.task import prepare
from shiftlab.training import fit


def run(args: Namespace) -> None:
    options, seeds = settings(args.set), seed_list(args.seeds)
    Recipe.of(args.model, options)  # a mistake shows before the graph is loaded
    if args.graph is None:
        raise ShiftlabError("Name a graph; 'shiftlab datasets' lists them.")
    prepared = prepare(load(args.graph), args.device)
    rows = []
    for seed in tqdm(seeds, unit="run", leave=False, disable=None):
        result = fit(args.model, prepared, args.split, seed, **options)
        rows.append({"seed": seed, "val": result.val, "test": result.test, "epoch": result.epoch})

    table = pd.DataFrame(rows)
    mean, std = table["test"].mean(), table["test"].std() if len(rows) > 1 else 0.0
    if args.json:
        print_json({"metric": prepared.metric, "mean": mean, "std": std, "runs": rows})
        return
    print_table(table.assign(val=(100 * table["val"]).round(1), test=(100 * table["test"]).round(1)))
    spread = f" ± {100 * std:.1f} (standard deviation of {len(rows)} runs)" if len(rows) > 1 else " (one run)"
    print(f"\n{registry.title(args.model)}: test {prepared.metric} {100 * mean:.1f}%{spread}")
