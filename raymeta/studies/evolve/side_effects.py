"""Takes back what a loss does to a module and to the process, besides giving its value."""

import random
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Buffers:
    """A module's buffers as they came. A BatchNorm in training, for one, changes its own at every call."""

    def __init__(self, module: nn.Module) -> None:
        self._places = [
            (layer, name, buffer)
            for layer in module.modules()
            for name, buffer in layer.named_buffers(recurse=False)
        ]
        self._originals = {
            name: each for name, each in module.named_buffers() if each.layout == torch.strided
        }
        self._copies = {name: each.clone() for name, each in self._originals.items()}
        self._changing: list[str] | None = None  # known after the first call

    def restore(self, *, check_all: bool = False) -> None:
        """Between calls, restore only those that have been seen to change: others may be large."""
        if check_all or self._changing is None:
            known = self._changing or ()
            self._changing = [
                name
                for name, copy in self._copies.items()
                if name in known or not copy.equal(self._originals[name])
            ]
        for name in self._changing:
            self._originals[name].copy_(self._copies[name])
        for layer, name, original in self._places:
            if getattr(layer, name) is not original:
                setattr(layer, name, original)

    def stacked(self, count: int) -> dict[str, Tensor]:
        """A copy for each candidate, of those that the loss writes to."""
        return {name: torch.stack([self._copies[name]] * count) for name in self._changing or ()}


def seed_generators(seed: int, accelerators: Collection[torch.device]) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.default_generator.manual_seed(seed)  # torch.manual_seed would also seed GPUs that are not in use
    for device in accelerators:
        torch.get_device_module(device).manual_seed(seed)


@contextmanager
def generators_kept(accelerators: Collection[torch.device]) -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        for device in accelerators:
            undo.enter_context(torch.random.fork_rng([device], device_type=device.type))
        yield


@contextmanager
def attributes_kept(module: nn.Module) -> Iterator[None]:
    """Take back the tensors that layers store under `vmap`, such as a last activation: they die with it."""
    before = [(vars(layer), dict(vars(layer))) for layer in module.modules()]
    try:
        yield
    finally:
        for attributes, earlier in before:
            for name in [name for name, value in attributes.items() if _holds_tensors(value)]:
                if name in earlier:
                    attributes[name] = earlier[name]
                else:
                    del attributes[name]


def _holds_tensors(value: Any) -> bool:
    if type(value) in (tuple, list):
        return any(isinstance(each, Tensor) for each in value)
    return isinstance(value, Tensor)
