"""Scores as a terminal shows them."""

from typing import TYPE_CHECKING, Any, TextIO

from raymeta.errors import listing

if TYPE_CHECKING:
    from raymeta.studies.fit import FitResult

METRICS = {
    "classification": {"balanced_accuracy": "balanced accuracy", "accuracy": "accuracy", "auc": "AUC"},
    "regression": {"r2": "R²", "rmse": "RMSE", "mae": "MAE"},
    "survival": {"c_index": "Harrell's C", "uno_c": "Uno's C", "auc": "AUC", "brier": "Brier score"},
}
FEATURES_SHOWN = 30


def print_table(rows: list[list[str]], stream: TextIO | None = None) -> None:
    """Names on the left, and the other columns flush right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="   ", file=stream)


def print_scores(summary: dict[str, Any], stream: TextIO | None = None) -> None:
    metrics = METRICS[summary["task"]]
    rows = [["", *metrics.values()]]
    rows += [
        [model, *(_estimate(each[name]) for name in metrics)] for model, each in summary["scores"].items()
    ]
    print_table(rows, stream)
    print(f"\n{summary['verdict']}", file=stream)
    for line in summary.get("calibration", {}).get("raymeta", ()):
        of = "" if line["label"] is None else f" for {line['label']!r}"
        intercept, slope = _estimate(line["intercept"]), _estimate(line["slope"])
        print(f"Calibration{of}: intercept {intercept}, slope {slope}.", file=stream)
    if "horizon" in summary:
        print(
            f"Uno's C, AUC and the Brier score are at {summary['time']} = {summary['horizon']:g}.",
            file=stream,
        )
    if summary.get("positive") is not None:
        ours = summary["scores"]["raymeta"]
        print(
            f"With {summary['positive']!r} as the positive class, sensitivity is "
            f"{_estimate(ours['sensitivity'])} and specificity {_estimate(ours['specificity'])}.",
            file=stream,
        )
    if summary["subgroups"]:
        primary = summary["metric"]
        rows = [["Subgroup", "samples", metrics[primary]]]
        for part in summary["subgroups"]:
            rows.append(
                [f"{part['column']}: {part['level']}", f"{part['samples']:,}", _estimate(part[primary])]
            )
        print(file=stream)
        print_table(rows, stream)


def print_fit(result: "FitResult") -> None:
    summary = result.summary
    print_scores(summary)
    if summary["validation"]:
        print(f"\nValidation on {summary['validation']['tested']['samples']:,} samples that were kept out:")
        print_scores(summary["validation"])
    for note in summary["notes"]:
        print(f"Note: {note}")
    panel = summary["panel"]
    print(
        f"\nPanel of {len(panel):,} (stability {summary['stability']:.2f}): {listing(panel, FEATURES_SHOWN)}"
    )
    print(f"Report: {result.report}")


def _estimate(score: dict[str, Any]) -> str:
    if None in score.values():
        return "undefined"
    pattern = ".3f" if score["mean"] == 0 or 1e-3 <= abs(score["mean"]) < 1e3 or score["low"] < 0 else ".4g"
    return "{mean:{0}} [{low:{0}}, {high:{0}}]".format(pattern, **score)
