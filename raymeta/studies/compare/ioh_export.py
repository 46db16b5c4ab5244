"""Runs on BBOB in IOHprofiler's format, as one archive that IOHanalyzer opens."""

import io
import json
import re
import zipfile
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from raymeta.problems.bbob import BBOBProblem
from raymeta.studies.compare.recorder import Record

ARCHIVE = "iohanalyzer.zip"


def ioh_archive(runs: Iterable[tuple[BBOBProblem, Record]]) -> bytes:
    """A folder an optimizer, with a JSON file a function and a data file for each of its dimensions."""
    folders: dict[str, str] = {}
    indexes: dict[str, dict[str, Any]] = {}
    lines: dict[str, list[str]] = {}
    for problem, record in runs:
        name, spent = record["row"]["optimizer"], record["row"]["evaluations"]
        plain = re.sub(r"[^A-Za-z0-9]+", "-", name)[:60]
        folder = folders.setdefault(name, f"{len(folders) + 1}-{plain}")
        function = f"f{problem.number}_{problem.title}"
        index = indexes.setdefault(f"{folder}/IOHprofiler_{function}.json", _index(problem, name))
        path = f"data_{function}/IOHprofiler_f{problem.number}_DIM{problem.dim}.dat"
        if f"{folder}/{path}" not in lines:
            index["scenarios"].append({"dimension": problem.dim, "path": path, "runs": []})
        steps = [(int(count), max(error, 0.0)) for count, error in record["trace"]]
        best = {"evals": steps[-1][0], "y": steps[-1][1], "x": json.loads(record["solution"])}
        scenario = next(each for each in index["scenarios"] if each["path"] == path)
        scenario["runs"].append({"instance": problem.instance, "evals": spent, "best": best})
        steps += [(spent, steps[-1][1])] * (steps[-1][0] < spent)
        data = lines.setdefault(f"{folder}/{path}", [])
        data += ["evaluations raw_y", *(f"{count} {error!r}" for count, error in steps)]

    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, index in indexes.items():
            archive.writestr(name, json.dumps(index))
        for name, data in lines.items():
            archive.writestr(name, "\n".join(data) + "\n")
    return stream.getvalue()


def _index(problem: BBOBProblem, optimizer: str) -> dict[str, Any]:
    return {
        "version": version("ioh"),
        "suite": "BBOB",
        "function_id": problem.number,
        "function_name": problem.title,
        "maximization": False,
        "algorithm": {"name": optimizer, "info": "raymeta"},
        "attributes": ["evaluations", "raw_y"],
        "scenarios": [],
    }
