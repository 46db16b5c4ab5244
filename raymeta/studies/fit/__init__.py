"""From a table to a panel, a tuned classifier and a score on held-out patients."""

from raymeta.procedure.method import Method
from raymeta.studies.fit.outputs import FitResult
from raymeta.studies.fit.study import fit

__all__ = ["FitResult", "Method", "fit"]
