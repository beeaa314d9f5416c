"""`shiftlab claims`."""

from argparse import Namespace
from typing import Any

from shiftlab.commands import print_json
from shiftlab.studies.claims import judge


def _evidence(row: dict[str, Any]) -> str:
    stated = "no size published" if row["published"] is None else f"published {100 * row['published']:+.1f}"
    if row["low"] is None:
        return f"{stated}; not measured"
    measured, low, high = (f"{100 * row[name]:+z.1f}" for name in ("measured", "low", "high"))
    return f"{stated}; measured {measured} (95% interval {low} to {high}, {row['runs']} seeds)"


def run(args: Namespace) -> None:
    rows = judge(args.records, args.profile or "book")
    if args.json:
        print_json(rows)
        return
    print("Each claim is a difference, shown in hundredths: for a score, percentage points.\n")
    for row in rows:
        print(f"{row['verdict']:<15}{row['paper']}: {row['claim']}")
        for detail in filter(None, (_evidence(row), row["note"])):
            print(" " * 17 + detail)
