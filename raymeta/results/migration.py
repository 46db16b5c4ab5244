"""Results folders of earlier formats, as the present one. No other module knows an earlier format.

Releases 0.1.0 and 0.2.0 wrote format 1, and 0.3.0 to 0.5.0 format 2. A file is upgraded in memory as it is
read, so a folder on a read-only disk opens too. Each upgrade is one function, registered under the format
that it reads and a pattern of the file's name. A later command may add files of a later format to an old
folder, so each function must leave those as they are.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 3

ReadJson = Callable[[str], Any]  # gives another file of the same folder, already upgraded
Change = Callable[[Any, ReadJson], Any]


class _Upgrade(NamedTuple):
    source_format: int
    kind: str | None  # of study; None for every kind
    pattern: str
    change: Change


_UPGRADES: list[_Upgrade] = []


def upgrade(study: Any, name: str, content: Any, read_json: ReadJson) -> Any:
    """The `content` of the file `name`, parsed JSON or a DataFrame, in the present format.

    `study` is the folder's study.json as it lies on disk.
    """
    written = study.get("format") if isinstance(study, dict) else None
    if not isinstance(written, int) or not 1 <= written < FORMAT:
        return content
    for each in sorted(_UPGRADES, key=lambda each: each.source_format):
        applies = each.source_format >= written and each.kind in (None, study.get("kind"))
        if applies and fnmatchcase(name, each.pattern):
            content = each.change(content, read_json)
    if name == "study.json":
        return content | {"format": FORMAT, "migrated_from": written}
    return content


def _upgrades(source_format: int, pattern: str, kind: str | None = None) -> Callable[[Change], Change]:
    def register(change: Change) -> Change:
        _UPGRADES.append(_Upgrade(source_format, kind, pattern, change))
        return change

    return register


# Unfinished comparisons of formats 1 and 2

_LITERAL = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_TASK_OF_A_RUN = re.compile(rf"/1/0/1/(?P<problem>{_LITERAL})/1/(?P<run>{_LITERAL})/")
_EVALUATIONS_A_DIMENSION = 10_000


def finished_runs(path: Path, study: dict[str, Any]) -> "pd.DataFrame | None":
    """The runs that an interrupted comparison had finished, from its journal. None if there are none."""
    import pandas as pd

    is_old_comparison = study["kind"] == "compare" and study.get("migrated_from") in (1, 2)
    if not is_old_comparison:
        return None
    rows = []
    for (case, name), results in _results_by_run(path).items():
        problem, _, dim = case.removesuffix(")").rpartition(" (D=")
        optimizer, _, run = name.rpartition("/")
        outcome = _outcome_of_run(results, study, int(dim))
        if outcome is not None:
            rows.append(
                {"optimizer": optimizer, "problem": problem, "dim": int(dim), "run": int(run)} | outcome
            )
    if not rows:
        return None
    return pd.DataFrame(rows).sort_values(["problem", "dim", "optimizer", "run"], ignore_index=True)


def _results_by_run(path: Path) -> dict[tuple[str, str], list[Any]]:
    """The results of each run's tasks, under keys such as ("sphere (D=10)", "de/0")."""
    from raymeta.engine.journal import JOURNAL, read_entries
    from raymeta.engine.packing import unpack

    results = defaultdict(list)
    for key, packed in read_entries(path / JOURNAL):
        task = _TASK_OF_A_RUN.match(key)
        if task:
            run = ast.literal_eval(task["problem"]), ast.literal_eval(task["run"])
            results[run].append(unpack(packed))
    return results


def _outcome_of_run(results: list[Any], study: dict[str, Any], dim: int) -> dict[str, Any] | None:
    """A run was one task, or else one for each candidate. None if it had not finished."""
    first = results[0]
    if isinstance(first, dict) and "row" in first:
        return first["row"] | {"solution": first["solution"]}
    if study["data_hash"]:  # the held-out score of a run on data was not journalled
        return None
    budget = study["settings"]["evaluations"] or _EVALUATIONS_A_DIMENSION * dim
    candidates = [each for each in results if isinstance(each, list)]
    has_one_objective = bool(candidates) and np.size(candidates[0][0]) == 1
    if len(results) < budget or not has_one_objective:
        return None
    return {"evaluations": budget} | _best_candidate(candidates)


def _best_candidate(candidates: list[list[Any]]) -> dict[str, float]:
    """Each holds its value, and in format 2 then its constraints. Format 1 added a penalty to the value."""
    scored = []
    for value, constraints, *_ in candidates:
        violation = np.maximum(constraints, 0).sum() if isinstance(constraints, np.ndarray) else 0.0
        scored.append((float(violation), float(np.ravel(value)[0])))
    violation, best = min((each for each in scored if not np.isnan(each).any()), default=(np.nan, np.nan))
    return {"best": best, "violation": violation}


# Format 1 to format 2


@_upgrades(1, "study.json")
def _study(study: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    options = study["settings"].get("data")
    if isinstance(options, dict):
        outcome: dict[str, Any] = {"task": "auto", "time": None, "event": None, "event_value": []}
        study["settings"]["data"] = outcome | options
    return study


@_upgrades(1, "summary.json")
def _summary(summary: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    reading = summary.get("reading")
    if reading and "decisions" not in reading:
        reading |= {"task": "classification", "outcome": {}, "decisions": _decisions(reading)}
    return summary


@_upgrades(1, "model/recipe.json")
def _recipe(recipe: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    """Format 1 drew reads at random down to `size`. Scaling to it gives what those draws gave on average."""
    if recipe["transform"].pop("thinned", False):
        recipe["transform"]["shallowest"] = recipe["transform"]["size"]
    return recipe


@_upgrades(1, "summary.json", "fit")
def _fit_summary(summary: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    """Format 1 knew only classes, searched no recipe and wrote no formula."""
    absent = dict.fromkeys(["formula", "gain_over_kept", "batches", "permutations", "input_hash"])
    empty: dict[str, Any] = {"chosen": {}, "sizes": [], "stand_ins": {}}
    return {"task": "classification", "metric": "balanced_accuracy"} | empty | absent | summary


@_upgrades(1, "model/*/model.json")
def _model(model: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    for member in model["members"]:
        member.setdefault("kind", "scikit-learn" if member["network"] is None else "network")
        member.setdefault("weight", 1 / len(model["members"]))
    target = model.setdefault("target", {"task": "classification", "classes": model.get("classes")})
    if len(target["classes"]) == 2:  # the summary alone named the positive class
        target["positive"] = target["classes"].index(read_json("summary.json")["positive"])
    return model


def _decisions(reading: dict[str, Any]) -> list[dict[str, Any]]:
    """Format 1 kept sentences alone. They become records, with the fields that reading again needs."""
    records = []
    for note in reading["notes"]:
        topic = next((topic for topic, pattern in _TOPICS.items() if re.search(pattern, note)), "format")
        records.append({"topic": topic, "choice": "note", "summary": note, "details": {}})
        size = re.match(r"Counts were scaled to a library size of ([\d,]+)", note)
        if size:
            thinned = any("drawn at random to give each sample" in each for each in reading["notes"])
            records[-1] |= {
                "choice": "counts",
                "details": {"size": int(size[1].replace(",", "")), "level": thinned},
            }
    if reading["transform"] != "counts":
        said = next((each for each in records if each["topic"] == "transform"), None)
        if said is None:
            said = {"topic": "transform", "summary": "The values were not transformed."}
            records.append(said)
        said["choice"] = reading["transform"]
    for record in records:  # format 1 knew no missing codes, and no columns beside an assay but by name
        if record["choice"] != "note":
            record["details"] = record.get("details", {}) | {"whole_table": True}
    return records + _class_of_blanks(reading["classes"])


def _class_of_blanks(classes: Iterable[str]) -> list[dict[str, Any]]:
    """Format 1 took a registry's mark such as [Not Available] for a class. It now reads as an empty cell."""
    from raymeta.reading.spelling import MISSING_MARKS  # loads Arrow, which opening a folder does not need

    marks = [name for name in classes if name.casefold() in MISSING_MARKS]
    if len(marks) != 1:
        return []
    summary = f"Rows without a label are the class {marks[0]!r}."
    details = {"name": marks[0]}
    return [{"topic": "outcome", "choice": "class_of_blanks", "summary": summary, "details": details}]


_TOPICS = {
    "transform": r"^(The values were|Counts were scaled)|drawn at random to give",
    "join": r"^Labels were",
    "patients": r"are one patient|an earlier row in every feature|^Repeats in|^No value of",
    "outcome": r"^(Left out|Class |The positive class)",
}


# Format 2 to format 3


@_upgrades(2, "model/*/model.json")
def _steps(model: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    """One record held all of the preprocessing."""
    saved = model["preprocessing"]
    steps = [{"step": "rank-scale", **saved["robust"]}] if "robust" in saved else []
    steps.append({"step": "encode", "levels": saved["levels"], "gapped": saved.get("gapped", [])})
    steps.append({"step": "standardize", "mean": saved["mean"], "factor": saved["factor"]})
    return model | {"preprocessing": {"inputs": saved["inputs"], "steps": steps}}


@_upgrades(2, "tables/ranks.csv", "compare")
def _ranks(ranks: Any, read_json: ReadJson) -> Any:
    """The reference was not tested against each rival over all problems."""
    absent = dict.fromkeys(["cliffs_delta", "signed_rank_p", "signed_rank_holm", "outcome"], float("nan"))
    return ranks.assign(**absent)


@_upgrades(2, "study.json", "fit")
def _every_row(study: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    """No row was filtered or kept for validation, and no site was aligned."""
    study["settings"]["data"] |= {"where": [], "validate_on": [], "align": None}
    return study


@_upgrades(2, "summary.json", "fit")
def _one_cohort(summary: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    """There was one table, and nothing was said of its patients."""
    reading = summary["reading"]
    block = {"name": "table"} | {key: reading[key] for key in ("features", "samples", "transform")}
    reading.setdefault("blocks", [block])
    return {"validation": None, "subgroups": [], "patients_table": []} | summary


@_upgrades(2, "model/recipe.json")
def _blocks(schema: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    """There was one transform, and a flag for each feature. No role was saved, and `predict` needs none."""
    transform, flags = schema.pop("transform"), schema.pop("transformed")
    assay = {
        "origin": "table",
        "columns": [n for n, flag in enumerate(flags) if flag],
        "transform": transform,
    }
    other = {
        "origin": "table",
        "columns": [n for n, flag in enumerate(flags) if not flag],
        "transform": {"kind": "none"},
    }
    # Nor was it saved which columns are clinical. Only a flag of 0 and 1 varies as much as its mean allows.
    statistics = zip(*(schema[key] for key in ("features", "low", "high", "mean", "spread")), strict=True)
    beside = [
        name
        for name, low, high, mean, spread in statistics
        if (low, high) == (0, 1) and abs(spread**2 - mean * (1 - mean)) < 1e-6
    ]
    return schema | {"blocks": [block for block in (assay, other) if block["columns"]], "beside": beside}


@_upgrades(2, "summary.json", "fit")
def _fit_statistics(summary: dict[str, Any], read_json: ReadJson) -> dict[str, Any]:
    """Format 2 pooled the sites, and took its intervals from the folds. Its scores stay, and are told so."""
    second = "an interval from each patient's influence on the score"
    if summary["task"] == "classification":
        second = "Wilson's interval for the number of patients"
    if summary["permutations"]:
        summary["permutations"].setdefault("within_sites", bool(summary["batches"]))
    if "risk_groups" in summary:
        summary["risk_groups"].setdefault("stratified", False)
    return {
        "intervals": "95% confidence intervals cover both the corrected resampled t interval (Nadeau and "
        f"Bengio, 2003) and {second}",
        "within_sites": False,
        "blocks": [],
        # Kept columns were penalised, and sites only checked.
        "allowed_for": {"covariates": [], "sites": None},
        "effective_patients": summary["tested"]["patients"],
    } | summary
