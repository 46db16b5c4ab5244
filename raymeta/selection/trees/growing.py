"""The loops of a forest, which numba compiles. Indices are unsigned, or it would test each for its sign."""

import numpy as np

from raymeta.optimizers.compiled import compiled, helper

ATTEMPTS = 4  # draws for each split wanted, as many columns are constant in a small node
SUMS_AT_ONCE = 4  # a sum waits for its last addition, and several can wait together
WALKERS = 256  # rows that go down a tree side by side, for the same reason


@helper
def _next(state: int) -> int:
    """Park and Miller's generator."""
    return state * 48271 % 2147483647


@helper
def _add_up(weighted: np.ndarray, rows: np.ndarray, start: int, end: int, sums: np.ndarray) -> None:
    """Set `sums` to weighted[rows[start:end]].sum(axis=0)."""
    for group in range(weighted.shape[1]):
        first = second = third = fourth = 0.0
        for place in range(np.uint64(start), np.uint64(end)):
            row = rows[place]
            first += weighted[row, group, 0]
            second += weighted[row, group, 1]
            third += weighted[row, group, 2]
            fourth += weighted[row, group, 3]
        at = SUMS_AT_ONCE * group
        sums[at], sums[at + 1], sums[at + 2], sums[at + 3] = first, second, third, fourth


@helper
def _is_mixed(weighted: np.ndarray, rows: np.ndarray, start: int, end: int) -> bool:
    """Whether rows[start:end] differ in their values."""
    first = rows[start]
    for place in range(start + 1, end):
        row = rows[place]
        for group in range(weighted.shape[1]):
            for k in range(SUMS_AT_ONCE):
                own, other = weighted[row, group, k], weighted[first, group, k]
                if own * weighted[first, 0, 0] != other * weighted[row, 0, 0]:
                    return True
    return False


@compiled
def grow(
    columns: np.ndarray,
    weighted: np.ndarray,
    outputs: int,
    trees: int,
    drawn: int,
    tried: int,
    leaf: int,
    seed: int,
) -> tuple[np.ndarray, ...]:
    """`columns` is (columns, rows). `weighted` is (rows, groups, SUMS_AT_ONCE).

    A row of it holds the row's weight, its `outputs` weighted values, and zeros.
    """
    width, total = columns.shape
    room, sums = trees * (2 * (drawn // leaf) + 1), SUMS_AT_ONCE * weighted.shape[1]
    column, child, counts = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    threshold, means = np.empty(room, np.float32), np.empty((room, outputs), np.float32)
    starts, roots, importances = np.empty(room, np.int32), np.empty(trees, np.int32), np.empty(width)
    rows, below = np.empty(total, np.uint32), np.empty(total, np.uint32)
    whole, left = np.empty(sums), np.empty(sums)
    for row in range(total):
        rows[row] = row
    for each in range(width):
        importances[each] = 0
    state, used = seed % 2147483646 + 1, 0
    for tree in range(trees):
        for place in range(drawn if drawn < total else 0):
            state = _next(state)
            other = place + (state * (total - place) >> 31)
            rows[place], rows[other] = rows[other], rows[place]
        roots[tree] = node = used
        starts[node], counts[node] = 0, drawn
        used += 1
        while node < used:
            start, count = np.int64(starts[node]), np.int64(counts[node])
            end = start + count
            _add_up(weighted, rows, start, end, whole)
            for k in range(outputs):
                means[node, k] = whole[k + 1] / (whole[0] if whole[0] > 1e-12 else 1e-12)
            best, found = -1.0, 0
            column[node], child[node], threshold[node] = -1, -1, 0
            splits = count >= 2 * leaf and _is_mixed(weighted, rows, start, end)
            for _ in range(ATTEMPTS * tried if splits else 0):
                state = _next(state)
                candidate = np.uint64(state * width >> 31)
                state = _next(state)
                one = columns[candidate, rows[start + (state * count >> 31)]]
                state = _next(state)
                two = columns[candidate, rows[start + (state * count >> 31)]]
                state = _next(state)
                cut = np.float32(one + (two - one) * (state / 2147483647))
                if one == two and one > 0:  # a tie above the mean is parted from what lies below it
                    cut = np.float32(one * (1 - 1e-6))
                inside = 0
                for at in range(np.uint64(start), np.uint64(end)):
                    below[np.uint64(inside)] = member = rows[at]
                    inside += columns[candidate, member] <= cut
                if inside < leaf or count - inside < leaf:
                    continue
                _add_up(weighted, below, 0, inside, left)
                spread, gain = left[0] * (whole[0] - left[0]) / whole[0], 0.0
                if not spread > 1e-9:
                    continue
                for k in range(1, outputs + 1):
                    excess = left[k] - whole[k] * left[0] / whole[0]
                    gain += excess * excess / spread
                if gain > best:
                    best, column[node], threshold[node] = gain, candidate, cut
                found += 1
                if found == tried:
                    break
            if found:
                middle, candidate, cut = start, np.uint64(column[node]), threshold[node]
                for at in range(np.uint64(start), np.uint64(end)):
                    member = rows[at]
                    rows[at], rows[np.uint64(middle)] = rows[np.uint64(middle)], member
                    middle += columns[candidate, member] <= cut
                importances[candidate] += best
                child[node] = used
                starts[used], counts[used] = start, middle - start
                starts[used + 1], counts[used + 1] = middle, end - middle
                used += 2
            node += 1
    return column[:used], threshold[:used], child[:used], means[:used], counts[:used], roots, importances


@compiled
def shrink(
    child: np.ndarray, means: np.ndarray, counts: np.ndarray, amount: float, values: np.ndarray
) -> None:
    """Change `values`, which starts as a copy of `means`."""
    for node in range(len(child)):  # parents come before their children
        if child[node] >= 0:
            share = counts[node] / (counts[node] + amount)
            for below in range(child[node], child[node] + 2):
                for k in range(means.shape[1]):
                    values[below, k] = values[node, k] + share * (means[below, k] - means[node, k])


@compiled
def add_leaves(
    X: np.ndarray,
    roots: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums` (rows, outputs) the values of each row's leaf in every tree."""
    nodes, walking = np.empty(len(X), np.uint32), np.empty(WALKERS, np.uint32)
    for root in roots:
        for start in range(0, len(X), WALKERS):
            count = WALKERS if start + WALKERS < len(X) else len(X) - start
            for place in range(count):
                nodes[start + place], walking[place] = root, start + place
            left = count if column[root] >= 0 else 0
            while left:
                count, left = left, 0
                for place in range(count):
                    row = walking[place]
                    node = nodes[row]
                    nodes[row] = child[node] + (X[row, np.uint32(column[node])] > threshold[node])
                    walking[np.uint64(left)] = row
                    left += column[nodes[row]] >= 0
        for each in range(len(X)):
            for k in range(values.shape[1]):
                sums[each, k] += values[nodes[each], k]
