"""Problems by name."""

import inspect
import re

from raymeta.errors import UserError, check_count, listing, unknown_name
from raymeta.plugins import load_object
from raymeta.problems import bbob, cec_suites, multi_objective
from raymeta.problems.classic import NUMBERS, classic_problem
from raymeta.problems.designs import DESIGNS, design_problem
from raymeta.problems.opfunu_suites import opfunu_problems
from raymeta.problems.problem import Problem

DEFAULT_DIM = 10
MOST_DIMENSIONS = 100_000
SIZES = {name: len(suite.functions) for name, suite in cec_suites.SUITES.items()}
SIZES |= {"bbob": bbob.FUNCTIONS, "classic": len(NUMBERS), "classic-shifted": len(NUMBERS)}
WITHDRAWN = ("cec2017", 2)  # by its organisers: it is no part of the suite, but can be named
SUITES = {
    "cec2017": "The 29 CEC2017 functions as the organisers compute them, in 10, 30, 50 or 100 dimensions",
    "cec2021": "The ten CEC2021 functions as the organisers compute them, in 10 or 20 dimensions",
    "cec2022": "The twelve CEC2022 functions as the organisers compute them, in 10 or 20 dimensions",
    "bbob": "The 24 noiseless BBOB functions; bbob-i2 is their second instance. Needs the `bbob` extra",
    "designs": f"Five constrained engineering designs: {', '.join(DESIGNS)}",
    "zdt1": "Two objectives; so have zdt2 and zdt3",
    "dtlz2": "Three objectives",
    "classic": "The 18 functions of the LGWO paper; most have their optimum at or beside the origin",
    "classic-shifted": "The same 18, moved away from the origin",
    "opfunu:NAME": "A suite or function with opfunu's own values: opfunu:cec2021, opfunu:Ackley01",
    "module:name": "Your own raymeta.Problem, a list of them, or a function of `dim` that returns them",
}


def get(name: str, *, dim: int | None = None) -> Problem:
    """Find one problem by its name.

    Parameters
    ----------
    name : str
        Such as "cec2022-f5", "rastrigin" or "module:name". `raymeta list` prints the names.
    dim : int, default=10
        The number of variables. A problem of fixed dimension keeps its own.

    Returns
    -------
    Problem

    Examples
    --------
    >>> get("sphere", dim=3)([1.0, 2.0, 2.0])
    9.0
    """
    problems = expand(name, dim=dim)
    if len(problems) > 1:
        raise UserError(
            f"{name!r} is a suite. Name one of {listing((each.name for each in problems), 3)}, "
            "or call raymeta.problems.expand for them all."
        )
    return problems[0]


def expand(name: str, *, dim: int | None = None) -> list[Problem]:
    """Find all the problems that a name stands for.

    Parameters
    ----------
    name : str
        A suite such as "cec2022", or the name of one problem.
    dim : int, default=10
        The number of variables. A problem of fixed dimension keeps its own.

    Returns
    -------
    list of Problem

    Examples
    --------
    >>> len(expand("classic", dim=30))
    18
    """
    dim = None if dim is None else check_count("The dimension", dim, 1, MOST_DIMENSIONS)
    key = name.lower()
    if key.startswith("opfunu:"):
        return opfunu_problems(name.partition(":")[2], dim, DEFAULT_DIM)
    if key == "designs" or key in DESIGNS:
        return [design_problem(each) for each in DESIGNS if key in (each, "designs")]
    if key in multi_objective.DEFINITIONS:
        return [multi_objective.multi_objective_problem(key, dim)]
    dim = dim or DEFAULT_DIM
    if ":" in name:
        return _users_problems(name, dim)

    with_instance = re.fullmatch(r"(bbob.*)-i(\d+)", key)
    suite, numbers = _members(with_instance[1] if with_instance else name)
    if suite in cec_suites.SUITES:
        from raymeta.problems.cec import cec_problem  # loads numba

        return [cec_problem(suite, number, dim) for number in numbers]
    if suite == "bbob":
        instance = int(with_instance[2]) if with_instance else 1
        return [bbob.BBOBProblem(number, instance, dim) for number in numbers]
    return [classic_problem(number, dim, shifted=suite != "classic") for number in numbers]


def _members(name: str) -> tuple[str, list[int]]:
    """The built-in suite that `name` belongs to, and the numbers of the functions it means."""
    key = name.lower()
    if key in SIZES:
        return key, [number for number in range(1, SIZES[key] + 1) if (key, number) != WITHDRAWN]
    plain = key.removesuffix("-shifted")
    if plain in NUMBERS:
        return "classic" if plain == key else "classic-shifted", [NUMBERS[plain]]
    match = re.fullmatch(r"(.+)-f(\d+)", key)
    if not match or match[1] not in SIZES:
        raise unknown_name("problem", name, [*SUITES, "cec2021-f1", *DESIGNS, *NUMBERS], limit=len(SUITES))
    if not 1 <= int(match[2]) <= SIZES[match[1]]:
        raise UserError(f"There is no problem {name!r}: {match[1]} runs from f1 to f{SIZES[match[1]]}.")
    return match[1], [int(match[2])]


def _users_problems(reference: str, dim: int) -> list[Problem]:
    found = load_object(reference)
    if inspect.isfunction(found) and "dim" in inspect.signature(found).parameters:
        found = found(dim=dim)
    problems = list(found) if isinstance(found, list | tuple) else [found]
    if not problems or not all(isinstance(each, Problem) for each in problems):
        raise UserError(
            f"{reference!r} is not a problem. Give your function its bounds, as in "
            "`problem = raymeta.Problem(function, bounds)`, and name that."
        )
    return problems
