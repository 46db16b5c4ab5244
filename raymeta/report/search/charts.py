"""The figures of a search's report."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from raymeta.report.drawing import Canvas, Plot, Scale
from raymeta.report.page import Drawing
from raymeta.report.search.findings import Findings, settings_text, value_text
from raymeta.report.style import COLOURS, FULL, GREY, HALF, PALE
from raymeta.search.table import Setting, at_most
from raymeta.search.trial import SIGNS, State, Trial
from raymeta.spaces import Integer
from raymeta.spaces.nesting import ABSENT

BLUE, ORANGE, GREEN, PINK = COLOURS[:4]
MOST_BARS, MOST_EFFECTS, MOST_AXES, MOST_PAIRS = 15, 12, 8, 6
MOST_LINES, MOST_STEPS = 200, 200
LOG_RATIO = 50  # of the worst loss to the best, from which their axis is logarithmic
USUAL_SHARE, WIDEST = 0.9, 3  # an axis ends this many times as far from the best as the usual results do
LEADING_SHARE = 0.2  # of the trials, which stand out among the parallel coordinates


def progress(found: Findings) -> Drawing:
    canvas = Canvas(HALF, 3.4)
    last = len(found.trials) - 1
    plot = Plot(canvas, Scale("Trial", 0, last, whole=True), _value_scale(found, found.table.trials))
    _draw_trials(plot, found, np.array([trial.number for trial in found.table.trials], float))
    leaders: list[Trial] = []
    for trial in found.trials:
        counts = trial.state == State.COMPLETE and trial.feasible
        if counts and (not leaders or trial.standing < leaders[-1].standing):
            leaders.append(trial)
    leaders = at_most(MOST_STEPS, leaders)
    if leaders:
        numbers = np.repeat([*(trial.number for trial in leaders), last], 2)[1:-1]
        plot.line(numbers, np.repeat([trial.value for trial in leaders], 2), ORANGE, 1.5)
    caption = (
        "Each trial, and the best so far. Orange is the best trial, grey ones were stopped early, pink ones "
        "break a constraint, and crosses failed. A result far out is drawn at the edge."
    )
    return Drawing("progress", canvas.svg(), caption, wide=False)


def importances(found: Findings) -> Drawing:
    shares = list(found.importances.items())[:MOST_BARS]
    canvas = Canvas(HALF, 3.4)
    start, room = 0.34 * canvas.width, 0.54 * canvas.width
    spacing = min(canvas.height / len(shares), 34)
    for place, (name, share) in enumerate(shares):
        middle, length = (place + 0.5) * spacing, room * share / shares[0][1]
        canvas.text(start - 8, middle, name, "end", room=start - 8)
        canvas.bar(start, middle - 0.33 * spacing, max(length, 1), 0.66 * spacing, BLUE)
        canvas.text(start + length + 6, middle, f"{share:.1%}", "start")
    caption = (
        f"How much each setting moves {found.metrics[0]} across the whole space, its interactions included. "
        "A wider range makes a setting matter more."
    )
    return Drawing("importances", canvas.svg(), caption, wide=False)


def effects(found: Findings) -> Drawing:
    settings = found.settings[:MOST_EFFECTS]
    columns = min(len(settings), 2 if len(settings) == 4 else 3)
    rows = math.ceil(len(settings) / columns)
    canvas = Canvas(FULL if columns > 1 else HALF, 2.5 * rows)
    values = _value_scale(found, found.table.trials)
    for index, setting in enumerate(settings):
        plot = Plot(canvas, _setting_scale(setting), values, (rows, columns), index)
        places = _places(setting)
        if setting.numbers is None:  # side by side, so that they do not hide each other
            places += np.random.default_rng(0).uniform(-0.2, 0.2, len(places))
        _draw_trials(plot, found, places)
        _draw_expected(plot, found, setting)
    caption = (
        "Each trial against each setting, the most important first. The line is what a model of all the "
        "results expects if only that setting of the best trial changes."
    )
    return Drawing("effects", canvas.svg(), caption)


def parallel_coordinates(found: Findings) -> Drawing:
    settings, trials = found.settings[:MOST_AXES], found.table.trials
    scales = [*map(_setting_scale, settings), _value_scale(found, trials)]
    places = [*map(_places, settings), np.array([trial.value for trial in trials])]
    canvas = Canvas(FULL, 3.8)
    x = np.linspace(70, canvas.width - 70, len(scales))
    top, bottom = 26, canvas.height - 30
    shares = np.column_stack([scale.shares(each) for scale, each in zip(scales, places, strict=True)])
    is_unused = np.isnan(shares)
    y = np.where(is_unused, bottom + 20, bottom - shares * (bottom - top))

    ranked = sorted((row for row, t in enumerate(trials) if t.values), key=lambda row: trials[row].standing)
    drawn = at_most(MOST_LINES, ranked)
    for rank, row in reversed(list(enumerate(drawn))):
        if rank == 0:
            canvas.line(x, y[row], ORANGE, 2.5, tip=_tip(trials[row]))
        else:
            colour = BLUE if rank < LEADING_SHARE * len(drawn) else PALE
            canvas.line(x, y[row], colour, 1.2, 0.65, _tip(trials[row]))
    room = min(x[1] - x[0], 140) - 8
    for place, scale, unused in zip(x, scales, is_unused[drawn].any(axis=0), strict=True):
        canvas.line([place, place], [top, bottom], GREY)
        canvas.text(place, 9, scale.title, room=room)
        for share, text in scale.ticks():
            canvas.text(place - 4, bottom - share * (bottom - top), text, "end", room=70)
        if unused:
            canvas.text(place - 4, bottom + 20, "unused", "end")
    caption = "A line for each trial. Orange is the best, and blue the best fifth. Point at one to follow it."
    return Drawing("parallel-coordinates", canvas.svg(), caption)


def curves(found: Findings) -> Drawing | None:
    """None unless a trial has reported more than once."""
    trials = [trial for trial in found.trials if len(_curve(trial)) > 1]
    drawn = at_most(MOST_LINES, [trial for trial in trials if trial is not found.best])
    drawn.sort(key=lambda trial: trial.state != State.PRUNED)  # the others lie on top
    drawn += [trial for trial in trials if trial is found.best]
    values = [value for trial in drawn for value in _curve(trial).values()]
    if not np.isfinite(values).any():
        return None
    steps = [step for trial in drawn for step in _curve(trial)]
    across = Scale("Step", min(steps), max(steps), whole=all(step == int(step) for step in steps))
    canvas = Canvas(FULL, 3.6)
    title, mode = (found.metrics[0], found.modes[0]) if drawn[0].curve else ("validation loss", "min")
    plot = Plot(canvas, across, _scale(title, values, mode))
    colours = {State.COMPLETE: BLUE, State.PRUNED: GREY, State.FAILED: PINK, State.RUNNING: GREEN}
    for trial in drawn:
        x, y = zip(*at_most(MOST_STEPS, sorted(_curve(trial).items())), strict=True)
        if trial is found.best:
            plot.line(x, y, ORANGE, 2.5, tip=_tip(trial))
        else:
            plot.line(x, y, colours[trial.state], 1.2, 0.5, _tip(trial))
    caption = (
        "What each trial reported. Orange is the best, blue ones ended, grey ones were stopped early, pink "
        "ones failed, and green ones have not ended."
    )
    return Drawing("curves", canvas.svg(), caption)


def front(found: Findings) -> Drawing:
    pairs = list(combinations(range(len(found.modes)), 2))[:MOST_PAIRS]
    columns = min(len(pairs), 3)
    rows = math.ceil(len(pairs) / columns)
    canvas = Canvas(FULL if columns > 1 else 1.4 * HALF, 2.8 * rows if columns > 1 else 4)
    leaders = at_most(MOST_LINES, found.front)
    others = [trial for trial in found.table.trials if trial.values and trial not in leaders]
    for index, pair in enumerate(pairs):
        across, upright = (_value_scale(found, others, objective, leaders) for objective in pair)
        plot = Plot(canvas, across, upright, (rows, columns), index)
        for trials, colour in ((others, GREY), (leaders, ORANGE)):
            x, y = ([trial.values[objective] for trial in trials] for objective in pair)
            plot.dots(x, y, colour, list(map(_tip, trials)))
    caption = "Orange trials are on the front: no other is as good in all objectives and better in one."
    return Drawing("front", canvas.svg(), caption)


def _curve(trial: Trial) -> dict[float, float]:
    """What it reported or, for a network of `MetaSearchCV`, its validation loss in each epoch."""
    losses = trial.details.get("curves")
    if trial.curve or not (isinstance(losses, np.ndarray) and losses.ndim == 2):
        return trial.curve
    return dict(enumerate(losses[-1].tolist(), 1))


def _draw_trials(plot: Plot, found: Findings, places: np.ndarray) -> None:
    """The trials of the table, at these places across. NaN leaves one out."""
    by_colour: dict[str, list[int]] = {GREY: [], PINK: [], BLUE: [], ORANGE: []}
    failed, trials = [], found.table.trials
    for row in np.flatnonzero(~np.isnan(places)).tolist():
        if trials[row].values:
            by_colour[_colour(trials[row], found.best)].append(row)
        else:
            failed.append(row)
    for colour, rows in by_colour.items():
        values, tips = [trials[row].value for row in rows], [_short_tip(trials[row]) for row in rows]
        plot.dots(places[rows], values, colour, tips, radius=4.5 if colour == ORANGE else 2.8)
    worst = [trials[row].value for row in failed]
    plot.crosses(places[failed], worst, PINK, [_short_tip(trials[row]) for row in failed])


def _draw_expected(plot: Plot, found: Findings, setting: Setting) -> None:
    row, numbers = found.best_row(setting), setting.numbers
    if found.surrogate is None or row is None or numbers is None:
        return
    values = numbers.decode(np.linspace(0, 1, 40))
    losses = found.surrogate.losses_along(setting, found.table.units[row], values)
    plot.line(values, SIGNS[found.modes[0]] * losses, ORANGE, 1.5)


def _colour(trial: Trial, best: Trial | None) -> str:
    if trial is best:
        return ORANGE
    if not trial.feasible:
        return PINK
    return GREY if trial.state == State.PRUNED else BLUE


def _short_tip(trial: Trial) -> str:
    return f"Trial {trial.number}: {', '.join(map(value_text, trial.values)) or trial.state}"


def _tip(trial: Trial) -> str:
    return f"{_short_tip(trial)}, with {settings_text(trial.parameters)}"


def _places(setting: Setting) -> np.ndarray:
    """Of each trial on the setting's scale. NaN where it has no effect."""
    if setting.numbers is not None:
        return np.array([math.nan if value is ABSENT else value for value in setting.values], float)
    places = {choice: place for place, choice in enumerate(setting.choices)}
    return np.array([places.get(value, math.nan) for value in setting.values], float)


def _setting_scale(setting: Setting) -> Scale:
    numbers = setting.numbers
    if numbers is None:
        return Scale.of_names(setting.name, list(map(value_text, setting.choices)))
    return Scale(setting.name, numbers.low, numbers.high, numbers.log, whole=isinstance(numbers, Integer))


def _value_scale(
    found: Findings, trials: Sequence[Trial], objective: int = 0, kept: Sequence[Trial] = ()
) -> Scale:
    """Those that are `kept` lie on it, however far out."""
    values = [trial.values[objective] for trial in [*trials, *kept] if trial.values]
    needed = [trial.values[objective] for trial in kept]
    return _scale(found.metrics[objective], values, found.modes[objective], needed)


def _scale(title: str, values: Sequence[float], mode: str, kept: Sequence[float] = ()) -> Scale:
    """A few very poor results must not squeeze the others into a line."""
    sign = SIGNS[mode]
    losses = np.array([sign * value for value in values if math.isfinite(value)] or [0.0])
    best, usual = losses.min(), np.quantile(losses, USUAL_SHARE, method="lower")
    log = mode == "min" and best > 0 and usual > LOG_RATIO * best
    with np.errstate(over="ignore"):
        limit = usual * (usual / best) if log else best + WIDEST * (usual - best)
    inside = losses[losses <= limit] if usual > best else losses
    worst = max([inside.max(), *(sign * value for value in kept if math.isfinite(value))])
    low, high = sorted([sign * float(best), sign * float(worst)])
    return Scale(title, low, high, bool(log))
