"""The loops of a forest, which numba compiles."""

import numpy as np

from raymeta.optimizers.compiled import compiled

ATTEMPTS = 4  # draws for each split wanted, as many columns are constant in a small node


@compiled
def grow(
    columns: np.ndarray, weighted: np.ndarray, trees: int, drawn: int, tried: int, leaf: int, seed: int
) -> tuple[np.ndarray, ...]:
    """`columns` is (columns, rows). `weighted` is (rows, 1 + outputs): the weight, and weighted values."""
    width, total = columns.shape
    sums = weighted.shape[1]
    room = trees * (2 * (drawn // leaf) + 1)
    column, child, counts = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    threshold, means = np.empty(room, np.float32), np.empty((room, sums - 1), np.float32)
    starts, roots, importances = np.empty(room, np.int32), np.empty(trees, np.int32), np.zeros(width)
    rows, whole, left, goes = np.arange(total), np.zeros(sums), np.zeros(sums), np.zeros(total)
    state, used = seed % 2147483646 + 1, 0
    for tree in range(trees):
        for place in range(drawn if drawn < total else 0):
            state = state * 48271 % 2147483647  # Park and Miller's generator
            other = place + (state * (total - place) >> 31)
            rows[place], rows[other] = rows[other], rows[place]
        roots[tree] = node = used
        starts[node], counts[node] = 0, drawn
        used += 1
        while node < used:
            start, count = starts[node], counts[node]
            mixed = False
            for k in range(sums):
                added, first = 0.0, rows[start]
                for place in range(start, start + count):
                    row = rows[place]
                    added += weighted[row, k]
                    mixed |= weighted[row, k] * weighted[first, 0] != weighted[first, k] * weighted[row, 0]
                whole[k] = added
            for k in range(1, sums):
                means[node, k - 1] = whole[k] / max(whole[0], 1e-12)
            best, found = -1.0, 0
            column[node], child[node], threshold[node] = -1, -1, 0
            for _ in range(ATTEMPTS * tried if mixed and count >= 2 * leaf else 0):
                state = state * 48271 % 2147483647
                candidate = state * width >> 31
                state = state * 48271 % 2147483647
                one = columns[candidate, rows[start + (state * count >> 31)]]
                state = state * 48271 % 2147483647
                two = columns[candidate, rows[start + (state * count >> 31)]]
                state = state * 48271 % 2147483647
                cut = np.float32(one + (two - one) * (state / 2147483647))
                if one == two and one > 0:  # a tie above the mean is parted from what lies below it
                    cut = np.float32(one * (1 - 1e-6))
                inside = 0.0
                for place in range(start, start + count):
                    goes[place] = columns[candidate, rows[place]] <= cut
                    inside += goes[place]
                if inside < leaf or count - inside < leaf:
                    continue
                for k in range(sums):
                    added = 0.0
                    for place in range(start, start + count):
                        added += goes[place] * weighted[rows[place], k]
                    left[k] = added
                spread, gain = left[0] * (whole[0] - left[0]) / whole[0], 0.0
                if not spread > 1e-9:
                    continue
                for k in range(1, sums):
                    gain += (left[k] - whole[k] * left[0] / whole[0]) ** 2 / spread
                if gain > best:
                    best, column[node], threshold[node] = gain, candidate, cut
                found += 1
                if found == tried:
                    break
            if found:
                middle = start
                for place in range(start, start + count):
                    row = rows[place]
                    rows[place], rows[middle] = rows[middle], row
                    middle += columns[column[node], row] <= threshold[node]
                importances[column[node]] += best
                child[node] = used
                starts[used], counts[used] = start, middle - start
                starts[used + 1], counts[used + 1] = middle, start + count - middle
                used += 2
            node += 1
    return column[:used], threshold[:used], child[:used], means[:used], counts[:used], roots, importances


@compiled
def shrink(child: np.ndarray, means: np.ndarray, counts: np.ndarray, amount: float) -> np.ndarray:
    values = means.copy()
    for node in range(len(child)):  # parents come before their children
        if child[node] >= 0:
            share = counts[node] / (counts[node] + amount)
            for below in range(child[node], child[node] + 2):
                for k in range(means.shape[1]):
                    values[below, k] = values[node, k] + share * (means[below, k] - means[node, k])
    return values


@compiled
def leaf_sums(
    X: np.ndarray,
    roots: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    sums = np.zeros((len(X), values.shape[1]))
    for root in roots:
        for row in range(len(X)):
            node = root
            while column[node] >= 0:
                node = child[node] + (X[row, column[node]] > threshold[node])
            for k in range(values.shape[1]):
                sums[row, k] += values[node, k]
    return sums
