"""How a fit's data were read."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from raymeta.data.decisions import outcome_text
from raymeta.report.page import Block, Details, Facts, Notes, PageTable, Section
from raymeta.wording import counted

_CLASSES_LISTED, _DROPPED_UNFOLDED = 30, 8
_TRANSFORMS = {"none": "as in the file", "log": "logged", "counts": "normalised by library size, then logged"}


def section(reading: Mapping[str, Any]) -> Section:
    sizes = [f"{name} ({count:,})" for name, count in reading["classes"].items()]
    more = f" and {len(sizes) - _CLASSES_LISTED:,} more" * (len(sizes) > _CLASSES_LISTED)
    unlabelled = f"; {reading['unlabelled']:,} without a label left out" * bool(reading["unlabelled"])
    facts = {
        "Read from": reading["source"],
        "Samples": f"{reading['samples']:,}, from {counted(reading['patients'], 'patient')}{unlabelled}",
        "Groups": f"{reading['groups']:,}, each kept whole in every split; "
        f"the largest has {counted(reading['largest_group'], 'sample')}",
        "Target": reading["target"],
        "Outcome": outcome_text(reading),
        "Classes": ", ".join(sizes[:_CLASSES_LISTED]) + more,
        "Features": f"{reading['numeric_features']:,} numeric, "
        f"{reading['categorical_features']:,} categorical",
        "Values": _TRANSFORMS[reading["transform"]] if len(reading["blocks"]) == 1 else "",
        "Missing values": f"{reading['missing_values']:,} in "
        f"{counted(reading['features_with_missing_values'], 'feature')}, filled from each fold's training "
        "samples"
        if reading["missing_values"]
        else "none",
    }
    blocks: list[Block] = [Facts({label: text for label, text in facts.items() if text})]
    if len(reading["blocks"]) > 1:
        rows = [
            (each["name"], each["features"], each["samples"], _TRANSFORMS[each["transform"]])
            for each in reading["blocks"]
        ]
        blocks.append(PageTable(pd.DataFrame(rows, columns=["Block", "Features", "Samples", "Values"])))
    blocks.append(Notes(reading["notes"]))
    if dropped := reading["dropped"]:
        table = PageTable(pd.DataFrame(list(dropped.items()), columns=["Column left out", "Why"]))
        title = f"{counted(len(dropped), 'column')} left out"
        blocks.append(table if len(dropped) <= _DROPPED_UNFOLDED else Details(title, [table]))
    return Section("How the file was read", blocks)
