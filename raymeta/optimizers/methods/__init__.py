"""The built-in optimizers, one a file. Each is imported on first use: `from ...methods import ALA`."""

from raymeta.optimizers.base import Optimizer
from raymeta.optimizers.registry import CLASSES, builtin

_NAMES = {cls: name for name, cls in CLASSES.items()}
__all__ = [*_NAMES]


def __getattr__(name: str) -> type[Optimizer]:
    if name not in _NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return builtin(_NAMES[name]).as_optimizer()


def __dir__() -> list[str]:
    return sorted(_NAMES)
