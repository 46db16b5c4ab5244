"""The finished studies of a paper's job, as its summary.json lists them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from raymeta.results.folder import ResultsFolder, open_results

SUMMARY = "summary.json"


@dataclass(frozen=True)
class Part:
    """One study of a job."""

    name: str  # of its subfolder
    title: str
    kind: Literal["fit", "tasks", "functions"]
    method: str | None = None  # of a fit: the label of the paper's own
    axis: tuple[str, Sequence[float]] | None = None  # of a sweep: what it varies, and its value in each task
    random_mask: str | None = None  # the subfolder of the tasks' control

    def open(self, job: ResultsFolder) -> ResultsFolder:
        return open_results(job.path / self.name)


def read_parts(job: ResultsFolder) -> list[Part]:
    if not job.has(SUMMARY):
        return []
    return [Part(**fields | {"name": name}) for name, fields in job.read_json(SUMMARY)["parts"].items()]
