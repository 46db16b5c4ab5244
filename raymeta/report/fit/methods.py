"""A methods paragraph for a manuscript. Each sentence rests on what the folder records, not on defaults."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from raymeta.report.fit import patients, validation
from raymeta.report.fit.scores import BASELINES
from raymeta.report.outcomes import View, view_of
from raymeta.report.outcomes.base import spoken
from raymeta.report.page import Quote, Section
from raymeta.results.folder import SCHEMA, ResultsFolder
from raymeta.wording import counted, in_words

FILE = "methods.txt"
SCALES = {
    "robust": "standardised values, with normal scores of ranks for heavy-tailed features",
    "standard": "standardised values",
}
ROUTES = {
    "ridge": "the coefficients of a strongly penalised ridge regression",
    "search": "a population-based search over panels",
    "filter": "forward selection by ridge regression",
    "lasso": "the lasso path",
    "joint": "elimination by a forest after a screen of pairs",
    "given": "the given panel",
    "all": "every feature",
}
_MODELS = {
    "trees": "extremely randomised trees",
    "network": "feed-forward neural networks",
    "average": "the average of a linear model, trees and networks",
    "naive-bayes": "naive Bayes",
    "random-forest": "a random forest",
    "knn": "k nearest neighbours",
    "svm": "a support vector machine",
}
_TRANSFORMS = {
    "log": "values were log-transformed.",
    "counts": "counts were normalised for library size and log-transformed.",
}
_ONE_DEPTH = (
    "counts were moved to the same quantile of each gene's negative binomial distribution at a common "
    "sequencing depth, and log-transformed. That depth and each gene's mean and dispersion were estimated "
    "from {}, without their outcomes."
)


def section(folder: ResultsFolder, view: View) -> Section:
    advice = "This paragraph describes what ran. Add how the samples were collected and measured."
    text = paragraph(folder, view)
    if view.summary["validation"]:
        text += "\n\n" + " ".join(validation.method_sentences(view_of(view.summary["validation"])))
    return Section("Methods", [advice, Quote(text, FILE)])


def model_name(view: View, model: str) -> str:
    linear = model in ("linear", "logistic", "ridge", "cox")
    return view.penalised if linear else _MODELS.get(model, model)


def paragraph(folder: ResultsFolder, view: View) -> str:
    study = folder.study
    settings, versions = study["settings"], study["versions"]
    sentences = [
        *_samples(view, settings["data"]),
        *_values(folder, view, settings["data"]),
        *_folds(view, settings),
        *_choices(folder, view, settings),
        *view.method_sentences(settings),
        *_scoring(view, settings),
        *_final(view),
        f"Analyses used raymeta {versions['raymeta']} with seed {settings['seed']}.",
    ]
    return " ".join(filter(None, sentences))


def _samples(view: View, data: Mapping[str, Any]) -> Iterator[str]:
    reading = view.summary["reading"]
    if data["where"]:
        yield f"Samples were included if {in_words(data['where'])}."
    if data["validate_on"]:
        yield (
            f"Those with {in_words(data['validate_on'])} were set aside for validation, and neither they nor "
            "other samples of their patients had any part in the development of the model."
        )
    samples = counted(reading["samples"], "sample")
    if reading["patients"] < reading["samples"]:
        samples += f" from {counted(reading['patients'], 'patient')}"
    features = reading["numeric_features"] + reading["categorical_features"]
    yield f"We analysed {samples}, with {counted(features, 'candidate feature')}."
    yield view.outcome_sentence(reading)
    if reading["unlabelled"]:
        yield f"We excluded {counted(reading['unlabelled'], 'sample')} without an outcome."


def _values(folder: ResultsFolder, view: View, data: Mapping[str, Any]) -> Iterator[str]:
    reading = view.summary["reading"]
    blocks = reading["blocks"]
    if len(blocks) > 1:
        sizes = (f"{each['name']} ({each['features']:,} in {each['samples']:,} samples)" for each in blocks)
        yield f"The features came in {len(blocks)} blocks: {in_words(sizes)}."
        if any(block["samples"] < reading["samples"] for block in blocks):
            yield "Samples that lacked a block were kept."
    for kind, clause in _TRANSFORMS.items():
        names = [block["name"] for block in blocks if block["transform"] == kind]
        if not names:
            continue
        if kind == "counts" and _at_one_depth(folder, reading):
            in_folds = any(each["details"].get("in_folds") for each in reading["decisions"])
            clause = _ONE_DEPTH.format("the training samples of each fold" if in_folds else "all samples")
        yield f"In {in_words(names)}, {clause}" if len(blocks) > 1 else clause[0].upper() + clause[1:]
    if data["align"]:
        yield (
            f"Each assay's features were standardised within each value of {data['batch']}, a held-out or "
            "new one too, by its own samples and without their outcomes."
        )
    if reading["missing_values"]:
        yield f"Missing values ({reading['missing_values']:,}) were imputed from training samples only."


def _at_one_depth(folder: ResultsFolder, reading: Mapping[str, Any]) -> bool:
    """The final model's schema tells, unless its panel has no gene or the folder has no models."""
    for block in folder.read_json(SCHEMA)["blocks"] if folder.has(SCHEMA) else []:
        if block["transform"]["kind"] == "counts":
            return bool(block["transform"].get("dispersions"))
    asked = [each["details"].get("asked") for each in reading["decisions"] if each["choice"] == "counts"]
    return "auto" in asked or "counts" in asked


def _folds(view: View, settings: Mapping[str, Any]) -> Iterator[str]:
    reading, sites = view.summary["reading"], view.summary["batches"]
    if sites:
        design = f"holding out each of the {len(sites)} values of {settings['data']['batch']} in turn"
    else:
        design = f"with {settings['folds']} outer folds stratified by {view.strata}"
        if settings["repeats"] > 1:
            design += f", repeated {settings['repeats']} times"
    yield f"Performance was estimated by nested cross-validation, {design}."
    if sites and view.summary["allowed_for"]["sites"]:
        yield "Inner folds held out whole sites too, where that left enough samples to train on."
    if reading["groups"] < reading["samples"]:
        yield (
            f"Samples of one patient, and duplicated samples, were never split between training and testing "
            f"({reading['groups']:,} groups)."
        )
    yield "Scaling, selection, tuning and calibration used only the training samples of each outer fold."


def _table(folder: ResultsFolder, name: str) -> pd.DataFrame:
    return folder.read_table(name) if folder.has(name) else pd.DataFrame()


def _choices(folder: ResultsFolder, view: View, settings: Mapping[str, Any]) -> Iterator[str]:
    summary, recipes = view.summary, _table(folder, "recipes.csv")
    tried = pd.concat([recipes, pd.DataFrame(summary["chosen"].values())])
    scales, routes = (list(tried[name].unique()) if name in tried else [] for name in ("scale", "route"))
    cap, data = settings["max_features"], settings["data"]
    most = f" of at most {counted(cap, 'feature')}" if isinstance(cap, int) else ""
    if data["features"]:
        yield f"The panel of {counted(len(summary['panel']), 'feature')} was specified beforehand."
    elif cap == "all":
        yield "All features were used, without selection."
    elif len(routes) > 1:
        yield (
            f"A panel{most} was chosen by inner cross-validation, which compared "
            f"{in_words(ROUTES.get(route, route) for route in routes)}, and set the panel's size."
        )
    else:
        given = {name: settings[name] for name in ("optimizer", "filter", "fitness")} | settings["selector"]
        named = ", ".join(
            f"{name.replace('_', ' ')}: {value}" for name, value in given.items() if value is not None
        )
        how = "a filter" if given.get("evaluations") == 0 else ROUTES["search"]
        yield f"A panel{most} was chosen by {how}" + (f" ({named})." if named else ".")
    if data["keep"]:
        yield f"Every panel included {in_words(data['keep'])}."
    yield from _allowances(summary)
    if _table(folder, "panel.csv").get("replication", pd.Series()).notna().any():
        yield "Each feature's replication was judged by selecting again in disjoint halves of the patients."
    if len(scales) > 1:
        yield "Features were standardised; the inner folds chose whether to rank-normalise heavy-tailed ones."
    else:
        yield f"Features entered as {SCALES.get(scales[0], scales[0]) if scales else SCALES['standard']}."
    yield from _models(view, settings, _table(folder, "trials.csv"))
    yield f"On the inner folds' validation samples, {view.calibration}."


def _allowances(summary: Mapping[str, Any]) -> Iterator[str]:
    """For covariates, sites and several tables."""
    if summary["allowed_for"]["covariates"]:
        yield "These covariates were not penalised, and candidates were ranked by what they add to them."
    if summary["allowed_for"]["sites"]:
        yield (
            f"Candidates were centred within each value of {summary['allowed_for']['sites']}, by shrunken "
            "means of the training samples, and rescaled where their spread clearly differed; a new site was "
            "left as it was."
        )
    if summary["blocks"]:
        yield (
            "Screening allowed for each block's size, so that a small one could compete. Each block was also "
            "scored alone and left out, with a linear model on the same folds."
        )


def _models(view: View, settings: Mapping[str, Any], trials: pd.DataFrame) -> Iterator[str]:
    model = view.summary["model"]
    if model == "auto":
        kinds = f"{view.penalised}, {_MODELS['trees']}, {_MODELS['network']} and their average"
        yield f"The inner folds chose the model among {kinds}."
    else:
        yield f"The model was {model_name(view, model)}."
    count = 0 if trials.empty else trials.groupby("part").size().max()
    if count > 1:
        whose = "The networks'" if model in ("auto", "network", "average") else "Its"
        optimizer = f" by the optimizer {settings['optimizer']}" if settings["optimizer"] else ""
        yield f"{whose} hyperparameters were tuned on the inner folds{optimizer}, over {count:,} candidates."
    fixed = settings["classifier"]
    if fixed:
        yield f"We fixed {in_words(f'{name} = {value}' for name, value in fixed.items())}."
    if settings["weight_optimizer"]:
        then = "" if fixed.get("epochs") == 0 else " before back-propagation"
        yield f"Weights were searched by the optimizer {settings['weight_optimizer']}{then}."


def _scoring(view: View, settings: Mapping[str, Any]) -> Iterator[str]:
    summary = view.summary
    others = "; ".join(BASELINES.get(name, f"the procedure {name}") for name in summary["comparisons"])
    yield f"The primary metric was {spoken(view.primary)}. The baselines, on the same folds, were: {others}."
    if summary["within_sites"]:
        yield "Scores were computed within each held-out site, and averaged by the sites' sizes."
    yield f"{summary['intervals']}; differences between models are paired, and not adjusted for multiplicity."
    if summary["subgroups"]:
        yield f"Scores were also computed within subgroups of {patients.subgroup_columns(view)}."
    test = summary["permutations"]
    if test:
        within = f", within each value of {settings['data']['batch']}" if test["within_sites"] else ""
        yield (
            f"The whole procedure was repeated on {counted(len(test['scores']), 'permutation')} of the "
            f"outcomes among patients{within}."
        )


def _final(view: View) -> Iterator[str]:
    summary = view.summary
    final = summary["chosen"].get("final", {"model": summary["model"]})
    route = final.get("route")
    selected = (
        f" (selected by {ROUTES[route]})" if route in ("ridge", "filter", "search", "lasso", "joint") else ""
    )
    used = f"{counted(len(summary['panel']), 'feature')}{selected} and {model_name(view, final['model'])}"
    yield f"The final model was fitted by the same procedure on all samples, and uses {used}."
    if summary["formula"]:
        yield f"The formula is a {view.penalised} on the panel, evaluated on the same outer folds."
        if summary["allowed_for"]["covariates"]:
            yield (
                "Its covariates' coefficients come from a second regression, on them and on the markers' "
                "cross-validated score, with intervals by the jackknife over patients."
            )
