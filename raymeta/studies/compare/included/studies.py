"""The runs of another comparison, from its folder."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.case import Case
from raymeta.analysis.pairwise import CONTROL
from raymeta.errors import UserError
from raymeta.results.folder import ResultsFolder, open_results
from raymeta.studies.compare.benchmarks import Benchmark
from raymeta.studies.compare.included.sources import Included, Source, refuse_budget, refuse_missing
from raymeta.studies.compare.records import Record, Run
from raymeta.studies.compare.schedule import Schedule

# The columns of runs.csv that are no part of `Record.columns`.
_USUAL = {"optimizer", "problem", "dim", "run", "seed", "source", *(each.name for each in fields(Record))}


def read_study(source: Source, schedule: Schedule, data_hash: str | None) -> Included:
    """Every optimizer's runs on the problems of this study, but for those that this study makes itself."""
    if (source.evaluations, source.dim, source.values) != (None, None, None):
        raise UserError("A study's folder knows its own evaluations, dim and values. Leave them out.")
    other = _OtherStudy(open_results(source.content, "compare"))
    same = other.repeated(schedule)
    names = [name for name in other.runs["optimizer"].unique() if name != CONTROL and name not in same]
    if not names:
        raise UserError("It has no optimizer that this study does not run itself.")

    runs = []
    for benchmark in schedule.benchmarks:
        case = other.matching_case(benchmark, names[0])
        rows = case.rows(other.runs)
        rows = rows[rows["optimizer"].isin(names)]
        if case.test_share is not None:
            rows = _on_the_same_splits(rows, other, benchmark, schedule, data_hash)
        runs += [other.run(number, row, case, benchmark.case, source.name) for number, row in rows.iterrows()]

    release = other.folder.earlier_release
    notes = [f"The runs in {source.name} were made by raymeta {release}, whose methods may differ."]
    return Included(runs, [], notes if release else [])


class _OtherStudy:
    def __init__(self, folder: ResultsFolder) -> None:
        self.folder = folder
        self.study = folder.study
        self._summary = folder.read_json("summary.json")
        self._cases = [Case(**each) for each in self._summary["cases"]]
        self.runs = folder.read_table("runs.csv")
        self._solutions = folder.read_table("solutions.csv", ["solution"])["solution"].fillna("")
        self._arrays = folder.read_arrays("curves.npz")
        self._fronts, self._designs = (
            folder.read_table(name) if folder.has(name) else None
            for name in ("fronts.csv", "tables/designs.csv")
        )

    def repeated(self, schedule: Schedule) -> set[str]:
        """The optimizers that this study has under the same name, and would run in the same way."""
        if self.folder.earlier_release:
            return set()
        labels = self._summary["labels"]
        return {
            each.name
            for each in schedule.entrants
            if self.study["sources"].get(each.key) == each.source
            and labels.get(each.name, each.name) == each.algorithm.label
        }

    def matching_case(self, benchmark: Benchmark, optimizer: str) -> Case:
        ours = benchmark.case
        dims = {case.dim: place for place, case in enumerate(self._cases) if case.problem == ours.problem}
        if ours.dim not in dims:
            raise refuse_missing(ours.problem, ours.dim, optimizer, list(dims))
        theirs = self._cases[dims[ours.dim]]
        budget = self._arrays["checkpoints"][dims[ours.dim], -1]
        if budget != benchmark.evaluations:
            raise refuse_budget(ours.problem, optimizer, budget, benchmark.evaluations)

        if self.folder.earlier_release:  # whose digests were of other things
            is_same = (theirs.column, theirs.constrained) == (ours.column, ours.constrained)
            is_same &= theirs.optimum == ours.optimum or ours.problem.startswith("bbob-")
        else:
            is_same = self.study["sources"][ours.label] == benchmark.source()
        if not is_same:
            raise UserError(f"Its problem {ours.problem} is defined differently from this study's.")
        return theirs

    def run(self, number: Any, row: pd.Series, theirs: Case, ours: Case, source: str) -> Run:
        """The run in this row of runs.csv."""
        known = row.dropna()
        record = Record(
            evaluations=int(row["evaluations"]),
            best=row["best"],
            iterations=known.get("iterations"),
            # On BBOB, a curve is of values or of errors, as its case's optimum says.
            curve=self._arrays["curve"][number] - ((theirs.optimum or 0) - (ours.optimum or 0)),
            diversity=self._arrays["diversity"][number],
            error=row["error"],
            seconds=row["seconds"],
            failures=int(row["failures"]),
            solution=self._solutions[number],
            columns={name: value for name, value in known.items() if name not in _USUAL},
        )
        if ours.constrained:  # beside other problems' empty cells, the table has it as text
            record.columns["feasible"] = row["violation"] == 0
        if "hits" in self._arrays and not np.isnan(self._arrays["hits"][number]).any():
            record.hits = self._arrays["hits"][number]
        if self._designs is not None:
            design = _of_run(theirs.rows(self._designs), row)
            record.constraints = design["value"][design["quantity"].str.fullmatch(r"g\d+")].tolist()
        if self._fronts is not None and ours.objectives:
            front = _of_run(theirs.rows(self._fronts), row)
            record.front = front[list(ours.objectives)].to_numpy()
            record.front_solutions = front["solution"].tolist()
        return Run(row["optimizer"], ours.problem, ours.dim, row["run"], known.get("seed"), record, source)


def _of_run(table: pd.DataFrame, run: pd.Series) -> pd.DataFrame:
    return table[(table["optimizer"] == run["optimizer"]) & (table["run"] == run["run"])]


def _on_the_same_splits(
    rows: pd.DataFrame, other: _OtherStudy, benchmark: Benchmark, schedule: Schedule, data_hash: str | None
) -> pd.DataFrame:
    """Scores on data can be compared only split by split."""
    settings = other.study["settings"]
    if other.study["data_hash"] != data_hash:
        raise UserError("It was run on other data, or read them in another way.")
    for name, ours in (("seed", schedule.seed), ("test_share", benchmark.case.test_share)):
        if settings[name] != ours:
            raise UserError(f"It held out other rows. Use `--{name.replace('_', '-')} {settings[name]}`.")
    if settings["runs"] < schedule.runs:
        raise UserError(f"It has fewer splits. Use `--runs {settings['runs']}`.")
    return rows[rows["run"] < schedule.runs]
