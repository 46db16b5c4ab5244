"""How many trials Tune may be starting, or holding in its queue, at once.

For a searcher, Tune's default is one. Processes then start one after another, at two or three seconds each.
"""

import math
import os
import weakref
from collections.abc import Callable

import ray

from raymeta.search.course import FIRST_ROUND

VARIABLE = "TUNE_MAX_PENDING_TRIALS_PG"  # Tune reads it between `set_search_properties` and the first trial
BUDGET_SHARE = 0.1


def pending_trials(budget: int | None, *, waits: bool) -> int:
    """A number that starts the cluster's workers soon, and costs the search little.

    Once the workers are busy, this many trials queue, chosen without the results that come meanwhile.
    A search that `waits` has decided already what each trial may know, so a queue costs it nothing.
    """
    resources = ray.cluster_resources()
    workers = resources.get("GPU") or resources.get("CPU") or 1  # a guess: a searcher sees no trial's needs
    if waits:
        return math.ceil(workers)
    return math.ceil(min(workers / 2, BUDGET_SHARE * (budget or FIRST_ROUND)))


def allow_pending(count: int, owner: object) -> Callable[[], object]:
    """Set Tune's variable, unless the user has. The function returned unsets it, as does the owner's end."""
    if VARIABLE in os.environ:
        return lambda: None
    os.environ[VARIABLE] = str(count)
    return weakref.finalize(owner, os.environ.pop, VARIABLE, None)
