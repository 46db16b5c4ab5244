"""A stored search: its cost beside Optuna's journal, reopening it, killing it, and its recommendation."""

import multiprocessing
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import raymeta
from benchmarks.harness import DATA, Row
from benchmarks.peers import tuning_runs
from benchmarks.samplers import settings_space

NAMES = [f"x{index}" for index in range(8)]
SPACE = dict.fromkeys(NAMES, raymeta.Real(0, 1))
TRIAL_SECONDS, MOST_CALLS = 0.005, 4  # of a process that is killed


def loss(settings: dict[str, float]) -> float:
    return float(sum((x - 0.3) ** 2 - np.cos(9 * x) / 9 for x in settings.values()))


def clocks(work: Callable[[], Any]) -> np.ndarray:
    """Wall and processor seconds."""
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return np.array([time.perf_counter(), time.process_time()]) - start


def spend(search: raymeta.Search, trials: int) -> None:
    for _ in range(trials):
        trial = search.ask()
        search.tell(trial, loss(trial.parameters))


def by_raymeta(trials: int, folder: str) -> None:
    """The last trial also writes the report."""
    spend(raymeta.Search(SPACE, evaluations=trials, out=folder), trials)


def by_optuna(trials: int, folder: str) -> None:
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = JournalStorage(JournalFileBackend(f"{folder}/journal.log"))
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(lambda trial: loss({name: trial.suggest_float(name, 0, 1) for name in NAMES}), trials)


def cost_row(trials: int, repeats: int) -> Row:
    """The searchers take turns, and the median counts. The objective takes no time."""
    times: dict[Any, list[np.ndarray]] = {by_raymeta: [], by_optuna: []}
    for _ in range(repeats):
        for searcher, measured in times.items():
            with tempfile.TemporaryDirectory() as folder:
                measured.append(clocks(lambda run=searcher, out=folder: run(trials, out)))
    ours, theirs = (np.median(each, axis=0) * 1000 / trials for each in times.values())
    work = f"A stored trial, of {trials:,}, with its share of the report"
    quality = f"processor: {ours[1]:.2f} and {theirs[1]:.2f} ms"
    return Row(work, ours[0], "ms", "Optuna's TPE with its journal file", theirs[0], 2, quality)


def reopening_row(optimizer: str, trials: int) -> Row:
    """From the call to its first new trial, so that the sampler is restored too."""
    seconds = []
    for stored in (trials // 10, trials):
        with tempfile.TemporaryDirectory() as folder:

            def opened(budget: int = stored + 10, out: str = folder) -> raymeta.Search:
                return raymeta.Search(SPACE, optimizer, evaluations=budget, out=out)

            spend(opened(), stored)
            seconds.append(min(clocks(lambda: spend(opened(), 1))[1] for _ in range(3)))
    work = f"Reopening {trials:,} trials of `{optimizer}`, over {trials // 10:,}"
    quality = f"{seconds[1]:.2g} and {seconds[0]:.2g} processor seconds"
    return Row(work, seconds[1] / seconds[0], "times", target="about 10", quality=quality)


def logged_search(folder: Path, optimizer: str, trials: int) -> Any:
    def slow(settings: dict[str, float]) -> float:
        with (folder / "calls.txt").open("a") as file:
            file.write(f"{settings}\n")
        time.sleep(TRIAL_SECONDS)
        return loss(settings)

    return raymeta.minimize(slow, SPACE, optimizer, evaluations=trials, out=folder / "study")


def kills_row(optimizer: str, kills: int, rng: np.random.Generator) -> Row:
    """A kill may fall in reopening, proposing, evaluating or writing. It is clean if every trial that had
    ended before it is still there and is never called again, and at most one other is called again."""
    trials, clean, done = 60, 0, 0
    unbroken = raymeta.minimize(loss, SPACE, optimizer, evaluations=trials).history.parameters
    while done < kills:
        with tempfile.TemporaryDirectory() as name:
            folder, before, calls_when_ended = Path(name), done, {}
            (folder / "calls.txt").touch()
            while done < kills:
                process = multiprocessing.get_context("fork").Process(
                    target=logged_search, args=(folder, optimizer, trials)
                )
                wanted = len(calls_in(folder)) + rng.integers(MOST_CALLS + 1)
                process.start()
                while process.is_alive() and len(calls_in(folder)) < wanted:  # a busy machine starts it late
                    time.sleep(TRIAL_SECONDS / 5)
                process.join(rng.uniform(0, 3 * TRIAL_SECONDS))
                process.kill()
                process.join()
                if process.exitcode == 0:
                    break
                done += 1
                calls = Counter(calls_in(folder))
                for settings in ended_in(folder / "study"):
                    calls_when_ended.setdefault(settings, calls[settings])
            result = logged_search(folder, optimizer, trials)
            calls = Counter(calls_in(folder))
            none_repeated = all(calls[settings] == count for settings, count in calls_when_ended.items())
            only_in_flight = calls.total() - trials <= done - before
            if result.history.parameters == unbroken and none_repeated and only_in_flight:
                clean += done - before
    work = (
        f"kill -9 at a random moment, `{optimizer}`: the unbroken search's trials, none run again once ended"
    )
    return Row(work, clean, f"of {kills}", target="all")


def calls_in(folder: Path) -> list[str]:
    return (folder / "calls.txt").read_text().splitlines()


def ended_in(study: Path) -> list[str]:
    events = study / "events.jsonl"
    if not events.exists() or b"\n" not in events.read_bytes():
        return []
    return [str(trial.parameters) for trial in raymeta.Search.read(study).history.ended()]


def recommendation_rows(seeds: int) -> Iterator[Row]:
    """A search sees one training seed's losses, and its pick is scored by the mean over all of them."""
    tables = tuning_runs.load(str(DATA))
    by_family: dict[str, list[np.ndarray]] = {"mlp": [], "fcnet": []}
    for name in tables["TASKS"]["tasks"]:
        family = name.split("/")[0]
        if family in by_family:
            picks = np.array([mean_losses(tables["Task"](name), seed) for seed in range(seeds)])
            by_family[family].append(picks)
            yield recommendation_row(name, picks)
    for family, picks in by_family.items():
        yield recommendation_row(f"all of {family}", np.mean(picks, axis=0))


def mean_losses(task: Any, seed: int) -> list[float]:
    """Of the recommended settings, and of the best."""
    search = raymeta.Search(
        settings_space(tuning_runs.as_searched(task.space), seed), evaluations=100, seed=seed
    )
    while trial := search.ask():
        search.tell(trial, task.loss(tuning_runs.as_measured(trial.parameters, task.space), seed))
    picks = search.recommended, search.best
    return [task.mean_loss(tuning_runs.as_measured(pick.parameters, task.space)) for pick in picks]


def recommendation_row(title: str, picks: np.ndarray) -> Row:
    (recommended, best), gains = picks.mean(axis=0), picks[:, 1] - picks[:, 0]
    quality = f"lower by {gains.mean():.2g} ± {gains.std(ddof=1) / len(gains) ** 0.5:.2g}"
    return Row(f"Mean loss of `recommended`, {title}", recommended, "", "`best`", best, 1, quality)


def measure(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        by_raymeta(12, folder)  # pays for the imports
    if find_spec("optuna"):
        cost_row(12, 1)
        for trials, repeats in [(20, 1)] if quick else [(100, 5), (1000, 1)]:
            yield cost_row(trials, repeats)
    yield reopening_row("gp", 20 if quick else 1000)
    yield reopening_row("de", 200 if quick else 10_000)
    for optimizer in ("de",) if quick else ("gp", "de"):
        yield kills_row(optimizer, 3 if quick else 100, np.random.default_rng(0))
    if not quick and DATA.is_dir():
        yield from recommendation_rows(50)
