"""Files to one `Dataset`; splits, preprocessing and resampling.

Reading has two stages. `formats` turns a file into a `Table` of cells, and knows no biology. The rest turns
tables into a `Dataset`: `layouts` finds the samples and features, `joins` their labels, and `load` does
what remains. Each inference on the way is a `Decision`.
"""

from typing import TYPE_CHECKING

from raymeta import lazy

if TYPE_CHECKING:
    from raymeta.data.dataset import Dataset as Dataset
    from raymeta.data.dataset import NewSamples as NewSamples
    from raymeta.data.files import read_table as read_table
    from raymeta.data.formats.streams import read_text as read_text
    from raymeta.data.load import load_dataset as load_dataset
    from raymeta.data.new_samples import load_new_samples as load_new_samples
    from raymeta.data.options import DataOptions as DataOptions
    from raymeta.data.recipe import Recipe as Recipe

# Loaded on first use, so that a worker that only splits or preprocesses imports no file readers.
_EXPORTS = {
    "DataOptions": "options",
    "Dataset": "dataset",
    "NewSamples": "dataset",
    "Recipe": "recipe",
    "load_dataset": "load",
    "load_new_samples": "new_samples",
    "read_table": "files",
    "read_text": "formats.streams",
}
__all__ = [*_EXPORTS]
__getattr__, __dir__ = lazy.exports(__name__, _EXPORTS)
