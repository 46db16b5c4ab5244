"""How often each test raises a false alarm, and each 95% interval misses the truth.

python -m benchmarks.error_rates [--studies N] [PART...] prints the rates in each kind of table, in percent.
The functions are those that the product calls. The learner is a cheap one, as whole fits would take days.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import null_studies
from benchmarks.harness import Row
from benchmarks.null_studies import (
    CHANCE,
    HORIZON,
    OUTCOMES,
    Model,
    Study,
    World,
    draw,
    simulate,
    true_scores,
)
from raymeta.analysis import curves
from raymeta.analysis.association import with_classes, with_number, with_survival
from raymeta.analysis.calibration import linear_slope, logistic_slope
from raymeta.analysis.confounding import batch_confounding
from raymeta.analysis.enrichment import gene_enrichment, target_enrichment
from raymeta.analysis.fdr import benjamini_hochberg
from raymeta.analysis.intervals import ALPHA, Sampling, Score, wilson
from raymeta.analysis.pairwise import holm
from raymeta.analysis.ranks import rank_over_problems
from raymeta.analysis.resampled import corrected_t_test
from raymeta.analysis.survival import above_median, kaplan_meier, log_rank
from raymeta.analysis.utility import predictive_values
from raymeta.analysis.verdict import BETTER
from raymeta.analysis.wilcoxon import rank_sum, signed_rank
from raymeta.engine.plan import Shared, run_inline
from raymeta.models.risk_sets import RiskSets
from raymeta.procedure.folds import OuterFold, StudyData
from raymeta.procedure.formula import plan_formula
from raymeta.report.outcomes.kaplan_meier import band
from raymeta.results.folder import FINAL
from raymeta.studies.explain.models import harms_of
from raymeta.studies.explain.outcomes import ClassesExplainer, NumbersExplainer, SurvivalExplainer
from raymeta.studies.fit.permutations import shuffled
from raymeta.targets.classes import Classes
from raymeta.targets.numbers import Numbers
from raymeta.targets.survival import Survival
from raymeta.targets.survival_scores import calibration_bins

NULL = {
    "plain": World(),
    "repeated": World(patients=40, most_samples=8),
    "sites": World(patients=120, sites=4),
    "skewed": World(skewed=True),
}
SCORED = NULL | {
    "sites held out": World(patients=120, sites=4, held_out="sites"),
    "small": World(patients=30),
    "wide": World(features=200),
    "rare": World(patients=100, prevalence=0.1),
    "three repeats": World(repeats=3),
    "weak": World(features=200, signal=0.6),
    "learning": World(features=200, signal=1.2),  # the final model is clearly better than a fold's
    "strong": World(patients=40, signal=4),
    "signal, skewed": World(signal=1, skewed=True),
    "strong, wide": World(features=200, signal=2),
}
COHORTS = {name: replace(world, held_out="cohort") for name, world in NULL.items()} | {
    "signal": World(signal=1, held_out="cohort"),
    "signal, skewed": World(signal=1, skewed=True, held_out="cohort"),
}
STUDIES, FEATURES, SHUFFLES = 600, 200, 19
TARGET = 7  # percent

Errors = Iterator[tuple[str, float]]  # each statistic, and whether it erred or how often; NaN if undefined


def misses(score: Score, truth: float) -> float:
    if score["low"] is None or score["high"] is None:
        return np.nan
    return float(not score["low"] - 1e-9 <= truth <= score["high"] + 1e-9)


def scores(outcome: str, world: World, rng: np.random.Generator, number: int) -> Errors:
    study = simulate(world, outcome, rng)
    scorer, ours = study.scorer, study.predictions["raymeta"]
    if scorer.sampling.within_sites:  # the other metrics depend on which sites the new patients come from
        truth = {metric: CHANCE[metric] for metric in scorer.metrics if metric in CHANCE}
        if world.held_out == "sites":  # a cohort's sites trained the model, which truly knows their levels
            better = scorer.lead(ours, study.predictions["guess"])["outcome"] == BETTER
            yield f"{outcome}: better than guessing", better
    else:
        # A score stands for the final model. A difference is between the models that the folds made.
        truth = true_scores(world, study, [study.final], list(scorer.metrics), number)
        compared = [scorer.primary, *(metric for metric in ("auc", "brier") if metric in truth)]
        true = {
            name: true_scores(world, study, each, compared, number) for name, each in study.models.items()
        }
        for metric, other in [(scorer.primary, "guess"), *((metric, "rival") for metric in compared)]:
            lead = scorer.difference(metric, ours, study.predictions[other])
            yield (
                f"{outcome}: lead over the {other} in {metric}",
                misses(lead, true["raymeta"][metric] - true[other][metric]),
            )
    found = {metric: scorer.score(metric, ours) for metric in truth}
    for metric, score in found.items():
        yield f"{outcome}: {metric}", misses(score, truth[metric])
    if "sensitivity" in truth:
        exact = [dict.fromkeys(("mean", "low", "high"), truth[key]) for key in ("sensitivity", "specificity")]
        true_value = predictive_values(*exact, 0.1)[0]["mean"]
        value = predictive_values(found["sensitivity"], found["specificity"], 0.1)[0]
        yield "classes: predictive value", np.nan if true_value is None else misses(value, true_value)
    if scorer.primary in truth:
        subgroup = study.table.patients % 3 == 0
        score = scorer.among(subgroup).score(scorer.primary, ours[:, subgroup])
        if len(np.unique(study.table.y[subgroup])) > 1:
            yield f"{outcome}: a subgroup's {scorer.primary}", misses(score, truth[scorer.primary])
    if world.held_out == "cohort":
        (line,), true_line = scorer.calibration(ours[0]), null_studies.true_calibration(world, study, number)
        yield f"{outcome}: calibration intercept", misses(line["intercept"], true_line["intercept"]["mean"])
        slope = true_line["slope"]["mean"] if world.signal else 0
        yield f"{outcome}: calibration slope", misses(line["slope"], slope)
    elif not world.signal:
        yield from FIGURES[outcome](world, study)


def _class_figures(world: World, study: Study) -> Errors:
    sampling, member = study.scorer.sampling, np.tile(study.table.y == 1, world.repeats)
    probability = study.predictions["raymeta"][..., 1].ravel()
    if world.sites == 1 or sampling.holds_out_sites:  # in mixed folds, the site is a true signal
        slope = logistic_slope(
            probability, member, sampling.effective_patients, np.tile(sampling.sites, world.repeats)
        )
        yield "classes: calibration slope", misses(slope, 0)
    if world.sites == 1:
        bins = curves.calibration(probability, member, sampling.effective_patients)
        prevalence = null_studies.new_outcomes(world, "classes").mean()
        yield "classes: calibration bars", np.mean((bins.low > prevalence) | (bins.high < prevalence))


def _number_figures(world: World, study: Study) -> Errors:
    sampling, predicted = study.scorer.sampling, study.predictions["raymeta"].ravel()
    if world.sites == 1 or sampling.holds_out_sites:
        y, sites = np.tile(study.table.y, world.repeats), np.tile(sampling.sites, world.repeats)
        yield (
            "number: calibration slope",
            misses(linear_slope(predicted, y, sampling.effective_patients, sites), 0),
        )


def _survival_figures(world: World, study: Study) -> Errors:
    scorer, y, ours = study.scorer, study.table.y, study.predictions["raymeta"][0]
    groups = scorer.risk_groups(ours)
    yield "survival: log-rank test of the risk groups", (groups["log_rank_p"] or 1) < ALPHA
    yield "survival: hazard ratio of the risk groups", misses(groups["hazard_ratio"], 1)
    if world.sites == 1 or scorer.sampling.holds_out_sites:
        yield "survival: calibration slope", misses(scorer.calibration(ours)[0]["slope"], 0)
    if world.sites == 1:
        new = null_studies.new_outcomes(world, "survival")
        survival = kaplan_meier(new["time"], new["event"]).query(f"time <= {HORIZON}")["survival"].iloc[-1]
        bins = calibration_bins(y, ours[:, 2], HORIZON, scorer.design_effect)
        yield "survival: calibration bars", np.mean([misses(each["observed"], 1 - survival) for each in bins])
        rows = ours[:, 1] == 1
        curve = kaplan_meier(y["time"][rows], y["event"][rows], scorer.design_effect)
        low, high = band(curve[curve["time"] <= HORIZON].tail(1))
        yield "survival: Kaplan-Meier band", bool(((low > survival) | (high < survival)).any())


FIGURES = {"classes": _class_figures, "number": _number_figures, "survival": _survival_figures}


def features(outcome: str, world: World, rng: np.random.Generator, number: int) -> Errors:
    """The tests of each feature in `explain`, and the note on confounding."""
    world = replace(world, features=FEATURES)
    X, y, patients, sites = draw(world, outcome, rng, null_studies.site_shifts(world, rng))
    none = np.empty((len(y), 0))
    if outcome == "classes":
        table = with_classes(X, y, none, patients, sites=sites).table(
            ["a", "b"], list(map(str, range(FEATURES)))
        )
        name, p, response = "limma", table["p"].to_numpy(), np.eye(2)[y]
    elif outcome == "number":
        name, p, response = "correlation", with_number(X, y, none, patients, sites=sites)[2], y[:, None]
    else:
        one = np.unique(patients, return_index=True)[1]
        name, p = "Cox", with_survival(X[one], y[one], none[one], sites=sites[one])[2]
        response, time, event = RiskSets(y).residuals()[:, None], y["time"][one], y["event"][one]
        splits = [log_rank(time, event, above_median(each, sites[one]), sites[one]) for each in X[one, :5].T]
        yield "log-rank test of a feature", np.mean(np.array(splits) < ALPHA)
    yield f"{name}: each feature", np.mean(p < ALPHA)
    yield f"{name}: any feature at an FDR of 0.05", (benjamini_hochberg(p) < ALPHA).any()
    batch = rng.integers(0, 4, world.patients)[patients]
    yield f"{outcome}: note on confounding", batch_confounding(response, batch, patients) is not None


EXPLAINERS = {"classes": ClassesExplainer, "number": NumbersExplainer, "survival": SurvivalExplainer}


def importance(outcome: str, world: World, rng: np.random.Generator, number: int) -> Errors:
    """Of a feature of the final panel, which was chosen with the held-out rows' help."""
    world = replace(world, features=FEATURES if number % 2 else world.features)
    table = draw(world, outcome, rng, null_studies.site_shifts(world, rng))
    folds, panel = null_studies.stratified_folds(table, rng), Model.fit(outcome, table.X, table.y).panel
    sampling = Sampling.of(table.patients, folds[None], sites=table.sites)
    explainer = EXPLAINERS[outcome](table.y, ["a", "b"], sampling, len(panel) / world.features)
    examined = rng.choice(panel, 1)
    harm = np.zeros((2, len(folds)))
    for fold in range(null_studies.FOLDS):
        rows = np.flatnonzero(folds == fold)
        model = Model.fit(outcome, table.X[folds != fold], table.y[folds != fold])
        if examined[0] in model.panel:
            values, own = (
                table.X[np.ix_(rows, model.panel)],
                model._replace(panel=np.arange(len(model.panel))),
            )
            columns = np.flatnonzero(model.panel == examined[0])
            harm[:, rows] = harms_of(values, rows, explainer, own, columns, table.X[:, examined], number)[0]
    yield f"{outcome}: importance", misses(explainer.importance(harm)["importance"][0], 0)


TARGETS = {
    "classes": Classes(["a", "b"], positive=1),
    "number": Numbers("y"),
    "survival": Survival("time", [HORIZON]),
}


def covariates(outcome: str, world: World, rng: np.random.Generator, number: int) -> Errors:
    """The formula's coefficient of a covariate that has no effect, beside four markers."""
    X, y, patients, sites = draw(world, outcome, rng, null_studies.site_shifts(world, rng))
    data = StudyData(X.astype(np.float32), y, patients, keep=(0,), batch=sites if sites.any() else None)
    target = TARGETS[outcome]
    fold = OuterFold.of(FINAL, np.zeros(len(y), dtype=bool), data, target, number)
    names = list(map(str, range(world.features)))
    formula = run_inline(plan_formula(target, Shared(data), fold, [None] * len(fold.inner), None, names))
    term = next(term for term in formula.terms if term.column == 0)
    yield f"{outcome}: a covariate's coefficient", abs(term.coefficients[0]) > term.margins[0]


def permutations(world: World, rng: np.random.Generator, number: int) -> Errors:
    """With one split in place of five folds: the test is exact or not, whatever the score."""
    X, y, patients, sites = draw(world, "number", rng, null_studies.site_shifts(world, rng))
    held = patients % 3 == 0

    def error(y: np.ndarray) -> float:
        return np.mean((Model.fit("number", X[~held], y[~held]).predict(X[held])[:, 0] - y[held]) ** 2)

    others = [error(shuffled(y, patients, sites, seed)) for seed in rng.integers(2**32, size=SHUFFLES)]
    yield "permutation test", error(y) < min(others)


def enrichment(world: World, rng: np.random.Generator, number: int) -> Errors:
    """Random panels. Every miRNA's known targets crowd into the first genes, as real ones do."""
    genes, fame = np.array([f"G{n}" for n in range(400)]), 1 / np.arange(20, 420)

    def famous(count: int) -> set[str]:
        return set(rng.choice(genes, count, replace=False, p=fame / fame.sum()))

    sets = {f"set {n}": famous(40) for n in range(20)}
    targets = {f"miR-{n}": famous(15) for n in range(60)}
    table = gene_enrichment(rng.choice(genes, 20, replace=False), genes, sets)
    yield "enrichment of genes", np.mean(table["p"] < ALPHA)
    table = target_enrichment(
        rng.choice(list(targets), 8, replace=False), targets, sets, seed=number, draws=199
    )
    yield "enrichment of miRNAs' targets", np.mean(table["p"] <= ALPHA)


def optimizers(world: World, rng: np.random.Generator, number: int) -> Errors:
    """Four equal optimizers, in 15 runs and on 10 problems. Skewed errors also tie, where runs reach 0."""
    errors = rng.normal(size=(4, 15))
    if world.skewed:
        errors = np.where(errors < -0.5, 0, 10 ** (3 * errors))
    reference, *rivals = errors
    p = np.array([signed_rank(rival - reference)[0] for rival in rivals])
    yield "signed-rank test", np.mean(p < ALPHA)
    yield "signed-rank test: any rival, after Holm", (holm(p) < ALPHA).any()
    yield "rank-sum test", rank_sum(reference, rivals[0]) < ALPHA
    yield "Friedman's test", rank_over_problems(errors[:, :10].T).p < ALPHA


def resplits(world: World, rng: np.random.Generator, number: int) -> Errors:
    """`compare` on a table: two equally useless halves of the features, on ten splits of the patients."""
    world = replace(world, features=10)
    X, y, patients, _ = draw(
        world, "classes", rng, null_studies.site_shifts(world, rng)[:, :5].repeat(2, axis=1)
    )
    halves = []
    for _ in range(10):
        held = null_studies.stratified_folds(null_studies.Table(X, y, patients, patients), rng) == 0
        scorer = null_studies.scorer_of("classes", y[held], Sampling.of(patients[held]))
        models = [(Model.fit("classes", half[~held], y[~held]), half) for half in (X[:, ::2], X[:, 1::2])]
        halves.append(
            [scorer.value(scorer.primary, model.predict(half[held])[None]) for model, half in models]
        )
    first, second = np.transpose(halves)
    yield "corrected resampled t-test", corrected_t_test(first - second, 1 / null_studies.FOLDS).p < ALPHA
    if world.sites == 1:  # otherwise the site is a true signal
        test = corrected_t_test(first, 1 / null_studies.FOLDS)
        low, high = wilson(test.mean, TARGETS["classes"].effective_patients(y, patients))
        yield "mean score over resplits", not min(test.low, low) <= 0.5 <= max(test.high, high)


Simulation = Callable[[World, np.random.Generator, int], Errors]
PARTS: dict[str, tuple[list[Simulation], dict[str, World]]] = {
    **{outcome: ([partial(scores, outcome)], SCORED) for outcome in OUTCOMES},
    "cohorts": ([partial(scores, outcome) for outcome in OUTCOMES], COHORTS),
    "features": ([partial(features, outcome) for outcome in OUTCOMES], NULL),
    "importance": ([partial(importance, outcome) for outcome in OUTCOMES], NULL),
    "covariates": ([partial(covariates, outcome) for outcome in OUTCOMES], NULL),
    "permutations": ([permutations], NULL),
    "enrichment": ([enrichment], {"plain": NULL["plain"]}),
    "optimizers": ([optimizers], {name: NULL[name] for name in ("plain", "skewed")}),
    "resplits": ([resplits], NULL),
}


def rates(simulation: Simulation, world: World, studies: int, seed: int = 0) -> dict[str, float]:
    """Each statistic's rate of errors, in percent."""
    rng, errors = np.random.default_rng(seed), defaultdict(list)
    for number in range(studies):
        for statistic, erred in simulation(world, rng, number):
            errors[statistic].append(erred)
    return {statistic: 100 * float(np.nanmean(each)) for statistic, each in errors.items()}


def table_of(part: str, studies: int, kinds: int | None = None) -> pd.DataFrame:
    """A row a statistic, and a column for each of the first `kinds` of table."""
    simulations, worlds = PARTS[part]
    columns: dict[str, dict[str, float]] = defaultdict(dict)
    for simulation in simulations:
        for name, world in list(worlds.items())[:kinds]:
            if name != "rare" or part == "classes":
                columns[name] |= rates(simulation, world, studies)
    return pd.DataFrame(columns)


def measure(quick: bool) -> Iterator[Row]:
    """The quick form only shows that it runs: its studies are too few for a rate."""
    for part in PARTS:
        table = table_of(part, studies=3, kinds=2) if quick else table_of(part, STUDIES)
        for statistic, row in table.iterrows():
            each = ", ".join(f"{name} {rate:.1f}" for name, rate in row.dropna().items())
            target = "" if quick else f"at most {TARGET}"
            yield Row(
                f"Errors of {statistic} ({part}), at worst", row.max(), "%", target=target, quality=each
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--studies", type=int, default=STUDIES)
    options = parser.parse_args()
    for part in options.parts or PARTS:
        print(table_of(part, options.studies).round(1).to_string(na_rep=""), end="\n\n", flush=True)
