"""`shiftlab train` and `shiftlab predict`."""

import json
from argparse import Namespace
from typing import Any

import pandas as pd
from tqdm import tqdm

import shiftlab as sl
from shiftlab import registry
from shiftlab._utils import Natural, ShiftlabError, require
from shiftlab.analysis import unseen
from shiftlab.baselines.auto import Auto
from shiftlab.cli.inputs import check_output, load_graph, own_files, tell
from shiftlab.cli.output import print_json, print_table, settings
from shiftlab.data.splits import default_kind
from shiftlab.own_graph.predictions import write_predictions
from shiftlab.own_graph.saving import why_bound
from shiftlab.own_graph.vocabulary import Vocabulary
from shiftlab.training import Prepared, Recipe, Run
from shiftlab.training.comparison import row_of, seed_list, splits_for


def train(args: Namespace) -> None:
    options, seeds = settings(args.set), seed_list(args.seeds)
    options = ({"weighted": True} if args.weight_column else {}) | options
    options = ({"directed": True} if args.directed else {}) | options
    options |= {"metric": args.metric.lower()} if args.metric else {}
    require("--trials", args.trials, Natural)
    recipe = Recipe.of(args.model, options)  # a mistake shows before the graph is loaded
    if args.save is not None and (reason := why_bound(recipe)):
        raise ShiftlabError(f"This model cannot be saved: {reason}")
    if args.probabilities and args.predictions is None:
        raise ShiftlabError("--probabilities adds columns to the predictions, so it needs --predictions FILE.")
    check_output(args, args.save)
    check_output(args, args.predictions, args.save)
    prepared = sl.prepare(load_graph(args), args.device)
    if args.trials:
        options = sl.tune(args.model, prepared, args.split, args.trials, seeds[0], progress=True, **options).options
        flags = " ".join(f"--set {name}={value}" for name, value in options.items())
        tell(f"The best of {args.trials} trials on validation: {flags}")
    runs, best = _runs(args, prepared, recipe, seeds, options)
    if own_files(args) and len(best.split.test):
        sizes = "{:,} training, {:,} validation and {:,} test nodes".format(*map(len, vars(best.split).values()))
        tell(f"The {args.split or default_kind(prepared.data)} split has {sizes}.")
    chosen = f", from seed {best.seed}, the best on validation" if len(seeds) > 1 else ""
    if len(tried := best.tried.dropna()) > 1:
        tell(f"On validation: {'; '.join(f'{t.model} {t.val:.1%} ({t.seconds:.1f} s)' for t in tried.itertuples())}.")
        if tried["val"].max() > best.val:
            tell("A bolder form of a model, or label propagation, is kept only if it leads by over two nodes.")
    if recipe.model is Auto:
        tell(f"Kept {best.kept}{chosen}.")

    final, wanted = best, args.save is not None or args.predictions is not None
    if wanted and len(best.split.test) and not _split_is_the_users(args, prepared):
        final = best.refit()
        tell(f"Trained {best.kept} again on all the labels. The scores are those measured before.")
    if args.save is not None:
        final.save(args.save)
        tell(f"Saved the model to {args.save}{chosen}.")
    if args.predictions is not None:
        write(sl.prediction_table(final, prepared.data, args.probabilities), args.predictions, chosen)
    extras = {"options": options} if args.trials else {}
    _report(args, runs, extras | ({"tried": best.tried.to_dict("records")} if recipe.model is Auto else {}))


def _split_is_the_users(args: Namespace, prepared: Prepared) -> bool:
    """Whether some labels are meant to be held back: by --split, by the graph's stored split, or by a benchmark's."""
    return args.split is not None or default_kind(prepared.data) != "stratified" or not own_files(args)


def _runs(
    args: Namespace, prepared: Prepared, recipe: Recipe, seeds: list[int], options: dict[str, Any]
) -> tuple[pd.DataFrame, Run]:
    """A row for each seed, and the run that is best on validation."""
    if getattr(recipe.model, "needs_validation", True) or args.trials:
        drawn = splits_for(prepared, args.split, seeds, searched=args.trials > 0)
    else:
        drawn = [prepared.split(args.split, seed, needs_validation=False) for seed in seeds]
    options = options | {"metric": recipe.schedule.metric or prepared.metric_for(*drawn)}
    rows, best = [], None
    for seed, nodes in zip(tqdm(seeds, unit="run", leave=False, disable=None), drawn, strict=True):
        run = sl.fit(args.model, prepared, nodes, seed, **options)
        rows.append({"model": args.model, **row_of(run)} | ({"kept": run.kept} if recipe.model is Auto else {}))
        if best is None or run.val > best.val:
            best = run
    assert best is not None
    return pd.DataFrame(rows), best


def _report(args: Namespace, runs: pd.DataFrame, extras: dict[str, Any]) -> None:
    metric, score = runs["metric"].iloc[0], unseen(runs, args.model)
    low, high = max(score.low, 0.0), min(score.high, 1.0)
    table = runs.filter(["seed", "val", "test", "epoch", "kept"])
    if args.json:
        result = {"metric": metric, "mean": score.mean, "std": score.std if len(runs) > 1 else 0.0}
        result |= {"low": low, "high": high, "runs": table.to_dict("records"), **extras}
        print_json(json.loads(json.dumps(result), parse_constant=lambda _: None))  # a missing score is null
    elif score.runs:
        print_table(table.assign(val=(100 * table["val"]).round(1), test=(100 * table["test"]).round(1)))
        spread = f" ± {100 * score.std:.1f} (standard deviation of {len(runs)} runs)" if len(runs) > 1 else " (one run)"
        print(f"\n{registry.title(args.model)}: test {metric} {100 * score.mean:.1f}%{spread}")
        print(f"On nodes not yet seen, expect {100 * low:.1f}% to {100 * high:.1f}% (95% interval).")


def predict(args: Namespace) -> None:
    check_output(args, args.predictions, args.model)
    model = sl.load_model(args.model)
    known = Vocabulary(**model._vocabulary)
    stored = known.options if model._reads_weights else known.options | {"weight_column": None}
    data = load_graph(args, labelled=False, forms=known.kinds, **stored)
    table = sl.prediction_table(model, data, args.probabilities, args.device)
    write(table, args.predictions)
    counts = table["predicted"].value_counts().reindex(dict.fromkeys(model.class_names), fill_value=0)
    if args.json:
        print_json({"model": model.name, "nodes": len(table), "predicted": counts.to_dict()})
    else:
        print_table(pd.DataFrame({"predicted": counts.index, "nodes": counts.to_numpy()}))


def write(table: pd.DataFrame, path: str, source: str = "") -> None:
    guarded = write_predictions(table, path)
    tell(f"Wrote a prediction for every node to {path}{source}.")
    if guarded:
        tell(f"Cells given a leading apostrophe, lest a spreadsheet run them as formulas: {guarded:,}.")
