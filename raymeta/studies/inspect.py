"""How a file is read, without fitting anything."""

from typing import Any

from raymeta.data import DataOptions, load_dataset
from raymeta.data.splits import check_splittable
from raymeta.errors import UserError, check_count
from raymeta.reading.sources import Sources


def inspect(data: Sources, *, folds: int = 5, **options: Any) -> dict[str, Any]:
    """What `fit` would make of a table, without fitting anything.

    Parameters
    ----------
    data : path, DataFrame, list or dict
        The samples. Several tables, in a list or by name, are joined by ID.
    folds : int, default=5
        The outer folds that the outcome must be able to fill. If it cannot, a note says so.
    **options
        The fields of `DataOptions`, such as `target`, `time`, `event`, `labels` and `group`.

    Returns
    -------
    dict
        The counts `samples`, `features`, `patients` and `groups`; the `task`; `classes` (name to count) or
        `outcome` (its range, and the number of events); `blocks`; `dropped` (column to reason);
        `decisions`; and `notes`. There are no classes if no target is named or implied.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"patient": range(6), "age": [61, 48, 70, 55, 66, 59], "ill": [0, 1] * 3})
    >>> found = inspect(frame, target="ill")
    >>> found["classes"], found["dropped"]
    ({'0': 3, '1': 3}, {'patient': 'a patient identifier'})
    """
    check_count("`--folds`", folds, least=2)
    dataset = load_dataset(data, DataOptions(**options), need_target=False)
    reading = dataset.describe()
    if dataset.batch is not None and dataset.schema.target is not None:
        from raymeta.analysis.confounding import batch_confounding
        from raymeta.targets import target_of  # slow to import

        response = target_of(dataset).response(dataset.y).values
        reading["notes"] += filter(None, [batch_confounding(response, dataset.batch, dataset.groups)])
    try:
        if dataset.classes:
            check_splittable(dataset.labels, dataset.groups, dataset.classes, folds)
        elif dataset.task != "classification":
            from raymeta.targets import target_of  # slow to import

            target_of(dataset).check(dataset.y, dataset.groups, folds)
    except UserError as error:
        reading["notes"].append(f"fit will stop: {error}")
    return reading
