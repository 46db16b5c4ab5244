"""The loops of a forest, which numba compiles. Indices are unsigned, or it would test each for its sign."""

from typing import Any

import numpy as np

from raymeta.optimizers.compiled import compiled, helper

ATTEMPTS = 4  # draws for each split wanted, as many columns are constant in a small node
BINS = 256
SUMS_AT_ONCE = 4  # a sum waits for its last addition, and several can wait together
WALKERS = 256  # rows that go down a tree side by side, for the same reason

MODULUS = 2**31 - 1  # of the random generator, whose states are below it

Index = Any  # an integer of any width and sign


@helper
def _next(state: int) -> int:
    """Park and Miller's generator."""
    return state * 48271 % MODULUS


@helper
def _below(count: Index, state: int) -> int:
    """A state of the generator as a number from 0 to `count` - 1, without a division."""
    return state * count >> 31


@helper
def _draw(deck: np.ndarray, place: int, state: int) -> int:
    """Swap a random later item into `place`, and return the generator's state."""
    state = _next(state)
    other = place + _below(len(deck) - place, state)
    deck[place], deck[other] = deck[other], deck[place]
    return state


@helper
def _add_up(weighted: np.ndarray, rows: np.ndarray, start: Index, end: Index, sums: np.ndarray) -> None:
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
def _is_mixed(weighted: np.ndarray, rows: np.ndarray, start: Index, end: Index) -> bool:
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


@helper
def _gain(left: np.ndarray, whole: np.ndarray, outputs: int) -> float:
    """The squared error that a split removes, from one side's sums and both sides'. -1 if one is empty."""
    spread = left[0] * (whole[0] - left[0]) / whole[0]
    if not spread > 1e-9:
        return -1.0
    gain = 0.0
    for k in range(1, outputs + 1):
        excess = left[k] - whole[k] * left[0] / whole[0]
        gain += excess * excess / spread
    return gain


@helper
def _random_cut(
    columns: np.ndarray, column: Index, rows: np.ndarray, start: Index, count: Index, state: int
) -> tuple[int, Any]:
    """The generator's state, and a point between the values of two random rows."""
    state = _next(state)
    one = columns[column, rows[start + _below(count, state)]]
    state = _next(state)
    two = columns[column, rows[start + _below(count, state)]]
    state = _next(state)
    if one == two and one > 0:  # a tie above the mean is parted from what lies below it
        return state, np.float32(one * (1 - 1e-6))
    return state, np.float32(one + (two - one) * (state / MODULUS))


@helper
def _pick_below(
    columns: np.ndarray,
    column: Index,
    cut: Any,
    rows: np.ndarray,
    start: Index,
    end: Index,
    below: np.ndarray,
) -> int:
    """Copy those of rows[start:end] that lie below the cut to `below`, and count them."""
    count = 0
    for place in range(np.uint64(start), np.uint64(end)):
        row = rows[place]
        below[np.uint64(count)] = row  # the next overwrites it unless it counts, which saves a branch
        count += columns[column, row] <= cut
    return count


@helper
def _fill(
    histogram: np.ndarray,
    codes: np.ndarray,
    weighted: np.ndarray,
    rows: np.ndarray,
    whole: np.ndarray,
    others: np.ndarray,
) -> None:
    """Add `rows` to their bins. The first row's bin gets what is left: in a sparse column, nearly all."""
    usual = codes[rows[0]]
    last = np.uint64(len(whole))  # the histogram's column that counts rows
    count = 0
    for row in rows:
        others[np.uint64(count)] = row
        count += codes[row] != usual
    for group in range(weighted.shape[1]):
        at = np.uint64(SUMS_AT_ONCE * group)
        for place in range(count):
            row = others[place]
            code = codes[row]
            for k in range(np.uint64(SUMS_AT_ONCE)):
                histogram[code, at + k] += weighted[row, group, k]
            histogram[code, last] += group == 0
    _add_up(weighted, others, 0, count, histogram[usual])
    for k in range(last):
        histogram[usual, k] = whole[k] - histogram[usual, k]
    histogram[usual, last] = len(rows) - count


@helper
def _best_cut(
    histogram: np.ndarray, filled: np.ndarray, whole: np.ndarray, outputs: int, count: Index, leaf: int
) -> tuple[float, float]:
    """The gain and the place of the best cut between two bins. The gain is -1 if all rows share a bin.

    `histogram` is (BINS, sums + 1): each bin's sums, and then its rows. It is left empty.
    """
    rows = np.uint64(histogram.shape[1] - 1)
    # List the bins that hold rows in `filled`.
    used, inside, code = 0, 0.0, np.uint64(0)
    while inside < count:
        filled[np.uint64(used)] = code
        used += histogram[code, rows] > 0
        inside += histogram[code, rows]
        code += np.uint64(1)
    best = -1.0 if used == 1 else 0.0
    cut = np.inf
    weight = inside = 0.0  # below the cut
    for place in range(1, used):
        before, after = filled[place - 1], filled[place]
        weight += histogram[before, 0]
        inside += histogram[before, rows]
        squares = 0.0
        for k in range(np.uint64(1), np.uint64(outputs + 1)):
            histogram[after, k] += histogram[before, k]
            squares += (histogram[before, k] * whole[0] - whole[k] * weight) ** 2
        spread = weight * (whole[0] - weight) * whole[0]  # _gain is squares / spread
        if squares > best * spread and leaf <= inside <= count - leaf:
            best, cut = squares / spread, (before + after) / 2
    for place in range(used):
        for k in range(histogram.shape[1]):
            histogram[filled[place], k] = 0
    return best, cut


@compiled
def grow(
    columns: np.ndarray,
    weighted: np.ndarray,
    outputs: int,
    rows: np.ndarray,
    trees: int,
    drawn: int,
    tried: int,
    leaf: int,
    most_nodes: int,
    seed: int,
    histogram: np.ndarray | None,
) -> tuple[np.ndarray, ...]:
    """Trees on `drawn` of the `rows` each. `columns` is (columns, all rows).

    `weighted` is (all rows, groups, SUMS_AT_ONCE): a row's weight, its `outputs` weighted values, and zeros.
    Cuts are random. With an empty `histogram` (see `_best_cut`), the columns hold bins and cuts are the best.
    """
    width, total = len(columns), len(rows)
    room = trees * (2 * (drawn // leaf) + 1)  # the most nodes that there can be
    roots = np.empty(trees, np.int32)
    column = np.empty(room, np.int32)
    threshold = np.empty(room, np.float32)
    child = np.empty(room, np.int32)
    means = np.empty((room, outputs), np.float32)
    starts = np.empty(room, np.int32)  # a node's rows are rows[start : start + count]
    counts = np.empty(room, np.int32)
    whole = np.empty(SUMS_AT_ONCE * weighted.shape[1])  # a node's sums
    left = np.empty(len(whole))  # and those below a cut
    below = np.empty(total + BINS, np.uint32)  # scratch
    deck = np.empty(width, np.uint32)  # of columns, to draw without replacement
    importances = np.empty(width)
    for each in range(width):
        importances[each], deck[each] = 0, each
    state = seed % (MODULUS - 1) + 1
    used = 0
    for tree in range(trees):
        for place in range(drawn if drawn < total else 0):
            state = _draw(rows, place, state)
        roots[tree] = node = used
        starts[node], counts[node] = 0, drawn
        used += 1
        while node < used:  # breadth first: children join the end
            start, count = np.int64(starts[node]), np.int64(counts[node])
            end = start + count
            _add_up(weighted, rows, start, end, whole)
            for k in range(outputs):
                means[node, k] = whole[k + 1] / (whole[0] if whole[0] > 1e-12 else 1e-12)
            best, found = -1.0, 0
            attempts = ATTEMPTS * tried if histogram is None else width
            column[node], child[node], threshold[node] = -1, -1, 0
            has_room = used - roots[tree] + 2 <= most_nodes
            may_split = has_room and count >= 2 * leaf and _is_mixed(weighted, rows, start, end)
            for attempt in range(attempts if may_split else 0):
                if histogram is None:
                    state = _next(state)
                    candidate = np.uint64(_below(width, state))
                    state, cut = _random_cut(columns, candidate, rows, start, count, state)
                    inside = _pick_below(columns, candidate, cut, rows, start, end, below)
                    if inside < leaf or count - inside < leaf:
                        continue
                    _add_up(weighted, below, 0, inside, left)
                    gain = _gain(left, whole, outputs)
                else:
                    if found and attempt >= tried:  # as in scikit-learn, constant columns count as tried
                        break
                    state = _draw(deck, attempt, state)
                    candidate = np.uint64(deck[attempt])
                    _fill(histogram, columns[candidate], weighted, rows[start:end], whole, below)
                    gain, cut = _best_cut(histogram, below, whole, outputs, count, leaf)
                if gain < 0:
                    continue
                if gain > best and cut < np.inf:
                    best, column[node], threshold[node] = gain, candidate, cut
                found += 1
                if found == tried:
                    break
            if best >= 0:
                # Move the rows below the cut to the front of the node's stretch.
                chosen, limit = np.uint64(column[node]), threshold[node]
                middle = start
                for at in range(np.uint64(start), np.uint64(end)):
                    member = rows[at]
                    rows[at], rows[np.uint64(middle)] = rows[np.uint64(middle)], member
                    middle += columns[chosen, member] <= limit
                importances[chosen] += best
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
            left = count if column[root] >= 0 else 0  # the rows that are not at a leaf yet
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
