"""`raymeta inspect`."""

import json
from typing import Annotated, Any

from typer import Option

import raymeta
from raymeta.cli.data_options import Data, reads_data
from raymeta.errors import listing


@reads_data()
def command(
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    folds: Annotated[int, Option(min=2, help="Check that the outcome can fill this many folds.")] = 5,
    **reading: Any,
) -> None:
    """Show how fit would read a file: samples, features, outcome, groups and dropped columns."""
    found = raymeta.inspect(data, folds=folds, **reading)
    print(json.dumps(found, indent=2) if as_json else _as_text(found))


def _as_text(found: dict[str, Any]) -> str:
    from raymeta.data.decisions import outcome_text  # which loads pydantic, so not for --help

    left_out = [each["details"] for each in found["decisions"] if each["choice"] == "left_out"]
    named_by = repr(found["sample_column"]) if found["sample_column"] else "row number"
    kinds = f"{found['numeric_features']:,} numeric, {found['categorical_features']:,} categorical"
    missing = f"{found['missing_values']:,} in {found['features_with_missing_values']:,} of the features"
    classes = []
    for name, count in found["classes"].items():
        line = f"{name if name.isprintable() else repr(name)}: {count:,}"
        classes.append(f"{line} (positive)" if name == found["positive"] else line)
    blocks = [
        "{name}: {features:,} features of {samples:,} samples, transform {transform}".format(**block)
        for block in found["blocks"]
    ]
    sections = {
        "Samples": [f"{found['samples']:,}, named by {named_by}"],
        "Features": [f"{found['features']:,} ({kinds})"],
        "Target": [repr(found["target"]) if found["target"] else "none"],
        "Outcome": [outcome_text(found)] if found["outcome"] else [],
        "Classes": classes,
        "Missing": [missing if found["missing_values"] else "none"],
        "Groups": [f"{found['groups']:,}, the largest of {found['largest_group']:,}"],
        "Blocks": blocks if len(blocks) > 1 else [],
        "Transform": [found["transform"]] if len(blocks) == 1 else [],
        "Dropped": [f"{listing(each['columns'], 40)}: {each['reason']}" for each in left_out],
        "Notes": found["notes"],
    }
    text = []
    for title, lines in sections.items():
        for place, line in enumerate(lines):
            margin = "" if place else title
            text.append(f"{margin:<11}{line}")
    return "\n".join(text)
