"""A network's parameters: their checks, what they mean to the trainer, and where to search them."""

import math
import re
from collections.abc import Callable, Iterable
from numbers import Integral
from numbers import Real as Number
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from raymeta.errors import UserError, check_count, unknown_name
from raymeta.networks.heads import Head
from raymeta.networks.network import ACTIVATIONS, MEASURES, Network
from raymeta.networks.schedule import PRECISIONS, SOLVERS, Schedule
from raymeta.spaces import Integer, Real

if TYPE_CHECKING:
    from raymeta.estimators.network_base import BaseNetwork

MAX_WEIGHTS = 500_000_000  # over a whole stack; with the gradient and Adam's moments, 8 GB
MAX_DEPTH = 100
GPU_SHARE = 0.25  # one small stack cannot keep a GPU busy

_LEAST_COUNTS = {"width": 1, "batch_size": 1, "members": 1, "evaluations": 1, "epochs": 0, "inner_epochs": 0}
_CHOICES = {"activation": ACTIVATIONS, "solver": SOLVERS, "precision": PRECISIONS, "fitness": MEASURES}


class _Rule(NamedTuple):
    holds: Callable[[Any], bool]
    expected: str


def _is_positive(value: Any) -> bool:
    return isinstance(value, Number) and 0 < float(value) < math.inf


def _is_share(value: Any) -> bool:
    return isinstance(value, Number) and 0 <= float(value) < 1


def _is_width(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def _is_list_of(holds: Callable[[Any], bool], value: Any) -> bool:
    return isinstance(value, tuple | list | np.ndarray) and all(map(holds, value))


def _is_device(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(r"auto|cpu|cuda(:\d+)?", value) is not None


_POSITIVE = _Rule(_is_positive, "a number above 0")
_SHARE = _Rule(_is_share, "at least 0 and below 1")
_RULES = {
    "hidden": _Rule(
        lambda hidden: hidden is None or _is_list_of(_is_width, hidden),
        "None or layer widths, such as (64, 32)",
    ),
    "taper": _Rule(lambda taper: _is_positive(taper) and taper <= 1, "above 0 and at most 1"),
    "dropout": _Rule(
        lambda rates: _is_share(rates) or _is_list_of(_is_share, rates),
        "at least 0 and below 1, or one such rate a layer",
    ),
    "learning_rate": _POSITIVE,
    "momentum": _SHARE,
    "weight_decay": _Rule(lambda decay: decay == 0 or _is_positive(decay), "a number of 0 or more"),
    "rate_decay": _SHARE,
    "bound": _POSITIVE,
    "device": _Rule(_is_device, "'auto', 'cpu' or 'cuda'"),
}


def check_settings(settings: "BaseNetwork") -> None:
    """Raise a UserError for the first parameter of a network that makes no sense."""
    for name, least in _LEAST_COUNTS.items():
        check_count(name, getattr(settings, name), least)
    check_count("depth", settings.depth, 0, MAX_DEPTH)
    if settings.patience is not None:
        check_count("patience", settings.patience)
    for name, rule in _RULES.items():
        value = getattr(settings, name)
        if not rule.holds(value):
            raise UserError(f"{name} must be {rule.expected}, not {value!r}.")
    for name, choices in _CHOICES.items():
        if getattr(settings, name) not in choices:
            raise unknown_name(name, getattr(settings, name), choices)
    depth = len(hidden_sizes(settings))
    rates = _dropout_rates(settings)
    if len(rates) != depth:
        raise UserError(f"dropout has {len(rates)} rates for {depth} hidden layers. Give one each.")
    if settings.epochs == 0 and settings.optimizer is None:
        raise UserError("With epochs=0 nothing would be learned. Raise epochs, or name an optimizer.")


def hidden_sizes(settings: "BaseNetwork") -> tuple[int, ...]:
    if settings.hidden is not None:
        return tuple(map(int, settings.hidden))
    return tuple(max(1, int(settings.width * settings.taper**layer)) for layer in range(settings.depth))


def _dropout_rates(settings: "BaseNetwork") -> tuple[float, ...]:
    if isinstance(settings.dropout, Iterable):
        return tuple(settings.dropout)
    return (float(settings.dropout),) * len(hidden_sizes(settings))


def network_of(settings: "BaseNetwork", columns: int, head: Head, models: int = 1) -> Network:
    network = Network((columns, *hidden_sizes(settings), head.outputs), settings.activation, head.loss)
    if settings.fitness == "error" and head.loss != "log":
        raise UserError("fitness='error' counts wrong classes, and this outcome has none. Use 'loss'.")
    if models * network.size > MAX_WEIGHTS:
        raise UserError(
            f"{models} networks of sizes {network.sizes} pass {MAX_WEIGHTS:,} weights. Use narrower layers."
        )
    return network


def schedule_of(settings: "BaseNetwork") -> Schedule:
    return Schedule(
        solver=settings.solver,
        learning_rate=float(settings.learning_rate),
        momentum=float(settings.momentum),
        weight_decay=float(settings.weight_decay),
        rate_decay=float(settings.rate_decay),
        dropout=_dropout_rates(settings),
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
    if columns <= 2_000:
        widest = 64
    elif columns <= 20_000:
        widest = 32
    else:
        widest = 16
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


def space_for(settings: "BaseNetwork", rows: int, columns: int) -> dict[str, Real]:
    """The default space, less the shape of a network whose `hidden` layers are given."""
    fixed = ("depth", "width") if settings.hidden is not None else ()
    return {name: values for name, values in default_space(rows, columns).items() if name not in fixed}
