"""What each of several tables is worth, alone and beside the others."""

import pandas as pd

from raymeta.report.outcomes import TITLES, View
from raymeta.report.page import Estimate, PageTable, Section


def sections(view: View) -> list[Section]:
    blocks = view.summary["blocks"]
    if not blocks:
        return []
    metrics = [metric for metric in blocks[0]["alone"] if metric != "brier"]
    rows = []
    for block in blocks:
        row = {"Table": block["name"], "Features": block["features"], "In the panel": block["in_panel"]}
        for metric in metrics:
            row[f"{TITLES[metric]} alone"] = view.estimate(metric, block["alone"][metric])
            row[f"{TITLES[metric]} added"] = Estimate.of(block["adds"][metric], "+.3f")
        rows.append(row)
    text = (
        "What a table adds is the held-out score with every table, less the score without that one. Tables "
        "that carry the same information each add little, however well they do alone. One quick recipe "
        "gives all these scores: any kept columns, a panel ranked by ridge regression, and a linear model."
    )
    return [Section("Each table", [text, PageTable(pd.DataFrame(rows), file="summary.json")])]
