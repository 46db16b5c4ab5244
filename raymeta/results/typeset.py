"""Tables as Markdown and LaTeX, in which names stay text."""

import re
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import pandas as pd

_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*`"}  # these mean something after a row's end, or in ligatures
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def to_markdown(frame: pd.DataFrame) -> str:
    header, *body = _cells(frame, lambda text: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text))
    rule = ["---:" if numeric else "---" for numeric in _numeric(frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))


def to_latex(frame: pd.DataFrame) -> str:
    """A `tabular` that needs no package."""
    header, *body = (" & ".join(row) + r" \\" for row in _cells(frame, lambda text: text.translate(_LATEX)))
    alignment = "".join("r" if numeric else "l" for numeric in _numeric(frame))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _numeric(frame: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]


def _cells(frame: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    rows = [frame.columns, *frame.itertuples(index=False, name=None)]
    return [[escape(_text(cell)) for cell in row] for row in rows]


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, Real) and not isinstance(cell, Integral):
        return f"{cell:.5g}"
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", str(cell))
