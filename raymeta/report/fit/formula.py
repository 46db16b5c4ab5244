"""The panel as a formula, with that formula's own held-out score."""

import math
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.verdict import BETTER, MODEL, WORSE
from raymeta.report.outcomes import TITLES, View
from raymeta.report.outcomes.base import spoken
from raymeta.report.page import Block, Details, Estimate, PageTable, Quote, Section
from raymeta.results.folder import SCHEMA, ResultsFolder

_RATIOS = {"odds_ratio": "Odds ratio", "hazard_ratio": "Hazard ratio"}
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
    transform = terms["transform"].dropna()
    units = (
        f"Transformed features enter after the fit's transform ({transform.iloc[0]}), others as in the file."
        if len(transform)
        else "Features are in the units of the file."
    )
    table = _coefficients(terms[terms["term"] != "intercept"], len(outputs) > 1, _spreads(folder))
    blocks: list[Block] = [
        *_scores(view),
        Quote("\n\n".join(equations)),
        f"{view.formula_use()} {units}"
        + " A term in square brackets is 1 if it holds, and otherwise 0."
        * (terms["term"] == "level").any().item(),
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


def _variable(term: Any) -> str:
    if term.term == "level":
        return f"[{term.feature} = {term.level}]"
    return f"log2({term.feature} + {term.shift:g})" if term.term == "log2" else term.feature


def _equation(left: str, terms: pd.DataFrame) -> str:
    intercept = terms.loc[terms["term"] == "intercept", "coefficient"].sum()
    products = [
        f"{_MINUS if term.coefficient < 0 else '+'}\N{NO-BREAK SPACE}{abs(term.coefficient):.5g}"
        f"\N{NO-BREAK SPACE}\N{MULTIPLICATION SIGN}\N{NO-BREAK SPACE}{_variable(term)}"
        for term in terms.itertuples()
        if term.term != "intercept" and term.coefficient
    ]
    return " ".join([f"{left} = {_MINUS * bool(intercept < 0)}{abs(intercept):.5g}", *products])


def _spreads(folder: ResultsFolder) -> dict[str, float]:
    """The standard deviation of each panel feature. A folder may have been shared without its models."""
    schema = folder.read_json(SCHEMA) if folder.has(SCHEMA) else {}
    return dict(zip(schema.get("features", ()), schema.get("spread", ()), strict=True))


def _step(term: Any, spread: float | None) -> tuple[float, str]:
    """The change that a ratio is for: one unit, or a power of ten where that is far from the `spread`."""
    if term.term == "log2":
        return 1, "a doubling"
    if term.term == "level":
        return 1, "this level" if term.coefficient else "(reference)"
    power = math.log10(spread or 1)
    step = 10.0 ** (math.floor(power) if power >= 1 else round(power) if power < -1 else 0)
    return step, f"a rise of {step:g}"


def _coefficients(terms: pd.DataFrame, several: bool, spreads: dict[str, float]) -> PageTable:
    rows = list(terms.itertuples())
    columns: dict[str, Any] = {"Class": list(terms["output"])} if several else {}
    columns |= {"Term": list(map(_variable, rows)), "Coefficient": list(terms["coefficient"])}
    caption = "The coefficients are penalised for prediction, so they lie nearer to 0 than unpenalised ones."
    for ratio in _RATIOS.keys() & set(terms):
        steps = [_step(term, spreads.get(term.feature)) for term in rows]
        ratios = np.exp(terms["coefficient"].to_numpy() * [step for step, _ in steps])
        columns |= {_RATIOS[ratio]: list(ratios), "For": [words for _, words in steps]}
    caption += " The file has every digit, and the terms for missing values and unseen levels."
    return PageTable(pd.DataFrame(columns), caption, file="formula.csv", limit=200)
