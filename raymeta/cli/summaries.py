"""Scores as a terminal shows them."""

from typing import TYPE_CHECKING, Any, TextIO

from raymeta.errors import listing

if TYPE_CHECKING:
    from raymeta.studies.fit import FitResult

METRICS = {"balanced_accuracy": "balanced accuracy", "accuracy": "accuracy", "auc": "AUC"}
FEATURES_SHOWN = 30


def print_scores(summary: dict[str, Any], stream: TextIO | None = None) -> None:
    rows = [["", *METRICS.values()]]
    rows += [
        [model, *(_estimate(each[name]) for name in METRICS)] for model, each in summary["scores"].items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip(), file=stream)
    print(f"\n{summary['verdict']}", file=stream)
    if summary["positive"] is not None:
        ours = summary["scores"]["raymeta"]
        print(
            f"With {summary['positive']!r} as the positive class, sensitivity is "
            f"{_estimate(ours['sensitivity'])} and specificity {_estimate(ours['specificity'])}.",
            file=stream,
        )


def print_fit(result: "FitResult") -> None:
    summary = result.summary
    print_scores(summary)
    for note in summary["notes"]:
        print(f"Note: {note}")
    panel = summary["panel"]
    print(
        f"\nPanel of {len(panel):,} (stability {summary['stability']:.2f}): {listing(panel, FEATURES_SHOWN)}"
    )
    print(f"Report: {result.report}")


def _estimate(score: dict[str, Any]) -> str:
    return "undefined" if score["mean"] is None else "{mean:.3f} [{low:.3f}, {high:.3f}]".format(**score)
