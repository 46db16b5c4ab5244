"""The target for classes. y is class numbers, raw is probabilities, and predictions add the class called."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.linalg import helmert
from scipy.special import softmax

from raymeta.analysis.intervals import Sampling
from raymeta.data.splits import check_splittable
from raymeta.errors import UserError
from raymeta.models import logistic
from raymeta.models.columns import Columns
from raymeta.models.linear import Linear
from raymeta.models.scikit import class_probabilities
from raymeta.preprocessing.resample import check_method, resample
from raymeta.preprocessing.scales import ROBUST
from raymeta.targets.base import (
    Baseline,
    Formula,
    Response,
    SelectionDefaults,
    SizeRule,
    Target,
    fewest_to_hold_out,
)
from raymeta.targets.calibration import FLOOR, ClassCalibration
from raymeta.targets.class_scores import ClassScorer

if TYPE_CHECKING:
    from raymeta.data.dataset import Dataset

SHARPNESSES = np.geomspace(0.1, 10, 21)
SHARPNESS_ROWS = 3_000  # a sample of about so many chooses the sharpness
VOTE_FLOOR = 0.01  # no vote at all is not a probability of 0


@dataclass(frozen=True)
class Classes(Target):
    task = "classification"
    has_classes = True
    primary = ClassScorer.primary
    guess_name = ClassScorer.guess
    linear_name = "logistic"
    ratio_name = "odds_ratio"
    calibration = ClassCalibration
    default_model = "linear"
    gains = ("auc", "brier")
    ranking_metrics = (primary, "accuracy", "auc", "f1", "mcc", "sensitivity", "specificity", "precision")
    linear_baselines = ("logistic", "filter-logistic")
    univariate_filter = "class-f-test"
    balanced_settings = MappingProxyType({"class_weight": "balanced"})

    classes: list[str]
    positive: int | None = None
    sensitivity: float | None = None
    balance: str = "weights"

    @classmethod
    def of(cls, dataset: "Dataset") -> Self:
        return cls(dataset.classes, dataset.positive)

    @classmethod
    def of_array(cls, y: np.ndarray) -> tuple[Self, np.ndarray]:
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise UserError("The labels hold one class. Selecting features needs at least two.")
        return cls([str(each) for each in classes]), codes

    @property
    def routes(self) -> Sequence[tuple[str, str]]:
        """Ridge's panel is the steadiest, but of several classes it would serve only the easiest."""
        names = ("ridge", "filter", "joint") if len(self.classes) == 2 else ("search", "lasso", "joint")
        return [(ROBUST, name) for name in names]

    @property
    def size_rule(self) -> SizeRule:
        if len(self.classes) == 2:
            return SizeRule(margin=0.1, evidence=2, tolerance=2, gain_lost=0.05, usual_share=0.7)
        return SizeRule(margin=0.3, evidence=2, tolerance=2)

    def with_sensitivity(self, sensitivity: float) -> Self:
        if not 0 < sensitivity <= 1:
            raise UserError(
                f"`--sensitivity` is a share above 0 and at most 1, such as 0.95, not {sensitivity}."
            )
        if self.positive is None:
            raise UserError(
                f"`--sensitivity` needs two classes, not {len(self.classes)}. Merge them with `--classes`."
            )
        return replace(self, sensitivity=sensitivity)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def check(self, y: np.ndarray, groups: np.ndarray, folds: int) -> None:
        check_splittable(y, groups, self.classes, folds)

    def check_share(self, y: np.ndarray, groups: np.ndarray, share: Fraction) -> None:
        needed = fewest_to_hold_out(share)
        for name, count in zip(self.classes, _patients_by_class(y, groups), strict=True):
            if count < needed:
                other = f", or use `--test-share {1 / count:.3f}`" if count >= 4 else ""
                raise UserError(
                    f"Class {name!r} has {count} independent samples, and holding out {share} needs "
                    f"{needed}. Leave it out or merge it with another through `--classes`{other}."
                )

    def effective_patients(self, y: np.ndarray, groups: np.ndarray) -> float:
        """Balanced accuracy is the mean of a proportion for each class."""
        return len(self.classes) ** 2 / (1 / _patients_by_class(y, groups)).sum()

    def with_balance(self, balance: str) -> Self:
        check_method(balance)
        return replace(self, balance=balance)

    def resample(self, X: np.ndarray, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        return resample(X, y, self.balance, seed)

    def uncalibrated(self, raw: np.ndarray, training: np.ndarray | None = None) -> np.ndarray:
        """Adds the predicted class. Dividing by the classes' sizes makes up for a lack of weights."""
        support = raw if training is None else raw / np.bincount(training)
        return np.column_stack([raw, support.argmax(axis=1)])

    def weights(self, y: np.ndarray) -> np.ndarray:
        """They make the classes count equally, unless `balance` is "none"."""
        if self.balance == "none":
            return np.ones(len(y))
        counts = np.bincount(y)
        return len(y) / np.count_nonzero(counts) / counts[y]

    def response(self, y: np.ndarray) -> Response:
        return Response(np.eye(len(self.classes))[y], self.weights(y))

    def residuals(self, y: np.ndarray) -> np.ndarray:
        """Helmert's contrasts, which are centred where the classes count equally."""
        return helmert(len(self.classes)).T[y]

    def explained(self, columns: Columns, residuals: np.ndarray) -> np.ndarray:
        return columns.variance_between_strata()

    def selection_defaults(self, columns: int) -> SelectionDefaults:
        return SelectionDefaults(smoothing=1.0, penalty=800.0, chance_gain=0.0)

    def from_response(self, means: np.ndarray) -> np.ndarray:
        votes = np.maximum(means, 0)  # a levelled response can fall below 0
        return (votes + VOTE_FLOOR) / (1 + VOTE_FLOOR * len(self.classes))

    def _linear_path(self, X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> Iterable[Linear]:
        return logistic.ridge_path(X, y, self.weights(y), len(self.classes), penalties)

    def from_linear(self, predictors: np.ndarray) -> np.ndarray:
        return softmax(predictors, axis=1)

    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The Brier score, at the sharpness that suits the model best."""
        weights = self.weights(y)
        truth = np.eye(len(self.classes))[:, y]  # (classes, rows), as sums over a long last axis are faster
        prior = np.log(np.maximum(truth @ weights / len(y), FLOOR))[:, None]
        evidence = np.log(np.maximum(raw.T, FLOOR)) - prior
        evidence -= evidence.max(axis=0)

        def errors(sharpnesses: np.ndarray, rows: slice) -> np.ndarray:
            """(sharpnesses, rows)."""
            odds = np.exp(sharpnesses[:, None, None] * evidence[:, rows] + prior)
            probabilities = odds / odds.sum(axis=1, keepdims=True)
            return ((probabilities - truth[:, rows]) ** 2).sum(axis=1) * weights[rows]

        sample = slice(None, None, 1 + len(y) // SHARPNESS_ROWS)
        best = errors(SHARPNESSES, sample).sum(axis=1).argmin()
        return errors(SHARPNESSES[[best]], slice(None))[0]

    def levelled(self, raw: np.ndarray, batch: np.ndarray) -> np.ndarray:
        return softmax(super().levelled(np.log(np.maximum(raw, FLOOR)), batch), axis=1)

    def scoring(self, model: Any) -> str | None:
        return "balanced_log_loss" if self._trains_balanced(model) else None

    def raw(self, model: Any, X: np.ndarray) -> np.ndarray:
        return class_probabilities(model, X, len(self.classes))

    def calibrate(
        self,
        raw: np.ndarray,
        y: np.ndarray,
        training: np.ndarray,
        model: Any = None,
        *,
        keep_slope: bool = False,
    ) -> ClassCalibration:
        return ClassCalibration.fit(
            raw,
            y,
            shares=self._shares(training),
            balanced=self._trains_balanced(model),
            positive=self.positive,
            sensitivity=self.sensitivity,
            keep_slope=keep_slope,
        )

    def formula(self, model: Linear, calibration: ClassCalibration) -> Formula:
        """The log odds of each class against a reference: the negative class, or else the commonest."""
        sharpness, shares = calibration.sharpness, calibration.shares
        intercepts = sharpness * (model.intercepts - np.log(calibration.prior)) + calibration.offsets
        whole = np.vstack([sharpness * model.coefficients, intercepts + np.log(shares)])
        reference = int(shares.argmax()) if self.positive is None else 1 - self.positive
        odds = np.delete(whole - whole[:, [reference]], reference, axis=1)
        return Formula(Linear(odds[:-1], odds[-1]), np.delete(self.classes, reference).tolist())

    def guess(self, training: np.ndarray, rows: int) -> np.ndarray:
        shares = self._shares(training)
        return np.tile(np.append(shares, shares.argmax()), (rows, 1))

    def baselines(self) -> dict[str, Baseline]:
        from raymeta.targets.baselines import for_classes

        return for_classes(self.with_balance("weights"))

    def outcome_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        return {"label": np.asarray(self.classes)[y]}

    def prediction_columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        shares = {f"probability_{name}": predictions[:, code] for code, name in enumerate(self.classes)}
        return {"predicted": np.asarray(self.classes)[predictions[:, -1].astype(int)], **shares}

    def scorer(self, y: np.ndarray, sampling: Sampling) -> ClassScorer:
        return ClassScorer(y, sampling, self.classes, self.positive)

    def describe(self, calibration: ClassCalibration) -> dict[str, Any]:
        positive = None if self.positive is None else self.classes[self.positive]
        return {"classes": self.classes, "positive": positive, "threshold": calibration.threshold}

    def _shares(self, y: np.ndarray) -> np.ndarray:
        return np.bincount(y, minlength=len(self.classes)) / len(y)

    def _trains_balanced(self, model: Any) -> bool:
        """Whether the model sees the classes as equally likely."""
        if model is None or self.balance not in ("weights", "none"):
            return self.balance != "none"
        return getattr(model, "class_weight", None) == "balanced"


def _patients_by_class(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    classes, _ = np.unique([y, groups], axis=1)
    return np.bincount(classes)
