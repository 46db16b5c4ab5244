"""Checks the input, runs the analyses that were asked for, and only then writes them."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from raymeta.data.dataset import Dataset
from raymeta.data.options import DataOptions, as_texts
from raymeta.engine.cluster import check_workers
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.pools import open_workers
from raymeta.engine.runner import run_plan
from raymeta.errors import UserError
from raymeta.reading.files import TableSource
from raymeta.reading.sources import Sources
from raymeta.report.writer import write_report
from raymeta.results.folder import ResultsFolder, open_results
from raymeta.results.locking import locked
from raymeta.studies.explain.analysis import Analysis
from raymeta.studies.explain.clinical import Clinical
from raymeta.studies.explain.expression import with_values
from raymeta.studies.explain.fitted_data import fitted_data
from raymeta.studies.explain.pathways import Pathways
from raymeta.studies.explain.survival import Outcomes

Values = str | int | Iterable[str | int] | None
_STAND_IN = 20  # the features that stand for a panel of all of them


@dataclass(frozen=True)
class Explanation:
    """What `explain` found.

    Attributes
    ----------
    tables : dict of DataFrame
        The tables of the analyses that ran, such as "importance", "differential", "association", "survival"
        and "pathways". Each is also saved as explain/NAME.csv in the results folder.
    notes : list of str
        What a reader must know about them, such as which samples were left out.
    report : pathlib.Path
        The fit's report.html, which now shows them.
    """

    tables: dict[str, pd.DataFrame]
    notes: list[str]
    report: Path


def explain(
    results: str | Path | ResultsFolder,
    data: Sources,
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
    workers: int | None = None,
    address: str | None = None,
) -> Explanation:
    """Add tables and figures on the panel to a fit's report.

    Importance and each feature's association with the outcome always run. Survival needs `time` and `event`,
    unless the fit predicts it, and pathways need `gene_sets`. An analysis that is not asked for keeps its
    earlier results.

    Parameters
    ----------
    results : path or FitResult
        The fit's results folder.
    data : path, DataFrame, or a list or dict of them
        The data that were fitted, unchanged.
    labels, features : path, optional
        The fit's files of these names, if they have moved.
    patient_term : bool
        Whether to test the features within patients.
    covariate : str or list of str, optional
        Columns to allow for in the features' tests.
    clinical : path or DataFrame, optional
        The table with `time`, `event`, `adjust` and `covariate`. By default it is `data`.
    clinical_sheet, clinical_id : str, optional
        Its sheet, and its column of sample or patient IDs.
    time, event : str, optional
        The columns of a survival outcome to test the panel's features against.
    event_value : str, int or list, optional
        The values of `event` that mean the event.
    adjust : str or list of str, optional
        Columns for an adjusted Cox model of each panel feature.
    tumour : str or list of str, optional
        The classes whose samples survival uses.
    gene_sets, targets : path, optional
        A GMT file, and for miRNAs a table of their target genes.
    workers, address : optional
        How many processes compute (None: every core), or the address of a running Ray cluster. They change
        no result.

    Returns
    -------
    Explanation
        Its `tables` by name, its `notes`, and the path of the `report`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from raymeta import fit
    >>> iris = load_iris(as_frame=True).frame
    >>> result = fit(iris, "target", max_features=2, model="naive-bayes", folds=2, workers=1, out="iris")
    >>> set(explain(result, iris, workers=1).tables["importance"]["feature"]) == set(result.panel)
    True
    """
    covariates, event_values, adjusted, tumours = (
        list(as_texts(each)) for each in (covariate, event_value, adjust, tumour)
    )
    folder = open_results(results, "fit")
    summary, settings = folder.read_json("summary.json"), folder.study["settings"]
    predicts_survival = summary["task"] == "survival"
    named = {"time": time, "event": event, "event_value": event_values, "tumour": tumours}
    _require("`--time` and `--event`", time and event, **named)
    _require("`--time` and `--event`", time or predicts_survival, adjust=adjusted)
    _require("`--clinical`", clinical is not None, clinical_sheet=clinical_sheet, clinical_id=clinical_id)
    _require(
        "`--time` and `--event`, or `--covariate`",
        time or covariates or adjusted,
        clinical=clinical is not None,
    )
    _require("`--gene-sets`", gene_sets, targets=targets)

    check_workers(workers)
    moved = {name: path for name, path in {"labels": labels, "features": features}.items() if path}
    options = DataOptions(**settings["data"] | moved)
    dataset, changes = fitted_data(folder, data, options)

    outcomes = terms = table = None
    needed = [name for name in (time, event, *adjusted, *covariates) if name]
    if needed:
        if clinical is None:
            table = Clinical.of_data(data, dataset, options)
        else:
            table = Clinical.read(
                clinical, dataset, sheet=clinical_sheet, id_column=clinical_id, needed=needed
            )
        if covariates:
            terms = table.terms(covariates, "`--covariate`", dataset, np.arange(len(dataset.labels)))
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
    if predicts_survival and not outcomes:
        outcomes = Outcomes.of_fit(table, dataset, adjusted)
    pathways = (
        Pathways.read(Path(gene_sets), Path(targets) if targets else None, dataset.names)
        if gene_sets
        else None
    )

    plan = _plan(folder, Shared(dataset), summary, patient_term, terms, outcomes, pathways)
    pool = open_workers(workers, address, isolated=False)
    # A matrix product's last bits depend on the threads.
    with locked(folder.path), closing(pool), threadpool_limits(1):
        analyses = run_plan(plan, pool=pool)
        if time and "survival" not in analyses:
            raise UserError(
                "No numeric feature of the panel varies among these patients. Leave out `--time`."
            )
        analyses["importance"].about["notes"] += changes
        for name, analysis in analyses.items():
            analysis.write(folder, name)
        report = write_report(folder, pool=pool)
    tables = {name: frame.copy() for each in analyses.values() for name, frame in each.tables.items()}
    return Explanation(tables, [note for each in analyses.values() for note in each.about["notes"]], report)


def _require(needed: str, present: object, **given: object) -> None:
    for name, value in given.items():
        if value and not present:
            raise UserError(
                f"`--{name.replace('_', '-')}` does nothing without {needed}. Add that, or leave it out."
            )


def _plan(
    folder: ResultsFolder,
    shared: Shared[Dataset],
    summary: Mapping[str, Any],
    patient_term: bool,
    covariates: pd.DataFrame | None,
    outcomes: Outcomes | None,
    pathways: Pathways | None,
) -> Plan[dict[str, Analysis]]:
    """Every analysis that has a result, by its name."""
    from raymeta.procedure.folds import StudyData
    from raymeta.studies.explain import models  # slow to import, so only once the input is known good

    dataset, panel, seed = shared.value, summary["panel"], folder.study["settings"]["seed"]
    data, rows, names = StudyData.of(dataset), np.arange(len(dataset.y)), pd.Index(dataset.names)
    examined = models.strongest(data, rows, names.get_indexer(panel), dataset.task).tolist()
    held_out = models.HeldOut.of(folder, shared, len(examined), seed)
    explainer, selects = held_out.explainer, len(panel) < len(dataset.names)
    first: dict[str, Plan[Any]] = {
        "tests": explainer.test_features(shared, patient_term, covariates),
        **({"pathways": call(pathways.test, panel, seed)} if pathways and selects else {}),
        "importance": models.importance(held_out, examined),
        "panel_size": models.panel_size(held_out, summary["sizes"]),
    }
    found = yield from gather(first)
    order = list(found["importance"]["importance"]["feature"])
    ranked, notes = names.get_indexer(order).tolist(), []
    if len(examined) < len(panel):
        notes.append(
            f"Of the panel's {len(panel):,} features, the {len(examined)} with the largest F statistic are "
            "examined, here and below. A fold adds 0 for those that its own training samples rank lower."
        )
    if len(held_out.rows) < len(dataset.y):
        notes.append(f"Measured on a random {len(held_out.rows):,} of the samples.")
    then: dict[str, Plan[Any]] = {"survival": call(outcomes.test, shared, ranked)} if outcomes else {}
    if pathways and not selects:
        then["pathways"] = call(pathways.test, order[:_STAND_IN], seed)
    found |= yield from gather(then)
    if "pathways" in then:
        found["pathways"].about["notes"].append(
            f"The model uses every feature, so its {_STAND_IN} most important stand for the panel."
        )
    return {
        "importance": Analysis({"notes": notes}, found["importance"] | {"panel_size": found["panel_size"]}),
        explainer.name: with_values(found["tests"], dataset, explainer.shown(dataset.y), ranked, seed),
        **{name: found[name] for name in ("survival", "pathways") if found.get(name)},
    }
