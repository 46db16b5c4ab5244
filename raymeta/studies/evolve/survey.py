"""The first few evaluations, which show whether a loss is noisy and whether it can be batched."""

import logging
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode

from raymeta.optimizers.mirrored import MirroredPoints
from raymeta.studies.evolve.objective import Objective

logger = logging.getLogger(__name__)

SEED, OTHER_SEED = 0, 1
NEARBY = 0.05  # units from the start, which itself may tell little: with zero weights, all data score alike
TOLERANCE = 1e-4  # of a value that is summed in another order
BATCH_CELLS = (
    2**20
)  # in a batch's largest tensor. Beyond the processor's cache, a batch is slower than a loop
CALL_CELLS = 2**24  # in all its tensors. A longer call saves no more time, and workers could share it


class Survey(NamedTuple):
    evaluations: int  # that it took
    start_value: float
    nearby_value: float | None = None  # None unless the seed fixes it
    noisy: bool = False
    batch: int = 1


def survey(objective: Objective, most_batch: int | None) -> Survey:
    """Takes four evaluations, and a fifth to try a batch."""
    with _TensorSizes() as sizes:
        returned = objective.call(objective.weights.origin(), SEED)
    start_value = objective.as_value(returned)
    point = nearby_point(objective)
    value, again, other = (objective.value(point, seed) for seed in (SEED, SEED, OTHER_SEED))
    if value != again:  # it has a generator or a state of its own, so no batch could be checked
        return Survey(4, start_value, noisy=True)

    found = Survey(4, start_value, value, noisy=value != other)
    batch = most_batch or min(
        BATCH_CELLS // max(sizes.largest, objective.weights.size), CALL_CELLS // sizes.total
    )
    if batch < 2 or not isinstance(returned, Tensor) or not math.isfinite(value):
        return found
    return found._replace(evaluations=5, batch=batch if _batch_agrees(objective, point, value) else 1)


def has_changed(objective: Objective, earlier: Survey) -> bool:
    """Whether the loss is plainly another than the one that was surveyed."""
    if earlier.nearby_value is None:
        return False
    point = nearby_point(objective)
    value = objective.value(point, SEED)
    if math.isclose(value, earlier.nearby_value, rel_tol=TOLERANCE):
        return False
    return value == objective.value(point, SEED)  # or else its first two values were equal by chance


def nearby_point(objective: Objective) -> np.ndarray:
    return MirroredPoints(objective.weights.origin(), NEARBY, SEED, count=2)[1:][0]


def _batch_agrees(objective: Objective, point: np.ndarray, value: float) -> bool:
    # A loss that holds on to parameters, say for a penalty, would silently read these in place of a batch's.
    objective.weights.write(np.full_like(point, math.nan))
    try:
        (batched,) = objective.batched_values(point[None], SEED)
    except Exception as error:  # the same call has just worked without vmap
        logger.info("The loss is called for one candidate at a time: %s", error)
        return False
    finally:
        objective.weights.write(point)
    return math.isclose(batched, value, rel_tol=TOLERANCE)


class _TensorSizes(TorchFunctionMode):
    """Notes the sizes of the tensors that torch's functions return in its block."""

    largest = total = 1

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        for each in result if isinstance(result, tuple) else (result,):
            if isinstance(each, Tensor):
                self.largest = max(self.largest, each.numel())
                self.total += each.numel()
        return result
