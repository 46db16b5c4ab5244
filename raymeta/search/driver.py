"""The one driver of every search by trials. It knows neither Ray nor Tune."""

import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from raymeta import optimizers
from raymeta.engine.failures import describe_error
from raymeta.errors import UserError, check_budget, check_count
from raymeta.optimizers import OptimizerLike
from raymeta.search import events
from raymeta.search.course import FIRST_ROUND, Course
from raymeta.search.live_report import LiveReport
from raymeta.search.log import Log
from raymeta.search.pruners import Limits
from raymeta.search.samplers.base import Allowed
from raymeta.search.storage import FolderStorage, Snapshot, Storage, stored_seed
from raymeta.search.stored_course import StoredCourse
from raymeta.search.strategy import Strategy
from raymeta.search.trial import SIGNS, Mode, State, Trial, copied
from raymeta.seeds import seed_from
from raymeta.spaces import as_space, space_from_data
from raymeta.values import NoNumber, as_numbers

if TYPE_CHECKING:
    from raymeta.search.recommendation import Recommendation

logger = logging.getLogger(__name__)


class Search:
    """A search that you drive: ask for a trial, evaluate it, and tell the result.

    Parameters
    ----------
    space : dict, list of dicts or list of pairs
        Names mapped to `Real`, `Integer`, `Categorical` or other ranges; or the bounds of a vector.
    optimizer : str, Sampler subclass or Optimizer subclass, default="auto"
        A name such as "gp" or "de:population=20". "auto" is "gp" for up to 1,000 trials, and with `steps`.
    evaluations : int, optional
        The budget, which counts the stored trials too. Without one, the search goes on until you stop asking.
    mode : {"min", "max"} or list of them, default="min"
        Which values are better, for all objectives or for each.
    steps : int, optional
        How often a whole trial reports, such as its epochs. With it, `report` stops poor trials early.
    seed : int or None, default=0
        Fixes the trials, given the order of the calls. None takes the stored seed, or else fresh entropy.
    out : path, optional
        A folder that keeps every trial, and a report. The same call goes on with it, also in several
        processes at once.
    allowed : callable, optional
        Takes settings. Those for which it is false are never handed out, and cost nothing.
    asynchronous : bool, default=True
        If False, results are used in a fixed order, so that their timing cannot change the trials. `ask` then
        also gives None while it waits for one.
    **parameters
        The optimizer's own, such as `population`.

    Examples
    --------
    >>> from raymeta import Real
    >>> search = Search({"x": Real(-5, 5)}, evaluations=20)
    >>> while trial := search.ask():
    ...     search.tell(trial, (trial.parameters["x"] - 2) ** 2)
    >>> round(search.best.parameters["x"], 1)
    2.0
    """

    def __init__(
        self,
        space: Any,
        optimizer: OptimizerLike = "auto",
        *,
        evaluations: int | None = None,
        mode: str | Sequence[str] = "min",
        steps: int | None = None,
        seed: int | None = 0,
        out: str | os.PathLike[str] | None = None,
        allowed: Allowed | None = None,
        asynchronous: bool = True,
        **parameters: Any,
    ) -> None:
        seed = seed_for(seed, out)
        strategy = Strategy(
            optimizers.resolve(optimizer, **parameters),
            as_space(space, seed=seed),
            seed,
            asynchronous=asynchronous,
            costly=True,
            has_steps=steps is not None,
            allowed=allowed,
        )
        budget = None if evaluations is None else check_budget("evaluations", evaluations)
        self._open(strategy, budget, mode, steps, None if out is None else FolderStorage(out), {}, ())

    @classmethod
    def of(
        cls,
        strategy: Strategy,
        evaluations: int | None,
        *,
        mode: str | Sequence[str] = "min",
        steps: int | None = None,
        storage: Storage | None = None,
        about: Mapping[str, Any] | None = None,
        first: Sequence[Trial] = (),
    ) -> Self:
        """The search inside `minimize` or another shell.

        `about` is plain data on whatever else decides the values, which a stored search must match. A new
        search starts from the trials in `first`: known results, and running ones to try first. One that
        finished with nothing but failures begins anew, since the user will have mended their cause.
        """
        search = cls.__new__(cls)
        search._open(strategy, evaluations, mode, steps, storage, about or {}, first, retries=True)
        return search

    @classmethod
    def read(cls, out: str | os.PathLike[str]) -> Self:
        """Read a stored search as it stands, without its space or the right to write.

        Parameters
        ----------
        out : path
            Its folder.

        Returns
        -------
        Search
            It hands out no trials. A choice that JSON cannot hold, such as an estimator, is given by name.
        """
        storage = Snapshot(out)
        started = storage.started
        space = space_from_data(started.space, seed=started.seed)
        strategy = Strategy(optimizers.resolve("auto"), space, started.seed)
        return cls.of(
            strategy, 0, mode=started.mode, steps=started.steps, storage=storage, about=started.about
        )

    def _open(
        self,
        strategy: Strategy,
        evaluations: int | None,
        mode: str | Sequence[str],
        steps: int | None,
        storage: Storage | None,
        about: Mapping[str, Any],
        first: Sequence[Trial],
        retries: bool = False,
    ) -> None:
        self.mode = _checked_mode(mode, strategy.objectives)
        if not isinstance(self.mode, str):
            strategy = replace(strategy, objectives=len(self.mode))
        if evaluations != 0:
            strategy.width(evaluations or FIRST_ROUND)  # refuses now what it cannot search
        self.steps = None if steps is None else check_budget("steps", steps)
        self.space, self.storage, self.about = strategy.space, storage, dict(about)
        course: Course
        if storage is None:
            course = Course(strategy, evaluations, self.mode, self.steps)
        else:
            course = StoredCourse(strategy, evaluations, self.mode, self.steps, storage, self.about)
        self._course = course
        self._asked_at: dict[int, float] = {}  # of the trials that this object has handed out
        self._told_to_stop: set[int] = set()
        self._report = LiveReport(storage.path) if isinstance(storage, FolderStorage) else None
        with course.turn():
            has_only_failed = course.finished is not None and course.objectives is None
            if retries and has_only_failed and self._report is not None:
                course.restart()
            if not course.rounds:
                for trial in first[len(course.history) :]:
                    self._add(trial.copy())
        if self._report is not None:
            self._report.note_change()  # an earlier process may have died before it wrote the report

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Search({self.strategy.label!r}, {len(self._course.history):,} trials)"

    # Driving it

    def ask(self) -> Trial | None:
        """Take the next trial. One whose process has died comes first.

        Returns
        -------
        Trial or None
            Its `parameters` are the settings to try. None once the budget or the space is used up.
        """
        course = self._course
        with course.turn():
            trial = self._abandoned() or course.propose() or self._abandoned(or_forgotten=True)
            if trial is not None:
                course.hand_out(trial)
                self._asked_at[trial.number] = time.perf_counter()
                lent = trial.copy()  # the caller may change it
                lent.parameters, lent.curve, lent.details = copied(trial.parameters), {}, {}
                return lent
        if not course.history and course.has_budget_left and self.strategy.allowed is not None:
            raise UserError("allowed is false for all the settings that were drawn. Check it, and the space.")
        self._keep_report(has_changed=False)
        return None

    def report(self, trial: Trial, value: float, step: float | None = None) -> bool:
        """Note how a trial is doing, and learn whether it should go on.

        Parameters
        ----------
        trial : Trial
            As `ask` gave it.
        value : float
            Its value so far, such as the validation loss after this epoch.
        step : float, optional
            By default the reports are counted from 1.

        Returns
        -------
        bool
            False if the search has `steps`, and the trial has made them all, has diverged or lags.
        """
        numbers = as_numbers(value)
        if len(numbers) != 1:
            raise UserError(f"report takes one number, not {value!r}.")
        if self._report is not None:
            self._report.note_change()
            self._report.refresh()
        with self._course.turn():
            own = self._running(trial)
            step = len(own.curve) + 1 if step is None else step
            self._course.report(own.number, step, numbers[0])
            trial.curve[step] = numbers[0]
            self._told_to_stop.discard(own.number)
            if self.steps is None:
                return True
            if step >= self.steps or math.isnan(numbers[0]):
                return False
            if self._course.stops(own):
                self._told_to_stop.add(own.number)
                return False
            return True

    def limits(self, trial: Trial) -> Limits:
        """The rule that `report` applies now, for a trial that runs where it cannot call that.

        Parameters
        ----------
        trial : Trial
            As `ask` gave it.

        Returns
        -------
        Limits
            Its `stops(curve)` takes the losses so far, by step. Put them in `trial.curve` before `tell`.
        """
        with self._course.turn():
            return self._course.limits(self._running(trial))

    def tell(
        self,
        trial: Trial,
        value: Any = None,
        *,
        constraints: Any = (),
        error: BaseException | str | None = None,
        pruned: bool | None = None,
    ) -> None:
        """End a trial.

        Parameters
        ----------
        trial : Trial
            As `ask` gave it. Plain data that you have put in its `details` is kept with it.
        value : float or tuple of float, optional
            Its result, with a number for each objective. By default the last one reported. NaN fails it.
        constraints : float or list of float, optional
            Each is met where it is at most zero.
        error : Exception or str, optional
            Why it failed.
        pruned : bool, optional
            Whether it was stopped early. By default that is so if its last `report` stopped it.
        """
        with self._course.turn():
            own = self._running(trial)
            has_result = trial.state != State.RUNNING and value is None and error is None
            ended = trial if has_result else self._ended(trial, value, constraints, error, pruned)
            for step, reported in trial.curve.items():
                if step not in own.curve:
                    self._course.report(own.number, step, reported)
            if ended.fidelity is None and own.curve:
                ended.fidelity = max(own.curve)
            if not ended.seconds and own.number in self._asked_at:
                ended.seconds = time.perf_counter() - self._asked_at[own.number]
            self._course.check_widths(ended)
            self._course.end(ended)
            self._asked_at.pop(own.number, None)
            if ended is not trial:
                vars(trial).update(vars(ended))
        self._keep_report(has_changed=True)

    def release(self, trial: Trial) -> None:
        """Give a trial back without a result, so that `ask` hands it out again.

        Parameters
        ----------
        trial : Trial
            As `ask` gave it.
        """
        with self._course.turn():
            self._course.release(self._running(trial).number)

    def add(self, parameters: Any, value: Any, *, constraints: Any = ()) -> None:
        """Learn of a result from elsewhere. It costs none of the budget, and is not tried again.

        Parameters
        ----------
        parameters : dict or array-like
            Settings within the space.
        value : float or tuple of float
            Their result. NaN says that they fail.
        constraints : float or list of float, optional
            As for `tell`.
        """
        self.add_trial(_finish(Trial(0, parameters), value, constraints, pruned=False))

    def enqueue(self, parameters: Any) -> None:
        """Have these settings tried next, within the budget, unless the search has them already.

        Parameters
        ----------
        parameters : dict or array-like
            Settings within the space.
        """
        self.add_trial(Trial(0, parameters))

    def add_trial(self, trial: Trial) -> None:
        """Take in a trial from elsewhere, with a result or to be tried next.

        A repeat of one that the search holds is dropped, so that a program can be run again as it is.
        """
        trial = self._placed(trial.copy())
        with self._course.turn():
            for held in self._course.history.at(trial.point):
                if trial.state == State.RUNNING or (held.state, held.values) == (trial.state, trial.values):
                    return
            self._add(trial)
        self._keep_report(has_changed=True)

    def finish(self, reason: str, chosen: int | None = None) -> None:
        """Record that a stored search has come to its end, and write its report. A later call may extend it.

        Parameters
        ----------
        reason : str
            Such as "target". A search whose budget or space is used up records that by itself.
        chosen : int, optional
            The number of the trial that was put to use. The report shows it beside the best.
        """
        if self._report is None:
            return
        with self._course.turn():
            is_best = chosen is None or chosen == self._course.history.best().number
            before = self._course.finished
            self._course.finish(events.Finished(reason, None if is_best else chosen))
            if self._course.finished != before:
                self._report.note_change()
        self._report.refresh(at_once=True)

    def close(self) -> None:
        """Give up the trials that are running here and write the report, as the end of the process does."""
        if self.storage is not None:
            self.storage.close()
        if self._report is not None:
            self._report.refresh(at_once=True)

    # Reading it

    @property
    def history(self) -> Log:
        """Every trial so far, by number, the running ones included."""
        with self._course.turn():
            return self._course.history

    @property
    def best(self) -> Trial | None:
        """The trial with the best value. None until one has a result."""
        history = self.history
        return history.best() if any(trial.values for trial in history) else None

    @property
    def recommended(self) -> "Recommendation | None":
        """The settings that a model of all the results expects most of, with their expected `value`.

        Where results are noisy, the `best` trial was partly lucky. None until a trial has a result.
        """
        from raymeta.search.recommendation import recommend  # SciPy takes a while to import

        best = self.best
        return None if best is None else recommend(self.space, self._course.history, best)

    def importances(self, objective: int = 0) -> dict[str, float]:
        """How much each setting moves the value across the whole space, its interactions included.

        Parameters
        ----------
        objective : int, default=0
            Which one, if there are several.

        Returns
        -------
        dict
            A share for each setting, the largest first. They sum to 1. It is empty until two results differ,
            and for more than 200 settings.
        """
        from raymeta.search.importance import Surrogate  # SciPy takes a while to import

        trials = list(self.history)
        check_count("objective", objective, 0, (self._course.objectives or math.inf) - 1)
        surrogate = Surrogate.of(self.space, trials, objective)
        return {} if surrogate is None else surrogate.importances()

    def to_optuna(self, storage: Any = None, study_name: str | None = None) -> Any:
        """Copy the trials into a study of Optuna's, for its plots and its dashboard.

        Parameters
        ----------
        storage : str or optuna.storages.BaseStorage, optional
            Such as "sqlite:///study.db", which `optuna-dashboard` opens. By default it is in memory.
        study_name : str, optional
            One that the storage does not hold yet.

        Returns
        -------
        optuna.Study
            With each trial's state and reports. A nested setting is named as in "solver/momentum".
        """
        from raymeta.search.optuna_study import as_study

        return as_study(self.space, list(self.history), self.mode, storage, study_name)

    @property
    def finished(self) -> str | None:
        """Why a stored search has ended. None while it runs, and if it was interrupted."""
        with self._course.turn():
            return None if self._course.finished is None else self._course.finished.reason

    @property
    def chosen(self) -> Trial | None:
        """The trial that `finish` was given, if that is not the best."""
        with self._course.turn():
            finished = self._course.finished
            return (
                None if finished is None or finished.chosen is None else self._course.history[finished.chosen]
            )

    @property
    def done(self) -> bool:
        """Whether the budget or the space is used up, and no trial is still running."""
        with self._course.turn():
            return self._course.done

    @property
    def issued(self) -> Sequence[Trial]:
        """The trials that count towards the budget, in the order in which they were first handed out."""
        return self._course.issued

    @property
    def rounds(self) -> Sequence[events.RoundStarted]:
        """Which sampler proposed which of the `issued` trials."""
        return self._course.rounds

    @property
    def evaluations(self) -> int | None:
        """The budget. Raise it to go on."""
        return self._course.budget

    @evaluations.setter
    def evaluations(self, budget: int | None) -> None:
        self._course.budget = budget

    @property
    def strategy(self) -> Strategy:
        """How the trials from now on are proposed."""
        return self._course.strategy

    @strategy.setter
    def strategy(self, strategy: Strategy) -> None:
        self._course.strategy = strategy

    def _abandoned(self, or_forgotten: bool = False) -> Trial | None:
        """The oldest running trial that nobody runs."""
        for number in sorted(self._course.abandoned(or_forgotten)):
            trial = self._course.history[number]
            if self._allows(trial):
                logger.info("Trial %d did not end, and is handed out again: %s", number, trial.parameters)
                return trial
            self._course.end(trial.copy().fail("It did not end, and is no longer allowed."))
        return None

    def _allows(self, trial: Trial) -> bool:
        return self.strategy.allowed is None or bool(self.strategy.allowed(copied(trial.parameters)))

    def _running(self, trial: Trial) -> Trial:
        """The search's own record of a trial that it has handed out."""
        if not isinstance(trial, Trial):
            raise UserError(f"Give the trial that ask returned, not {trial!r}. For a known result, use add.")
        if trial.number not in self._course.owners:
            raise UserError(f"Trial {trial.number} is not running: it has been told, or is not from ask.")
        return self._course.history[trial.number]

    def _ended(self, trial: Trial, value: Any, constraints: Any, error: Any, pruned: bool | None) -> Trial:
        """A copy with the result, so that a call of `tell` which fails changes nothing."""
        if error is not None:
            return trial.copy().fail(
                describe_error(error) if isinstance(error, BaseException) else str(error)
            )
        if value is None:
            curve = self._course.history[trial.number].curve
            if not curve:
                raise UserError(f"Trial {trial.number} has reported nothing. Tell its value, or an error.")
            value = next(reversed(curve.values()))
        if pruned is None:
            pruned = trial.number in self._told_to_stop
        return _finish(trial.copy(), value, constraints, pruned)

    def _placed(self, trial: Trial) -> Trial:
        """The trial with its point in the space, which also checks that it lies there."""
        if trial.point is None:
            trial.point = self.space.encode([trial.parameters])[0]
        is_vector = not isinstance(trial.parameters, Mapping)
        trial.parameters = (
            self.space.decode(trial.point[None])[0] if is_vector else copied(dict(trial.parameters))
        )
        return trial

    def _add(self, trial: Trial) -> None:
        trial = self._placed(trial)
        trial.number, trial.mode = len(self._course.history), self.mode
        if trial.state == State.RUNNING and not self._allows(trial):
            raise UserError(f"allowed is false for {trial.parameters}, so those settings cannot be tried.")
        self._course.check_widths(trial)
        self._course.add(trial)

    def _keep_report(self, has_changed: bool) -> None:
        if self._report is None:
            return
        if has_changed:
            self._report.note_change(trials=1)
        course = self._course
        is_done = course.done  # as the turn that has just ended left it
        if is_done and not course.finished:
            self.finish("exhausted" if course.has_budget_left else "evaluations")
        self._report.refresh(at_once=is_done)


def seed_for(seed: Any, out: str | os.PathLike[str] | None) -> int:
    """The seed of a search. None stands for the one that is stored in `out`, or else for fresh entropy."""
    if seed is None and out is not None:
        seed = stored_seed(out)
    return seed_from(seed)


def _finish(trial: Trial, value: Any, constraints: Any, pruned: bool) -> Trial:
    try:
        return trial.finish(*as_numbers(value), constraints=as_numbers(constraints), pruned=pruned)
    except NoNumber as error:
        return trial.fail(describe_error(error))


def _checked_mode(mode: Any, objectives: int) -> Mode:
    """One word as long as the number of objectives is open, and else one for each."""
    modes = tuple(mode) if isinstance(mode, list | tuple) else (mode,)
    if not modes or not all(isinstance(each, str) and each in SIGNS for each in modes):
        raise UserError(f"mode must be 'min' or 'max', or a list with one for each objective, not {mode!r}.")
    if isinstance(mode, str):
        return mode if objectives == 1 else modes * objectives
    return modes
