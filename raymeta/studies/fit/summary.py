"""summary.json: what a fit found."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from raymeta.analysis.resampled import corrected_t_test
from raymeta.analysis.stability import nogueira
from raymeta.analysis.verdict import KEPT_ONLY, MODEL
from raymeta.data.dataset import Dataset
from raymeta.engine.failures import Failures
from raymeta.procedure.folds import Panel, assemble, held_out_masks
from raymeta.procedure.method import Method
from raymeta.results.folder import FINAL
from raymeta.results.models import holds_training_rows
from raymeta.studies.fit.evaluation import Evaluated
from raymeta.studies.fit.permutations import permutation_summary
from raymeta.targets import Target

FORMULA = "formula"


def names_of(panel: Panel, dataset: Dataset) -> list[str]:
    return dataset.names if panel is None else [dataset.names[feature] for feature in panel]


def formula_predictions(found: Evaluated) -> np.ndarray | None:
    """None unless every fold, and the final fit, has a formula."""
    if any(each.formula is None for each in found.ours.values()):
        return None
    return assemble(found.numbers, [each.formula.predictions for each in found.outer if each.formula])


def summary_of(dataset: Dataset, target: Target, method: Method, found: Evaluated) -> dict[str, Any]:
    final, outer = found.ours[FINAL], [each for name, each in found.learned.items() if name != FINAL]
    panels = {name: [names_of(fold[name].panel, dataset) for fold in outer] for name in outer[0]}
    scored = target.summarize(dataset.y, dataset.patients, found.numbers, found.predictions)
    observed = scored["scores"][MODEL][target.primary]["mean"]
    return {
        "task": target.task,
        "metric": target.primary,
        "panel": names_of(final.panel, dataset),
        "stability": nogueira(panels[MODEL], len(dataset.names)),
        "panel_sizes": {name: np.mean([len(panel) for panel in each]) for name, each in panels.items()},
        **scored,
        **final.outcome,
        "model": method.model_name,
        "chosen": {
            name: each.recipe | {"size": len(names_of(each.panel, dataset))}
            for name, each in found.ours.items()
        },
        "settings": final.tuning.shown,
        "sizes": list(_sizes(dataset, target, found)),
        "stand_ins": _stand_ins(dataset, found, panels[MODEL]),
        "formula": _formula(dataset, target, found),
        "gain_over_kept": _gain(dataset, target, found, scored) if KEPT_ONLY in found.predictions else None,
        "batches": None if found.cv.batch is None else list(_batches(dataset, target, found)),
        "permutations": permutation_summary(target, observed, found.permuted) if found.permuted else None,
        "reading": dataset.describe(),
        "input_hash": dataset.input_hash,
        "notes": list(_notes(dataset, target, found)),
    }


def _headline(target: Target, scores: Mapping[str, Any]) -> dict[str, Any]:
    return {metric: scores[metric] for metric in (target.primary, *target.gains)}


def _sizes(dataset: Dataset, target: Target, found: Evaluated) -> Iterator[dict[str, Any]]:
    for size in found.outer[0].sizes:
        folds = [each.sizes[size] for each in found.outer]
        predictions = {MODEL: assemble(found.numbers, [each["predictions"] for each in folds])}
        scores = target.summarize(dataset.y, dataset.patients, found.numbers, predictions)["scores"][MODEL]
        yield {
            "size": size,
            "features": np.mean([each["features"] for each in folds]),
            **_headline(target, scores),
        }


def _stand_ins(
    dataset: Dataset, found: Evaluated, panels: list[list[str]]
) -> dict[str, list[dict[str, Any]]]:
    def named(other: dict[str, Any]) -> dict[str, Any]:
        name = dataset.names[other["feature"]]
        return other | {"feature": name, "frequency": np.mean([name in panel for panel in panels])}

    features = names_of(found.ours[FINAL].panel, dataset)
    return {name: list(map(named, others)) for name, others in zip(features, found.stand_ins, strict=False)}


def _formula(dataset: Dataset, target: Target, found: Evaluated) -> dict[str, Any] | None:
    final, predictions = found.ours[FINAL].formula, formula_predictions(found)
    if final is None or predictions is None:
        return None
    both = {MODEL: found.predictions[MODEL], FORMULA: predictions}
    scored = target.summarize(dataset.y, dataset.patients, found.numbers, both)
    return {
        "outputs": final.outputs,
        "scores": scored["scores"][FORMULA],
        "lead_of_model": scored["comparisons"][FORMULA],
        **final.outcome,
    }


def _fold_scores(
    dataset: Dataset, target: Target, found: Evaluated, models: list[str]
) -> Iterator[dict[str, Any]]:
    """Each outer fold's own scores, as if it were an external cohort."""
    for place, (_, held) in enumerate(held_out_masks(found.numbers)):
        predictions = {name: found.predictions[name][place // found.cv.folds, held][None] for name in models}
        yield target.summarize(dataset.y[held], dataset.patients[held], None, predictions)


def _gain(dataset: Dataset, target: Target, found: Evaluated, scored: Mapping[str, Any]) -> dict[str, Any]:
    """The panel's score less that of the kept columns alone, paired by fold."""
    gains = {
        target.primary: {key: scored["comparisons"][KEPT_ONLY][key] for key in ("mean", "low", "high", "p")}
    }
    folds = [each["scores"] for each in _fold_scores(dataset, target, found, [MODEL, KEPT_ONLY])]
    for metric in target.gains:
        pairs = np.array(
            [[each[name][metric]["mean"] for name in (MODEL, KEPT_ONLY)] for each in folds], float
        )
        differences = (pairs[:, 0] - pairs[:, 1])[~np.isnan(pairs).any(axis=1)]
        if len(differences) > 1:
            test = corrected_t_test(differences, 1 / found.cv.folds)
            gains[metric] = {"mean": test.mean, "low": test.low, "high": test.high, "p": test.p}
    return gains


def _batches(dataset: Dataset, target: Target, found: Evaluated) -> Iterator[dict[str, Any]]:
    for fold, scored in enumerate(_fold_scores(dataset, target, found, [MODEL])):
        headline = _headline(target, scored["scores"][MODEL])
        yield {"fold": fold, "batch": dataset.batch_names[fold], **scored["tested"], **headline}


def _notes(dataset: Dataset, target: Target, found: Evaluated) -> Iterator[str]:
    yield from target.notes(dataset.y, dataset.batch)
    if dataset.fixed_panel is not None:
        yield "The panel was given. If it was chosen on these same samples, the scores are too high."
    errors = [trial["error"] for each in found.ours.values() for trial in each.tuning.trials]
    if failed := list(filter(None, errors)):
        yield f"{Failures(len(errors), len(failed), failed[0])} (They count as worst; see trials.csv.)"
    if holds_training_rows(found.ours[FINAL].files):
        yield "This kind of model is made of training rows, so model/ holds patient data. Share it with care."
