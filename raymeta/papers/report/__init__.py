"""The overview of a paper's job: the paper's own tables and figures, with links to the parts."""

from raymeta.papers.report.overview import build

__all__ = ["build"]
