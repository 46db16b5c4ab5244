"""formula.csv."""

import numpy as np
import pandas as pd

from raymeta.data.dataset import Dataset
from raymeta.data.schema import Schema
from raymeta.preprocessing.step import Term
from raymeta.procedure.formula import FoldFormula
from raymeta.targets import Target


def formula_table(formula: FoldFormula, dataset: Dataset, target: Target) -> pd.DataFrame:
    transforms = _transforms(dataset.schema)
    rows = [
        {"output": output, **_described(term, dataset, transforms), **_estimate(term, place)}
        for place, output in enumerate(formula.outputs)
        for term in formula.terms
    ]
    table = pd.DataFrame(rows)
    if target.ratio_name:
        categorical = table["feature"].isin([dataset.names[column] for column in dataset.categories])
        # The coefficient of a missing number stands for a whole product, and is no ratio.
        has_no_ratio = (table["term"] == "intercept") | (~categorical & (table["term"] == "missing"))
        with np.errstate(over="ignore"):
            table[target.ratio_name] = np.exp(table["coefficient"]).mask(has_no_ratio)
            for end in ("low", "high"):
                table[f"{target.ratio_name}_{end}"] = np.exp(table[end]).mask(has_no_ratio)
    return table


def _transforms(schema: Schema) -> list[str | None]:
    """For each feature, all that was done to the file's values, such as "log+standardize"."""
    transforms = []
    for kind, is_measured in zip(schema.transforms, schema.measured, strict=True):
        steps = [] if kind == "none" else [kind]
        if schema.aligned and is_measured:
            steps.append("standardize")
        transforms.append("+".join(steps) or None)
    return transforms


def _estimate(term: Term, output: int) -> dict[str, float]:
    """Only a covariate has an interval: none holds for a feature that was chosen on the same rows."""
    coefficient = term.coefficients[output]
    margin = np.nan if term.margins is None else term.margins[output]
    return {"coefficient": coefficient, "low": coefficient - margin, "high": coefficient + margin}


def _described(term: Term, dataset: Dataset, transforms: list[str | None]) -> dict[str, str | float | None]:
    feature = level = transform = None
    if term.column is not None:
        feature = dataset.names[term.column]
        transform = transforms[term.column]
        level = None if term.level is None else dataset.categories[term.column][term.level]
    return {
        "feature": feature,
        "term": term.kind,
        "level": level,
        "shift": term.shift,
        "transform": transform,
    }
