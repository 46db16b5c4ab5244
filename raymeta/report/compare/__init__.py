"""The report of a comparison."""

from raymeta.report.compare.sections import build

__all__ = ["build"]
