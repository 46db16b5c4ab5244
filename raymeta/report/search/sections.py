"""The page of a search."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

import raymeta
from raymeta.errors import listing
from raymeta.report.page import Block, Facts, Notes, Page, PageTable, Quote, Section
from raymeta.report.search import charts
from raymeta.report.search.findings import Findings, named_values, settings_text, value_text
from raymeta.search.table import Setting, at_most, is_number
from raymeta.search.trial import State, Trial
from raymeta.spaces.nesting import ABSENT

TRIALS = "trials.csv"
CHARTS = ("progress", "importances", "effects", "parallel-coordinates", "curves", "front")
EDGE = 0.05  # of a range, at each end
LEAST_ORDERED = 3  # values: of two, each is an end
MOST_NOTES, MOST_ROWS, MOST_COLUMNS = 6, 10, 8
NEGLIGIBLE = 0.01  # an importance
LEAST_EXPLAINED = 0.3  # of the results' variance, for a model to be trusted
EXTREMES = {"min": "lowest", "max": "highest"}
ENDINGS = {
    "evaluations": "Finished: the budget is spent",
    "exhausted": "Finished: no settings are left to try",
    "target": "Finished: the target was reached",
    "patience": "Finished: the trials had stopped improving",
    "callback": "Finished: the callback ended it",
    "timeout": "Finished: its time ran out",
}


def build(found: Findings) -> Page:
    parts: dict[str, Sequence[Block]] = {}
    if found.best is not None:
        parts = {
            "Best settings": _best(found, found.best),
            "The front": _front(found),
            "Progress and importances": _progress(found),
            "Effect of each setting": [charts.effects(found)] if found.settings else [],
            "Settings together": [charts.parallel_coordinates(found)] if len(found.settings) > 1 else [],
            "Curves": list(filter(None, [charts.curves(found)])),
            "Leading trials": [_leading(found)],
        }
    parts["Failures"] = _failures(found)
    parts["The search"] = _about(found)
    is_sound = found.best is not None and found.best.feasible
    return Page(
        "A search of settings",
        _lead(found),
        [Section(title, blocks) for title, blocks in parts.items() if blocks],
        _tiles(found),
        tone="neutral" if is_sound else "warning",
        footer=f"raymeta {raymeta.__version__}. The command raymeta report brings this page up to date.",
    )


def _lead(found: Findings) -> str:
    best, ended = found.best, len(found.trials) - len(found.with_state(State.RUNNING))
    trials = f"{ended:,} trial{'s' * (ended != 1)}{'' if found.search.finished else ' so far'}"
    if best is None:
        return f"Of {trials}, none has a result." if ended else "No trial has ended yet."
    if not best.feasible:
        return f"Of {trials}, none meets the constraints. Trial {best.number} comes nearest."
    extreme = EXTREMES[found.modes[0]]
    lead = f"Of {trials}, trial {best.number} has the {extreme} {found.metrics[0]}: {best.value:.6g}."
    return f"{lead} The front holds {len(found.front):,}." if found.front else lead


def _tiles(found: Findings) -> dict[str, object]:
    tiles: dict[str, object] = {}
    if found.best is not None and found.recommended is not None:
        tiles[f"Best {found.metrics[0]}"] = value_text(found.best.value)
        tiles["Recommended: expected"] = value_text(found.recommended.value)
    titles = {State.COMPLETE: "Complete", State.PRUNED: "Stopped early", State.FAILED: "Failed"}
    for state, title in (titles | {State.RUNNING: "Not ended"}).items():
        count = len(found.with_state(state))
        if count or state == State.COMPLETE:
            tiles[title] = count
    return tiles


def _best(found: Findings, best: Trial) -> list[Block]:
    recommended = found.recommended
    assert recommended is not None
    picks = {"Best": best}
    if recommended.number != best.number:
        picks["Recommended"] = found.trials[recommended.number]
    if found.search.chosen is not None:
        picks["Refitted"] = found.search.chosen
    blocks: list[Block] = [Notes(_edge_notes(found, best), warning=True), _picks_table(found, picks)]
    if "Recommended" in picks:
        blocks.append(
            f"The best value may be partly luck. A model of all the results expects more of trial "
            f"{recommended.number} if it is run again: {value_text(recommended.value)}. It gave "
            f"{value_text(picks['Recommended'].value)}. If the same settings always give the same result, "
            "use the best."
        )
    for title, trial in picks.items():
        command = trial.details.get("command")
        if isinstance(command, str | list):
            line = command if isinstance(command, str) else shlex.join(map(str, command))
            blocks += [f"To run the {title.lower()} trial again:", Quote(line)]
        else:
            literal = _literal(found.whole_parameters(trial.number))
            blocks += [f"The {title.lower()} settings, in full:", Quote(literal)]
    return blocks


def _literal(parameters: Any) -> str:
    return repr(parameters.tolist() if isinstance(parameters, np.ndarray) else parameters)


def _picks_table(found: Findings, picks: dict[str, Trial]) -> PageTable:
    values = {f"{title}: trial {t.number}": named_values(t.parameters) for title, t in picks.items()}
    ranges = {setting.name: _range_text(setting) for setting in found.table.settings}
    names = list(dict.fromkeys(name for each in values.values() for name in each))
    names.sort(key=lambda name: -found.importances.get(name, 0))
    columns: dict[str, list[Any]] = {"Setting": names}
    for title, own in values.items():
        columns[title] = [value_text(own[name]) if name in own else None for name in names]
    columns["Searched"] = [ranges.get(name) for name in names]
    return PageTable(pd.DataFrame(columns), limit=30)


def _range_text(setting: Setting) -> str:
    numbers = setting.numbers
    if numbers is None:
        shown = ", ".join(map(value_text, setting.choices[:MOST_COLUMNS]))
        return shown + (", …" if len(setting.choices) > MOST_COLUMNS else "")
    return (
        f"{value_text(numbers.low)} to {value_text(numbers.high)}{', on a log scale' if numbers.log else ''}"
    )


def _edge_notes(found: Findings, best: Trial) -> list[str]:
    """The best value may lie beyond a range. With several objectives an end is often best in the first."""
    if found.front:
        return []
    row = found.table.trials.index(best)
    notes: list[str] = []
    minor = []
    for setting in found.settings:
        edge = _edge(setting, setting.values[row])
        if edge and len(notes) < MOST_NOTES and found.importances.get(setting.name, 1) >= NEGLIGIBLE:
            notes.append(
                f"The best {setting.name}, {value_text(setting.values[row])}, lies at the {edge} edge of its "
                f"range ({_range_text(setting)}). Widen the range there, if you can."
            )
        elif edge:
            minor.append(setting.name)
    if minor:
        notes.append(f"Of the settings that matter less, these are best at an edge: {listing(minor)}.")
    return notes


def _edge(setting: Setting, value: Any) -> str | None:
    numbers = setting.numbers
    if value is ABSENT:
        return None
    if numbers is None:
        is_ordered = len(setting.choices) >= LEAST_ORDERED and all(map(is_number, setting.choices))
        return {setting.choices[0]: "lower", setting.choices[-1]: "upper"}.get(value) if is_ordered else None
    if numbers.size < LEAST_ORDERED:
        return None
    low, high = numbers.decode(np.array([EDGE, 1 - EDGE]))
    if value <= low:
        return "lower"
    return "upper" if value >= high else None


def _progress(found: Findings) -> list[Block]:
    blocks: list[Block] = [charts.progress(found)]
    if found.surrogate is None:
        return [*blocks, "There are no importances: they need results that differ, and at most 200 settings."]
    explained = found.surrogate.explained()
    trust = f"The model behind the importances predicts {explained:.0%} of the variation between trials."
    if explained < LEAST_EXPLAINED:
        warning = f"{trust} Take them as a guess: the trials are too few, or their results are mostly noise."
        return [*blocks, charts.importances(found), Notes([warning], warning=True)]
    return [*blocks, charts.importances(found), trust]


def _front(found: Findings) -> list[Block]:
    if not found.front:
        return []
    rest = f"The rest of this page follows {found.metrics[0]}."
    shown = at_most(MOST_ROWS, found.front)
    caption = f"{len(shown)} of its {len(found.front):,} trials, from one end to the other."
    return [charts.front(found), PageTable(_rows(found, shown), caption, file=TRIALS), rest]


def _leading(found: Findings) -> PageTable:
    ranked = sorted((trial for trial in found.trials if trial.values), key=lambda trial: trial.standing)
    return PageTable(_rows(found, ranked[:MOST_ROWS]), file=TRIALS)


def _rows(found: Findings, trials: Sequence[Trial]) -> pd.DataFrame:
    """With the most important settings."""
    values = [named_values(trial.parameters) for trial in trials]
    names = list(dict.fromkeys(name for each in values for name in each))
    names = sorted(names, key=lambda name: -found.importances.get(name, 0))[:MOST_COLUMNS]
    rows = []
    for trial, own in zip(trials, values, strict=True):
        settings = [value_text(own[name]) if name in own else None for name in names]
        rows.append([str(trial.number), *(f"{each:.6g}" for each in trial.values), *settings, trial.seconds])
    return pd.DataFrame(rows, columns=["Trial", *found.metrics, *names, "Seconds"])


def _failures(found: Findings) -> list[Block]:
    by_cause: dict[str, list[Trial]] = {}
    for trial in found.with_state(State.FAILED):
        by_cause.setdefault(trial.error or "Its value was NaN.", []).append(trial)
    if not by_cause:
        return []
    frame = pd.DataFrame(_failure_rows(by_cause)).dropna(axis="columns", how="all")
    return [PageTable(frame, file=TRIALS, limit=MOST_ROWS)]


def _failure_rows(by_cause: dict[str, list[Trial]]) -> Iterator[dict[str, Any]]:
    for cause, trials in sorted(by_cause.items(), key=lambda item: -len(item[1])):
        first = trials[0]
        yield {
            "Trials": len(trials),
            "Cause": cause[:500],
            "The first": f"Trial {first.number}: {settings_text(first.parameters)[:300]}",
            "Its output": first.details.get("output"),
        }


def _about(found: Findings) -> list[Block]:
    search = found.search
    goals = [f"{EXTREMES[mode]} {name}" for name, mode in zip(found.metrics, found.modes, strict=True)]
    facts = {
        "State": ENDINGS.get(search.finished or "", "Finished" if search.finished else "Not finished"),
        "Goal": ", ".join(goals),
        "Tune experiment": search.about.get("tune_experiment"),
        "Time in trials": _duration(sum(trial.seconds for trial in found.trials)),
    }
    if search.rounds:
        budget = search.rounds[-1].budget
        facts["Budget"] = None if budget is None else f"{budget:,} trials"
        facts["Optimizer"] = ", then ".join(dict.fromkeys(each.sampler for each in search.rounds))
        facts["Seed"] = str(search.strategy.seed)
    return [Facts({label: text for label, text in facts.items() if text is not None})]


def _duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
