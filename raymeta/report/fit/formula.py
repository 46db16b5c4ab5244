"""The panel as a formula, with that formula's own held-out score."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.verdict import BETTER, MODEL, WORSE
from raymeta.report.outcomes import TITLES, View
from raymeta.report.outcomes.base import spoken
from raymeta.report.page import Block, Details, Estimate, PageTable, Quote, Section
from raymeta.results.folder import SCHEMA, ResultsFolder

_RATIOS = {"odds_ratio": "Odds ratio", "hazard_ratio": "Hazard ratio"}
_TRANSFORMS = {"log": "log2(1 + {})", "counts": "log2(1 + count({}))", "standardize": "z({})"}
_OUTPUTS_SHOWN, _TERMS_UNFOLDED = 8, 30
_MINUS = "\N{MINUS SIGN}"


def sections(folder: ResultsFolder, view: View) -> list[Section]:
    if not view.summary["formula"]:
        return []
    terms = folder.read_table("formula.csv", text_columns=("output", "level"))
    # A reference level adds 0. The terms for gaps and unseen levels are for programs, in the file.
    terms = terms[terms["term"].isin(["intercept", "value", "log2", "level"])]
    outputs = list(terms.groupby("output", sort=False))
    equations = [_equation(view.sum_of(str(output)), rows) for output, rows in outputs[:_OUTPUTS_SHOWN]]
    table = _coefficients(terms[terms["term"] != "intercept"], len(outputs) > 1, _spreads(folder))
    blocks: list[Block] = [
        *_scores(view),
        Quote("\n\n".join(equations)),
        " ".join([view.formula_use(), *_how_to_read(terms)]),
        table if len(table.frame) <= _TERMS_UNFOLDED else Details("The coefficients", [table]),
    ]
    return [Section("The panel as a formula", blocks)]


def _scores(view: View) -> list[Block]:
    formula = view.summary["formula"]
    lead = formula["lead_of_model"]
    finding = {BETTER: "does worse than", WORSE: "does better than"}.get(
        lead["outcome"], "shows no clear difference from"
    )
    rows = [
        {"Model": name} | {TITLES[metric]: view.estimate(metric, scores[metric]) for metric in view.compared}
        for name, scores in (("the formula", formula["scores"]), (MODEL, view.summary["scores"][MODEL]))
    ]
    text = (
        f"The formula is a {view.penalised} on the panel, which can be worked out by hand. Each fold "
        f"made its own, so it has its own held-out score. It {finding} the model that predict uses, whose "
        f"lead in {spoken(view.primary)} is {Estimate.of(lead, '+.3f')}."
    )
    return [text, PageTable(pd.DataFrame(rows))]


def _how_to_read(terms: pd.DataFrame) -> Iterator[str]:
    yield "Features are in the units of the file."
    transforms = {name for term in terms.itertuples() for name in _transforms(term)}
    if "log" in transforms:
        yield f"For a negative value x, log2(1 + x) stands for {_MINUS}log2(1 {_MINUS} x)."
    if "counts" in transforms:
        yield "count(x) is x's count at the fit's common library size, as predict works it out."
    if "standardize" in transforms:
        yield "z(x) is x's z-score among the samples of its own site, so the formula needs a cohort."
    if (terms["term"] == "level").any():
        yield "A term in square brackets is 1 if it holds, and otherwise 0."


def _transforms(term: Any) -> list[str]:
    """In the order in which they apply."""
    return [] if pd.isna(term.transform) else term.transform.split("+")


def _variable(term: Any) -> str:
    if term.term == "level":
        return f"[{term.feature} = {term.level}]"
    value = term.feature
    for name in _transforms(term):
        value = _TRANSFORMS[name].format(value)
    return f"log2({value} + {term.shift:g})" if term.term == "log2" else value


def _equation(left: str, terms: pd.DataFrame) -> str:
    intercept = terms.loc[terms["term"] == "intercept", "coefficient"].sum()
    parts = [f"{left} = {_MINUS if intercept < 0 else ''}{abs(intercept):.5g}"]
    for term in terms[terms["term"] != "intercept"].itertuples():
        if term.coefficient:
            sign = _MINUS if term.coefficient < 0 else "+"
            product = [sign, f"{abs(term.coefficient):.5g}", "\N{MULTIPLICATION SIGN}", _variable(term)]
            parts.append("\N{NO-BREAK SPACE}".join(product))
    return " ".join(parts)


def _spreads(folder: ResultsFolder) -> dict[str, float]:
    """The standard deviation of each panel feature. A folder may have been shared without its models."""
    schema = folder.read_json(SCHEMA) if folder.has(SCHEMA) else {}
    return dict(zip(schema.get("features", ()), schema.get("spread", ()), strict=True))


def _step(term: Any, spread: float | None) -> tuple[float, str]:
    """The change that a ratio is for: one unit, or a power of ten where that is far from the `spread`."""
    if "standardize" in _transforms(term):
        return 1, "a standard deviation"
    is_logged = bool(_transforms(term))
    if term.term == "log2":
        return 1, "a doubling of its logarithm" if is_logged else "a doubling"
    if is_logged:
        return 1, "a doubling"
    if term.term == "level":
        return 1, "this level" if term.coefficient else "(reference)"
    power = math.log10(spread or 1)
    step = 1.0
    if power >= 1:
        step = 10.0 ** math.floor(power)
    elif power < -1:
        step = 10.0 ** round(power)
    return step, f"a rise of {step:g}"


def _coefficients(terms: pd.DataFrame, several: bool, spreads: dict[str, float]) -> PageTable:
    rows = list(terms.itertuples())
    columns: dict[str, Any] = {"Class": list(terms["output"])} if several else {}
    columns |= {"Term": list(map(_variable, rows)), "Coefficient": list(terms["coefficient"])}
    steps = [_step(term, spreads.get(term.feature)) for term in rows]
    estimates = terms.reindex(columns=["coefficient", "low", "high"]).to_numpy(float)
    has_intervals = bool(np.isfinite(estimates[:, 1]).any())
    ratios = _RATIOS.keys() & set(terms)
    for ratio in ratios:
        with np.errstate(over="ignore"):
            estimates = np.exp(estimates * [[step] for step, _ in steps])
        columns[_RATIOS[ratio]] = list(estimates[:, 0])
    if has_intervals:
        columns["95% interval"] = [
            f"{low:.3g} to {high:.3g}" if low < high else "" for _, low, high in estimates
        ]
    if ratios:
        columns["For"] = [words for _, words in steps]

    caption = "The coefficients are penalised for prediction, so they lie nearer to 0 than unpenalised ones."
    if has_intervals:
        caption = (
            "The kept columns are not penalised, and are adjusted for each other and for the markers. The "
            "markers are penalised, and have no interval, because they were chosen on these samples."
        )
    caption += " The file has every digit, and the terms for missing values and unseen levels."
    return PageTable(pd.DataFrame(columns), caption, file="formula.csv", limit=200)
