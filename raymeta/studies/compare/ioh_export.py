"""Runs on BBOB in IOHprofiler's format, as one archive that IOHanalyzer opens."""

import io
import json
import re
import zipfile
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from raymeta.problems.bbob import BBOBProblem
from raymeta.studies.compare.records import Run

ARCHIVE = "iohanalyzer.zip"


def ioh_archive(runs: Iterable[tuple[BBOBProblem, Run]]) -> bytes:
    """A folder an optimizer, with a JSON file a function and a data file for each of its dimensions."""
    folders: dict[str, str] = {}
    indexes: dict[str, dict[str, Any]] = {}
    scenarios: dict[str, dict[str, Any]] = {}  # by data file
    lines: dict[str, list[str]] = {}  # likewise
    for problem, run in runs:
        plain_name = re.sub(r"[^A-Za-z0-9]+", "-", run.optimizer)[:60]
        folder = folders.setdefault(run.optimizer, f"{len(folders) + 1}-{plain_name}")
        function = f"f{problem.number}_{problem.title}"
        index = indexes.setdefault(f"{folder}/IOHprofiler_{function}.json", _index(problem, run.optimizer))
        path = f"data_{function}/IOHprofiler_f{problem.number}_DIM{problem.dim}.dat"
        file = f"{folder}/{path}"
        if file not in scenarios:
            scenarios[file] = {"dimension": problem.dim, "path": path, "runs": []}
            index["scenarios"].append(scenarios[file])

        record = run.record
        assert record.trace is not None
        steps = [(int(count), max(error, 0.0)) for count, error in record.trace.tolist()]
        last_count, last_error = steps[-1]
        best = {"evals": last_count, "y": last_error, "x": json.loads(record.solution)}
        instance = record.columns["instance"]
        scenarios[file]["runs"].append({"instance": instance, "evals": record.evaluations, "best": best})
        if last_count < record.evaluations:
            steps.append((record.evaluations, last_error))
        lines.setdefault(file, []).append("evaluations raw_y")
        lines[file] += [f"{count} {error!r}" for count, error in steps]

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
