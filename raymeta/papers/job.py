"""A paper's job: several studies on one table, each in its own subfolder, and one page over them all."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from raymeta.data import DataOptions, load_dataset
from raymeta.data.dataset import Dataset
from raymeta.data.decisions import as_decisions
from raymeta.data.splits import subsample
from raymeta.errors import UserError, unknown_name
from raymeta.optimizers import Optimizer, parameter, resolve
from raymeta.optimizers.base import Search
from raymeta.papers.parts import SUMMARY, Part, read_parts
from raymeta.report.writer import write_report
from raymeta.results.folder import STUDY, ResultsFolder
from raymeta.studies.compare import compare
from raymeta.studies.compare.algorithms import RANDOM
from raymeta.studies.compare.data_tasks import DataTask
from raymeta.studies.fit import Method, fit
from raymeta.studies.progress import PROGRESS
from raymeta.studies.session import study_session

EXTENDABLE = ("runs", "function_runs")  # settings that only comparisons use, and these can grow


class RandomMask(Optimizer):
    """No search at all: one random corner of the box, with `size` coordinates at their upper bound."""

    size = parameter(1, low=1)

    def search(self) -> Search:
        yield np.where(self.rng.permutation(self.dim) < self.size, self.box.high, self.box.low)[None]


@dataclass(frozen=True)
class Paper:
    """Several studies on one table, each in its own subfolder, with one page over them all.

    Get one from `Paper.open`. Each study resumes as any other does.

    Attributes
    ----------
    folder : ResultsFolder
        The folder that holds the overview and the studies.
    dataset : Dataset
        The table, as it was read.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris(as_frame=True).frame
    >>> parts = {"functions": "DE on the sphere"}
    >>> with Paper.open("A paper", iris, target="target", parts=parts, workers=1, out="paper") as paper:
    ...     paper.benchmark("functions", "de", "sphere", runs=2, evaluations=100, diagnostics=False)
    >>> paper.folder.has("report.html"), paper.folder.has("functions/runs.csv")
    (True, True)
    """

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
        """Open a job on a table, for the length of a `with` block. The overview grows with each study.

        Parameters
        ----------
        title : str
            The overview's heading.
        data : path or DataFrame
            The table.
        parts : dict
            Maps each study's name, which is its subfolder, to its heading.
        only : list of str, optional
            The studies to run now. The overview also keeps those that ran earlier.
        settings : dict, optional
            Whatever else decides the results. A folder with other settings is refused.
        most_rows : int, optional
            Of a longer table, use a random sample of about this many rows.
        out, seed, workers, address, progress : optional
            As for `raymeta.fit`.
        **data_options
            How to read `data`: the fields of `DataOptions`.
        """
        unknown = set(only or ()) - set(parts)
        if unknown:
            raise unknown_name("part", min(unknown), parts)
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
                from raymeta.engine.private_ray import NotPrivate
                from raymeta.engine.ray_connection import connected_ray

                with suppress(NotPrivate):  # this Ray is too old for that, so each part runs in this process
                    stack.enter_context(connected_ray(None if workers in (1, -1) else workers, address))
            running = {"seed": seed, "workers": workers, "address": address, "progress": progress}
            wanted = [name for name in parts if not only or name in only]
            yield cls(session.folder, dataset, parts, wanted, {"data": dataset, **data_options}, running)

    def fit(self, name: str, methods: Mapping[str, Method], **design: Any) -> None:
        """Score several methods on the same nested folds.

        Parameters
        ----------
        name : str
            One of the `parts`.
        methods : dict of Method
            By label. The first is the paper's own.
        **design
            Further arguments of `raymeta.fit`, such as `folds`.
        """
        self._check_classes()
        if self._begin(name):
            (label, method), *rivals = methods.items()
            fit(rivals=dict(rivals), **vars(method), **design, **self._reading, **self._place(name))
            self._end(Part(name, self._titles[name], "fit", method=label))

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
        """Run optimizers repeatedly on tasks on the table.

        Parameters
        ----------
        name : str
            One of the `parts`.
        optimizers : str, list or dict
            As for `raymeta.compare`. The first is the paper's own.
        tasks : list of DataTask
            What the optimizers search.
        axis : (str, list of float), optional
            If the tasks are a sweep, what they vary and its value in each.
        random_mask : bool, default=False
            Whether to add a random panel of the first optimizer's mean size, on the same splits.
        **design
            Further arguments of `raymeta.compare`, such as `runs`.
        """
        self._check_classes()
        if not self._begin(name):
            return
        study = compare(optimizers, tasks, **design, **self._reading, **self._place(name))
        control = None
        if random_mask:
            runs = study.read_table("runs.csv")
            size = round(runs.loc[runs["optimizer"] == runs["optimizer"][0], "panel_size"].mean())
            # Under this name it stands in for the random search that every comparison has.
            mask = {RANDOM: resolve(RandomMask, size=max(1, size - len(self.dataset.keep)))}
            control = f"{name}-random-mask-{size}"
            compare(mask, tasks, **{**design, "evaluations": 1}, **self._reading, **self._place(control))
        self._end(Part(name, self._titles[name], "tasks", axis=axis, random_mask=control))

    def benchmark(self, name: str, optimizers: Any, suite: str, **design: Any) -> None:
        """Run optimizers repeatedly on test functions.

        Parameters
        ----------
        name : str
            One of the `parts`.
        optimizers : str, list or dict
            As for `raymeta.compare`. The first is the paper's own.
        suite : str
            The problems, such as "cec2022".
        **design
            Further arguments of `raymeta.compare`, such as `runs`.
        """
        if self._begin(name):
            compare(optimizers, suite, **design, **self._place(name))
            self._end(Part(name, self._titles[name], "functions"))

    def _check_classes(self) -> None:
        if self.dataset.task != "classification":
            raise UserError(
                f"A paper's overview shows scores for classes, and this table is for {self.dataset.task}. "
                "Call raymeta.fit or raymeta.compare instead."
            )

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

    def _end(self, part: Part) -> None:
        done = {each.name: asdict(each) for each in [*read_parts(self.folder), part]}
        in_order = {name: done[name] for name in self._titles if name in done}
        self.folder.write_json(SUMMARY, {"parts": in_order, "reading": self.dataset.describe()})
        write_report(self.folder)


def _shortened(dataset: Dataset, most_rows: int | None, seed: int) -> Dataset:
    if most_rows is None or len(dataset.labels) <= most_rows:
        return dataset
    rows = subsample(dataset.labels, dataset.groups, most_rows, seed)
    note = f"Only {len(rows):,} of the {len(dataset.labels):,} rows were used, drawn at random."
    return replace(dataset.select(rows), decisions=[*dataset.decisions, *as_decisions([note], "layout")])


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
