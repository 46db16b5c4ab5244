"""The trials in the folder of a Tune experiment, of any searcher. No pickle is ever loaded."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raymeta.errors import UserError, listing
from raymeta.search.trial import Trial
from raymeta.spaces.nesting import is_container, items_of, with_items
from raymeta.tune.objectives import Objectives
from raymeta.tune.pickled_modes import modes_in
from raymeta.tune.saved import SavedExperiment

STATE_FILES = "experiment_state-*.json"  # one for each time that the experiment was run, named by the time
SEARCHER_FILES = "searcher-state-*"
TUNER_FILE = "tuner.pkl"
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass
class TuneTrial:
    """What Tune has written of one trial."""

    trial_id: str
    status: str  # "TERMINATED", "ERROR", "RUNNING", "PAUSED" or "PENDING"
    config: dict[str, Any]  # with an object as its text
    suggested: dict[str, Any]  # the same, with an object as its searcher saw it
    results: list[dict[str, Any]]
    error: str | None

    @property
    def has_ended(self) -> bool:
        return self.status in ("TERMINATED", "ERROR")

    def as_trial(self, parameters: dict[str, Any], objectives: Objectives) -> Trial:
        """A trial of these parameters, with this one's curve and its result."""
        trial = Trial(0, parameters, details={"trial_id": self.trial_id})
        reports = [objectives.read(result) for result in self.results if objectives.are_in(result)]
        trial.curve = {report.step: report.values[0] for report in reports if report.step is not None}
        counting = objectives.counting(reports)
        if counting is None:
            return trial.fail(self.error or f"It did not report {listing(objectives.metrics)}.")
        counting.enter(trial)
        return trial if self.error is None else trial.fail(self.error)


@dataclass
class TuneFolder:
    """An experiment, with its trials in the order in which they started."""

    path: Path
    metric: str | None  # of its `TuneConfig`
    trials: list[TuneTrial]

    def modes(self) -> dict[str, str]:
        """Of the metrics that its Tuner, scheduler or searcher followed. The first of those decides."""
        modes: dict[str, str] = {}
        for file in [self.path / TUNER_FILE, *sorted(self.path.glob(SEARCHER_FILES))[-1:]]:
            modes = modes_in(file) | modes
        return modes

    def meta_search(self) -> SavedExperiment | None:
        """The state of its searcher, if that is a `MetaSearch` that this release can read."""
        files = sorted(self.path.glob(SEARCHER_FILES))
        if files:
            with suppress(UserError):
                return SavedExperiment.from_json(files[-1].read_bytes(), files[-1])
        return None


def is_experiment(path: Path) -> bool:
    return any(path.glob(STATE_FILES))


def read_folder(path: Path) -> TuneFolder:
    if not is_experiment(path):
        inner = sorted({file.parent.name for file in path.glob(f"*/{STATE_FILES}")})
        hint = f" Name one of those in it, such as {path / inner[-1]}." if inner else ""
        raise UserError(f"{path} is not the folder of a Tune experiment: it has no {STATE_FILES}.{hint}")
    file = max(path.glob(STATE_FILES))
    try:
        state = json.loads(file.read_bytes())
        records = [json.loads(trial) | json.loads(run) for trial, run in state["trial_data"]]
        started = [record for record in records if record.get("start_time") is not None]
        started.sort(key=lambda record: record["start_time"])
        trials = [_trial(path, record) for record in started]
        return TuneFolder(path, state["runner_data"].get("_metric"), trials)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise UserError(
            f"Cannot read {file}: {error!r}. It is damaged, or Tune is writing it: then try again."
        ) from error


def _trial(experiment: Path, record: dict[str, Any]) -> TuneTrial:
    folder = experiment / Path(record["relative_logdir"] or "").name
    suggested = record.get("_Trial__unresolved_config") or record["config"]
    try:
        config = _without_addresses(json.loads((folder / "params.json").read_bytes()))
    except (OSError, ValueError):  # Tune's loggers were turned off, or the trial's folder was deleted
        config = suggested
    results = _json_lines(folder / "result.json")
    if not results and record.get("last_result"):
        results = [record["last_result"]]
    error = _last_line(folder / "error.txt") if record["status"] == "ERROR" else None
    return TuneTrial(record["trial_id"], record["status"], config, suggested, results, error)


def _without_addresses(value: Any) -> Any:
    """Each trial has its own copy of an object, at another address."""
    if isinstance(value, str):
        return ADDRESS.sub("", value)
    if not is_container(value):
        return value
    return with_items(value, {key: _without_addresses(item) for key, item in items_of(value).items()})


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text(encoding="utf-8", errors="replace").strip().split("\n")
    except OSError:
        return []


def _json_lines(file: Path) -> list[dict[str, Any]]:
    results = []
    for line in _lines(file):
        with suppress(ValueError):  # a kill may have cut it short
            results.append(json.loads(line))
    return results


def _last_line(file: Path) -> str:
    lines = _lines(file)
    return COLOUR.sub("", lines[-1]) if any(lines) else "Tune kept no message."
