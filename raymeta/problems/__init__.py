"""Benchmark functions, and the `Problem` that holds one."""

from raymeta.problems.problem import Problem
from raymeta.problems.registry import SUITES, expand, get

__all__ = ["SUITES", "Problem", "expand", "get"]
