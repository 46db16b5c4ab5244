"""The held-out scores of the tasks on data, beside those of the baselines."""

import json
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from raymeta.analysis.intervals import wilson
from raymeta.analysis.resampled import corrected_t_test
from raymeta.analysis.stability import nogueira

if TYPE_CHECKING:
    from raymeta.studies.compare.data_benchmarks import Baselines


def held_out_table(runs: pd.DataFrame, baselines: "Baselines") -> pd.DataFrame:
    """Mean scores on one table, with an interval for the first and the stability of the panels."""
    plain = baselines.scores.rename(columns={"model": "optimizer"}).assign(problem=baselines.name)
    rows = pd.concat([*(case.rows(runs) for case in baselines.cases), plain])
    groups = rows.groupby(["problem", "optimizer"], sort=False)
    metrics = baselines.scores.columns.drop(["model", "run"])
    table = groups[[*metrics, "panel_size"]].mean()

    tests = [corrected_t_test(scores, baselines.test_share) for _, scores in groups[baselines.metric]]
    means, low, high = np.transpose([(test.mean, test.low, test.high) for test in tests])
    if baselines.patients is not None:  # a share, which is no surer than Wilson's interval says
        floor, ceiling = wilson(means, baselines.patients)
        low, high = np.clip(low, 0, floor), np.maximum(high, ceiling)
    table.insert(1, "low", low)
    table.insert(2, "high", np.minimum(high, 1))
    table["stability"] = [_stability(each) for _, each in groups]
    return table.reset_index()


def _stability(runs: pd.DataFrame) -> float:
    """How far one optimizer's panels agree from split to split; NaN where its solutions are no panels."""
    solutions = [json.loads(text or "null") for text in runs["solution"].dropna()]
    if len(solutions) < 2 or not all(isinstance(each, list) for each in solutions):
        return np.nan
    return nogueira(solutions, int(runs["dim"].iloc[0]))
