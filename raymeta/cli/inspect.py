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
    kinds = "{numeric_features:,} numeric, {categorical_features:,} categorical".format(**found)
    missing = "{missing_values:,} in {features_with_missing_values:,} of the features".format(**found)
    rows = {
        "Samples": [f"{found['samples']:,}, named by {named_by}"],
        "Features": [f"{found['features']:,} ({kinds})"],
        "Target": [repr(found["target"]) if found["target"] else "none"],
        "Outcome": [outcome_text(found)] if found["outcome"] else [],
        "Classes": [
            f"{name if name.isprintable() else repr(name)}: {count:,}"
            + " (positive)" * (name == found["positive"])
            for name, count in found["classes"].items()
        ],
        "Missing": [missing if found["missing_values"] else "none"],
        "Groups": ["{groups:,}, the largest of {largest_group:,}".format(**found)],
        "Transform": [found["transform"]],
        "Dropped": [f"{listing(each['columns'], 40)}: {each['reason']}" for each in left_out],
        "Notes": found["notes"],
    }
    return "\n".join(
        f"{'' if place else title:<11}{line}"
        for title, lines in rows.items()
        for place, line in enumerate(lines)
    )
