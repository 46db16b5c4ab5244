"""What device="auto" stands for. It reads sizes and no clock, so one machine always chooses the same."""

from importlib.util import find_spec

# In multiply-adds, of which one core does some 50 billion a second.
GPU_STEP_COST = 30_000_000  # a smaller step takes a core less time than handing it to a GPU
GPU_START_COST = 300_000_000_000  # importing torch and starting CUDA


def choose_device(device: str, step_cost: float, whole_cost: float) -> str:
    """`device`, or for "auto" a GPU if there is one and both each step and the whole work repay it."""
    if device != "auto":
        return device
    is_large = step_cost >= GPU_STEP_COST and whole_cost >= GPU_START_COST
    return "cuda" if is_large and _has_gpu() else "cpu"


def _has_gpu() -> bool:
    if find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()
