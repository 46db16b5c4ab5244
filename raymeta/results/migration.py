"""Format 1, which releases 0.1.0 and 0.2.0 wrote, as format 2.

A file is upgraded in memory as it is read, so a folder on a read-only disk opens too. Each kind of file has
one function, registered under a pattern of its name. A later command may add files of format 2 to an old
folder, so each function must leave those as they are.
"""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, TypeVar

Step = TypeVar("Step", bound=Callable[[Any], Any])
_STEPS: list[tuple[str | None, str, Callable[[Any], Any]]] = []


def upgrade(kind: str, name: str, content: Any) -> Any:
    """The `content` of the file `name`, parsed JSON or a DataFrame, from a format-1 study of this `kind`."""
    for of_kind, pattern, step in _STEPS:
        if of_kind in (None, kind) and fnmatchcase(name, pattern):
            content = step(content)
    return content


def _upgrades(pattern: str, kind: str | None = None) -> Callable[[Step], Step]:
    def register(step: Step) -> Step:
        _STEPS.append((kind, pattern, step))
        return step

    return register


@_upgrades("study.json")
def _study(study: dict[str, Any]) -> dict[str, Any]:
    if isinstance(options := study["settings"].get("data"), dict):
        outcome: dict[str, Any] = {"task": "auto", "time": None, "event": None, "event_value": []}
        study["settings"]["data"] = outcome | options
    return study | {"format": 2, "migrated_from": 1}


@_upgrades("summary.json")
def _summary(summary: dict[str, Any]) -> dict[str, Any]:
    reading = summary.get("reading")
    if reading and "decisions" not in reading:
        reading |= {"task": "classification", "outcome": {}, "decisions": _decisions(reading)}
    return summary


@_upgrades("model/recipe.json")
def _recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    """Format 1 drew reads at random down to `size`. Scaling to it gives what those draws gave on average."""
    if recipe["transform"].pop("thinned", False):
        recipe["transform"]["shallowest"] = recipe["transform"]["size"]
    return recipe


@_upgrades("summary.json", "fit")
def _fit_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only classes, searched no recipe and wrote no formula."""
    absent = dict.fromkeys(["formula", "gain_over_kept", "batches", "permutations"])
    empty: dict[str, Any] = {"chosen": {}, "sizes": [], "stand_ins": {}}
    return {"task": "classification", "metric": "balanced_accuracy"} | empty | absent | summary


@_upgrades("model/*/model.json")
def _model(model: dict[str, Any]) -> dict[str, Any]:
    for member in model["members"]:
        member.setdefault("kind", "scikit-learn" if member["network"] is None else "network")
        member.setdefault("weight", 1 / len(model["members"]))
    return {"target": {"task": "classification", "classes": model.get("classes")}} | model


def _decisions(reading: dict[str, Any]) -> list[dict[str, Any]]:
    """Format 1 kept sentences alone. They become records, with the fields that reading again needs."""
    records = []
    for note in reading["notes"]:
        topic = next((topic for topic, pattern in _TOPICS.items() if re.search(pattern, note)), "format")
        records.append({"topic": topic, "choice": "note", "summary": note, "details": {}})
        if size := re.match(r"Counts were scaled to a library size of ([\d,]+)", note):
            thinned = any("drawn at random to give each sample" in each for each in reading["notes"])
            records[-1] |= {
                "choice": "counts",
                "details": {"size": int(size[1].replace(",", "")), "thinned": thinned},
            }
    if reading["transform"] != "counts":
        said = next((each for each in records if each["topic"] == "transform"), None)
        if said is None:
            records.append(said := {"topic": "transform", "summary": "The values were not transformed."})
        said["choice"] = reading["transform"]
    for record in records:  # format 1 knew no missing codes, and no columns beside an assay but by name
        if record["choice"] != "note":
            record["details"] = record.get("details", {}) | {"whole_table": True}
    return records


_TOPICS = {
    "transform": r"^(The values were|Counts were scaled)|drawn at random to give",
    "join": r"^Labels were",
    "patients": r"are one patient|an earlier row in every feature|^Repeats in|^No value of",
    "outcome": r"^(Left out|Class |The positive class)",
}
