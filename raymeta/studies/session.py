"""What every study does around its own work: take a folder, journal, show progress, mark the end."""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

from raymeta.engine.cluster import outside_working_copy
from raymeta.engine.journal import JOURNAL, Journal
from raymeta.engine.plan import Plan
from raymeta.engine.pools import open_workers
from raymeta.engine.runner import run_plan
from raymeta.engine.workers import Workers
from raymeta.results.folder import ResultsFolder
from raymeta.results.locking import Identity, open_for_study
from raymeta.studies.progress import Progress, SavedProgress, read_progress

T = TypeVar("T")


class Session:
    """A study's folder, and the workers that serve it from its first task to its report."""

    def __init__(self, folder: ResultsFolder, workers: Workers, progress: bool) -> None:
        self.folder = folder
        self.workers = workers
        self._visible = progress
        self._has_computed = False  # a report alone is not worth starting Ray for

    @property
    def finished(self) -> bool:
        """Whether an earlier run completed this folder."""
        return read_progress(self.folder).finished

    def run(self, plan: Plan[T], *, total: float, counting: Literal["tasks", "manual"] = "tasks") -> T:
        """Run the study's one plan. Progress counts up to `total`: a step a task, or as `advance` says."""

        def watch(computed: int, replayed: int) -> None:
            self.advance(computed + replayed if counting == "tasks" else 0)
            if computed:  # after the step, whose own time the pace would lack
                self._has_computed = True
                self._progress.note_new_work()

        self._progress = Progress(self.folder, self.folder.study["kind"], total, self._visible)
        with self._progress, closing(Journal(self.folder.path / JOURNAL)) as journal:
            return run_plan(plan, pool=self.workers, journal=journal, watcher=watch)

    def write_report(self) -> None:
        """Write the report, with its figures drawn by the workers."""
        from raymeta.report.writer import write_report  # Matplotlib is slow to import

        write_report(self.folder, pool=self.workers if self._has_computed else None)

    def advance(self, amount: float = 1) -> None:
        self._progress.advance(amount)


@contextmanager
def study_session(
    out: str | Path | None,
    *,
    kind: str,
    settings: Mapping[str, Any],
    data_hash: str | None = None,
    sources: Mapping[str, str] | None = None,
    extendable: Collection[str] = (),
    workers: int | None = None,
    address: str | None = None,
    progress: bool = False,
    keep_journal: bool = True,
    isolated: bool = True,
) -> Iterator[Session]:
    """A study's folder, locked for the block. The study counts as finished when the block ends.

    A study that runs none of the user's code need not be `isolated`: see `open_workers`.
    """
    pool = open_workers(workers, address, isolated=isolated)
    identity = Identity(kind, settings, data_hash, sources or {}, extendable)
    path = outside_working_copy(identity.default_path() if out is None else Path(out).expanduser())
    with open_for_study(path, identity) as folder, closing(pool):
        try:
            yield Session(folder, pool, progress)
        except KeyboardInterrupt:
            if progress:
                print(f"\nStopped. Finished work is in {path}; the same command resumes.", file=sys.stderr)
            raise
        SavedProgress(finished=True, share=1.0, seconds_left=0).write(folder)
        if not keep_journal:
            (folder.path / JOURNAL).unlink(missing_ok=True)
