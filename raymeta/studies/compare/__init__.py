"""Comparisons of optimizers: many runs with equal budgets and paired seeds, and their statistics."""

from raymeta.studies.compare.study import compare

__all__ = ["compare"]
