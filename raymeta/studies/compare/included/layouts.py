"""Published results as people lay them out, to one entry a number."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raymeta.analysis.case import Case
from raymeta.errors import UserError, listing
from raymeta.reading.files import read_table
from raymeta.studies.compare.included.sources import Source

RUN = "run"  # the statistic of a single run's result
# Headings, in lower case and without spaces or marks.
KEYS = {
    "optimizer": "optimizer optimiser algorithm algorithms alg algo method solver name algorithmname",
    "problem": "problem problems function functions func fun fn f benchmark no functionno funcno funcnum fid "
    "functionid functionname functionnumber testfunction row",
    "suite": "suite testsuite benchmarksuite",
    "dim": "dim dims dimension dimensions d",
    "run": "run runs trial repeat rep replicate runno runid runnumber seed",
    "evaluations": "evaluations evals fes fe nfe nfes nfev maxfes maxfe maxnfe maxevals budget",
    "statistic": "statistic statistics stat stats metric metrics measure index item criteria criterion",
    "violation": "violation",
    "feasible": "feasible",
}
STATISTICS = {
    "mean": "mean avg ave aver average",
    "std": "std sd stdev stddev deviation standarddeviation",
    "median": "median med",
    "best": "best min minimum",
    "worst": "worst max maximum",
}
QUANTITIES = {
    "errors": "error errors err",
    "raw": "raw",
    "": "value values fitness fit cost objective score result results fval fbest gbest y hypervolume hv",
}
_KEY, _STATISTIC, _QUANTITY = (
    {word: name for name, words in each.items() for word in words.split()}
    for each in (KEYS, STATISTICS, QUANTITIES)
)
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?|inf"
# Such as 1.2E+03, 1.2E+03 ± 4.5E+02, or 1.2E+03 (4.5E+02) with the mark of a test.
_CELL = re.compile(rf"({_NUMBER})(?:(?:±|\+/?-|\()({_NUMBER})\)?)?\(?[-+=≈~*†‡]?\)?", re.IGNORECASE)
_BESIDE_RESULTS = re.compile(
    r".*(rank|time|seconds|pvalue|optimum|optimal|bias)s?|p|h|fopt|fmin|iter(ation)?s?|pop(ulation)?(size)?"
)
_SUITE = r"cec[\W_]?(?:20)?\d\d|bbob"
_UNNAMED = re.compile(r"column \d+|Unnamed: \d+|")
_RESULT_FILE = re.compile(r"(?P<optimizer>.+)_(?P<number>\d+)_(?P<dim>\d+)\.txt")

PLACE = ("optimizer", "suite", "problem", "dim", "evaluations")
FEWEST_RUNS = 3  # two numbers may well be a mean and a deviation
MOST_NUMBERED_OPTIMIZERS = 10
EXAMPLE = "Give it the columns optimizer, problem, dim, evaluations, run and error (or value, or mean)."


class Entry(NamedTuple):
    """One number of a table."""

    optimizer: str
    problem: str  # as this study names it, if it has it
    dim: float  # NaN where the table does not say, as for evaluations
    evaluations: float
    statistic: str  # RUN or one of STATISTICS
    number: float
    kind: str | None = None  # "errors" or "raw", if its heading says which
    violation: float = 0.0


class _Heading(NamedTuple):
    """What a column's name says about the numbers below it."""

    optimizer: str | None = None
    problem: str | None = None
    statistic: str | None = None
    kind: str | None = None


class ProblemNames:
    """Finds the study's problems under names such as F5, 5 and CEC2022_F05."""

    def __init__(self, cases: Sequence[Case], file_name: str) -> None:
        self.names = list(dict.fromkeys(case.problem for case in cases))
        self._known = {_plain(name): name for name in self.names}
        numbered = [re.fullmatch(r"(.+)-f\d+", name) for name in self.names]
        self._suites = list(dict.fromkeys(match[1] for match in numbered if match))
        self._suite_of_file = _suite_in(file_name)

    def find(self, cell: Any, suite_cell: Any = "") -> str | None:
        """The name of a problem of the study, or of another numbered function."""
        text = re.sub(r"\(x\)$", "", _text(cell))
        if _plain(text) in self._known:
            return self._known[_plain(text)]
        match = re.fullmatch(rf"(?:{_SUITE})?[\W_]*(?:f|func?|function)?[\W_]*(\d+)", text.lower())
        if match is None or not self._suites:
            return None
        suite = _suite_in(text) or _suite_in(_text(suite_cell)) or self._suite_of_file
        if suite is None and len(self._suites) > 1:
            raise UserError(
                f"Its problem {text!r} could be of {listing(self._suites)}. Write the name in full."
            )
        return f"{suite or self._suites[0]}-f{int(match[1])}"


def _suite_in(text: str) -> str | None:
    """Such as "cec2022" for "results_CEC'22"."""
    match = re.search(_SUITE, text.lower())
    if match is None:
        return None
    return "bbob" if match[0] == "bbob" else f"cec20{match[0][-2:]}"


def read_entries(source: Source, cases: Sequence[Case], reading: Mapping[str, Any]) -> list[Entry]:
    names = ProblemNames(cases, source.stem)
    if source.path is not None and source.path.is_dir():
        return list(_of_result_files(source.path, names))
    table = read_table(source.content, **reading).dropna(how="all").dropna(how="all", axis="columns")
    return list(_Layout(table, names, source.label or source.stem).entries())


def _of_result_files(folder: Path, names: ProblemNames) -> Iterator[Entry]:
    """A CEC entry: NAME_FUNCTION_DIM.txt has a row of errors for each checkpoint, and a column a run."""
    matches = [_RESULT_FILE.fullmatch(file.name) for file in sorted(folder.iterdir())]
    if not any(matches):
        raise UserError("It is neither a study's folder nor one of CEC result files, such as jSO_1_10.txt.")
    for match in filter(None, matches):
        try:
            rows = np.loadtxt((folder / match[0]).read_text().replace(",", " ").splitlines(), ndmin=2)
        except ValueError as error:
            raise UserError(f"{match[0]} is no matrix of numbers: {error}") from error
        if len(rows) not in (14, 16, 17):
            raise UserError(f"{match[0]} has {len(rows)} rows, where the protocols have 14, 16 or 17.")
        problem = names.find(match["number"]) or match["number"]
        final, spent = (rows[15], rows[16]) if len(rows) == 17 else (rows[-1], rows[-1] * np.nan)
        for result, evaluations in zip(final, spent, strict=True):
            yield Entry(match["optimizer"], problem, int(match["dim"]), evaluations, RUN, result, "errors")


class _Layout:
    """Optimizers, problems, runs and statistics may each run down a column or across the headings."""

    def __init__(self, table: pd.DataFrame, names: ProblemNames, lone_optimizer: str) -> None:
        self._table = table
        self._names = names
        self._lone_optimizer = lone_optimizer
        self._keys: dict[str, str] = {}  # the column of each of KEYS that the table has
        for column in table:
            key = _KEY.get(_plain(column)) or self._key_by_cells(column)
            if key is not None:
                self._keys.setdefault(key, column)
        unkeyed = table.columns.drop(self._keys.values())
        self._others = [column for column in unkeyed if self._may_hold_results(column)]

    def entries(self) -> Iterator[Entry]:
        table = self._table.copy()
        for key in self._keys.keys() & PLACE:
            table[self._keys[key]] = table[self._keys[key]].ffill()  # merged cells
        headings = self._headings()
        has_runs = self._has_runs(table)
        of_runs = [
            column
            for column, each in headings.items()
            if each.statistic in (None, "best") and not (each.optimizer or each.problem)
        ]
        if has_runs and len(of_runs) > 1:
            raise UserError(f"Any of {listing(of_runs)} could be a run's result. Keep one of them.")
        for _, row in table.iterrows():
            keys = {key: row[column] for key, column in self._keys.items()}
            for column, heading in headings.items():
                yield from self._entries_of(row[column], keys, heading, has_runs)

    def _key_by_cells(self, column: str) -> str | None:
        """A column of words under a heading that says nothing, or under none."""
        cells = self._table[column].dropna()
        if pd.api.types.is_numeric_dtype(cells) or cells.map(_is_result).mean() > 0.5:
            return None
        if cells.map(lambda cell: _plain(cell) in _STATISTIC).mean() >= 0.5:
            return "statistic"
        if cells.map(self._names.find).notna().any():
            return "problem"
        return "optimizer" if column == self._table.columns[0] else None

    def _may_hold_results(self, column: str) -> bool:
        is_something_else = _plain(column) in _KEY or _BESIDE_RESULTS.fullmatch(_plain(column))
        return not is_something_else and self._table[column].dropna().map(_is_result).any()

    def _has_runs(self, table: pd.DataFrame) -> bool:
        """Without a word on what they are, several numbers in one place are runs, and a lone one a mean."""
        if "statistic" in self._keys:
            return False
        place = [self._keys[key] for key in PLACE if key in self._keys]
        run = self._keys.get("run")
        if run is None or _plain(run) == "runs":  # which says how many there were
            places = table.groupby(place or np.zeros(len(table)), dropna=False)
            if places.size().max() < FEWEST_RUNS:
                return False
            for column in table.select_dtypes(exclude="number").columns.difference(
                [*self._keys.values(), *self._others]
            ):
                if places[column].nunique().max() > 1:  # so they may not be runs of one optimizer
                    raise UserError(f"It is unclear what its column {column!r} means. {EXAMPLE}")
            return True
        repeated = table[run][table.duplicated([*place, run])].dropna()
        if len(repeated):
            raise UserError(
                f"It has run {_text(repeated.iloc[0])} twice for one optimizer and problem. {EXAMPLE}"
            )
        return True

    def _headings(self) -> dict[str, _Heading]:
        """The columns of results."""
        if "problem" not in self._keys:
            by_problem = self._by_problem()
            if by_problem:
                return by_problem
        named = [column for column in self._others if not _UNNAMED.fullmatch(column)]
        headings = {column: _heading(column) for column in named}
        numbered = _numbered_runs(named or self._others)
        if numbered:
            kind = "errors" if "err" in numbered[0].lower() else None
            return dict.fromkeys(numbered, _Heading(statistic=RUN, kind=kind))
        anonymous = {column: each for column, each in headings.items() if each.optimizer is None}
        if anonymous:
            return self._of_one_kind(anonymous)
        # So the headings name optimizers. A first column without one holds the rows' numbers.
        unnamed = set(self._others) - {*named, self._table.columns[0]}
        if "optimizer" in self._keys or unnamed or not named:
            raise UserError(f"It is unclear which of {listing(self._table.columns)} hold results. {EXAMPLE}")
        return headings

    def _of_one_kind(self, headings: dict[str, _Heading]) -> dict[str, _Heading]:
        """Of errors and raw values side by side, the errors; but an infeasible run has none."""
        errors = [column for column, each in headings.items() if each.kind == "errors"]
        if not errors or len(errors) == len(headings):
            return headings
        use_errors = self._table[errors].notna().all(axis=None)
        return {
            column: each
            for column, each in headings.items()
            if (column in errors) == use_errors or each.statistic == "std"
        }

    def _by_problem(self) -> dict[str, _Heading]:
        """Where no column names the problems, the headings may; or else the study may have only one."""
        if all(map(_UNNAMED.fullmatch, self._table.columns)) and len(self._names.names) > 1:
            raise UserError(
                "It has no headings, so its numbers could be of any problems. Add a first row or column with "
                f"their names, such as {listing(self._names.names, 3)}."
            )
        problems = {column: self._names.find(column) for column in self._others if not column.isdecimal()}
        headings = {column: _Heading(problem=problem) for column, problem in problems.items() if problem}
        if not headings and len(self._names.names) > 1:
            raise UserError(f"It names none of the problems {listing(self._names.names, 3)}. {EXAMPLE}")
        return headings

    def _entries_of(
        self, cell: Any, keys: dict[str, Any], heading: _Heading, has_runs: bool
    ) -> Iterator[Entry]:
        problem = heading.problem or self._names.names[0]
        if "problem" in keys:
            problem = self._names.find(keys["problem"], keys.get("suite", "")) or _text(keys["problem"])
        optimizer = heading.optimizer or _text(keys.get("optimizer", self._lone_optimizer))
        statistic = heading.statistic
        if "statistic" in keys:
            statistic = _heading(_text(keys["statistic"])).statistic
            if statistic is None:  # such as a rank or a time
                return
        elif statistic is None or (has_runs and statistic == "best"):  # a run's best is its result
            statistic = RUN if has_runs else "mean"
        if "run" in keys and _plain(keys["run"]) in _STATISTIC:  # a row of means below the runs
            return

        match = _CELL.fullmatch(_compact(cell))
        if match is None and problem in self._names.names and not pd.isna(cell):
            raise UserError(f"The result of {optimizer} on {problem} is {cell!r}, which is no number.")
        entry = Entry(
            optimizer,
            problem,
            dim=_count(keys.get("dim")),
            evaluations=_count(keys.get("evaluations")),
            statistic=statistic,
            number=_number(match[1]) if match else math.nan,
            kind=heading.kind,
            violation=_violation(keys),
        )
        if match and match[2]:
            yield entry._replace(statistic="mean")
            yield entry._replace(statistic="std", number=_number(match[2]))
        else:
            yield entry


def _numbered_runs(columns: list[str]) -> list[str]:
    """Those such as Run 1, Run 2 and so on. A few under another word, as DE1 and DE2, are optimizers."""
    by_stem: dict[str, list[str]] = {}
    for column in columns:
        if column[-1:].isdecimal():
            by_stem.setdefault(_plain(column).rstrip("0123456789"), []).append(column)
    for stem, numbered in by_stem.items():
        says_run = stem in ("", "r", "var", "column") or _KEY.get(stem) == "run" or stem in _QUANTITY
        if says_run or len(numbered) >= MOST_NUMBERED_OPTIMIZERS:
            return numbered
    return []


def _heading(column: str) -> _Heading:
    """From names such as "Mean error", "BestFitness" and "jSO std"."""
    words = [word for word in re.split(r"[\s_()\[\].±/]+|(?<=[a-z]{3})(?=[A-Z][a-z])", column) if word]
    if _plain(column) in _STATISTIC:
        words = [column]
    if re.search(r"\w[/_-]best[/_-]", column):  # the name of a variant such as DE/best/1
        return _Heading(optimizer=column)
    statistics = [_STATISTIC[_plain(word)] for word in words if _plain(word) in _STATISTIC]
    quantities = [_QUANTITY[_plain(word)] for word in words if _plain(word) in _QUANTITY]
    if not statistics and not quantities:
        return _Heading(optimizer=column)
    known = {*_STATISTIC, *_QUANTITY, "final", "f", "function", "dev"}
    optimizer = " ".join(word for word in words if _plain(word) not in known)
    if optimizer.isdecimal():  # a heading that is repeated, as in "mean.1"
        optimizer = ""
    kinds = [kind for kind in quantities if kind]
    return _Heading(
        optimizer or None, None, statistics[0] if statistics else None, kinds[0] if kinds else None
    )


def _violation(keys: dict[str, Any]) -> float:
    if pd.notna(keys.get("violation")):
        return float(keys["violation"])
    return math.inf if _plain(keys.get("feasible")) in ("false", "no", "0") else 0.0


def _count(cell: Any) -> float:
    """A dimension or a budget, also as 10D or D=10."""
    if pd.isna(cell):
        return math.nan
    match = re.fullmatch(r"(?:d=?)?(\d+(?:\.\d+)?(?:e\+?\d+)?)d?", _compact(cell).lower())
    if match is None:
        raise UserError(f"{cell!r} should be a number of dimensions or evaluations.")
    return float(match[1])


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _is_result(cell: Any) -> bool:
    return _CELL.fullmatch(_compact(cell)) is not None


def _compact(cell: Any) -> str:
    return "".join(_text(cell).split()).replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")


def _text(cell: Any) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15
    text = str(int(cell)) if is_whole else unicodedata.normalize("NFC", str(cell))
    return text.strip().strip("'")  # MATLAB may quote its strings


def _plain(cell: Any) -> str:
    return re.sub(r"[\W_]+", "", _text(cell)).casefold()
