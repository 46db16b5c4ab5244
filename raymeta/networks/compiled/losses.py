"""Weighted measures of a block's logits. `labels` is a signal: the rows' weights, then their targets."""

import math

from raymeta.kernels.compiling import inlined, kernel
from raymeta.kernels.lanes import WIDTH, absolute, exp, load, log, splat, store, total, where_greater
from raymeta.networks.compiled.layers import BLOCK
from raymeta.networks.heads import LARGEST_LOG_HAZARD, LOSSES

SQUARED, HAZARD = LOSSES.index("squared"), LOSSES.index("hazard")
LARGEST_HAZARD = math.exp(LARGEST_LOG_HAZARD)


@inlined
def block_loss(kind: int, logits: int, outputs: int, labels: int, rows: int, scale: float) -> float:
    """One of LOSSES. Unless `scale` is 0, the logits are replaced by the loss's gradient, times `scale`."""
    if kind == SQUARED:
        return squared_loss(logits, labels, rows, scale)
    if kind == HAZARD:
        return hazard_loss(logits, outputs, labels, rows, scale)
    return log_loss(logits, outputs, labels, rows, scale)


@kernel
def squared_loss(logits: int, labels: int, rows: int, scale: float) -> float:
    sums = splat(0)
    for row in range(0, rows, WIDTH):
        weights, error = load(labels + row), load(logits + row) - load(labels + BLOCK + row)
        sums += weights * error * error
        if scale:
            store(logits + row, error * weights * scale)
    return total(sums) / 2


@kernel
def hazard_loss(logits: int, outputs: int, labels: int, rows: int, scale: float) -> float:
    """See HazardHead."""
    sums, targets = splat(0), labels + BLOCK
    for row in range(0, rows, WIDTH):
        weights = load(labels + row)
        for at in range(row, outputs * BLOCK, BLOCK):
            logit, target = load(logits + at), load(targets + at)
            event, excess = where_greater(target, 0, 1, 0), logit - LARGEST_LOG_HAZARD
            expected = absolute(target) * exp(where_greater(excess, 0, 0, excess)) * LARGEST_HAZARD
            sums += weights * (expected * (1 + where_greater(excess, 0, excess, 0)) - event * logit)
            if scale:
                store(logits + at, (expected - event) * weights * scale)
    return total(sums)


@kernel
def log_loss(logits: int, outputs: int, labels: int, rows: int, scale: float) -> float:
    sums, targets, end = splat(0), labels + BLOCK, outputs * BLOCK
    for row in range(0, rows, WIDTH):
        weights, top = load(labels + row), load(logits + row)
        if outputs == 1:
            small, target = exp(0 - absolute(top)), load(targets + row)
            sums += weights * (log(1 + small) + (where_greater(top, 0, top, 0) - top * target))
            if scale:
                store(
                    logits + row, (where_greater(top, 0, 1, small) / (1 + small) - target) * weights * scale
                )
            continue
        for at in range(row, end, BLOCK):
            top = where_greater(load(logits + at), top, load(logits + at), top)
        odds, chosen = splat(0), splat(0)
        for at in range(row, end, BLOCK):
            shifted = load(logits + at) - top
            store(logits + at, exp(shifted))
            odds += load(logits + at)
            chosen += shifted * load(targets + at)
        sums += weights * (log(odds) - chosen)
        if scale:
            for at in range(row, end, BLOCK):
                store(logits + at, (load(logits + at) / odds - load(targets + at)) * weights * scale)
    return total(sums)


@kernel
def error_rate(logits: int, outputs: int, labels: int, rows: int) -> float:
    sums, targets = splat(0), labels + BLOCK
    for row in range(0, rows, WIDTH):
        top, right = load(logits + row), load(targets + row)
        if outputs == 1:
            right = where_greater(top, 0, right, 1 - right)
        for at in range(row + BLOCK, outputs * BLOCK, BLOCK):
            right = where_greater(load(logits + at), top, load(targets + at), right)
            top = where_greater(load(logits + at), top, load(logits + at), top)
        sums += load(labels + row) * (1 - right)
    return total(sums)
