"""`shiftlab datasets`."""

from argparse import Namespace

import pandas as pd

from shiftlab.commands import print_json, print_table
from shiftlab.data.catalogue import describe_datasets


def run(args: Namespace) -> None:
    rows = describe_datasets()
    if args.json:
        print_json(rows)
    else:
        print_table(pd.DataFrame(rows))
