"""A network's parameters: their checks, what they mean to the trainer, and where to search them."""

import math
import re
from collections.abc import Callable
from numbers import Integral
from numbers import Real as Number
from typing import Any

import numpy as np

from raymeta.errors import UserError, check_count, unknown_name
from raymeta.networks.heads import Head
from raymeta.networks.network import ACTIVATIONS, MEASURES, Network
from raymeta.networks.schedule import PRECISIONS, SOLVERS, Schedule
from raymeta.spaces import Integer, Real

MAX_WEIGHTS = 500_000_000  # over a whole stack; with the gradient and Adam's moments, 8 GB
MAX_DEPTH = 100
GPU_SHARE = 0.25  # one small stack cannot keep a GPU busy

_COUNTS = {  # the least and the most
    **dict.fromkeys(("width", "batch_size", "members", "evaluations"), (1, math.inf)),
    **dict.fromkeys(("epochs", "inner_epochs"), (0, math.inf)),
    "depth": (0, MAX_DEPTH),
}
_Rule = tuple[Callable[[Any], bool], str]  # for ranges with an open end, and for lists
_POSITIVE: _Rule = (lambda v: isinstance(v, Number) and 0 < float(v) < math.inf, "a number above 0")
_SHARE: _Rule = (lambda v: isinstance(v, Number) and 0 <= float(v) < 1, "at least 0 and below 1")


def _is_list_of(holds: Callable[[Any], bool], value: Any) -> bool:
    return isinstance(value, tuple | list | np.ndarray) and all(map(holds, value))


_RULES: dict[str, _Rule] = {
    "hidden": (
        lambda v: v is None or _is_list_of(lambda width: isinstance(width, Integral) and int(width) >= 1, v),
        "None or layer widths, such as (64, 32)",
    ),
    "taper": (lambda v: _POSITIVE[0](v) and v <= 1, "above 0 and at most 1"),
    "dropout": (
        lambda v: _SHARE[0](v) or _is_list_of(_SHARE[0], v),
        f"{_SHARE[1]}, or one such rate a layer",
    ),
    "learning_rate": _POSITIVE,
    "momentum": _SHARE,
    "weight_decay": (lambda v: v == 0 or _POSITIVE[0](v), "a number of 0 or more"),
    "rate_decay": _SHARE,
    "bound": _POSITIVE,
    "device": (
        lambda v: isinstance(v, str) and bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", v)),
        "'auto', 'cpu' or 'cuda'",
    ),
}
_CHOICES = {"activation": ACTIVATIONS, "solver": SOLVERS, "precision": PRECISIONS, "fitness": MEASURES}


def check_settings(settings: Any) -> None:
    """Raise a UserError for the first parameter of a network that makes no sense."""
    for name, ends in _COUNTS.items():
        check_count(name, getattr(settings, name), *ends)
    if settings.patience is not None:
        check_count("patience", settings.patience)
    for name, (holds, expected) in _RULES.items():
        if not holds(value := getattr(settings, name)):
            raise UserError(f"{name} must be {expected}, not {value!r}.")
    for name, choices in _CHOICES.items():
        if getattr(settings, name) not in choices:
            raise unknown_name(name, getattr(settings, name), choices)
    depth = len(hidden_sizes(settings))
    if not isinstance(settings.dropout, Number) and len(settings.dropout) != depth:
        raise UserError(
            f"dropout has {len(settings.dropout)} rates for {depth} hidden layers. Give one each."
        )
    if settings.epochs == 0 and settings.optimizer is None:
        raise UserError("With epochs=0 nothing would be learned. Raise epochs, or name an optimizer.")


def hidden_sizes(settings: Any) -> tuple[int, ...]:
    if settings.hidden is not None:
        return tuple(map(int, settings.hidden))
    return tuple(max(1, int(settings.width * settings.taper**layer)) for layer in range(settings.depth))


def network_of(settings: Any, columns: int, head: Head, models: int = 1) -> Network:
    network = Network((columns, *hidden_sizes(settings), head.outputs), settings.activation, head.loss)
    if settings.fitness == "error" and head.loss != "log":
        raise UserError("fitness='error' counts wrong classes, and this outcome has none. Use 'loss'.")
    if models * network.size > MAX_WEIGHTS:
        raise UserError(
            f"{models} networks of sizes {network.sizes} pass {MAX_WEIGHTS:,} weights. Use narrower layers."
        )
    return network


def schedule_of(settings: Any) -> Schedule:
    rates = settings.dropout
    return Schedule(
        solver=settings.solver,
        learning_rate=float(settings.learning_rate),
        momentum=float(settings.momentum),
        weight_decay=float(settings.weight_decay),
        rate_decay=float(settings.rate_decay),
        dropout=(float(rates),) * len(hidden_sizes(settings)) if isinstance(rates, Number) else tuple(rates),
        batch_size=int(settings.batch_size),
        epochs=int(settings.epochs),
        patience=settings.patience,
        precision=settings.precision,
    )


def gpus_of(device: str) -> float:
    """The `num_gpus` of a task that trains on this device. "auto" asks for none until it has chosen."""
    return 0 if device in ("cpu", "auto") else GPU_SHARE


def default_space(rows: int, columns: int) -> dict[str, Real]:
    """Where to search a network's settings, for a table of this size.

    More rows get larger batches and less regularisation; more columns, narrower layers and lower rates.
    """
    widest = 64 if columns <= 2_000 else 32 if columns <= 20_000 else 16
    batch = min(512, 16 * max(1, int(rows**0.5 / 8)))
    slower = min(1.0, (100 / columns) ** 0.5)
    return {
        "depth": Integer(0, 2),
        "width": Integer(8, widest, log=True, step=8),
        "learning_rate": Real(2e-3 * slower, 4e-2 * slower, log=True),
        "batch_size": Integer(batch, 4 * batch, log=True, step=16),
        "dropout": Real(0, 0.5 if rows < 5_000 else 0.3, step=0.05),
        "weight_decay": Real(0.05 / rows, 10 / rows, log=True),
    }


def space_for(settings: Any, rows: int, columns: int) -> dict[str, Real]:
    """The default space, less the shape of a network whose `hidden` layers are given."""
    fixed = ("depth", "width") if settings.hidden is not None else ()
    return {name: values for name, values in default_space(rows, columns).items() if name not in fixed}
