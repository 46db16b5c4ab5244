"""Runs on a `Problem`: whole in one task, or one candidate a task if it is costly."""

import hashlib
import math
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from numbers import Number
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from raymeta import optimizers
from raymeta.analysis.case import Case
from raymeta.engine.failures import CANDIDATE_ERRORS, Failures, describe_error, worth_retrying
from raymeta.engine.plan import Plan, Shared, WorkerCrashed, call
from raymeta.errors import UserError
from raymeta.optimizers import Optimizer, OptimizerSpec
from raymeta.plugins import source_hash
from raymeta.problems.bbob import BBOBProblem
from raymeta.problems.classic import sphere
from raymeta.problems.problem import Problem
from raymeta.search.attempt import score_problem
from raymeta.search.evaluator import Evaluator
from raymeta.search.generations import scaled_population, search, search_here
from raymeta.search.samplers.adapter import SamplerOptimizer
from raymeta.search.trial import Scores
from raymeta.seeds import derive_seed
from raymeta.studies.compare.algorithms import Algorithm
from raymeta.studies.compare.cec import protocol_of
from raymeta.studies.compare.recorder import BBOBRecorder, CECRecorder, FrontRecorder, Recorder
from raymeta.studies.compare.records import Record
from raymeta.values import ShapeError

EVALUATIONS_PER_DIMENSION, MOST_BY_DEFAULT, COSTLY_BY_DEFAULT = 10_000, 200_000, 100
REHEARSED_BATCHES = 3
DRIFT = 1e-5  # as a share of the box: rounding moves a proposal less than this


class Budget(NamedTuple):
    """What the user allows a run."""

    evaluations: int | None = None
    trial_timeout: float | None = None
    by_protocol: bool = False  # whether a competition's budget replaces the default

    def evaluations_on(self, problem: Problem) -> int:
        if self.evaluations is not None:
            return self.evaluations
        protocol = protocol_of(problem)
        if self.by_protocol and protocol is not None:
            return protocol.budget(problem.dim)
        if problem.costly:
            return COSTLY_BY_DEFAULT
        return min(EVALUATIONS_PER_DIMENSION * problem.dim, MOST_BY_DEFAULT)


class FunctionBenchmark:
    """One problem of a comparison. With `instance_a_run`, each run meets another instance of BBOB."""

    runs_at_once: int | None = None

    def __init__(self, problem: Problem, budget: Budget, *, instance_a_run: bool = False) -> None:
        self.problem = problem
        self.evaluations = budget.evaluations_on(problem)
        self.case = _case(problem)
        self.is_built_in = _is_built_in(problem.function)
        self.is_trusted = _cannot_fail(problem)
        has_fixed_box = problem.seeded(0).bounds is problem.bounds
        self.is_plain = has_fixed_box and not problem.costly and problem.objectives == 1
        self._trial_timeout = budget.trial_timeout
        self._instance_a_run = instance_a_run
        self._shared = Shared(problem)

    def problem_of(self, run: int) -> Problem:
        if self._instance_a_run and isinstance(self.problem, BBOBProblem):
            return BBOBProblem(self.problem.number, run + 1, self.problem.dim)
        return self.problem

    def seed(self, study_seed: int, run: int) -> int:
        return derive_seed(study_seed, self.case.problem, self.case.dim, run)

    def takes(self, algorithm: Algorithm) -> bool:
        return isinstance(algorithm, OptimizerSpec)

    def check(self, algorithms: list[Any]) -> None:
        problem = self.problem.seeded(0)
        for spec in algorithms:
            with blaming(spec):
                optimizer = _create(spec, problem, self.evaluations, 0)
                if problem.objectives > 1 and not optimizer.multi_objective:
                    raise UserError(
                        f"{spec.label} minimises one objective, and {problem.name} has {problem.objectives}. "
                        "Use nsga2, gp, or a class of your own with multi_objective = True."
                    )
                if not spec.is_builtin:
                    _rehearse(optimizer, problem.objectives)
        if problem.vectorized and not problem.costly and self._trial_timeout is None:
            _check_shape(problem)

    def source(self) -> str:
        """A digest of the definition, which takes in the code of a user's own functions."""
        problem = self.problem
        code = filter(None, (problem.function, problem.gradient, *problem.constraints, *problem.equalities))
        own = [(source_hash(each), _bound_arguments(each)) for each in code if not _is_built_in(each)]
        definition = (
            problem.optimum,
            problem.tolerance,
            (len(problem.equalities), problem.equality_tolerance),
            problem.steps.tolist(),
            None if problem.reference_point is None else problem.reference_point.tolist(),
            problem.costly,
            problem.negated,
            self._instance_a_run,
            own,
        )
        return hashlib.sha256(repr(definition).encode() + problem.bounds.tobytes()).hexdigest()

    def plan(self, spec: Any, run: int, seed: int, advance: Callable[[float], None]) -> Plan[Record]:
        problem = self.problem_of(run)
        if not problem.costly and self._trial_timeout is None:
            sent = self._shared if problem is self.problem else problem
            with suppress(WorkerCrashed):  # candidate by candidate, only those that crash will fail
                record = yield from call(run_whole, spec, sent, self.evaluations, seed, retry=retry_run)
                advance(1)
                return record
        shared = self._shared if problem is self.problem else Shared(problem)
        return (yield from self._plan_candidates(spec, shared, seed, advance))

    def _plan_candidates(
        self, spec: OptimizerSpec, shared: Shared[Problem], seed: int, advance: Callable[[float], None]
    ) -> Plan[Record]:
        problem = shared.value.seeded(seed)
        optimizer = _create(spec, problem, self.evaluations, seed)
        failures = Failures()
        seconds = 0.0
        evaluator = Evaluator(
            _score_one,
            (shared, seed),
            timeout=self._trial_timeout,
            on_scored=lambda count: advance(count / self.evaluations),
        )

        def evaluate(points: np.ndarray) -> Plan[Scores]:
            nonlocal seconds
            scores = yield from evaluator(list(enumerate(points, optimizer.spent)))
            _adopt_recorded(optimizer, points, scores)
            failures.add(scores.failed, scores.errors.values())
            seconds += scores.seconds
            return scores.shaped(problem.objectives, problem.constrained)

        recorder = _recorder(optimizer, problem)
        with blaming(spec):
            yield from search(optimizer, evaluate, recorder)
        return _record(recorder, problem, failures, seconds)


def run_whole(spec: OptimizerSpec, problem: Problem, evaluations: int, seed: int) -> Record:
    """One run, from start to end, in this process."""
    problem = problem.seeded(seed)
    failures = Failures()

    def evaluate(points: np.ndarray) -> Scores:
        scores = score_problem(problem, points)
        lowest = scores.values.item(scores.values.argmin())  # NaN if any is, and quicker than asking that
        if math.isnan(lowest) or scores.constraints is not None:
            failures.add(scores.failed, scores.errors.values())
        return scores

    def unguarded(points: np.ndarray) -> Scores:
        return Scores(*problem.evaluate(points))

    with blaming(spec):
        optimizer = _create(spec, problem, evaluations, seed)
        recorder = _recorder(optimizer, problem)
        start = perf_counter()
        search_here(optimizer, unguarded if _cannot_fail(problem) else evaluate, recorder)
    return _record(recorder, problem, failures, perf_counter() - start)


def retry_run(record: Record) -> bool:
    """Whether a resumed study should repeat this run."""
    return worth_retrying([record.first_error], all_failed=record.failures == record.evaluations)


def _score_one(problem: Problem, seed: int, candidates: list[tuple[int, np.ndarray]]) -> Scores:
    """The scores of one (number, point) of the run with this seed."""
    ((number, point),) = candidates
    problem = problem.seeded(seed).with_noise(derive_seed(seed, "candidate", number))
    return score_problem(problem, point[None].copy())._replace(details=[{"point": point}])


def _adopt_recorded(optimizer: Optimizer, points: np.ndarray, scores: Scores) -> None:
    """A resumed run goes on from the points that were evaluated, as processors round differently.

    A model's choice can hang on the last bits, but it learns from whichever points it is told of.
    """
    for row, details in enumerate(scores.details):
        gaps = np.abs(details.get("point", points[row]) - points[row]) / optimizer.box.unit
        if gaps.max() > DRIFT and not isinstance(optimizer, SamplerOptimizer):
            raise UserError(
                "This study cannot be resumed: the search no longer proposes the candidates that it "
                "recorded. A library has changed, or the optimizer draws random numbers that its seed does "
                "not fix. Choose another `--out`."
            )
        if gaps.any():
            optimizer.overwrite(row, details["point"])


def _case(problem: Problem) -> Case:
    case = Case(problem.name, problem.dim, "error", "error", problem.negated, problem.optimum)
    case = case._replace(constrained=problem.constrained, family=problem.family)
    if isinstance(problem, BBOBProblem):  # its curves are errors already
        return case._replace(optimum=0.0)
    if problem.objectives == 1:
        return case._replace(column="best", measure=problem.measure) if problem.optimum is None else case
    if problem.reference_point is None:
        raise UserError(
            f"Fronts are compared by their hypervolume, so {problem.name} needs a reference_point: for each "
            "objective, the worst value that is still of interest."
        )
    taken = {*problem.objective_names} & {"optimizer", "problem", "dim", "run", "solution"}
    if taken:
        raise UserError(f"The table of fronts has a column {min(taken)!r} already. Rename that objective.")
    names = problem.objective_names
    return case._replace(column="hypervolume", measure="hypervolume", higher_is_better=True, objectives=names)


def _recorder(optimizer: Optimizer, problem: Problem) -> Recorder:
    if problem.reference_point is not None:
        return FrontRecorder(optimizer, problem)
    if isinstance(problem, BBOBProblem):
        return BBOBRecorder(optimizer, problem.optimum or 0)
    protocol = protocol_of(problem)
    if protocol is not None:
        return CECRecorder(optimizer, problem, protocol.counts(problem.dim, optimizer.evaluations))
    return Recorder(optimizer)


def _create(spec: OptimizerSpec, problem: Problem, evaluations: int, seed: int) -> Optimizer:
    return optimizers.create(
        spec,
        problem.bounds,
        evaluations=evaluations,
        seed=seed,
        gradient=problem.gradient,
        default_population=scaled_population(evaluations) if problem.costly else None,
        problem=problem,
    )


def _record(recorder: Recorder, problem: Problem, failures: Failures, seconds: float) -> Record:
    optimizer = recorder.optimizer
    record = recorder.record()
    record.seconds = seconds
    record.failures = failures.failed
    record.first_error = failures.first_error
    if not optimizer.best_violation:
        record.error = float(problem.error(record.best))
    if problem.negated:
        record.best = -record.best
    if problem.objectives == 1 and optimizer.best_value < math.inf:
        record.solution = problem.describe(optimizer.best_point)
    if problem.constrained:
        record.columns |= {"feasible": optimizer.best_violation == 0, "violation": optimizer.best_violation}
        record.constraints = recorder.best_constraints
    if isinstance(problem, BBOBProblem):
        record.columns["instance"] = problem.instance
    return record


def _is_built_in(function: Any) -> bool:
    return str(getattr(getattr(function, "func", function), "__module__", "")).startswith("raymeta.problems.")


def _cannot_fail(problem: Problem) -> bool:
    """Our own formulas, which are so quick that guarding them would show."""
    return _is_built_in(problem.function) and not problem.name.startswith("opfunu:")


def _bound_arguments(function: Any) -> list[Any]:
    """The numbers, texts and arrays that a `functools.partial` fixes."""
    bound = [*function.args, *function.keywords.values()] if isinstance(function, partial) else []
    return [np.asarray(each).tolist() for each in bound if isinstance(each, Number | str | np.ndarray)]


def _rehearse(optimizer: Optimizer, objectives: int) -> None:
    """A few batches on made-up values find most slips in new code, before a folder records its source."""
    for _ in range(REHEARSED_BATCHES):
        if not optimizer.done:
            points = optimizer.ask() - optimizer.box.low
            optimizer.tell(np.column_stack([sphere(points - shift) for shift in range(objectives)]))


def _check_shape(problem: Problem) -> None:
    """A function of one point may take a batch for one, and answer wrongly if the batch is square."""
    points = np.linspace(problem.bounds[:, 0], problem.bounds[:, 1], 5 if problem.dim == 2 else 4)[1:-1]
    try:
        with np.errstate(all="ignore"):
            problem(points)
    except ShapeError:
        raise
    except CANDIDATE_ERRORS:  # these candidates failed, which is for the runs to count
        return


@contextmanager
def blaming(spec: Algorithm) -> Iterator[None]:
    """Say where a user's own optimizer broke."""
    try:
        yield
    except Exception as error:
        if not isinstance(spec, OptimizerSpec) or spec.is_builtin or isinstance(error, UserError):
            raise
        frames = traceback.walk_tb(error.__traceback__)
        own = [each for each in frames if each[0].f_globals.get("__name__") == spec.cls.__module__]
        if not own:
            raise
        place = f"line {own[-1][1]} of {own[-1][0].f_code.co_filename}"
        raise UserError(f"The optimizer {spec.label} failed at {place}: {describe_error(error)}") from error
