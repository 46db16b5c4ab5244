"""summary.json: what a fit found."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from raymeta.analysis.confounding import batch_confounding, batch_share
from raymeta.analysis.intervals import Difference, Sampling, Score
from raymeta.analysis.stability import nogueira
from raymeta.analysis.verdict import FORMULA, KEPT_ONLY, MODEL
from raymeta.data.dataset import Dataset
from raymeta.engine.failures import Failures
from raymeta.procedure.blocks import others, subset_name
from raymeta.procedure.folds import Panel, assemble, candidate_origins
from raymeta.procedure.method import Method
from raymeta.results.folder import FINAL
from raymeta.results.models import holds_training_rows
from raymeta.studies.fit.evaluation import Evaluated
from raymeta.studies.fit.permutations import permutation_summary
from raymeta.targets import Target
from raymeta.targets.scorer import Scorer

OTHER_SCALE = 0.5  # of a typical feature's variance, between the batches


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
    sampling = Sampling.of(dataset.groups, found.numbers, sites=dataset.batch, patients=dataset.patients)
    scorer = target.scorer(dataset.y, sampling)
    scored = scorer.summarize(found.predictions)
    observed = scored["scores"][MODEL][target.primary]["mean"]
    kept = found.predictions.get(KEPT_ONLY)
    return {
        "task": target.task,
        "metric": target.primary,
        "panel": names_of(final.panel, dataset),
        "stability": _stability(dataset, panels[MODEL]),
        "panel_sizes": {name: np.mean([len(panel) for panel in each]) for name, each in panels.items()},
        **scored,
        "intervals": sampling.in_words(),
        "allowed_for": {
            "covariates": [dataset.names[column] for column in dataset.keep],
            "sites": dataset.schema.batch_column,
        },
        **final.outcome,
        "model": method.model_name,
        "chosen": {
            name: each.recipe._replace(size=len(names_of(each.panel, dataset)))._asdict()
            for name, each in found.ours.items()
        },
        "settings": [member.shown for member in final.tuning.ensemble],
        "sizes": list(_sizes(scorer, target, found)),
        "stand_ins": _stand_ins(dataset, found, panels[MODEL]),
        "formula": _formula(scorer, found),
        "gain_over_kept": None if kept is None else _gain(scorer, target, found.predictions[MODEL], kept),
        "blocks": list(_blocks(dataset, scorer, target, found)),
        "batches": list(_batches(dataset, target, found)) if found.cv.by_site else None,
        "permutations": permutation_summary(target, observed, found.permuted, dataset.batch is not None)
        if found.permuted
        else None,
        "reading": dataset.describe(),
        "input_hash": dataset.input_hash,
        "notes": list(_notes(dataset, target, found)),
    }


def _stability(dataset: Dataset, panels: list[list[str]]) -> float:
    """Of what was chosen. Covariates are in every panel, and would flatter it."""
    kept = {dataset.names[column] for column in dataset.keep}
    chosen = [[name for name in panel if name not in kept] for panel in panels]
    return nogueira(chosen, len(dataset.names) - len(kept))


def _blocks(dataset: Dataset, scorer: Scorer, target: Target, found: Evaluated) -> Iterator[dict[str, Any]]:
    """Each table's score alone, and what it adds to the others. Nothing if there is only one."""
    if not found.of_blocks:
        return
    origins, final = candidate_origins(dataset), found.ours[FINAL].panel
    together = found.of_blocks[subset_name(range(len(origins)))]
    for code, origin in enumerate(origins):
        blocks = [each for each in dataset.blocks if (each.origin, each.role) == (origin, "candidates")]
        columns = [column for block in blocks for column in block.columns]
        without = found.of_blocks[subset_name(others(code, len(origins)))]
        yield {
            "name": origin,
            "features": len(columns),
            "in_panel": len(columns) if final is None else int(np.isin(final, columns).sum()),
            "alone": _headline(scorer, target, found.of_blocks[subset_name([code])]),
            "adds": _gain(scorer, target, together, without),
        }


def _headline(scorer: Scorer, target: Target, predictions: np.ndarray) -> dict[str, Score]:
    return {metric: scorer.score(metric, predictions) for metric in (target.primary, *target.gains)}


def _sizes(scorer: Scorer, target: Target, found: Evaluated) -> Iterator[dict[str, Any]]:
    for size in found.outer[0].sizes:
        folds = [each.sizes[size] for each in found.outer]
        predictions = assemble(found.numbers, [each.predictions for each in folds])
        features = np.mean([each.features for each in folds])
        yield {"size": size, "features": features, **_headline(scorer, target, predictions)}


def _stand_ins(
    dataset: Dataset, found: Evaluated, panels: list[list[str]]
) -> dict[str, list[dict[str, Any]]]:
    def named(other: dict[str, Any]) -> dict[str, Any]:
        name = dataset.names[other["feature"]]
        return other | {"feature": name, "frequency": np.mean([name in panel for panel in panels])}

    features = names_of(found.ours[FINAL].panel, dataset)
    return {name: list(map(named, others)) for name, others in zip(features, found.stand_ins, strict=False)}


def _formula(scorer: Scorer, found: Evaluated) -> dict[str, Any] | None:
    final, predictions = found.ours[FINAL].formula, formula_predictions(found)
    if final is None or predictions is None:
        return None
    return {
        "outputs": final.outputs,
        "scores": scorer.summarize({FORMULA: predictions})["scores"][FORMULA],
        "lead_of_model": scorer.lead(found.predictions[MODEL], predictions),
        **final.outcome,
    }


def _gain(scorer: Scorer, target: Target, ours: np.ndarray, other: np.ndarray) -> dict[str, Difference]:
    return {metric: scorer.difference(metric, ours, other) for metric in (target.primary, *target.gains)}


def _batches(dataset: Dataset, target: Target, found: Evaluated) -> Iterator[dict[str, Any]]:
    """Each held-out batch's own scores, as if it were an external cohort."""
    for fold, batch in enumerate(dataset.batch_names):
        rows = found.numbers[0] == fold
        sampling = Sampling.of(dataset.groups[rows], patients=dataset.patients[rows])
        scorer = target.scorer(dataset.y[rows], sampling)
        scores = _headline(scorer, target, found.predictions[MODEL][:, rows])
        yield {"fold": fold, "batch": batch, **scorer.tested, **scores}


def _notes(dataset: Dataset, target: Target, found: Evaluated) -> Iterator[str]:
    if dataset.batch is not None:
        response, held_out = target.response(dataset.y).values, found.cv.by_site
        warning = batch_confounding(response, dataset.batch, dataset.groups, held_out=held_out)
        if warning:
            yield warning
        if held_out and batch_share(dataset.values, dataset.batch) > OTHER_SCALE:
            yield (
                "The features differ more between the batches than within them, so a held-out batch is on a "
                "scale that the model has not seen. --align standardize puts each on the same one."
            )
    if dataset.fixed_panel is not None:
        yield "The panel was given. If it was chosen on these same samples, the scores are too high."
    errors = [trial.error for each in found.ours.values() for trial in each.tuning.candidates]
    failed = [error for error in errors if error]
    if failed:
        yield f"{Failures(len(errors), len(failed), failed[0])} (They count as worst; see trials.csv.)"
    if holds_training_rows(found.ours[FINAL].files):
        yield "This kind of model is made of training rows, so model/ holds patient data. Share it with care."
