"""Each target as a reader sees it: its words, and the figures of its predictions."""

from collections.abc import Mapping
from typing import Any

from raymeta.report.outcomes.base import TITLES, View
from raymeta.report.outcomes.classes import ClassesView
from raymeta.report.outcomes.numbers import NumbersView
from raymeta.report.outcomes.survival import SurvivalView

__all__ = ["TITLES", "View", "view_of"]

_VIEWS: dict[str, type[View]] = {
    "classification": ClassesView,
    "regression": NumbersView,
    "survival": SurvivalView,
}


def view_of(summary: Mapping[str, Any]) -> View:
    """The view of a fit's summary, or of a cohort's scores."""
    return _VIEWS[summary["task"]](summary)
