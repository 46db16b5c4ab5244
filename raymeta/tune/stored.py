"""A Tune experiment as a stored search, which has a report."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import raymeta
from raymeta.errors import UserError, listing, unknown_name
from raymeta.search import events
from raymeta.search.directions import mode_by_name
from raymeta.search.storage import EVENTS, stored_events
from raymeta.spaces import Real, SettingsSpace
from raymeta.spaces.nesting import flattened, name_of
from raymeta.tune.folder import TuneFolder, TuneTrial, read_folder
from raymeta.tune.objectives import DEFAULT_METRIC, MODES, Objectives
from raymeta.tune.observed_space import Settings, observed_space, varying_settings
from raymeta.tune.saved import SavedExperiment

logger = logging.getLogger(__name__)

SOURCE = "tune_experiment"  # the key of `about` that holds its folder
TUNES_OWN = re.compile(r"config/|time_.*_s$|.*_since_restore$|(pid|timestamp|training_iteration)$")


def store_experiment(experiment: Path, out: Path, metric: str | None = None, mode: str | None = None) -> None:
    """Write the trials of the experiment's folder to `out`, as a search that `Search.read` opens."""
    folder = read_folder(experiment)
    if not folder.trials:
        raise UserError(f"No trial of {experiment} has started.")
    saved = folder.meta_search()
    objectives = _objectives(folder, saved, metric, mode)
    rows = varying_settings([trial.config for trial in folder.trials])
    space = observed_space(rows, _known_ranges(saved))
    about = {SOURCE: str(experiment.resolve()), "metric": objectives.metrics}
    _check_out(out, str(experiment.resolve()))

    log: list[events.Event] = [
        events.Started(space.to_data(), objectives.mode, 0, None, about, raymeta.__version__)
    ]
    for number, (trial, settings) in enumerate(zip(folder.trials, rows, strict=True)):
        log += _events(number, trial, settings, space, objectives)
    if all(trial.has_ended for trial in folder.trials):
        log.append(events.Finished("read"))
    try:
        out.mkdir(parents=True, exist_ok=True)
        draft = out / f".{EVENTS}.part"
        draft.write_text("".join(f"{events.as_line(event)}\n" for event in log))
        draft.replace(out / EVENTS)
    except OSError as error:
        raise UserError(f"Cannot write to {out}: {error.strerror}. Choose another `--out`.") from error


def _check_out(out: Path, source: str) -> None:
    """Only an earlier reading of the same experiment may be replaced."""
    if (out / EVENTS).exists():
        started, _ = stored_events(out)
        is_free = started.about.get(SOURCE) == source
    else:
        is_free = not any(out.glob("[!.]*"))
    if not is_free:
        raise UserError(f"{out} holds other files or results. Choose another `--out`.")


def _events(
    number: int, trial: TuneTrial, settings: Settings, space: SettingsSpace, objectives: Objectives
) -> Iterator[events.Event]:
    yield events.Asked(number, owner="", parameters=space.dump(settings))
    own = trial.as_trial(settings, objectives)
    for step, value in own.curve.items():
        yield events.Reported(number, step, value)
    if trial.has_ended:
        yield events.Told.of(replace(own, number=number, details=own.details | {"config": trial.config}))


def _known_ranges(saved: SavedExperiment | None) -> dict[str, Real]:
    ranges = {} if saved is None else saved.read_param_space().ranges
    return {name_of(path): each for path, each in ranges.items() if isinstance(each, Real)}


def _objectives(
    folder: TuneFolder, saved: SavedExperiment | None, metric: str | None, mode: str | None
) -> Objectives:
    if mode not in (None, *MODES):
        raise UserError(f"`--mode` is min or max, not {mode!r}.")
    own = None if saved is None else Objectives(**saved.objectives)
    if own is not None and metric is None:
        return own if mode is None else replace(own, modes=[mode] * len(own.metrics))
    modes = folder.modes()
    metric = _checked_metric(folder, metric or folder.metric or next(iter(modes), None))
    if own is not None and metric in own.metrics:
        return replace(own, metrics=[metric], modes=[mode or own.modes[own.metrics.index(metric)]])
    return Objectives([metric], [mode or modes.get(metric) or _mode_of(metric)], [])


def _checked_metric(folder: TuneFolder, metric: str | None) -> str:
    numeric: set[str] = set()
    for trial in folder.trials:
        for result in trial.results:
            numeric.update(name for name, value in flattened(result).items() if type(value) in (int, float))
    if metric is not None and metric in numeric:
        return metric
    reported = sorted(name for name in numeric if not TUNES_OWN.match(name))
    if not reported:
        errors = [trial.error for trial in folder.trials if trial.error]
        cause = f" The first error: {errors[0]}" if errors else ""
        raise UserError(f"No trial of {folder.path} has reported a number.{cause}")
    if metric not in (None, DEFAULT_METRIC):
        raise unknown_name("reported metric", metric, reported)
    if len(reported) > 1:
        raise UserError(f"The experiment names no metric. Give one of {listing(reported)} with `--metric`.")
    return reported[0]


def _mode_of(metric: str) -> str:
    """Where no file tells it, as after `tune.run`, the name may."""
    mode = mode_by_name(metric)
    if mode is None:
        raise UserError(
            f"Tune's files do not say whether {metric!r} should be low or high. "
            "Give `--mode min` or `--mode max`."
        )
    logger.info("The mode of %r is taken to be %s, as its name says.", metric, mode)
    return mode
