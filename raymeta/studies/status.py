"""A study's progress, seen from outside."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from raymeta.results.folder import open_results
from raymeta.results.locking import is_locked
from raymeta.search.driver import Search
from raymeta.search.storage import is_running, is_search
from raymeta.search.trial import State
from raymeta.studies.progress import describe_time_left, read_progress


@dataclass(frozen=True)
class Status:
    """How far a study is. `print` shows it as a sentence.

    Attributes
    ----------
    kind : {"fit", "compare", "paper", "search"}
        The kind of study.
    state : {"running", "stopped", "finished"}
        A stopped study resumes when the release that began it runs its command again.
    share : float
        How much of the work is done, from 0 to 1.
    seconds_left : float or None
        An estimate. It is None while the study is stopped, or has only just begun.
    advice : str
        What to do about a stopped study.
    trials : str
        Of a search: how many have ended, and the best value.
    """

    kind: str
    state: Literal["running", "stopped", "finished"]
    share: float
    seconds_left: float | None
    advice: str = ""
    trials: str = ""

    def __str__(self) -> str:
        return f"{self._progress()}\n{self.trials}" if self.trials else self._progress()

    def _progress(self) -> str:
        if self.state == "finished":
            return f"{self.kind}: finished"
        if self.state == "stopped":
            return f"{self.kind}: stopped at {self.share:.0%}. {self.advice}"
        return f"{self.kind}: running, {self.share:.0%} done, {describe_time_left(self.seconds_left)}"


def status(results: str | Path) -> Status:
    """Say whether the study in a folder is running, stopped or finished, and how far it is.

    Parameters
    ----------
    results : path
        The results folder. Another process may be working in it.

    Returns
    -------
    Status
        Has the study's `kind`, its `state`, the `share` that is done and the `seconds_left`.

    Examples
    --------
    >>> from raymeta import compare
    >>> _ = compare("de", "sphere", runs=6, evaluations=1000, diagnostics=False, workers=1, out="de")
    >>> print(status("de"))
    compare: finished
    """
    if is_search(results):
        return _search_status(results)
    folder = open_results(results)
    kind = folder.study["kind"]
    saved = read_progress(folder)
    if saved.finished:
        return Status(kind, "finished", 1.0, 0)
    if is_locked(folder.path):
        return Status(kind, "running", saved.share, saved.seconds_left)
    advice = folder.how_to_go_on()
    if kind == "compare" and folder.earlier_release:
        advice += " `raymeta report` shows any runs that it finished."
    return Status(kind, "stopped", saved.share, None, advice)


def _search_status(path: str | Path) -> Status:
    search = Search.read(path)
    ended = [trial for trial in search.issued if trial.state != State.RUNNING]
    budget = search.rounds[-1].budget if search.rounds else None
    failed = sum(trial.state == State.FAILED for trial in ended)
    trials = (
        f"Trials ended: {len(ended):,}" + (f" of {budget:,}" if budget else "") + f". Failed: {failed:,}."
    )
    if search.best is not None:
        trials += f" Best value: {search.best.value:.6g}, in trial {search.best.number}."
    if search.finished:
        return Status("search", "finished", 1.0, 0, trials=trials)
    share = min(len(ended) / budget, 1.0) if budget else 0.0
    if not is_running(path):
        return Status(
            "search", "stopped", share, None, "Run the same call or command again to go on.", trials
        )
    seconds_left = None
    if budget and ended:
        side_by_side = max(len(search.issued) - len(ended), 1)
        pace = sum(trial.seconds for trial in ended) / len(ended) / side_by_side
        seconds_left = max(budget - len(ended), 0) * pace
    return Status("search", "running", share, seconds_left, trials=trials)
