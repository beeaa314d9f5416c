"""`shiftlab assign`."""

from argparse import Namespace
from pathlib import Path

from shiftlab.course._copies import write_copies


def run(args: Namespace) -> None:
    fresh, kept = write_copies(Path(args.folder), args.force)
    for path in fresh:
        print(f"Wrote {path}")
    for path in kept:
        print(f"Kept {path}, which differs from a fresh copy. --force replaces it.")
