"""Figures and texts as they are shown to a person."""

import sys
from collections.abc import Iterable, Mapping, Sequence


def say(message: str) -> None:
    """Progress, which goes to standard error."""
    print(message, file=sys.stderr, flush=True)


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def interval(point: Mapping[str, float]) -> str:
    return f"{percent(point['value'])} ({100 * point['low']:.0f}-{100 * point['high']:.0f})"


def printable(text: str) -> str:
    """A text must not be able to move the cursor or recolour the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from tabulate import tabulate

    print(f"\n{title}\n{tabulate(rows, header, disable_numparse=True)}")
