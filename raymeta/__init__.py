"""Population optimizers on Ray for features, hyperparameters and network weights."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use: scikit-learn, torch and Ray take seconds to import.
_EXPORTS = {
    "UserError": "errors",
    "Optimizer": "optimizers",
    "Real": "spaces",
    "Integer": "spaces",
    "Categorical": "spaces",
    "Problem": "problems",
    "minimize": "search.minimize",
    "PanelSelector": "estimators.panel_selector",
    "NetworkClassifier": "estimators.network_classifier",
    "NetworkRegressor": "estimators.network_regressor",
    "HazardNetwork": "estimators.network_survival",
    "CoxRegression": "estimators.cox",
    "survival_array": "data.outcome_arrays",
    "MetaSearchCV": "estimators.search_cv",
    "ConvolutionalClassifier": "estimators.convolutional",
    "Paper": "studies.paper",
    "open_results": "results.folder",
    "write_report": "report.writer",
    "inspect": "studies.inspect",
    "fit": "studies.fit",
    "Method": "studies.fit",
    "demo": "studies.demo",
    "predict": "studies.predict",
    "compare": "studies.compare",
    "DataTask": "studies.compare.data_tasks",
    "explain": "studies.explain",
    "status": "studies.status",
}
_PACKAGES = ("optimizers", "spaces", "problems", "data", "analysis", "selection", "networks", "tune")

__all__ = [*_EXPORTS]


def __getattr__(name: str) -> Any:
    if name in _EXPORTS:
        return getattr(import_module(f"raymeta.{_EXPORTS[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"raymeta.{name}")
    raise AttributeError(f"module 'raymeta' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_EXPORTS, *_PACKAGES])
