"""Keeping users' text from being run as a formula when a CSV file is opened in a spreadsheet."""

import re

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_text(value: str) -> str:
    """`value`, behind an apostrophe if a spreadsheet would take it for a formula. A number such as -1 is left alone."""
    risky = value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky and not _NUMBER.fullmatch(value) else value
