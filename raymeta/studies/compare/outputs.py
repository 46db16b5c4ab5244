"""The files that a comparison writes."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raymeta.analysis.comparison import compare_runs, deciding_test
from raymeta.analysis.intervals import wilson
from raymeta.analysis.resampled import corrected_t_test
from raymeta.analysis.stability import nogueira
from raymeta.analysis.standings import against_baselines, cautions, few_names, finding
from raymeta.analysis.trajectories import centre_bias
from raymeta.engine.failures import Failures
from raymeta.problems.bbob import BBOBProblem
from raymeta.problems.problem import Problem
from raymeta.results.folder import ResultsFolder
from raymeta.results.typeset import to_latex, to_markdown
from raymeta.studies.compare.benchmarks import Benchmark
from raymeta.studies.compare.diagnostics import BIAS_DIM, BIAS_RUNS, Diagnostics
from raymeta.studies.compare.functions import FunctionBenchmark
from raymeta.studies.compare.ioh_export import ARCHIVE, ioh_archive
from raymeta.studies.compare.recorder import Record, checkpoints
from raymeta.wording import counted, in_words

if TYPE_CHECKING:
    from raymeta.studies.compare.data_benchmarks import Baselines

FIRST_COLUMNS = ["optimizer", "problem", "dim", "run", "seed", "evaluations", "best", "error", "seconds"]
PLACE = FIRST_COLUMNS[:4]


def write_results(
    folder: ResultsFolder,
    benchmarks: list[Benchmark],
    records: list[Record],
    reference: str,
    extra: dict[str, Any],
    baselines: "list[Baselines]",
) -> None:
    """The runs, their curves and solutions, the tables, and summary.json with `extra` in it."""
    runs = pd.DataFrame([record["row"] for record in records])
    runs = runs.reindex(columns=list(dict.fromkeys([*FIRST_COLUMNS, *runs])))
    folder.write_table("runs.csv", runs)
    runs["solution"] = [each["solution"] for each in records]
    folder.write_table("solutions.csv", runs[[*PLACE, "solution"]])
    curves = {name: np.array([each[name] for each in records]) for name in ("curve", "diversity")}
    folder.write_arrays(
        "curves.npz", curves | {"checkpoints": [checkpoints(each.evaluations) for each in benchmarks]}
    )

    problems = {each.case[:2]: each.problem for each in benchmarks if isinstance(each, FunctionBenchmark)}
    _write_fronts_and_traces(folder, problems, records)

    cases = [each.case for each in benchmarks]
    comparison = compare_runs(runs, cases, reference)
    for name in ("summary", "tests", "ranks", "means"):
        write_tables(folder, name, getattr(comparison, name))
    notes = [
        *dict.fromkeys(each.caution for each in problems.values() if each.caution),
        *_failures(runs, records),
        *cautions(comparison, cases, reference, runs["run"].nunique()),
    ]
    if baselines:
        notes += _write_held_out(folder, runs, baselines)
    summary = {
        "finding": finding(comparison, cases, reference),
        "reference": reference,
        "test": deciding_test(cases),
        "ranking": {
            name: value for name, value in comparison.ranking._asdict().items() if name != "mean_ranks"
        },
        "cases": [case._asdict() for case in cases],
        "definitions": {each.name: text for each in problems.values() if (text := _definition(each))},
    }
    folder.write_json("summary.json", summary | extra | {"notes": notes + extra.get("notes", [])})


def _definition(problem: Problem) -> str:
    """What another study must share for its results to be comparable."""
    if problem.reference_point is None:
        return problem.formulation
    return f"Hypervolume is measured up to ({', '.join(f'{each:g}' for each in problem.reference_point)})."


def _write_fronts_and_traces(
    folder: ResultsFolder, problems: dict[Any, Problem], records: list[Record]
) -> None:
    fronts, traces = [], []
    for record in records:
        row = record["row"]
        problem = problems.get((row["problem"], row["dim"]))
        if isinstance(problem, BBOBProblem):
            traces.append((problem, record))
        elif problem is not None and "front" in record:
            values = dict(zip(problem.objective_names, record["front"].T, strict=True))
            solutions = list(map(problem.describe, record["front_points"]))
            fronts.append(pd.DataFrame({key: row[key] for key in PLACE} | values | {"solution": solutions}))
    if fronts:
        table = pd.concat(fronts)
        folder.write_table("fronts.csv", table[[*table.columns.drop("solution"), "solution"]])
    if traces:
        folder.write_bytes(ARCHIVE, ioh_archive(traces))


def write_tables(folder: ResultsFolder, name: str, table: pd.DataFrame) -> None:
    folder.write_table(f"tables/{name}.csv", table)
    folder.write_text(f"tables/{name}.md", to_markdown(table))
    folder.write_text(f"tables/{name}.tex", to_latex(table))


def _write_held_out(folder: ResultsFolder, runs: pd.DataFrame, by_table: "list[Baselines]") -> list[str]:
    """Mean scores of the tasks on data, beside the baselines'. Returns how the best of each compare."""
    frames = [pd.DataFrame(each.rows) for each in by_table]
    named = [frame.assign(problem=each.name) for frame, each in zip(frames, by_table, strict=True)]
    folder.write_table("baselines.csv", pd.concat(named) if len(frames) > 1 else frames[0])
    tables = [_held_out(runs, each, frame) for each, frame in zip(by_table, frames, strict=True)]
    write_tables(folder, "held_out", pd.concat(tables, ignore_index=True))
    return [
        note
        for each, frame in zip(by_table, frames, strict=True)
        for case in each.cases
        for note in against_baselines(case, runs, frame)
    ]


def _held_out(runs: pd.DataFrame, baselines: "Baselines", plain: pd.DataFrame) -> pd.DataFrame:
    named = plain.rename(columns={"model": "optimizer"}).assign(problem=baselines.name)
    groups = pd.concat([*(case.rows(runs) for case in baselines.cases), named]).groupby(
        ["problem", "optimizer"], sort=False
    )
    table = groups[[*plain.columns.drop(["model", "run"]), "panel_size"]].mean()
    splits = np.column_stack([scores for _, scores in groups[baselines.metric]])
    tests = [corrected_t_test(each, baselines.test_share) for each in splits.T]
    low, high = np.array([each.low for each in tests]), np.array([each.high for each in tests])
    if baselines.patients is not None:  # a share, which is no surer than Wilson's interval says
        floor, ceiling = wilson(splits.mean(axis=0), baselines.patients)
        low, high = np.clip(low, 0, floor), np.maximum(high, ceiling)
    table.insert(1, "low", low)
    table.insert(2, "high", np.minimum(high, 1))
    table["stability"] = [_stability(rows) for _, rows in groups]
    return table.reset_index()


def _stability(runs: pd.DataFrame) -> float:
    """How far one optimizer's panels agree from split to split; NaN where its solutions are no panels."""
    solutions = [json.loads(text or "null") for text in runs["solution"].dropna()]
    if len(solutions) < 2 or not all(isinstance(each, list) for each in solutions):
        return np.nan
    return nogueira(solutions, int(runs["dim"].iloc[0]))


def write_diagnostics(
    folder: ResultsFolder, diagnostics: Diagnostics | None, results: dict[str, dict[str, Any]]
) -> dict[str, Any]:
    """The centre-bias table and the landscape. Returns their part of summary.json."""
    ran = {name: each for name, each in results.items() if "skipped" not in each}
    notes = [
        f"{name} skipped the centre-bias check: {results[name]['skipped']}"
        for name in results
        if name not in ran
    ]
    if diagnostics is None or not ran:
        return {"notes": notes}
    runs = pd.DataFrame([{"optimizer": name, **row} for name, each in ran.items() for row in each["bias"]])
    table = centre_bias(runs)
    write_tables(folder, "centre_bias", table)
    if biased := list(table.loc[table["biased"], "optimizer"].unique()):
        notes.append(
            f"Centre bias: {in_words(biased, limit=12)} did far better with the optimum at the origin "
            "than with it moved, so functions that have it there are no fair test."
        )
    landscape = diagnostics.landscape
    searches = {name: np.array([each[name] for each in ran.values()]) for name in ("history", "found")}
    folder.write_arrays(
        "landscape.npz", searches | {"surface": diagnostics.surface(), "bounds": landscape.bounds}
    )
    about = {"landscape": landscape.name, "optimizers": list(ran), "runs": BIAS_RUNS, "dim": BIAS_DIM}
    return {"diagnostics": about, "notes": notes}


def _failures(runs: pd.DataFrame, records: list[Record]) -> list[str]:
    """A sentence for each problem on which candidates failed, or the best found broke a constraint."""
    notes = []
    for problem, rows in runs.groupby("problem", sort=False):
        if failed := int(rows["failures"].sum()):
            first = next(filter(None, (records[index]["first_error"] for index in rows.index)), None)
            tally = Failures(int(rows["evaluations"].sum()), failed, first)
            notes.append(f"On {problem}, failed candidates counted as worst. {tally}")
        if "violation" in rows and (infeasible := int((rows["violation"] > 0).sum())):
            names = few_names(list(rows["optimizer"][rows["violation"] > 0].unique()))
            notes.append(
                f"On {problem}, {counted(infeasible, 'run')} of {names} "
                "found no feasible point. Such runs rank last, and means leave them out."
            )
    return notes
