"""Runs a command for each trial of a stored search."""

import logging
import math
import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from raymeta import optimizers
from raymeta.engine.cluster import PRIVATE, choose_ray, outside_working_copy
from raymeta.engine.commands import Command, Ending, run_command
from raymeta.engine.plan import Callback, Plan, WorkerCrashed, call, gather
from raymeta.engine.private_ray import THREAD_VARIABLES
from raymeta.engine.runner import run_plan
from raymeta.errors import UserError, listing
from raymeta.results.folder import ResultsFolder
from raymeta.results.locking import Identity
from raymeta.search.driver import Search
from raymeta.search.storage import EVENTS, OTHER_RESULTS, FolderStorage, is_running
from raymeta.search.strategy import Strategy
from raymeta.search.trial import State, Trial
from raymeta.spaces import as_space
from raymeta.studies.progress import Progress
from raymeta.studies.scripts.metric import names_in
from raymeta.studies.scripts.output import TrialOutput, last_lines
from raymeta.studies.scripts.template import Template

logger = logging.getLogger(__name__)

NO_METRIC = "it printed no such metric"
# A search whose first trials all give no value stops after so many. Some settings may crash a sound script.
MOST_WITHOUT_METRIC = 3
MOST_FAILURES = 8
LINES_SHOWN = 15
LINE_WIDTH = 200


@dataclass(frozen=True)
class ScriptSearch:
    """What `raymeta tune` was asked for. Its options explain the fields."""

    template: Template
    metric: str
    mode: str
    evaluations: int
    steps: int | None = None
    scope: str = "last"
    optimizer: str = "auto"
    seed: int = 0
    cpus: float = 1
    gpus: float = 0
    trial_timeout: float | None = None
    accept_edits: bool = False

    @property
    def about(self) -> dict[str, Any]:
        """What decides the values, beside what every search stores."""
        return {"command": self.template.arguments, "metric": self.metric, "scope": self.scope}

    def folder(self, out: Path | None) -> Path:
        """By default one that the same command gets again, also with a larger budget."""
        ranges = {name: repr(dimension) for name, dimension in self.template.space.items()}
        settings = self.about | {"space": ranges, "mode": self.mode, "steps": self.steps, "seed": self.seed}
        path = Identity("tune", settings).default_path() if out is None else out.expanduser()
        return outside_working_copy(path)

    def run(self, folder: Path, workers: int | None, address: str | None, progress: bool = False) -> Search:
        """Spend the rest of the budget, and give the search."""
        space = as_space(self.template.space, seed=self.seed)
        spec = optimizers.resolve(self.optimizer)
        strategy = Strategy(
            spec, space, self.seed, asynchronous=True, costly=True, has_steps=bool(self.steps)
        )
        _clear_false_start(folder)
        search = Search.of(
            strategy,
            self.evaluations,
            mode=self.mode,
            steps=self.steps,
            storage=FolderStorage(folder),
            about=self.about | self._digests(folder),
        )
        # A private Ray's workers have settings of its own, which are not the user's.
        environment = dict(os.environ) if choose_ray(address) == PRIVATE else None
        total = min(self.evaluations, space.size)
        with search, Progress(ResultsFolder(folder), "tune", total, progress) as bar:
            trials = _Trials(self, search, folder, environment, bar)
            run_plan(trials.plan(workers), workers=workers, address=address)
        return search

    def _digests(self, folder: Path) -> dict[str, str]:
        """Of the scripts, whose edits would make the stored values incomparable with new ones."""
        digests = self.template.script_digests()
        stored = _stored_search(folder)
        if stored is None:
            return digests
        edited = [name for name, digest in digests.items() if stored.about.get(name, digest) != digest]
        if edited and not self.accept_edits:
            raise UserError(
                f"Since the search in {folder} began, {edited[0]} has changed. If its trials still hold, "
                "add `--accept-edits`. Otherwise choose another `--out`."
            )
        return {}


class _Trials:
    def __init__(
        self,
        asked: ScriptSearch,
        search: Search,
        folder: Path,
        environment: Mapping[str, str] | None,
        progress: Progress,
    ) -> None:
        self._asked = asked
        self._search = search
        self._folder = folder
        self._environment = environment
        self._progress = progress
        self._has_worked = search.best is not None  # a trial has run through, if only to NaN

    def plan(self, at_once: int | None) -> Plan[None]:
        self._progress.advance(sum(trial.state != State.RUNNING for trial in self._search.issued))
        # `gather` asks for a trial only when it can start, so each is proposed from the latest results.
        while (yield from gather(map(self._run, iter(self._search.ask, None)), at_once)):
            pass  # the last results may have let the optimizer go on
        if self._search.best is None and self._search.done:
            raise self._no_value(list(self._search.issued))

    def _run(self, trial: Trial) -> Plan[None]:
        asked = self._asked
        arguments = asked.template.filled(trial.parameters, trial.number)
        trial.details = {"command": shlex.join(arguments), "output": f"logs/trial-{trial.number}.log"}
        output = TrialOutput(self._search, trial, asked.metric, self._folder / trial.details["output"])
        here = str(Path.cwd())
        command = Command(arguments, here, self._environment, self._variables(), asked.trial_timeout)
        resources = {"CPU": asked.cpus, "GPU": asked.gpus}
        try:
            ending = yield from call(run_command, command, Callback(output), resources=resources)
        except WorkerCrashed:
            ending = Ending(0.0, "it kept losing its worker, probably for lack of memory")
        output.close()
        self._tell(trial, output, ending)
        self._progress.advance(1)
        self._progress.note_new_work()
        self._progress.say(self._described(trial))
        if output.values and (ending.error is None or output.is_stopped):
            self._has_worked = True
        if not self._has_worked:
            self._stop_if_hopeless()

    def _variables(self) -> dict[str, str]:
        variables = dict.fromkeys(THREAD_VARIABLES, str(math.ceil(self._asked.cpus)))
        variables["PYTHONUNBUFFERED"] = "1"  # or the values would come in blocks, too late to stop a trial
        variables["COLUMNS"] = "400"  # Rich wraps at 80, also between a name and its value
        if self._asked.steps is not None:
            variables["TTY_COMPATIBLE"] = "1"  # or Rich would draw Lightning's bar only at the end
        return variables

    def _tell(self, trial: Trial, output: TrialOutput, ending: Ending) -> None:
        trial.seconds = ending.seconds  # without its wait for a worker
        error = self._error_of(trial, output, ending)
        if error is not None:
            self._search.tell(trial, error=error)
            return
        value = output.values[-1]
        if self._asked.scope == "best":
            value = min(filter(math.isfinite, output.values), key=lambda each: trial.sign * each)
        self._search.tell(trial, value, pruned=output.is_stopped and not output.is_cut)
        if output.is_cut:
            _say_cut(self._asked.metric, self._asked.steps)

    def _error_of(self, trial: Trial, output: TrialOutput, ending: Ending) -> str | None:
        if ending.error is not None and not output.is_stopped:
            lines = last_lines(self._folder / trial.details["output"])
            return f"{ending.error}. Its last line: {lines[-1][:LINE_WIDTH]}" if lines else ending.error
        if not output.values:
            return NO_METRIC
        if not math.isfinite(output.values[-1]):
            return f"its {self._asked.metric} was {output.values[-1]}"
        return None

    def _described(self, trial: Trial) -> str:
        settings = " ".join(f"{name}={_brief(value)}" for name, value in trial.parameters.items())
        if trial.state == State.FAILED:
            return f"Trial {trial.number} ({settings}) failed: {trial.error}"
        line = f"Trial {trial.number} ({settings}): {self._asked.metric} {trial.value:.5g}"
        if trial.state == State.PRUNED:
            return f"{line}, stopped at step {trial.fidelity:g}"
        best = self._search.best
        return f"{line}, the best so far" if best is not None and best.number == trial.number else line

    def _stop_if_hopeless(self) -> None:
        """Only the first trials count, in order: a crash is quick, and a sound trial may still be running."""
        failed = []
        for trial in self._search.issued:
            if trial.state != State.FAILED:
                break
            failed.append(trial)
        without_metric = sum(trial.error == NO_METRIC for trial in failed)
        if without_metric >= MOST_WITHOUT_METRIC or len(failed) >= MOST_FAILURES:
            raise self._no_value(failed)

    def _no_value(self, failed: list[Trial]) -> UserError:
        shown = next((trial for trial in failed if trial.error == NO_METRIC), failed[0])
        file = self._folder / shown.details["output"]
        lines = last_lines(file)
        if shown.error == NO_METRIC:
            names = names_in("\n".join(lines))
            cause = f"The first trials printed no value for {self._asked.metric!r}."
            cure = f"Give --metric one of {listing(names)}." if names else "Have it print NAME: NUMBER."
        else:
            cause = f"The first trials all failed, trial {shown.number} because {shown.error}"
            cure = "Mend the command or its ranges, and run it again."
        quoted = [f"    {line[:LINE_WIDTH]}" for line in lines[-LINES_SHOWN:]] or ["    (nothing)"]
        heading = f"The end of what `{shown.details['command']}` printed, from {file}:"
        return UserError("\n".join([cause, heading, *quoted, cure]))


@cache  # once is enough
def _say_cut(metric: str, steps: int | None) -> None:
    logger.warning("The command prints %s more than --steps %s times, so trials end there.", metric, steps)


def _brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _stored_search(folder: Path) -> Search | None:
    with suppress(UserError):  # opening it to go on will say what is wrong
        return Search.read(folder)
    return None


def _clear_false_start(folder: Path) -> None:
    """Delete a search of a command that only ever failed, so that the mended one has the whole budget."""
    stored = _stored_search(folder)
    if stored is None or "command" not in stored.about or is_running(folder):
        return
    has_failure = any(trial.state == State.FAILED for trial in stored.history)
    if stored.best is None and has_failure:
        for file in (*folder.glob("logs/trial-*.log"), *map(folder.joinpath, (*OTHER_RESULTS, EVENTS))):
            file.unlink(missing_ok=True)
