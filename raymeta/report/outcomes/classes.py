"""Classes, as a reader sees them."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from raymeta.analysis.metrics import AVERAGES, METRICS
from raymeta.analysis.utility import predictive_values
from raymeta.analysis.verdict import KEPT_ONLY, MODEL
from raymeta.report.outcomes import class_charts as charts
from raymeta.report.outcomes.base import TITLES, Tables, View
from raymeta.report.outcomes.class_charts import Line
from raymeta.report.outcomes.decisions import decision_curve
from raymeta.report.page import Block, Details, Estimate, PageTable
from raymeta.wording import in_words

PRIMARY = "balanced_accuracy"
_CURVES, _CLASSES_LISTED = 8, 50
_PREVALENCES = (0.001, 0.01, 0.1, 0.5)
_BALANCE = {
    "weights": "Classes were weighted equally in training.",
    "adasyn": "Training samples were balanced by ADASYN.",
    "smote": "Training samples were balanced by SMOTE.",
    "over": "Training samples were balanced by random oversampling.",
    "under": "Training samples were balanced by random undersampling.",
}


class ClassesView(View):
    primary, guess, penalised, strata = PRIMARY, "majority", "penalised logistic regression", "class"
    calibration = "probabilities were calibrated by a temperature and an offset for each class"
    intercept = "the shift in log odds that makes the mean probability the observed share"
    harm = "Rise in Brier score"
    meanings: ClassVar[Mapping[str, str]] = {
        "Balanced accuracy": "the share of a class that is recognised, averaged over the classes",
        "Sensitivity": "the share of a class that is recognised",
        "Specificity": "the share of the other samples that are not taken for it",
        "Precision": "the share of the samples taken for a class that belong to it",
        "AUC": "how often a member of a class gets a higher probability than another sample; 0.5 is guessing",
        "MCC": "the correlation of predictions and truth; 0 is guessing",
        "Brier score": "the mean squared error of the probabilities; lower is better",
    }

    @property
    def classes(self) -> list[str]:
        return self.summary["classes"]

    @property
    def positive(self) -> str | None:
        return self.summary["positive"]

    @property
    def aim(self) -> str:
        if len(self.classes) > 5 or sum(map(len, self.classes)) > 70:
            return f"tell {len(self.classes)} classes apart"
        return f"tell apart {in_words(self.classes)}"

    @property
    def headline(self) -> list[str]:
        return [PRIMARY, "auc", *(["accuracy"] if self.positive is None else ["sensitivity", "specificity"])]

    @property
    def compared(self) -> list[str]:
        extra = ("f1", "mcc") if self.positive is None else ("sensitivity", "specificity")
        return [PRIMARY, "accuracy", "auc", *extra]

    @property
    def remark(self) -> str:
        if self.positive is None:
            return "AUC and F1 are averages over the classes."
        return f"The positive class is {self.positive}."

    def more_scores(self) -> list[Block]:
        scores = self.summary["scores"]
        averages = {
            f"{average} average": {metric: scores[MODEL][f"{average}_{metric}"] for metric in METRICS}
            for average in AVERAGES
        }
        per_class = [*list(self.summary["per_class"][MODEL].items())[:_CLASSES_LISTED], *averages.items()]
        by_class = Details("Every metric, for each class and averaged", [_all_metrics("Class", per_class)])
        by_model = Details("Every metric, for each model", [_all_metrics("Model", list(scores.items()))])
        return [by_class, by_model] if len(scores) > 1 else [by_class]

    def predictions(self, tables: Tables) -> list[Block]:
        ours, patients, sites = tables[MODEL], self.effective_patients, self.sites(tables[MODEL])
        blocks: list[Block] = [self._decision_rule("fold" in ours), charts.confusion(ours, self.classes)]
        shares = ours["label"].value_counts(normalize=True)
        if len(shares) < 2:
            return [*blocks, "With one class among the samples, there are no curves to draw."]
        if self.positive is None:
            largest, scores = set(shares.index[:_CURVES]), self.summary["per_class"][MODEL]
            lines = [_line(name, ours, name, scores[name]) for name in self.classes if name in largest]
            subject = "each class" if len(lines) == len(shares) else f"the {len(lines)} largest classes"
            subject += " against the rest"
            last: list[Block] = [
                self._predictive_values(shares),
                charts.calibration(lines, subject, patients, sites),
                charts.class_decisions(lines, subject),
            ]
        else:
            subject, scores = self.positive, self.summary["scores"]
            lines = [
                _line(name, rows, subject, scores[name])._replace(is_baseline=name != MODEL)
                for name, rows in tables.items()
                if name != self.guess
            ]
            risks = {line.name: line.probability for line in lines if line.name in (MODEL, KEPT_ONLY)}
            last = [
                charts.calibration(lines[:1], subject, patients, sites),
                decision_curve(risks, lines[0].member, subject),
                self._predictive_values(shares),
            ]
        curves = [
            charts.roc(lines[:_CURVES], subject, "fold" in ours),
            charts.precision_recall(lines[:_CURVES], subject),
        ]
        return [*blocks, *curves, *last]

    def _decision_rule(self, folds: bool) -> str:
        if self.summary["threshold"] is not None:
            rule = (
                f"A new sample is predicted to be {self.positive} when that probability reaches the "
                f"threshold {self.summary['threshold']:.3g}, set for the sensitivity that was asked for."
            )
            if folds:
                rule += " For the predictions here, each fold set its own threshold on its training samples."
            return rule
        return (
            "The predicted class maximises the probability divided by the class's share of the training "
            "samples. It need not be the most probable class: that rule would overlook rare classes."
        )

    def _predictive_values(self, shares: pd.Series) -> PageTable:
        def row(name: str, prevalence: float, remark: str = "") -> dict[str, object]:
            scores = self.summary["per_class"][MODEL][name]
            values = predictive_values(scores["sensitivity"], scores["specificity"], prevalence)
            positive, negative = (
                Estimate.of(each, ".2%" if prevalence <= 0.01 else ".1%") for each in values
            )
            return {
                "Class": name,
                "Prevalence": f"{100 * prevalence:.3g}%{remark}",
                "Positive predictive value": positive,
                "Negative predictive value": negative,
            }

        if self.positive is None:
            rows = [row(name, shares[name]) for name in self.classes if name in shares]
        else:
            rows = [row(self.positive, shares[self.positive], ", as here")]
            rows += [row(self.positive, prevalence) for prevalence in _PREVALENCES]
        caption = (
            "Predictive values: how often a call of the class is right, and how often any other call rules "
            "it out. They depend on how common the class is among those tested."
        )
        return PageTable(pd.DataFrame(rows), caption, half=len(rows) <= _CURVES)

    def sum_of(self, output: str) -> str:
        against = f" against {self._reference}" if self.positive is None else ""
        return f"log odds of {output}{against}"

    @property
    def _reference(self) -> str:
        return next(name for name in self.classes if name not in self.summary["formula"]["outputs"])

    def formula_use(self) -> str:
        if self.positive is None:
            return (
                f"The sum of {self._reference} is 0. A class's probability is exp(its sum), divided by the "
                "total of that over all classes."
            )
        use = f"The probability of {self.positive} is 1 / (1 + exp(\N{MINUS SIGN}sum))."
        threshold = self.summary["formula"]["threshold"]
        if threshold is None:
            counts = self.summary["reading"]["classes"]
            threshold = counts[self.positive] / sum(counts.values())
        return f"{use} A sample is called {self.positive} from a probability of {threshold:.3g}."

    def outcome_sentence(self, reading: Mapping[str, Any]) -> str:
        sizes = [f"{name} (n = {count:,})" for name, count in reading["classes"].items()]
        classes = (
            f"The classes were {in_words(sizes)}" if len(sizes) <= 12 else f"There were {len(sizes)} classes"
        )
        return (
            f"{classes}."
            if self.positive is None
            else f"{classes}, with {self.positive} as the positive class."
        )

    def method_sentences(self, settings: Mapping[str, Any]) -> list[str]:
        if settings.get("sensitivity") is None:
            rule = "The predicted class was that with the largest probability relative to its training share."
        else:
            rule = (
                f"The threshold was set on the inner folds for a sensitivity of {settings['sensitivity']:g}."
            )
        return [_BALANCE.get(settings.get("balance", ""), ""), rule, "AUC was averaged over the folds."]


def _line(name: str, rows: pd.DataFrame, label: str, scores: Mapping[str, Any]) -> Line:
    member = (rows["label"] == label).to_numpy(dtype=bool)
    return Line(name, rows[f"probability_{label}"].to_numpy(dtype=float), member, scores["auc"]["mean"])


def _all_metrics(heading: str, rows: list[tuple[str, Mapping[str, Any]]]) -> PageTable:
    cells = [
        {heading: name} | {TITLES[metric]: Estimate.of(scores[metric], ".2f") for metric in METRICS}
        for name, scores in rows
    ]
    return PageTable(pd.DataFrame(cells), limit=len(cells))
