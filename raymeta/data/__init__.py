"""Files to one `Dataset`; splits, preprocessing and resampling.

Reading has two stages. `formats` turns a file into a `Table` of cells, and knows no biology. The rest turns
tables into a `Dataset`: `layouts` finds the samples and features, `joins` their labels, and `load` does
what remains. Each inference on the way is a `Decision`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raymeta.data.dataset import Dataset, NewSamples
    from raymeta.data.files import read_table
    from raymeta.data.formats.streams import read_text
    from raymeta.data.load import load_dataset
    from raymeta.data.new_samples import load_new_samples
    from raymeta.data.options import DataOptions
    from raymeta.data.recipe import Recipe

__all__ = [
    "DataOptions",
    "Dataset",
    "NewSamples",
    "Recipe",
    "load_dataset",
    "load_new_samples",
    "read_table",
    "read_text",
]

# Loaded on first use, so that a worker that only splits or preprocesses imports no file readers.
_MODULES = {
    "DataOptions": "options",
    "Dataset": "dataset",
    "NewSamples": "dataset",
    "Recipe": "recipe",
    "load_dataset": "load",
    "load_new_samples": "new_samples",
    "read_table": "files",
    "read_text": "formats.streams",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
