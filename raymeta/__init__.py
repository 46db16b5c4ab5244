"""Population optimizers on Ray for features, hyperparameters and network weights."""

from typing import TYPE_CHECKING

from raymeta import lazy

if TYPE_CHECKING:  # for editors, type checkers and the reference
    from raymeta.data.outcome_arrays import survival_array as survival_array
    from raymeta.errors import UserError as UserError
    from raymeta.estimators.convolutional import ConvolutionalClassifier as ConvolutionalClassifier
    from raymeta.estimators.cox import CoxRegression as CoxRegression
    from raymeta.estimators.network_classifier import NetworkClassifier as NetworkClassifier
    from raymeta.estimators.network_regressor import NetworkRegressor as NetworkRegressor
    from raymeta.estimators.network_survival import HazardNetwork as HazardNetwork
    from raymeta.estimators.panel_selector import PanelSelector as PanelSelector
    from raymeta.estimators.search_cv import MetaSearchCV as MetaSearchCV
    from raymeta.optimizers import Optimizer as Optimizer
    from raymeta.papers.job import Paper as Paper
    from raymeta.problems import Problem as Problem
    from raymeta.report.writer import write_report as write_report
    from raymeta.results.folder import open_results as open_results
    from raymeta.search.driver import Search as Search
    from raymeta.search.minimize import minimize as minimize
    from raymeta.search.samplers.base import Sampler as Sampler
    from raymeta.search.trial import Trial as Trial
    from raymeta.spaces import Categorical as Categorical
    from raymeta.spaces import Integer as Integer
    from raymeta.spaces import Real as Real
    from raymeta.studies.compare import compare as compare
    from raymeta.studies.compare.data_tasks import DataTask as DataTask
    from raymeta.studies.demo import demo as demo
    from raymeta.studies.evolve import evolve as evolve
    from raymeta.studies.explain import explain as explain
    from raymeta.studies.fit import Method as Method
    from raymeta.studies.fit import fit as fit
    from raymeta.studies.inspect import inspect as inspect
    from raymeta.studies.predict import predict as predict
    from raymeta.studies.status import status as status

__version__ = "0.6.0"

_EXPORTS = {
    "UserError": "errors",
    "Optimizer": "optimizers",
    "Real": "spaces",
    "Integer": "spaces",
    "Categorical": "spaces",
    "Problem": "problems",
    "minimize": "search.minimize",
    "Search": "search.driver",
    "Sampler": "search.samplers.base",
    "Trial": "search.trial",
    "PanelSelector": "estimators.panel_selector",
    "NetworkClassifier": "estimators.network_classifier",
    "NetworkRegressor": "estimators.network_regressor",
    "HazardNetwork": "estimators.network_survival",
    "CoxRegression": "estimators.cox",
    "survival_array": "data.outcome_arrays",
    "MetaSearchCV": "estimators.search_cv",
    "ConvolutionalClassifier": "estimators.convolutional",
    "Paper": "papers.job",
    "open_results": "results.folder",
    "write_report": "report.writer",
    "inspect": "studies.inspect",
    "fit": "studies.fit",
    "Method": "studies.fit",
    "demo": "studies.demo",
    "predict": "studies.predict",
    "compare": "studies.compare",
    "DataTask": "studies.compare.data_tasks",
    "evolve": "studies.evolve",
    "explain": "studies.explain",
    "status": "studies.status",
}
_PACKAGES = ("optimizers", "spaces", "problems", "data", "analysis", "selection", "networks", "tune")

__all__ = [*_EXPORTS]
__getattr__, __dir__ = lazy.exports(__name__, _EXPORTS, _PACKAGES)
