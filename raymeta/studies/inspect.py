"""How a file is read, without fitting anything."""

from typing import Any

from raymeta.data import DataOptions, load_dataset
from raymeta.data.files import TableSource
from raymeta.data.splits import check_splittable
from raymeta.errors import UserError


def inspect(data: TableSource, *, folds: int = 5, **options: Any) -> dict[str, Any]:
    """What `fit` would make of `data`, a file or DataFrame, under the same `options` (see `DataOptions`).

    The result holds the counts `samples`, `features` and `groups`, `classes` (name to count), `dropped`
    (column to reason) and `notes`. It has no classes if no target is named or implied.
    """
    dataset = load_dataset(data, DataOptions(**options), need_target=False)
    reading = dataset.describe()
    if dataset.batch is not None and dataset.classes:
        from raymeta.analysis.confounding import batch_confounding

        reading["notes"] += filter(None, [batch_confounding(dataset.labels, dataset.batch)])
    try:
        if dataset.classes:
            check_splittable(dataset.labels, dataset.groups, dataset.classes, folds)
    except UserError as error:
        reading["notes"].append(f"fit will stop: {error}")
    return reading
