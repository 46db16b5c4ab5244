"""Stratified splits that keep groups whole."""

import math
from collections.abc import Sequence

import numpy as np

from raymeta.errors import UserError, check_count
from raymeta.wording import counted

PLACED_SINGLY = 2000  # the largest groups are placed one by one; the others are dealt in bulk
FEWEST_GROUPS = 3  # a class must reach the held-out, validation and training parts at once


def assign_folds(labels: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> np.ndarray:
    """The fold of each row, (n,). Groups stay whole and each class is spread as evenly as they allow."""
    group_of, counts = _class_counts(labels, groups)
    if len(counts) < folds:
        raise UserError(f"{len(counts)} independent samples cannot fill {folds} folds. Use fewer folds.")
    rng = np.random.default_rng(seed)
    totals, sizes, rarest = counts.sum(axis=0), counts.sum(axis=1), _rarest_class(counts)
    order = rng.permutation(len(counts))
    fold_of = np.empty(len(counts), dtype=np.int64)
    filled = np.zeros((folds, len(totals)))

    bulk = order[:0]
    if len(order) > PLACED_SINGLY:
        order = order[np.argsort(-sizes[order], kind="stable")]
        order, bulk = order[:PLACED_SINGLY], order[PLACED_SINGLY:]
    # Groups with the rarest classes go first, while every fold still has room for them.
    for group in order[np.lexsort((-sizes[order], totals[rarest[order]]))]:
        crowding = filled @ (counts[group] / totals**2)
        has_rarest = filled[:, rarest[group]] > 0
        fold = np.lexsort((filled.sum(axis=1), crowding, has_rarest))[0]  # the last key counts most
        fold_of[group] = fold
        filled[fold] += counts[group]
    for label in np.unique(rarest[bulk]):
        members = rng.permutation(bulk[rarest[bulk] == label])
        fold_of[members] = _fill_up(counts[members, label], filled[:, label])
        np.add.at(filled, fold_of[members], counts[members])
    return rng.permutation(folds)[fold_of][group_of]


def _fill_up(weights: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """Cut a run of groups into one stretch a fold, so that the folds end equally full."""
    room = np.maximum((filled.sum() + weights.sum()) / len(filled) - filled, 0)
    edges = np.cumsum(room) * weights.sum() / room.sum()
    return np.searchsorted(edges[:-1], np.cumsum(weights) - weights / 2)


def subsample(labels: np.ndarray, groups: np.ndarray | None, rows: int, seed: int) -> np.ndarray:
    """Sorted indices of about `rows` rows: whole groups, in the classes' proportions, with every class."""
    if rows >= len(labels):
        return np.arange(len(labels))
    group_of, counts = _class_counts(labels, groups)
    sizes, rarest = counts.sum(axis=1), _rarest_class(counts)
    order = np.random.default_rng(seed).permutation(len(counts))
    chosen = np.zeros(len(counts), dtype=bool)
    for label in range(counts.shape[1]):
        members = order[rarest[order] == label]
        quota = sizes[members].sum() * rows / len(labels)
        chosen[members[np.cumsum(sizes[members]) - sizes[members] / 2 <= quota]] = True
        holders = order[counts[order, label] > 0]
        if chosen[holders].sum() < FEWEST_GROUPS:
            chosen[holders[:FEWEST_GROUPS]] = True
    return np.flatnonzero(chosen[group_of])


def check_splittable(labels: np.ndarray, groups: np.ndarray, classes: Sequence[str], folds: int) -> None:
    """Refuse a class that cannot be in each of `folds` outer folds and still be tuned on."""
    check_count("`--folds`", folds, least=2)
    absent = np.setdiff1d(np.arange(len(classes)), labels)
    if len(absent):
        raise UserError(f"Class {classes[absent[0]]!r} has no sample. Leave it out through `--classes`.")
    _, counts = _class_counts(labels, groups)
    holders = np.count_nonzero(counts, axis=0)
    label = int(holders.argmin())
    held, rows = int(holders[label]), int(counts[:, label].sum())
    # Two of its groups must be left to train on, however the folds fall.
    usable = [count for count in range(2, min(folds, held) + 1) if held - math.ceil(held / count) >= 2]
    if folds in usable:
        return
    size = counted(rows, "sample")
    if held < rows:
        size += f" in {counted(held, 'group')}"
    fewer = f", or use `--folds {usable[-1]}`" if usable else ""
    raise UserError(
        f"Class {classes[label]!r} has only {size}: too few to split into {folds} folds. "
        f"Leave it out or merge it with another through `--classes`{fewer}."
    )


def _class_counts(labels: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, (n,), and each group's rows of each class, (groups, classes)."""
    classes, codes = np.unique(labels, return_inverse=True)
    group_of = np.arange(len(codes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    cells = (group_of.max() + 1) * len(classes)
    return group_of, np.bincount(group_of * len(classes) + codes, minlength=cells).reshape(-1, len(classes))


def _rarest_class(counts: np.ndarray) -> np.ndarray:
    """For each group, the class in it that the fewest groups have."""
    by_rarity = np.argsort(np.count_nonzero(counts, axis=0), kind="stable")
    return by_rarity[(counts[:, by_rarity] > 0).argmax(axis=1)]
