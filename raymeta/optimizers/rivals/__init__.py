"""The optimizers of other libraries, by names such as "mealpy:GWO.OriginalGWO"."""

from collections.abc import Callable
from functools import cache

from raymeta.optimizers.rivals.adapter import Rival, Solver
from raymeta.optimizers.rivals.libraries import Mealpy, Nevergrad, Pycma, SciPy

LIBRARIES: dict[str, Callable[[str], Solver]] = {
    "mealpy": Mealpy,
    "nevergrad": Nevergrad,
    "pycma": Pycma,
    "cma": Pycma,
    "scipy": SciPy,
}


@cache
def rival_class(library: str, method: str) -> type[Rival]:
    """The optimizer that runs this method of one of the `LIBRARIES`."""
    from importlib.metadata import version  # slow to import

    solver = LIBRARIES[library](method)
    least, most = solver.population_range()
    attributes = {
        "solver": solver,
        "min_population": least,
        "max_population": most,
        "source_identity": f"{solver.module} {version(solver.module)}",  # a study resumes with no other
    }
    return type(f"{library}:{solver.method}", (Rival,), attributes)
