"""An evolution's folder. It keeps every value, from which any optimizer retraces its steps to resume."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import safetensors.torch
from torch import Tensor, nn

from raymeta.descriptions import fingerprint
from raymeta.engine.cluster import outside_working_copy
from raymeta.engine.journal import JOURNAL, Journal
from raymeta.engine.packing import pack, unpack
from raymeta.errors import UserError
from raymeta.plugins import source_hash
from raymeta.report.writer import write_report
from raymeta.results.folder import ResultsFolder
from raymeta.results.locking import Identity, open_for_study
from raymeta.studies.evolve.records import EvolveResult, Generation, Settings
from raymeta.studies.progress import Progress, SavedProgress

T = TypeVar("T")
START, WEIGHTS = "start.safetensors", "weights.safetensors"
SECONDS_BETWEEN_SAVES = 30


class Store:
    def __init__(self, folder: ResultsFolder, journal: Journal, module: nn.Module, evaluations: int) -> None:
        self.path = folder.path
        self._folder = folder
        self._journal = journal
        self._module = module
        self._progress = Progress(folder, "evolve", evaluations, visible=False)
        self._counted = 0
        self._saved = time.monotonic() if folder.has(WEIGHTS) else -math.inf

    def find(self, name: str) -> Any:
        packed = self._journal.find(name, "")
        return None if packed is None else unpack(packed)

    def recall(self, name: str, compute: Callable[[], T]) -> T:
        """What is stored under the name. The first time, it is computed."""
        value = self.find(name)
        if value is None:
            value = compute()
            self._journal.record(name, "", pack(value))
            self._progress.note_new_work()
        return value

    def advance(self, generation: Generation) -> bool:
        """Show the progress to `status`. Returns whether it is time to save."""
        self._progress.advance(generation.evaluations - self._counted)
        self._counted = generation.evaluations
        return time.monotonic() - self._saved > SECONDS_BETWEEN_SAVES

    def save_start(self) -> None:
        self._folder.write_bytes(START, _serialized(self._module))

    @contextmanager
    def rewinding(self) -> Iterator[None]:
        """Give the module the starting weights, unless the block fails.

        It must hold those already, or the ones that this folder left in it. Any others would be lost.
        """
        given = _serialized(self._module)
        stored = [(self.path / name).read_bytes() for name in (START, WEIGHTS) if self._folder.has(name)]
        if not self._folder.has(START) or given not in stored:
            raise UserError(
                f"{self.path} holds an evolution from other starting weights. To resume it, first call "
                f"module.load_state_dict(safetensors.torch.load_file({str(self.path / START)!r})). "
                "Otherwise choose another `--out`."
            )
        _load(self._module, stored[0])
        try:
            yield
        except BaseException:
            _load(self._module, given)
            raise
        _load(self._module, stored[0])  # the block may have tried other weights

    def save(self, result: EvolveResult) -> None:
        """Store the result, with the weights that are in the module."""
        summary = {name: value for name, value in vars(result).items() if name != "history"}
        self._folder.write_bytes(WEIGHTS, _serialized(self._module))
        self._folder.write_table("history.csv", pd.DataFrame(result.history, columns=Generation._fields))
        self._folder.write_json("summary.json", summary)
        self._saved = time.monotonic()

    def finish(self) -> None:
        SavedProgress(finished=True, share=1.0, seconds_left=0).write(self._folder)
        write_report(self.path)


@contextmanager
def open_store(out: Path, module: nn.Module, settings: Settings) -> Iterator[Store]:
    trainable = {name: each.numel() for name, each in module.named_parameters() if each.requires_grad}
    optimizer = settings.optimizer
    described = vars(settings) | {
        "optimizer": optimizer.label,
        "module": type(module).__name__,
        "weights": sum(trainable.values()),
        "parameters": fingerprint(trainable)[:12],
    }
    sources = {} if optimizer.is_builtin else {optimizer.name: source_hash(optimizer.cls)}
    path = outside_working_copy(out.expanduser())
    with (
        open_for_study(path, Identity("evolve", described, sources=sources)) as folder,
        closing(Journal(path / JOURNAL)) as journal,
    ):
        yield Store(folder, journal, module, settings.evaluations)


def _serialized(module: nn.Module) -> bytes:
    """Its whole `state_dict`. Each tensor is copied, since safetensors refuses tied ones."""
    tensors = {name: each for name, each in module.state_dict().items() if isinstance(each, Tensor)}
    return safetensors.torch.save({name: each.cpu().clone().contiguous() for name, each in tensors.items()})


def _load(module: nn.Module, content: bytes) -> None:
    module.load_state_dict(safetensors.torch.load(content), strict=False)
