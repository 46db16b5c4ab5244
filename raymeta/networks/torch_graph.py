"""A training step as a CUDA graph: one call from the host in place of one for each operation."""

import warnings
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Step = Callable[[], None]


def replayable(step: Step, state: Sequence[Tensor], checked_steps: int) -> Step:
    """A recording of `step`, which must change only `state`, in place. The state is left as it is.

    A recording is used only if it gives what `step` gives. So where it fails, training is merely slower.
    """
    if not _can_record(state[0]):
        return step
    before = [each.clone() for each in state]

    def outcome(function: Step) -> list[Tensor]:
        try:
            for _ in range(checked_steps):
                function()
            return [each.clone() for each in state]
        finally:
            for each, values in zip(state, before, strict=True):
                each.copy_(values)

    expected = outcome(step)  # this also lets the libraries set themselves up, which cannot be recorded
    try:
        replay = _record(step)
        pairs = zip(outcome(replay), expected, strict=True)
        if all(torch.allclose(*pair, rtol=1e-4, atol=1e-6, equal_nan=True) for pair in pairs):
            return replay
        reason = "it gave other results"
    except RuntimeError as error:
        reason = str(error)
    warnings.warn(
        f"Training goes on more slowly, without a CUDA graph: {reason}", RuntimeWarning, stacklevel=2
    )
    return step


def _can_record(tensor: Tensor) -> bool:
    return tensor.is_cuda


def _record(step: Step) -> Step:
    graph = torch.cuda.CUDAGraph()
    present = torch.cuda.stream(torch.cuda.current_stream())  # which a failed capture would not return to
    with present, torch.cuda.graph(graph, capture_error_mode="thread_local"):
        step()
    return graph.replay
