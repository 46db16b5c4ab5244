"""The overview of a paper's job: the paper's own tables and figures, with links to the parts."""

from raymeta.report.paper.overview import build

__all__ = ["build"]
