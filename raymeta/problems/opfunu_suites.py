"""opfunu's functions, evaluated by opfunu's own code."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np

from raymeta.errors import UserError, unknown_name
from raymeta.extras import import_optional
from raymeta.problems.cec_suites import SUITES
from raymeta.problems.problem import SOLVED, Problem


def opfunu_problems(name: str, dim: int | None, default_dim: int) -> list[Problem]:
    """A suite ("cec2017"), one of its functions ("cec2017-f3" or "F32017") or a named one ("Ackley01")."""
    groups = _groups()
    if name.lower() not in groups:
        suites = [key for key in groups if re.fullmatch(r"cec\d+", key)]
        raise unknown_name("opfunu suite or function", name, [*suites, *groups], limit=len(suites) + 3)
    return [_problem(member, dim, default_dim) for member in groups[name.lower()]]


@cache
def _classes() -> dict[str, type]:
    """opfunu's classes by our names: "cec2021-f5" for F52021, and the others' own names."""
    with warnings.catch_warnings(action="ignore"):  # it imports pkg_resources, which is deprecated
        opfunu = import_optional("opfunu", "A problem named opfunu:NAME")

    numbered = [(re.fullmatch(r"F(\d+)(\d{4})", name), cls) for name, cls in opfunu.CEC_DATABASE]
    by_year = {(int(match[2]), int(match[1])): cls for match, cls in numbered if match}
    named = {name: cls for name, cls in opfunu.FUNC_DATABASE if name not in opfunu.EXCLUDES}
    return {f"cec{year}-f{number}": by_year[year, number] for year, number in sorted(by_year)} | named


@cache
def _groups() -> dict[str, list[str]]:
    """The functions that each accepted name, in lower case, stands for."""
    groups: dict[str, list[str]] = {}
    for name, cls in _classes().items():
        suite = name.partition("-")[0]
        for key in dict.fromkeys([suite.lower(), name.lower(), cls.__name__.lower()]):
            groups.setdefault(key, []).append(name)
    return groups


def _problem(name: str, dim: int | None, default_dim: int) -> Problem:
    try:
        function = _instance(name, dim or default_dim)
    except UserError:
        if dim is not None:
            raise
        function = _instance(name, None)
    known = function.f_global is not None and np.isfinite(function.f_global).all()
    problem = Problem(
        partial(_evaluate, name, int(function.ndim)),
        function.bounds,
        name=f"opfunu:{name}",
        optimum=float(np.min(function.f_global)) if known else None,
        tolerance=SOLVED,
        stochastic=_is_noisy(function),
        family=name,
    )
    if name.startswith("cec"):
        suite = name.partition("-")[0]
        instead = f" For those, use {suite} without `opfunu:`." if suite in SUITES else ""
        problem.caution = (
            f"opfunu:{suite} holds the functions of opfunu {version('opfunu')}, which are not the "
            f"competition's: its results cannot be compared with those on the organisers' code.{instead}"
        )
    return problem


@cache
def _instance(name: str, dim: int | None) -> Any:
    """opfunu's object, tried once: on a dimension that it lacks, it prints, exits or fails when used."""
    cls = _classes()[name]
    with _global_generator_seeded(0), redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        try:
            function = cls()
            if dim not in (None, function.ndim) and function.dim_changeable:
                supported = getattr(function, "dim_supported", None)
                if supported and dim not in supported:
                    raise ValueError(f"it has {', '.join(map(str, supported))}")
                function = cls(ndim=dim)
            function.evaluate(np.mean(function.bounds, axis=1))
        except (Exception, SystemExit) as error:
            raise UserError(
                f"opfunu cannot evaluate {name} in {dim or 'its own'} dimensions ({error}). "
                "Choose another `--dim`, or name the suite's other functions one by one."
            ) from error
    return function


def _is_noisy(function: Any) -> bool:
    """Whether it draws random numbers."""
    with _global_generator_seeded(0), np.errstate(all="ignore"):
        function.evaluate(np.mean(function.bounds, axis=1))
        return np.random.random() != np.random.RandomState(0).random()  # noqa: NPY002


def _evaluate(name: str, dim: int, points: np.ndarray, rng: np.random.Generator | None = None) -> list[float]:
    evaluate = _instance(name, dim).evaluate
    with nullcontext() if rng is None else _global_generator_seeded(int(rng.integers(2**32))):
        return [evaluate(x) for x in points.copy()]  # some functions write to their argument


@contextmanager
def _global_generator_seeded(seed: int) -> Iterator[None]:
    """opfunu draws from NumPy's global generator: seed that for the moment, and put its state back."""
    state = np.random.get_state(legacy=False)  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
