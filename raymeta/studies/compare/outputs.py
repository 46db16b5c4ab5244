"""The files that a comparison writes. The report typesets its tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raymeta.analysis.comparison import compare_runs, deciding_test
from raymeta.analysis.running_times import TARGETS
from raymeta.analysis.sensitivity import sensitivity
from raymeta.analysis.standings import against_baselines, cautions, few_names, finding
from raymeta.analysis.trajectories import centre_bias
from raymeta.engine.failures import Failures
from raymeta.problems.bbob import BBOBProblem
from raymeta.problems.problem import Problem
from raymeta.results.folder import ResultsFolder
from raymeta.studies.compare import cec, suite_tables
from raymeta.studies.compare.diagnostics import BIAS_DIM, BIAS_RUNS, Diagnosis, Diagnostics
from raymeta.studies.compare.functions import FunctionBenchmark
from raymeta.studies.compare.held_out import held_out_table
from raymeta.studies.compare.included import Included
from raymeta.studies.compare.ioh_export import ARCHIVE, ioh_archive
from raymeta.studies.compare.records import Run, checkpoints
from raymeta.studies.compare.schedule import Results, Schedule
from raymeta.wording import counted, in_words

if TYPE_CHECKING:
    from raymeta.studies.compare.data_benchmarks import Baselines

SUMMARY = "summary.json"
PLACE = ["optimizer", "problem", "dim", "run"]
# What only some studies write. One that has since dropped an optimizer or a problem must not keep it.
OPTIONAL_TABLES = ("centre_bias", "complexity", "designs", "ert", "held_out", "sensitivity")
OPTIONAL_FILES = (
    *(f"tables/{name}.{suffix}" for name in OPTIONAL_TABLES for suffix in ("csv", "md", "tex")),
    "baselines.csv",
    "fronts.csv",
    "landscape.npz",
    ARCHIVE,
)


def write_results(
    folder: ResultsFolder,
    schedule: Schedule,
    results: Results,
    included: Included,
    reference: str,
    readings: Mapping[str, Any],
) -> None:
    """Every file but the report. `readings` says how any tables of data were read."""
    _remove_outdated(folder)
    cases = [each.case for each in schedule.benchmarks]
    by_case: dict[tuple[str, int], list[Run]] = {(case.problem, case.dim): [] for case in cases}
    for run in [*results.runs, *included.runs]:
        by_case[run.problem, run.dim].append(run)
    runs = [run for each in by_case.values() for run in each]
    table = _write_runs(folder, runs, [each.evaluations for each in schedule.benchmarks])
    _write_suite_files(
        folder, {each: by_case[each.case.problem, each.case.dim] for each in schedule.functions}
    )
    result_files = cec.result_files(runs)
    for name, text in result_files.items():
        folder.write_text(name, text)
    if results.complexities:
        folder.write_table("tables/complexity.csv", suite_tables.complexity(results.complexities))

    comparison = compare_runs(table, cases, reference, included.reported)
    folder.write_table("tables/summary.csv", comparison.summary)
    folder.write_table("tables/tests.csv", comparison.tests)
    folder.write_table("tables/ranks.csv", comparison.ranks)
    folder.write_table("tables/means.csv", comparison.means)
    variants = {each.name: each.variant for each in schedule.entrants if each.variant is not None}
    if variants:
        folder.write_table("tables/sensitivity.csv", sensitivity(comparison.summary, variants))

    problems = [each.problem for each in schedule.functions]
    notes = [
        *dict.fromkeys(each.caution for each in problems if each.caution),
        *included.notes,
        *_failures(runs),
        *cautions(comparison, cases, reference, schedule.runs),
    ]
    ranking = comparison.ranking
    summary = {
        "finding": finding(comparison, cases, reference),
        "reference": reference,
        "test": deciding_test(cases),
        "ranking": {"test": ranking.test, "p": ranking.p, "critical_difference": ranking.critical_difference},
        "cases": [case._asdict() for case in cases],
        "definitions": {each.name: _definition(each) for each in problems if _definition(each)},
        "labels": {e.name: e.algorithm.label for e in schedule.entrants if e.name != e.algorithm.label},
        "result_files": list(result_files),
        **readings,
    }
    if results.baselines:
        notes += _write_held_out(folder, table, results.baselines)
    diagnoses = {name: each for name, each in results.diagnoses.items() if isinstance(each, Diagnosis)}
    for name in results.diagnoses.keys() - diagnoses.keys():
        notes.append(f"{name} skipped the centre-bias check: {results.diagnoses[name]}")
    if schedule.diagnostics is not None and diagnoses:
        notes += _write_centre_bias(folder, diagnoses)
        summary["diagnostics"] = _write_landscape(folder, schedule.diagnostics, diagnoses)
    folder.write_json(SUMMARY, summary | {"notes": notes})


def _remove_outdated(folder: ResultsFolder) -> None:
    """A user may have put other entries' CEC files beside ours, and those stay."""
    for name in OPTIONAL_FILES:
        (folder.path / name).unlink(missing_ok=True)
    ours = set(folder.read_json(SUMMARY).get("result_files", [])) if folder.has(SUMMARY) else set()
    for file in folder.path.glob("cec*/*.txt"):
        if file.relative_to(folder.path).as_posix() in ours:
            file.unlink()


def _write_runs(folder: ResultsFolder, runs: list[Run], budgets: list[int]) -> pd.DataFrame:
    """Returns the table of runs, with their solutions."""
    table = pd.DataFrame([run.row() for run in runs])
    for column in table.columns.intersection(["seed", "iterations", "instance"]):
        table[column] = table[column].astype("Int64")  # whole numbers, which some runs lack
    folder.write_table("runs.csv", table)
    table["solution"] = [run.record.solution for run in runs]
    folder.write_table("solutions.csv", table[[*PLACE, "solution"]])

    arrays = {
        "curve": np.array([run.record.curve for run in runs], float),
        "diversity": np.array([run.record.diversity for run in runs]),
        "checkpoints": np.array([checkpoints(each) for each in budgets]),
    }
    if any(run.record.hits is not None for run in runs):
        unknown = np.full(len(TARGETS), np.nan)
        arrays["hits"] = np.array([unknown if run.record.hits is None else run.record.hits for run in runs])
    folder.write_arrays("curves.npz", arrays)
    return table


def _write_suite_files(folder: ResultsFolder, by_benchmark: Mapping[FunctionBenchmark, list[Run]]) -> None:
    tables = {
        "fronts.csv": suite_tables.fronts,
        "tables/designs.csv": suite_tables.best_designs,
        "tables/ert.csv": suite_tables.expected_running_times,
    }
    for name, rows_of in tables.items():
        table = pd.DataFrame([row for each, runs in by_benchmark.items() for row in rows_of(each, runs)])
        if "solution" in table:
            table["solution"] = table.pop("solution")  # after every problem's objectives
        if len(table):
            folder.write_table(name, table)

    traced = [
        (benchmark.problem, run)
        for benchmark, runs in by_benchmark.items()
        for run in runs
        if isinstance(benchmark.problem, BBOBProblem) and run.record.trace is not None
    ]
    if traced:
        folder.write_bytes(ARCHIVE, ioh_archive(traced))


def _definition(problem: Problem) -> str:
    """What another study must share for its results to be comparable."""
    if problem.reference_point is None:
        return problem.formulation
    return f"Hypervolume is measured up to ({', '.join(f'{each:g}' for each in problem.reference_point)})."


def _write_held_out(folder: ResultsFolder, runs: pd.DataFrame, by_table: "list[Baselines]") -> list[str]:
    """Returns how the best optimizer of each task compares with the baselines."""
    scores = pd.concat([each.scores.assign(problem=each.name) for each in by_table])
    folder.write_table("baselines.csv", scores if len(by_table) > 1 else by_table[0].scores)
    folder.write_table("tables/held_out.csv", pd.concat([held_out_table(runs, each) for each in by_table]))
    return [
        note
        for each in by_table
        for case in each.cases
        for note in against_baselines(case, runs, each.scores)
    ]


def _write_centre_bias(folder: ResultsFolder, diagnoses: Mapping[str, Diagnosis]) -> list[str]:
    """Returns a sentence on the optimizers that are biased, if any are."""
    runs = [{"optimizer": name, **run._asdict()} for name, each in diagnoses.items() for run in each.bias]
    table = centre_bias(pd.DataFrame(runs))
    folder.write_table("tables/centre_bias.csv", table)
    biased = list(table.loc[table["biased"], "optimizer"].unique())
    if not biased:
        return []
    return [
        f"Centre bias: {in_words(biased, limit=12)} did far better with the optimum at the origin "
        "than with it moved, so functions that have it there are no fair test."
    ]


def _write_landscape(
    folder: ResultsFolder, diagnostics: Diagnostics, diagnoses: Mapping[str, Diagnosis]
) -> dict[str, Any]:
    """Returns what the report needs to know of the diagnostics."""
    landscape = diagnostics.landscape
    arrays = {
        "history": np.array([each.history for each in diagnoses.values()]),
        "found": np.array([each.found for each in diagnoses.values()]),
        "surface": diagnostics.surface(),
        "bounds": landscape.bounds,
    }
    folder.write_arrays("landscape.npz", arrays)
    return {"landscape": landscape.name, "optimizers": list(diagnoses), "runs": BIAS_RUNS, "dim": BIAS_DIM}


def _failures(runs: list[Run]) -> list[str]:
    """A sentence for each problem on which candidates failed, or the best found broke a constraint."""
    tallies: dict[str, Failures] = {}
    infeasible: dict[str, list[str]] = {}  # the optimizer of each such run
    for run in runs:
        tally = tallies.setdefault(run.problem, Failures())
        tally.tried += run.record.evaluations
        tally.failed += run.record.failures
        tally.first_error = tally.first_error or run.record.first_error
        if run.record.columns.get("violation", 0) > 0:
            infeasible.setdefault(run.problem, []).append(run.optimizer)
    notes = [
        f"On {name}, failed candidates counted as worst. {each}"
        for name, each in tallies.items()
        if each.failed
    ]
    for problem, names in infeasible.items():
        notes.append(
            f"On {problem}, {counted(len(names), 'run')} of {few_names(list(dict.fromkeys(names)))} "
            "found no feasible point. Such runs rank last, and means leave them out."
        )
    return notes
