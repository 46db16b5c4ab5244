"""The best networks of a search train again from other seeds, as on few rows the lowest loss is part luck."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from raymeta.engine.plan import Plan
from raymeta.search.trial import Scores
from raymeta.seeds import derive_seed

RERUNS = 2
CANDIDATES_PER_FINALIST = 4  # at least, so that the reruns add at most half of a small budget

Result = dict[str, Any]  # a trial's details


def rerun_best(
    finalists: Sequence[tuple[dict[str, Any], Result]],
    score: Callable[[list[dict[str, Any]]], Plan[Scores]],
    prefix: str,
    seed: int,
) -> Plan[None]:
    """Give each (settings, result) a `final_loss`, and the epoch at which its reruns' mean curve has it.

    `prefix` starts the names of the network's settings. A finalist that fails a rerun gets neither.
    """
    seeds = [{f"{prefix}random_state": derive_seed(seed, "finals", number)} for number in range(RERUNS)]
    reruns = yield from score([own | result["refit"] | each for own, result in finalists for each in seeds])
    for number, (_, result) in enumerate(finalists):
        rows = slice(number * RERUNS, (number + 1) * RERUNS)
        if not reruns.failed[rows].any():
            curve = np.mean([run["curves"][1] for run in reruns.details[rows]], axis=0)
            result["final_loss"] = float(curve.min())
            result["refit"][f"{prefix}epochs"] = int(curve.argmin()) + 1
