"""Lets a `MetaSearch` stop its own poor trials."""

from typing import TYPE_CHECKING, Any

from ray.tune.schedulers import FIFOScheduler

if TYPE_CHECKING:
    from raymeta.tune.meta_search import MetaSearch


class MetaScheduler(FIFOScheduler):
    """What `MetaSearch.scheduler` gives. All its state is the searcher's, so it is saved with that.

    A Tuner pickles its scheduler, so this class must keep its name and its place.
    """

    def __init__(self, searcher: "MetaSearch") -> None:
        super().__init__()
        self.searcher = searcher

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
        return self.CONTINUE if self.searcher.report(trial.trial_id, result) else self.STOP

    def debug_string(self) -> str:
        return "MetaSearch stops poor trials early."
