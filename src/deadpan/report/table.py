"""A table of text cells, and its exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from deadpan.display import interval, percent

_MARKDOWN = str.maketrans({char: f"\\{char}" for char in "\\|<>[]*`"} | {"\n": " "})


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def markdown(self) -> str:
        rows = [[cell.translate(_MARKDOWN) for cell in row] for row in self.rows]
        return f"**{self.title}**\n\n{tabulate(rows, self.header, 'github', disable_numparse=True)}\n\n{self.note}\n"

    def latex(self) -> str:
        body = tabulate(self.rows, self.header, "latex_booktabs", disable_numparse=True)
        return f"% {self.title}. {self.note}\n{body}\n"


def cell(point: Mapping[str, float] | None, published: float | None = None) -> str:
    """A measured score with its interval, and a published one in square brackets."""
    return " ".join(filter(None, [interval(point) if point else "", f"[{published}]" if published else ""])) or "-"


TEST_HEADER = ["a", "b", "seeds", "a - b (95% interval)", "effect size", "t", "p", "p, Holm", "detectable", "reading"]
TEST_NOTE = (
    "Two-sided paired t-tests over shared seeds, in points. The effect size is the mean difference over its standard "
    "deviation. Detectable is the smallest difference found four times in five, at this spread and after Holm."
)


def test_cells(test: Mapping[str, Any]) -> list[str]:
    def number(key: str, form: str) -> str:
        return "-" if test[key] is None else format(test[key], form)

    return [
        *(str(test[key]) for key in ("a", "b", "seeds")),
        f"{100 * test['difference']:+.1f} ({100 * test['low']:+.1f} to {100 * test['high']:+.1f})",
        *(number(key, ".2f") for key in ("effect_size", "statistic")),
        *(number(key, ".2g") for key in ("p_value", "p_holm")),
        "-" if test["detectable"] is None else percent(test["detectable"]),
        test["verdict"],
    ]
