"""A paper's job: several studies on one table, each in its own subfolder, and one page over them all."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from raymeta.data import DataOptions, load_dataset
from raymeta.data.dataset import Dataset
from raymeta.data.decisions import as_decisions
from raymeta.data.splits import subsample
from raymeta.errors import UserError, unknown_name
from raymeta.optimizers import Optimizer, parameter, resolve
from raymeta.report.writer import write_report
from raymeta.results.folder import STUDY, ResultsFolder
from raymeta.studies.compare import compare
from raymeta.studies.compare.algorithms import RANDOM
from raymeta.studies.compare.data_tasks import DataTask
from raymeta.studies.fit import Method, fit
from raymeta.studies.progress import PROGRESS
from raymeta.studies.session import study_session

SUMMARY = "summary.json"
EXTENDABLE = ("runs", "function_runs")  # settings that only comparisons use, and these can grow


class RandomMask(Optimizer):
    """No search at all: one random corner of the box, with `size` coordinates at their upper bound."""

    size = parameter(1, low=1)

    def search(self) -> Any:
        yield np.where(self.rng.permutation(self.dim) < self.size, self.box.high, self.box.low)[None]


@dataclass(frozen=True)
class Paper:
    """Runs a job's parts, which resume as any study does. Get one from `Paper.open`."""

    folder: ResultsFolder
    dataset: Dataset
    _titles: Mapping[str, str]
    _wanted: Sequence[str]
    _reading: Mapping[str, Any]
    _running: Mapping[str, Any]

    @classmethod
    @contextmanager
    def open(
        cls,
        title: str,
        data: Any,
        *,
        parts: Mapping[str, str],
        only: Collection[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        most_rows: int | None = None,
        out: str | Path | None = None,
        seed: int = 0,
        workers: int | None = None,
        address: str | None = None,
        progress: bool = False,
        **data_options: Any,
    ) -> Iterator[Self]:
        """A job on `data`, read with the `data_options` of `fit`. The overview grows with each part.

        parts: each part's name, which is its subfolder, and its heading.
        only: the parts to run now. The overview also keeps those that ran earlier.
        settings: whatever else decides the results. A folder with other settings is refused.
        most_rows: of a longer table, use a random part of about this size.
        """
        for name in sorted(set(only or ()) - set(parts)):
            raise unknown_name("part", name, parts)
        reading = DataOptions(**data_options)
        dataset = _shortened(load_dataset(data, reading), most_rows, seed)
        with ExitStack() as stack:
            session = stack.enter_context(
                study_session(
                    out,
                    kind="paper",
                    settings={"title": title, **(settings or {}), "seed": seed, "data": reading.model_dump()},
                    data_hash=dataset.hash,
                    extendable=EXTENDABLE,
                    workers=workers,
                    progress=progress,
                )
            )
            stack.enter_context(_released_if_refused(session.folder))
            if workers != 1 or address is not None:  # one Ray for all parts, so that workers import once
                from raymeta.engine.ray_connection import connected_ray

                stack.enter_context(connected_ray(None if workers in (1, -1) else workers, address))
            running = {"seed": seed, "workers": workers, "address": address, "progress": progress}
            wanted = [name for name in parts if not only or name in only]
            yield cls(session.folder, dataset, parts, wanted, {"data": dataset, **data_options}, running)

    def fit(self, name: str, methods: Mapping[str, Method], **design: Any) -> None:
        """Score `methods` on the same nested folds; the first is the paper's own. `design` is `fit`'s."""
        if self._begin(name):
            (label, method), *rivals = methods.items()
            fit(rivals=dict(rivals), **vars(method), **design, **self._reading, **self._place(name))
            self._end(name, kind="fit", method=label)

    def compare(
        self,
        name: str,
        optimizers: Any,
        tasks: Sequence[DataTask],
        *,
        axis: tuple[str, Sequence[float]] | None = None,
        random_mask: bool = False,
        **design: Any,
    ) -> None:
        """Repeated runs of `optimizers` on tasks; the first is the paper's own. `design` is `compare`'s.

        axis: where the tasks are a sweep, what they vary and its value in each.
        random_mask: add a random panel of the first optimizer's mean size, on the same splits.
        """
        if not self._begin(name):
            return
        runs = compare(optimizers, tasks, **design, **self._reading, **self._place(name)).read_table(
            "runs.csv"
        )
        control = None
        if random_mask:
            size = round(runs.loc[runs["optimizer"] == runs["optimizer"][0], "panel_size"].mean())
            # Under this name it stands in for the random search that every comparison has.
            mask = {RANDOM: resolve(RandomMask, size=max(1, size - len(self.dataset.keep)))}
            control = f"{name}-random-mask-{size}"
            compare(mask, tasks, **{**design, "evaluations": 1}, **self._reading, **self._place(control))
        self._end(name, kind="tasks", axis=axis, random_mask=control)

    def benchmark(self, name: str, optimizers: Any, suite: str, **design: Any) -> None:
        """Repeated runs of `optimizers` on test functions. `design` is `compare`'s."""
        if self._begin(name):
            compare(optimizers, suite, **design, **self._place(name))
            self._end(name, kind="functions")

    def _place(self, name: str) -> dict[str, Any]:
        return {"out": self.folder.path / name, **self._running}

    def _begin(self, name: str) -> bool:
        """Whether the part is to run."""
        if name not in self._titles:
            raise unknown_name("part", name, self._titles)
        if name not in self._wanted:
            return False
        place, count = self._wanted.index(name), len(self._wanted)
        self.folder.write_json(PROGRESS, {"finished": False, "share": place / count, "seconds_left": None})
        if self._running["progress"]:
            print(f"Part {place + 1} of {count}: {self._titles[name]}", file=sys.stderr)
        return True

    def _end(self, name: str, **about: Any) -> None:
        done = self.folder.read_json(SUMMARY)["parts"] if self.folder.has(SUMMARY) else {}
        done[name] = {"title": self._titles[name], **about}
        parts = {each: done[each] for each in self._titles if each in done}
        self.folder.write_json(SUMMARY, {"parts": parts, "reading": self.dataset.describe()})
        write_report(self.folder)


def _shortened(dataset: Dataset, most_rows: int | None, seed: int) -> Dataset:
    if most_rows is None or len(dataset.labels) <= most_rows:
        return dataset
    rows = subsample(dataset.labels, dataset.groups, most_rows, seed)
    cut: dict[str, Any] = {
        name: array[rows] for name, array in vars(dataset).items() if isinstance(array, np.ndarray)
    }
    cut |= {name: np.unique(cut[name], return_inverse=True)[1] for name in ("groups", "patients")}
    note = f"Only {len(rows):,} of the {len(dataset.labels):,} rows were used, drawn at random."
    return replace(dataset, **cut, decisions=[*dataset.decisions, *as_decisions([note], "layout")])


@contextmanager
def _released_if_refused(folder: ResultsFolder) -> Iterator[None]:
    """A mistake before any part began leaves no study, so that the mended command can use the same folder."""
    try:
        yield
    except UserError:
        if not any(entry.is_dir() for entry in folder.path.iterdir()):
            for name in (STUDY, PROGRESS):
                (folder.path / name).unlink(missing_ok=True)
        raise
