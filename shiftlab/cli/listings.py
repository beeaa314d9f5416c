"""`shiftlab models` and `shiftlab datasets`."""

from argparse import Namespace

from shiftlab.cli.output import print_json, print_table
from shiftlab.data import download
from shiftlab.data.catalogue import BENCHMARKS, GENERATORS
from shiftlab.registry import METHODS, PREFIXES, title
from shiftlab.training import Recipe


def models(args: Namespace) -> None:
    rows = []
    for name, method in METHODS.items():
        about = {key: getattr(method, key) for key in ("idea", "citation", "cost", "approximation")}
        uses = {"prefixes": list(PREFIXES) if method.shiftable else [], "options": Recipe.of(name, {}).options}
        rows.append({"name": name, "title": title(name), **about, **uses})
    if args.json:
        print_json(rows)
        return
    print_table([{column: row[column] for column in ("name", "title", "idea")} for row in rows])
    print("† An approximation of the published method.\n")
    print_table([{"prefix": f"{name}-", "idea": prefix.idea} for name, prefix in PREFIXES.items()])
    print("\n'shiftlab models --json' adds each model's options and their defaults.")


def datasets(args: Namespace) -> None:
    """One row a graph. Nothing is downloaded."""
    rows = []
    for name, entry in BENCHMARKS.items():
        cached = all((download.cache_folder() / row["file"]).exists() for row in download.manifest(name))
        rows.append((name, "cached" if cached else "download", entry.metric, entry.about, entry.credit))
    rows += [(name, "generated", "accuracy", about, "shiftlab") for name, (_, about) in GENERATORS.items()]
    table = [dict(zip(("name", "status", "metric", "about", "credit"), row, strict=True)) for row in rows]
    (print_json if args.json else print_table)(table)
