"""Results from elsewhere: another study's folder, a table of published results, or a competition's files."""

from collections.abc import Mapping
from typing import Any

from raymeta.errors import UserError
from raymeta.results.folder import STUDY
from raymeta.studies.compare.included.sources import Included, Source, sources_of
from raymeta.studies.compare.schedule import Schedule

__all__ = ["Included", "read_included"]


def read_included(
    given: Any, schedule: Schedule, data_hash: str | None, reading: Mapping[str, Any]
) -> Included:
    """What `--include` names, checked against the study. `reading` holds any `sheet` and `decimal`."""
    included = Included([], [], [])
    names = [each.name for each in schedule.entrants]
    for source in sources_of(given):
        try:
            found = _read(source, schedule, data_hash, reading)
        except UserError as error:
            raise UserError(f"Cannot include {source.name}. {error.args[0]}") from error
        found = found.renamed(_free_names(found.names(), names, source))
        names += found.names()
        included.runs.extend(found.runs)
        included.reported.extend(found.reported)
        included.notes.extend(found.notes)
    return included


def _read(source: Source, schedule: Schedule, data_hash: str | None, reading: Mapping[str, Any]) -> Included:
    # Imported late: workers import this package, and need no pandas.
    from raymeta.studies.compare.included.layouts import read_entries
    from raymeta.studies.compare.included.published import as_included
    from raymeta.studies.compare.included.studies import read_study

    if source.path is not None and (source.path / STUDY).exists():
        return read_study(source, schedule, data_hash)
    if len(schedule.functions) < len(schedule.benchmarks):
        raise UserError("Scores on data compare only on the same splits, which only a study's folder has.")
    cases = [each.case for each in schedule.benchmarks]
    return as_included(read_entries(source, cases, reading), source, schedule.functions)


def _free_names(found: list[str], taken: list[str], source: Source) -> dict[str, str]:
    """A label names a lone optimizer. Otherwise it, or the file's name, tells namesakes apart."""
    names = {}
    for name in found:
        wanted = source.label if source.label and len(found) == 1 else name
        names[name] = f"{wanted} ({source.label or source.stem})" if wanted in taken else wanted
        if names[name] in taken:
            raise UserError(
                f"{names[name]!r} is included twice. Give one a label, as in Label={source.name}."
            )
    return names
