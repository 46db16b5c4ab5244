"""Checks the input, runs the analyses that were asked for, and only then writes them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from raymeta.data.dataset import Dataset
from raymeta.data.files import TableSource
from raymeta.data.options import DataOptions
from raymeta.errors import UserError
from raymeta.report.writer import write_report
from raymeta.results.folder import ResultsFolder, open_results
from raymeta.results.locking import locked
from raymeta.studies.explain.clinical import Clinical
from raymeta.studies.explain.expression import differential, with_values
from raymeta.studies.explain.fitted_data import fitted_data
from raymeta.studies.explain.parts import Part
from raymeta.studies.explain.pathways import Pathways
from raymeta.studies.explain.survival import Outcomes

Values = str | int | Iterable[str | int] | None
_STAND_IN = 20  # the features that stand for a panel of all of them


@dataclass(frozen=True)
class Explanation:
    tables: dict[str, pd.DataFrame]  # each is also explain/<name>.csv
    notes: list[str]
    report: Path


def explain(
    results: str | Path | ResultsFolder,
    data: TableSource,
    *,
    labels: str | Path | None = None,
    features: str | Path | None = None,
    patient_term: bool = False,
    covariate: Values = None,
    clinical: TableSource | None = None,
    clinical_sheet: str | None = None,
    clinical_id: str | None = None,
    time: str | None = None,
    event: str | None = None,
    event_value: Values = None,
    adjust: Values = None,
    tumour: Values = None,
    gene_sets: str | Path | None = None,
    targets: str | Path | None = None,
) -> Explanation:
    """Add tables and figures on the panel to the fit in `results`, whose `data` must be given again.

    Importance and differential expression always run; survival needs `time` and `event`, and
    pathways need `gene_sets`. The options are those of `raymeta explain`. An analysis that is not asked for
    keeps its earlier results.
    """
    covariates, event_values, adjusted, tumours = map(_texts, (covariate, event_value, adjust, tumour))
    _require(
        "--time and --event",
        time and event,
        time=time,
        event=event,
        event_value=event_values,
        adjust=adjusted,
        tumour=tumours,
    )
    _require("--clinical", clinical is not None, clinical_sheet=clinical_sheet, clinical_id=clinical_id)
    _require("--time and --event, or --covariate", time or covariates, clinical=clinical is not None)
    _require("--gene-sets", gene_sets, targets=targets)

    folder = open_results(results, "fit")
    panel, settings = folder.read_json("summary.json")["panel"], folder.study["settings"]
    moved = {name: path for name, path in {"labels": labels, "features": features}.items() if path}
    options = DataOptions(**settings["data"] | moved)
    dataset, changes = fitted_data(folder, data, options)

    outcomes = terms = None
    if needed := [name for name in (time, event, *adjusted, *covariates) if name]:
        if clinical is None:
            table = Clinical.of_data(data, dataset, options)
        else:
            table = Clinical.read(
                clinical, dataset, sheet=clinical_sheet, id_column=clinical_id, needed=needed
            )
        if covariates:
            terms = table.terms(covariates, "--covariate", dataset, np.arange(len(dataset.labels)))
        if time and event:
            outcomes = Outcomes.read(
                table,
                dataset,
                time=time,
                event=event,
                event_values=event_values,
                adjust=adjusted,
                tumours=tumours,
            )
    pathways = (
        Pathways.read(Path(gene_sets), Path(targets) if targets else None, dataset.names)
        if gene_sets
        else None
    )

    # A matrix product's last bits depend on the threads.
    with locked(folder.path), threadpool_limits(1):
        expression = differential(dataset, patient_term=patient_term, covariates=terms)
        importance, ranked = _importance(folder, dataset, panel, settings["seed"])
        importance.about["notes"] += changes
        parts = {
            "importance": importance,
            "expression": with_values(expression, dataset, ranked, settings["seed"]),
        }
        if outcomes:
            parts["survival"] = outcomes.test(dataset, ranked)
        if pathways:
            parts["pathways"] = _pathways(pathways, dataset, panel, ranked, settings["seed"])
        for name, part in parts.items():
            part.write(folder, name)
        report = write_report(folder)
    tables = {name: frame for part in parts.values() for name, frame in part.tables.items()}
    return Explanation(tables, [note for part in parts.values() for note in part.about["notes"]], report)


def _texts(values: Values) -> list[str]:
    if values is None:
        return []
    return (
        [str(values)]
        if isinstance(values, str) or not isinstance(values, Iterable)
        else list(map(str, values))
    )


def _require(needed: str, present: object, **given: object) -> None:
    for name, value in given.items():
        if value and not present:
            raise UserError(
                f"--{name.replace('_', '-')} does nothing without {needed}. Add that, or leave it out."
            )


def _importance(
    folder: ResultsFolder, dataset: Dataset, panel: list[str], seed: int
) -> tuple[Part, list[int]]:
    """The part, and the panel's features from the most important down."""
    from raymeta.studies.explain import models  # slow to import, so only once the input is known good

    held_out, notes = models.HeldOut.of(folder, dataset, seed), []
    chosen = pd.Index(dataset.names).get_indexer(panel)
    examined = models.strongest(dataset, np.arange(len(dataset.labels)), chosen).tolist()
    if len(examined) < len(panel):
        notes.append(
            f"Of the panel's {len(panel):,} features, the {len(examined)} with the largest F statistic are "
            "examined, here and below. A fold adds 0 for those that its own training samples rank lower."
        )
    if len(held_out.rows) < len(dataset.labels):
        notes.append(f"Measured on a random {len(held_out.rows):,} of the samples.")
    overall, by_class = models.importance(held_out, examined)
    tables = {
        "importance": overall,
        "importance_by_class": by_class,
        "panel_size": models.panel_size(held_out),
    }
    return Part({"notes": notes}, tables), pd.Index(dataset.names).get_indexer(overall["feature"]).tolist()


def _pathways(pathways: Pathways, dataset: Dataset, panel: list[str], ranked: list[int], seed: int) -> Part:
    if len(panel) < len(dataset.names):
        return pathways.test(panel, seed)
    part = pathways.test([dataset.names[column] for column in ranked[:_STAND_IN]], seed)
    part.about["notes"].append(
        f"The model uses every feature, so its {_STAND_IN} most important stand for the panel."
    )
    return part
