"""The `Dataset`, its blocks and splits, and the public loaders."""

from typing import TYPE_CHECKING

from raymeta import lazy

if TYPE_CHECKING:
    from raymeta.data.dataset import Dataset as Dataset
    from raymeta.data.dataset import NewSamples as NewSamples
    from raymeta.data.options import DataOptions as DataOptions
    from raymeta.data.schema import Schema as Schema
    from raymeta.reading.files import read_table as read_table
    from raymeta.reading.formats.streams import read_text as read_text
    from raymeta.reading.load import load_dataset as load_dataset
    from raymeta.reading.new_samples import load_new_samples as load_new_samples

# Loaded on first use, so that a worker that only splits or preprocesses imports no file readers.
_EXPORTS = {
    "DataOptions": "options",
    "Dataset": "dataset",
    "NewSamples": "dataset",
    "Schema": "schema",
    "load_dataset": ".reading.load",
    "load_new_samples": ".reading.new_samples",
    "read_table": ".reading.files",
    "read_text": ".reading.formats.streams",
}
__all__ = [*_EXPORTS]
__getattr__, __dir__ = lazy.exports(__name__, _EXPORTS)
