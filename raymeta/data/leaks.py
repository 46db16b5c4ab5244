"""Features that are the target under another name."""

import numpy as np

from raymeta.errors import UserError, listing

FIRST_LOOK = 16  # rows of each class, which rule out nearly every column


def check_no_copy(values: np.ndarray, names: list[str], labels: np.ndarray, target: str) -> None:
    """Refuse a feature with one value a class and one class a value. A merely strong feature passes."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if len(members) < 2 or len(members) == len(labels):
        return
    columns = np.arange(values.shape[1])
    for limit in (FIRST_LOOK, None):
        for rows in members:
            part = values[np.ix_(rows[:limit], columns)]
            columns = columns[~(np.fmin.reduce(part) < np.fmax.reduce(part))]
    part = values[:, columns]
    by_class = np.sort([np.fmax.reduce(part[rows]) for rows in members], axis=0)
    one_to_one = (np.diff(by_class, axis=0) > 0).all(axis=0) & (np.isnan(part).mean(axis=0) < 0.5)
    if copies := [names[column] for column in columns[one_to_one]]:
        drops = " ".join(f"--drop {name!r}" for name in copies[:4])
        raise UserError(
            f"{listing(copies)} {'is' if len(copies) == 1 else 'are each'} the target {target!r} under "
            f"another name: its values map one-to-one onto the classes. Add {drops}."
        )
