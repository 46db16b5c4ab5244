"""The public call, and the checks of its arguments."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from raymeta import optimizers
from raymeta.engine.cluster import check_workers
from raymeta.errors import UserError, check_budget, unknown_name
from raymeta.extras import import_optional
from raymeta.optimizers import OptimizerLike, OptimizerSpec
from raymeta.seeds import seed_from
from raymeta.studies.evolve.records import EvolveResult, Generation, Settings

if TYPE_CHECKING:
    from torch import nn

MODES = ("min", "max")


def evolve(
    module: "nn.Module",
    loss: Callable[[Any], Any],
    evaluations: int = 10_000,
    seed: int | None = 0,
    workers: int | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    mode: Literal["min", "max"] = "min",
    optimizer: OptimizerLike = "es",
    batch: int | None = None,
    callback: Callable[[Generation], Any] | None = None,
    address: str | None = None,
    **parameters: Any,
) -> EvolveResult:
    """Search a module's weights without gradients, and leave the best in it.

    After an error or Ctrl-C, the module holds the best so far.

    Parameters
    ----------
    module : torch.nn.Module
        The search starts from its weights. Frozen parameters, buffers and `training` stay as they are.
    loss : callable
        Takes the module, and returns a number or a tensor of one element. NaN counts as worst. It is called
        under `torch.no_grad`, and may be noisy.
    evaluations : int, default=10_000
        The budget: exactly this many sets of weights are scored.
    seed : int or None, default=0
        Fixes the result, whatever the workers, unless the loss has a random generator of its own.
    workers : int, optional
        With more than one, Ray's workers share each population. None starts in this process, and moves to
        every core if the search is long enough to gain from that.
    out : path, optional
        A folder for the weights, the history and a report. The same call resumes it.
    mode : {"min", "max"}, default="min"
        "max" is for an accuracy or a return.
    optimizer : str or Optimizer subclass, default="es"
        Any other than "es" searches a box around the starting weights.
    batch : int, optional
        The most candidates in one call of the loss, under `torch.vmap`. By default, as many as fit the
        processor's cache. With 1, the loss is always called as it is.
    callback : callable, optional
        Is given each `Generation`, while the module holds the best so far. Returning True ends the search.
    address : str, optional
        A running Ray cluster to use.
    **parameters
        The optimizer's own, such as `population`.

    Returns
    -------
    EvolveResult
        Has the `value` of the weights, the `start_value` and the `history`.

    Examples
    --------
    >>> import torch
    >>> inputs = torch.linspace(-1, 1, 20)[:, None]
    >>> line = torch.nn.Linear(1, 1)
    >>> result = evolve(line, lambda module: (module(inputs) - 3 * inputs).abs().mean(), evaluations=1000)
    >>> round(line.weight.item(), 1), result.evaluations
    (3.0, 1000)
    """
    torch = import_optional("torch", "`evolve`")
    if not isinstance(module, torch.nn.Module):
        raise UserError(f"`--module` must be a torch.nn.Module, not {type(module).__name__}.")
    if not callable(loss):
        raise UserError("`--loss` must be a function that takes the module and returns a number.")
    if mode not in MODES:
        raise unknown_name("mode", mode, MODES)
    if callback is not None and not callable(callback):
        raise UserError("`--callback` must be a function that takes a generation.")
    if seed is None and out is not None:
        raise UserError("A folder can be resumed only with a `--seed`. Give one.")
    check_workers(workers)
    settings = Settings(
        optimizer=_resolve(optimizer, parameters),
        evaluations=check_budget("evaluations", evaluations),
        seed=seed_from(None) if seed is None else check_budget("seed", seed, 0),
        mode=mode,
        batch=None if batch is None else check_budget("batch", batch),
    )

    from raymeta.studies.evolve.run import Run  # imports torch

    run = Run(module, loss, settings, callback, workers, address)
    return run.in_memory() if out is None else run.in_folder(Path(out))


def _resolve(optimizer: OptimizerLike, parameters: dict[str, Any]) -> OptimizerSpec:
    spec = optimizers.resolve(optimizer, **parameters)
    if spec.name == "auto":
        spec = optimizers.resolve("es", **spec.parameters)
    if spec.name == "es" and set(spec.parameters) - {"population"}:
        raise UserError("Here es has no box, and finds its own step size. It takes only `--population`.")
    return spec
